//! Starting a thread for a slot, whatever the thread factory does.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use super::attach::PoolId;
use super::reaper::Ending;
use super::{AttachUntil, Lifecycle, Locked, Source, Taker, ThreadBuilder};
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

/// What the launching thread and the new thread settle between them. Whoever takes the reservation decides its fate.
struct Handover<J> {
    reservation: Option<SlotReservation>,
    first: Option<J>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The spawner has not returned yet.
    Offered,
    /// The spawner dropped the worker before it returned.
    Dropped,
    /// The spawner reported success, and the pool counts on the thread.
    Accepted,
}

/// The new thread's end of a [`Handover`].
struct Arrival<S: Source> {
    source: Arc<S>,
    handover: Arc<Mutex<Handover<S::Job>>>,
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
        self.update(|state| state.reserve(slot));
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
            let (shared, body, id) = (Arc::clone(&token), thread.body, self.id());
            thread.body = Box::new(move || {
                shared.hold_during(|| {
                    id.own_this_thread();
                    body();
                });
            });
            let spawn = move || source.lifecycle().spawn(thread);
            token.leave(Ending::Thread(match is_nested {
                true => spawn()?,
                false => self.config.starter.run(spawn)?,
            }));
            Ok(())
        })
    }

    fn spawn(&self, thread: ThreadBuilder) -> io::Result<JoinHandle<()>> {
        self.in_factory(|| match &self.config.spawner {
            Some(spawner) => spawner(thread),
            None => Err(io::Error::other("the pool cannot create threads")),
        })
    }

    /// Has the threads that start from now on inherit the CPUs and priority of the caller, who builds the pool.
    pub(crate) fn inherit_from_builder(&self) {
        if self.config.spawner.is_some() {
            self.config.starter.start();
        }
    }

    /// Starts a thread with `spawn`. It counts as ended once [`ThreadBuilder::run`] is done.
    pub(crate) fn launch_with(
        &self,
        reservation: SlotReservation,
        first: Option<S::Job>,
        spawn: impl FnOnce(ThreadBuilder) -> io::Result<()>,
    ) -> Result<(), StartError<S::Job>> {
        let slot = reservation.slot;
        let handover = Arc::new(Mutex::new(Handover {
            reservation: Some(reservation),
            first,
            stage: Stage::Offered,
        }));
        let arrival = Arrival {
            source: self.source(),
            handover: Arc::clone(&handover),
        };
        let spawned = self.in_factory(|| {
            let kind = if self.config.pool.is_some() {
                "group"
            } else {
                "worker"
            };
            let name =
                (self.config.thread_name)(slot).or_else(|| Some(format!("fp-{kind}-{slot}")));
            if let Some(name) = name.as_ref().filter(|name| name.contains('\0')) {
                let flaw = format!("`thread_name` returned {name:?}, which has a NUL byte");
                return Err(io::Error::new(io::ErrorKind::InvalidInput, flaw));
            }
            spawn(ThreadBuilder {
                index: slot,
                name,
                stack_size: self.config.stack_size,
                body: Box::new(move || arrival.run()),
            })
        });

        let mut handover = handover.lock();
        let cause = match spawned {
            Ok(()) if handover.stage == Stage::Dropped => {
                io::Error::other("the spawner dropped the worker without running it")
            }
            Ok(()) => {
                if handover.reservation.is_some() {
                    handover.stage = Stage::Accepted;
                    self.confirm(slot);
                }
                return Ok(());
            }
            Err(cause) => cause,
        };
        // A worker that is running has started, whatever its spawner says.
        let Some(reservation) = handover.reservation.take() else {
            return Ok(());
        };
        let first = handover.first.take();
        drop(handover);
        event!(self, slot, error = %cause, "thread could not be started");
        self.dismiss(reservation);
        Err(StartError { cause, first })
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
            .map(|handle| token.leave(Ending::Thread(handle)))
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

    pub(super) fn confirm(&self, slot: usize) {
        let mut locked = self.lock();
        locked.update(|state| state.confirm(slot));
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

impl<S: Source> Arrival<S> {
    fn run(self) {
        let lifecycle = self.source.lifecycle();
        let mut handover = self.handover.lock();
        let Some(reservation) = handover.reservation.take() else {
            return;
        };
        if handover.stage == Stage::Offered {
            lifecycle.confirm(reservation.slot);
        }
        let first = handover.first.take();
        drop(handover);
        lifecycle.attach(reservation, AttachUntil::Retired, first);
        lifecycle.work_if_unstaffed();
    }
}

impl<S: Source> Drop for Arrival<S> {
    fn drop(&mut self) {
        let mut handover = self.handover.lock();
        if handover.reservation.is_some() && handover.stage == Stage::Offered {
            handover.stage = Stage::Dropped;
        } else if let Some(reservation) = handover.reservation.take() {
            let first = handover.first.take();
            drop(handover);
            if let Some(job) = first {
                self.source.reclaim(job);
            }
            self.source.lifecycle().dismiss(reservation);
            self.source.lifecycle().work_if_unstaffed();
        }
    }
}
