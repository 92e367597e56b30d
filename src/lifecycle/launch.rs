//! Starting a thread for a slot, whatever the thread factory does.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use super::attach::{OWNER, PoolId};
use super::reaper::Joinable;
use super::slot_state::{Role, SlotState, Status};
use super::{AttachUntil, Lifecycle, Locked, Source, Spawner, Taker, ThreadBuilder};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Mutex, per_thread};
use crate::unwind;

/// A slot for a thread that is yet to come. It must be launched or dismissed.
#[must_use]
pub(crate) struct SlotReservation {
    pub(super) slot: usize,
    /// Whether producers count on the thread already.
    pub(super) is_searcher: bool,
}

/// No thread was started, and the slot is vacant again.
pub(crate) struct StartError<J> {
    pub(crate) cause: io::Error,
    pub(crate) first: Option<J>,
}

/// What a new thread starts with.
struct Offer<J> {
    reservation: SlotReservation,
    first: Option<J>,
}

/// What the launching thread and the new thread share. Whoever takes the offer decides its fate.
struct Handover<S: Source> {
    source: Arc<S>,
    offer: Mutex<Option<Offer<S::Job>>>,
}

per_thread! {
    /// The pool whose thread factory is running on this thread.
    static SPAWNING_FOR: Cell<Option<PoolId>> = Cell::new(None);
}

impl<S: Source> Locked<'_, S> {
    /// Reserves the lowest vacant slot, if the limits allow another thread.
    pub(crate) fn reserve(&mut self) -> Option<SlotReservation> {
        let slot = self.state().next_vacant()?;
        Some(self.reserve_slot(slot))
    }

    /// Like `reserve`, for a thread that counts as searching from now on.
    pub(crate) fn reserve_searcher(&mut self) -> Option<SlotReservation> {
        let mut reservation = self.reserve()?;
        self.lifecycle().idle.add_searcher(Taker::BetweenJobs);
        reservation.is_searcher = true;
        Some(reservation)
    }

    pub(crate) fn reserve_slot(&mut self, slot: usize) -> SlotReservation {
        debug_assert_eq!(self.state().slot(slot).status, Status::Vacant);
        let reserve =
            |slot: &mut SlotState| (slot.status, slot.is_fresh) = (Status::Starting, true);
        self.update(|state| state.change(slot, reserve));
        let is_searcher = false;
        SlotReservation { slot, is_searcher }
    }
}

impl<S: Source> Lifecycle<S> {
    /// Whether the caller is inside this pool's thread factory, and so must not wait for a start.
    pub(crate) fn is_in_factory(&self) -> bool {
        SPAWNING_FOR.with(Cell::get) == Some(self.id())
    }

    /// Starts a thread with the pool's spawner. It runs `first` before any other job.
    pub(crate) fn launch(
        &self,
        reservation: SlotReservation,
        first: Option<S::Job>,
    ) -> Result<(), StartError<S::Job>> {
        let (token, source) = (self.termination.reaper.token(), self.source());
        // A factory may be running on a starter thread, which must wait for no other.
        let is_nested = SPAWNING_FOR.with(Cell::get).is_some();
        self.launch_with(reservation, first, |mut thread| {
            // A worker that is dropped unrun may have its thread stand in, so the token is dropped after the body.
            let (parts, id) = ((thread.body, Arc::clone(&token)), self.id());
            thread.body = Box::new(move || {
                let (body, token) = { parts };
                OWNER.with(|owner| owner.set(Some(id)));
                token.hold_during(body);
            });
            let spawn = move || source.lifecycle().spawn(thread);
            token.leave(Joinable::Thread(match is_nested {
                true => spawn()?,
                false => self.config.starter.run(spawn)?,
            }));
            Ok(())
        })
    }

    fn spawn(&self, thread: ThreadBuilder) -> io::Result<JoinHandle<()>> {
        self.in_factory(|| match &self.config.spawner {
            Spawner::Own => thread.spawn(),
            Spawner::Custom(spawn) => spawn(thread),
            Spawner::Builder => Err(io::Error::other("the pool cannot create threads")),
        })
    }

    /// Starts a thread with `spawn`. It counts as ended once [`ThreadBuilder::run`] is done.
    pub(crate) fn launch_with(
        &self,
        reservation: SlotReservation,
        first: Option<S::Job>,
        spawn: impl FnOnce(ThreadBuilder) -> io::Result<()>,
    ) -> Result<(), StartError<S::Job>> {
        let slot = reservation.slot;
        let (source, offer) = (
            self.source(),
            Mutex::new(Some(Offer { reservation, first })),
        );
        let handover = Arc::new(Handover { source, offer });
        let shared = Arc::clone(&handover);
        let spawned = self.in_factory(|| {
            spawn(ThreadBuilder {
                index: slot,
                name: self.thread_name(slot)?,
                stack_size: self.config.threads.stack_size,
                body: Box::new(move || shared.arrive()),
            })
        });
        let untaken = match spawned {
            Err(_) => handover.offer.lock().take(),
            Ok(()) => handover.accept(),
        };
        // A worker that is running has started, whatever its spawner says.
        let Some(Offer { reservation, first }) = untaken else {
            return Ok(());
        };
        let dropped = || io::Error::other("the spawner dropped the worker without running it");
        let cause = spawned.err().unwrap_or_else(dropped);
        event!(self, slot, error = %cause, "thread could not be started");
        self.dismiss(reservation);
        Err(StartError { cause, first })
    }

    fn thread_name(&self, slot: usize) -> io::Result<String> {
        let name = (self.config.threads.name.as_ref()).and_then(|name| name(slot));
        let name = name.unwrap_or_else(|| match &self.config.pool {
            _ if slot >= self.config.slots => format!("fp-spare-{slot}"),
            Some(_) => format!("fp-group-{slot}"),
            None => format!("fp-worker-{slot}"),
        });
        if name.contains('\0') {
            let flaw = format!("`thread_name` returned {name:?}, which has a NUL byte");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, flaw));
        }
        Ok(name)
    }

    /// Runs `chore` on a thread that ends before the whole pool does, and says whether a thread could be had.
    pub(crate) fn run_in_background(
        &self,
        name: &str,
        chore: impl FnOnce() + Send + 'static,
    ) -> bool {
        let pool = self.config.pool.as_ref().unwrap_or(&self.termination);
        let token = pool.reaper.token();
        let shared = Arc::clone(&token);
        let options = thread::Builder::new().name(name.into());
        let spawned = (self.config.starter).run(|| options.spawn(|| shared.hold_during(chore)));
        spawned
            .map(|handle| token.leave(Joinable::Thread(handle)))
            .is_ok()
    }

    fn in_factory<R>(&self, factory: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        let outer = SPAWNING_FOR.with(|pool| pool.replace(Some(self.id())));
        let outcome = unwind::catch(factory);
        SPAWNING_FOR.with(|pool| pool.set(outer));
        outcome.unwrap_or_else(|payload| {
            let message = format!("creating a thread panicked: {}", unwind::message(&*payload));
            unwind::discard(payload);
            Err(io::Error::other(message))
        })
    }

    /// The thread of a reserved slot exists. That may be known already.
    pub(super) fn confirm(&self, slot: usize) {
        let mut locked = self.lock();
        locked.update(|state| state.confirm(slot, Role::Worker));
        if locked.state().has_surplus() {
            locked.unpark_idle();
        }
        locked.wake_observers();
    }

    /// Gives up a reservation, and passes whatever counted on it to whoever is left.
    pub(crate) fn dismiss(&self, reservation: SlotReservation) {
        let (slot, mut locked) = (reservation.slot, self.lock());
        locked.update(|state| state.vacate(slot));
        if reservation.is_searcher {
            self.idle.remove_searcher(Taker::BetweenJobs);
        }
        locked.pass_on_call();
        if self.source().has_mail(slot) || !locked.state().is_staffed() && locked.needs_worker() {
            self.idle.unstaffed.store(true, Relaxed);
        }
        drop(locked);
        self.reconsider();
    }
}

impl<S: Source> Handover<S> {
    /// For the launching thread, once the spawner has reported success. Gives the offer back if the spawner has
    /// dropped the worker. Otherwise the pool counts on the thread from now on.
    fn accept(self: Arc<Self>) -> Option<Offer<S::Job>> {
        if let Some(offer) = (self.offer.lock().as_ref()).filter(|_| Arc::strong_count(&self) > 1) {
            self.source.lifecycle().confirm(offer.reservation.slot);
        }
        Arc::into_inner(self)?.offer.lock().take()
    }

    fn arrive(&self) {
        let (lifecycle, mut offer) = (self.source.lifecycle(), self.offer.lock());
        if let Some(Offer { reservation, first }) = offer.take() {
            // Under the lock, so that the thread is known to exist when `launch` returns.
            lifecycle.confirm(reservation.slot);
            drop(offer);
            lifecycle.attach(reservation, AttachUntil::Retired, first);
            lifecycle.work_if_unstaffed();
        }
    }
}

impl<S: Source> Drop for Handover<S> {
    /// For a worker that its spawner accepted, and dropped only later.
    fn drop(&mut self) {
        let offer = self.offer.lock().take();
        if let Some(Offer { reservation, first }) = offer {
            first.into_iter().for_each(|job| self.source.reclaim(job));
            self.source.lifecycle().dismiss(reservation);
            self.source.lifecycle().work_if_unstaffed();
        }
    }
}
