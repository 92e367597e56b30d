//! The one way in which a thread sleeps: on a parker of its own, which anything that it waits for can wake.
//!
//! It is not `std::thread::park`, whose token belongs to the user. Waits nest, and share the parker. So a
//! wake-up only means "look again", and a waiter checks its condition before each park.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use crate::clock::{self, Deadline};
use crate::process::Process;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Condvar, Mutex, per_thread};

/// A handle to a thread's parker. Only that thread parks on it.
#[derive(Clone, Default)]
pub(crate) struct Parker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    notified: Condvar,
    process: Process,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Running,
    Parked,
    Notified,
}

per_thread! {
    static PARKER: Cell<Option<Parker>> = Cell::new(None);
    static WAITS_BEGUN: Cell<usize> = Cell::new(0);
}

impl Parker {
    /// This thread's parker. A wait in a late thread-local destructor gets one to itself.
    pub(crate) fn current() -> Self {
        WAITS_BEGUN.with(|waits| waits.set(waits.get().wrapping_add(1)));
        let kept = PARKER.try_with(|kept| {
            // In a forked child the lock may be held for good.
            let parker = kept.take().filter(|parker| parker.0.process.is_current());
            let parker = parker.unwrap_or_default();
            kept.set(Some(parker.clone()));
            parker
        });
        kept.unwrap_or_default()
    }

    /// How often this thread has asked for its parker, as each wait that may sleep does.
    pub(crate) fn waits_begun() -> usize {
        WAITS_BEGUN.with(Cell::get)
    }

    /// Blocks until `unpark` or the time-out, if there is one. May also return for no reason.
    pub(crate) fn park(&self, timeout: Option<Duration>) {
        let mut state = self.0.state.lock();
        if *state != State::Notified {
            *state = State::Parked;
            state = clock::wait(&self.0.notified, state, timeout);
        }
        *state = State::Running;
    }

    pub(crate) fn is_parked(&self) -> bool {
        *self.0.state.lock() == State::Parked
    }

    /// Ends the thread's current or next park.
    pub(crate) fn unpark(&self) {
        // A forked child may have inherited the lock held, and has no such thread.
        if !self.0.process.is_current() {
            return;
        }
        let before = mem::replace(&mut *self.0.state.lock(), State::Notified);
        if before == State::Parked {
            self.0.notified.notify_one();
        }
    }
}

impl PartialEq for Parker {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The waker of a thread.
pub(crate) struct Wakeup {
    /// Relaxed, since it only leads to another poll, and the parker's lock carries it to a sleeper.
    is_woken: AtomicBool,
    pub(crate) parker: Parker,
}

impl Wakeup {
    pub(crate) fn for_this_thread() -> Self {
        let (is_woken, parker) = (AtomicBool::new(false), Parker::current());
        Self { is_woken, parker }
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.is_woken.load(Relaxed)
    }

    /// Before the next poll.
    pub(crate) fn reset(&self) {
        self.is_woken.store(false, Relaxed);
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Relaxed);
        self.parker.unpark();
    }
}

/// The threads to wake for some event. Waking costs one load while there are none.
///
/// A sleeper adds itself, and then looks for the event. The waker causes the event, and then wakes. Either both take
/// one lock for the event, or each fences in between, as in `begin_park` and `notify`. So one of the two sees the other.
#[derive(Default)]
pub(crate) struct Sleepers {
    parkers: Mutex<Vec<Parker>>,
    is_occupied: AtomicBool,
}

impl Sleepers {
    pub(crate) fn add(&self, parker: &Parker) {
        let mut parkers = self.parkers.lock();
        if !parkers.contains(parker) {
            parkers.push(parker.clone());
        }
        self.is_occupied.store(true, Relaxed);
    }

    pub(crate) fn remove(&self, parker: &Parker) {
        if self.is_occupied.load(Relaxed) {
            let mut parkers = self.parkers.lock();
            parkers.retain(|other| other != parker);
            self.is_occupied.store(!parkers.is_empty(), Relaxed);
        }
    }

    /// Sleeps on this list if `is_early`, which is asked once the thread is listed. May also return for no reason.
    pub(crate) fn sleep_if(&self, timeout: Option<Duration>, is_early: impl FnOnce() -> bool) {
        let parker = Parker::current();
        self.add(&parker);
        if is_early() {
            parker.park(timeout);
        }
        self.remove(&parker);
    }

    /// Sleeps on this list until `poll` gives a value, or the deadline has passed.
    pub(crate) fn wait_for<T>(
        &self,
        deadline: Deadline,
        poll: impl Fn() -> Option<T>,
    ) -> Option<T> {
        loop {
            let value = poll();
            if value.is_some() || deadline.has_passed() {
                return value;
            }
            self.sleep_if(deadline.timeout(), || poll().is_none());
        }
    }

    #[inline]
    pub(crate) fn wake_all(&self) {
        if self.is_occupied.load(Relaxed) {
            self.take_all().iter().for_each(Parker::unpark);
        }
    }

    /// For a caller that wakes them later.
    #[cold]
    pub(crate) fn take_all(&self) -> Vec<Parker> {
        if !self.is_occupied.load(Relaxed) {
            return Vec::new();
        }
        let mut parkers = self.parkers.lock();
        self.is_occupied.store(false, Relaxed);
        mem::take(&mut parkers)
    }
}
