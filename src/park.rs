//! The one way in which a thread sleeps: on a parker of its own, which anything that it waits for can wake.
//!
//! It is not `std::thread::park`, whose token belongs to the user. Waits nest, and share the parker. So a
//! wake-up only means "look again", and a waiter checks its condition before each park.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use crate::process::Process;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Condvar, Mutex, per_thread};

/// A handle to a thread's parker. Only that thread parks on it.
#[derive(Clone, Debug)]
pub(crate) struct Parker(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    state: Mutex<State>,
    notified: Condvar,
    process: Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Running,
    Parked,
    Notified,
}

per_thread! {
    static PARKER: Cell<Option<Parker>> = Cell::new(None);
    static WAITS_BEGUN: Cell<usize> = Cell::new(0);
}

impl Parker {
    fn new() -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(State::Running),
            notified: Condvar::default(),
            process: Process::current(),
        }))
    }

    /// This thread's parker. A wait in a late thread-local destructor gets one to itself.
    pub(crate) fn current() -> Self {
        WAITS_BEGUN.with(|waits| waits.set(waits.get().wrapping_add(1)));
        let kept = PARKER.try_with(|kept| {
            // In a forked child the lock may be held for good.
            let parker = kept.take().filter(|parker| parker.0.process.is_current());
            let parker = parker.unwrap_or_else(Self::new);
            kept.set(Some(parker.clone()));
            parker
        });
        kept.unwrap_or_else(|_| Self::new())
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
            state = self.0.notified.wait(state, timeout);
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

/// The threads to wake for some kind of job. It costs a producer one load while there are none.
///
/// A sleeper adds itself, fences, and looks for a job. A producer queues one, fences, and wakes. So one
/// of the two sees the other. The lifecycle issues both fences, in `begin_park` and in `notify`.
#[derive(Default)]
pub(crate) struct Sleepers {
    parkers: Mutex<Vec<Parker>>,
    is_occupied: AtomicBool,
}

impl Sleepers {
    pub(crate) fn add(&self, parker: &Parker) {
        let mut parkers = self.parkers.lock();
        parkers.push(parker.clone());
        self.is_occupied.store(true, Relaxed);
    }

    pub(crate) fn remove(&self, parker: &Parker) {
        if self.is_occupied.load(Relaxed) {
            let mut parkers = self.parkers.lock();
            parkers.retain(|other| other != parker);
            self.is_occupied.store(!parkers.is_empty(), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn wake_all(&self) {
        if self.is_occupied.load(Relaxed) {
            self.take_all().iter().for_each(Parker::unpark);
        }
    }

    #[cold]
    fn take_all(&self) -> Vec<Parker> {
        let mut parkers = self.parkers.lock();
        self.is_occupied.store(false, Relaxed);
        mem::take(&mut parkers)
    }
}
