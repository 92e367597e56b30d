//! Blocking a thread on something that wakes a [`Waker`], so that threads and futures wait alike.

use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::clock::Deadline;
use crate::sync::{Condvar, MODELLED, Mutex};
use crate::unwind;

/// A condition variable rather than `thread::park`, whose token belongs to the user.
#[derive(Default)]
struct Bell {
    rung: Mutex<bool>,
    ringing: Condvar,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *self.rung.lock() = true;
        self.ringing.notify_one();
    }
}

/// Polls, and sleeps until the waker is woken, until there is a value or the deadline has passed.
pub(crate) fn block_on<T>(
    deadline: Deadline,
    mut poll: impl FnMut(&Waker) -> Option<T>,
) -> Option<T> {
    let bell = Arc::new(Bell::default());
    let waker = Waker::from(Arc::clone(&bell));
    loop {
        let value = poll(&waker);
        if value.is_some() || deadline.has_passed() {
            return value;
        }
        let mut rung = bell.rung.lock();
        if !*rung {
            rung = bell.ringing.wait(rung, deadline.timeout());
        }
        *rung = false;
    }
}

/// A waker is user code, and its panic must not reach a worker.
pub(crate) fn wake(waker: Waker) {
    if let Err(payload) = unwind::catch(|| waker.wake()) {
        unwind::discard(payload);
    }
}

/// Polls for a few microseconds, since a short task ends sooner than its waiter could sleep and wake.
pub(super) fn spin_until(ready: impl Fn() -> bool) {
    const PAUSES: u32 = if MODELLED { 0 } else { 48 };
    const YIELDS: u32 = if MODELLED { 0 } else { 32 };
    for round in 0..PAUSES + YIELDS {
        if ready() {
            return;
        } else if round < PAUSES {
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}
