//! The bound on how many submitted tasks may wait in a group, as far as the scheduler knows it.

use std::any::Any;

pub(crate) trait QueueBound: Send + Sync {
    /// Has the submitters that wait for room try again, after a shutdown. Runs their wakers, so never under a lock.
    fn wake_waiters(&self);

    /// For the code that admits tasks, which knows the type.
    fn as_any(&self) -> &dyn Any;
}
