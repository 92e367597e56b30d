//! Blocking a thread on something that wakes a [`Waker`], so that threads and futures wait alike.

use std::sync::Arc;
use std::task::Waker;

use crate::clock::Deadline;
use crate::context::is_cancelled;
use crate::park::Wakeup;
use crate::runtime::{Borrow, Wait, Worker};

/// Polls, and sleeps until the waker is woken, until there is a value or the deadline has passed. A
/// fork-join worker serves broadcasts meanwhile.
pub(crate) fn block_on<T>(
    deadline: Deadline,
    mut poll: impl FnMut(&Waker) -> Option<T>,
) -> Option<T> {
    let wakeup = Arc::new(Wakeup::for_this_thread());
    let waker = Waker::from(Arc::clone(&wakeup));
    loop {
        let value = poll(&waker);
        if value.is_some() || deadline.has_passed() {
            return value;
        }
        let wakeup = &*wakeup;
        Wait::Task { wakeup, deadline }.run();
        wakeup.reset();
    }
}

/// Like `block_on`, but also gives up when the running code is cancelled.
fn block_on_unless_cancelled<T>(
    deadline: Deadline,
    mut poll: impl FnMut(&Waker) -> Option<T>,
) -> Option<T> {
    let (borrow, wakeup) = (Borrow::new(), Arc::new(Wakeup::for_this_thread()));
    let (context, waker) = (borrow.context(), Waker::from(Arc::clone(&wakeup)));
    let deadline = deadline.min(context.deadline());
    loop {
        // Anew after each reset, which its locks order against a canceller's wake-up.
        let _watch = context.watch(&wakeup);
        let value = poll(&waker);
        if value.is_some() || context.is_cancelled() || deadline.has_passed() {
            return value;
        }
        let wakeup = &*wakeup;
        Wait::Task { wakeup, deadline }.run();
        wakeup.reset();
    }
}

/// Runs a wait for a task or for room. If the waiter has set no deadline, a fork-join worker gets a spare.
pub(crate) fn with_spare<R>(deadline: Deadline, wait: impl FnOnce() -> R) -> R {
    Worker::with_current(|worker| match worker {
        Some(worker) if deadline == Deadline::Never => worker.blocking(wait),
        _ => wait(),
    })
}

/// What a wait does when the code that waits is cancelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnCancel {
    KeepWaiting,
    Return,
}

impl OnCancel {
    pub(super) fn block_on<T>(
        self,
        deadline: Deadline,
        poll: impl FnMut(&Waker) -> Option<T>,
    ) -> Option<T> {
        match self {
            Self::KeepWaiting => block_on(deadline, poll),
            Self::Return => block_on_unless_cancelled(deadline, poll),
        }
    }

    pub(super) fn ends_wait(self) -> bool {
        self == Self::Return && is_cancelled()
    }
}
