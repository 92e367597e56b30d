//! What becomes of a task for which there is no room.

use std::fmt;
use std::sync::Arc;

use crate::task::Rejected;

/// What a [`ThreadPoolExecutor`](crate::ThreadPoolExecutor) does with a task when it has neither room nor
/// a thread for it.
///
/// Once the pool is shut down, every policy but `Custom` returns the task in an error.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Rejection {
    /// Returns the task in an error.
    #[default]
    Abort,
    /// Runs the task on the submitter's thread, which slows the submitter down. The task hooks do not
    /// run, and the task does not count as completed. A panic goes where it would from a worker.
    CallerRuns,
    /// Drops the task. The submission still returns `Ok`, and the handle yields
    /// [`TaskError::Discarded`](crate::TaskError::Discarded).
    Discard,
    /// Drops the task at the head of the queue to make room. With none there, it is like `Abort`. In a
    /// priority queue, the head is the most urgent task.
    DiscardOldest,
    /// Leaves it to a handler. See [`Rejection::custom`].
    Custom(RejectionHandler),
}

/// The handler in [`Rejection::Custom`]. Only [`Rejection::custom`] makes one.
#[derive(Clone)]
pub struct RejectionHandler(Arc<dyn Fn(Rejected) -> Result<(), Rejected> + Send + Sync>);

impl RejectionHandler {
    pub(super) fn handle(&self, rejected: Rejected) -> Result<(), Rejected> {
        (self.0)(rejected)
    }
}

impl fmt::Debug for RejectionHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RejectionHandler").finish_non_exhaustive()
    }
}

impl Rejection {
    /// Passes the task to `handler`, on the submitter's thread and with no lock held. The submitter gets
    /// what it returns.
    ///
    /// ```
    /// use forkpool::{Executor, Queue, Rejection, ThreadPoolExecutor, executors};
    ///
    /// let overflow = executors::cached();
    /// let pool = ThreadPoolExecutor::builder()
    ///     .queue(Queue::synchronous())
    ///     .rejection(Rejection::custom(move |rejected| overflow.execute_task(rejected.into_task())))
    ///     .build()?;
    /// pool.execute(|| {})?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn custom(
        handler: impl Fn(Rejected) -> Result<(), Rejected> + Send + Sync + 'static,
    ) -> Self {
        Self::Custom(RejectionHandler(Arc::new(handler)))
    }
}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Abort => "Abort",
            Self::CallerRuns => "CallerRuns",
            Self::Discard => "Discard",
            Self::DiscardOldest => "DiscardOldest",
            Self::Custom(_) => "Custom",
        })
    }
}
