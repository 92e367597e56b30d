//! Where jobs wait. These are data structures, which know nothing of workers or pools.

mod fifo;
mod injector;
mod mailbox;
mod private_forks;
mod region_queues;
mod runs;
mod slot;
mod tasks;

use std::iter;

pub(crate) use self::fifo::Fifo;
pub(crate) use self::injector::{Caller, Injector};
pub(super) use self::slot::{Counter, Counters, Slot, Slots};
pub(crate) use self::tasks::Submitter;
use crate::sync::deque::Steal;

/// Repeats a steal that lost a race, since that does not mean that the queue is empty.
#[inline]
fn persist<T>(steal: impl FnMut() -> Steal<T>) -> Option<T> {
    iter::repeat_with(steal)
        .find(|outcome| !outcome.is_retry())?
        .success()
}
