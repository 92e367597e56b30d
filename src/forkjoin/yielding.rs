//! Running one pending job in the middle of another.

use crate::runtime::{Worker, Yield};

/// Runs one of the pool's pending jobs, if there is one. Returns `None` outside a pool.
///
/// Unlike a wait, it may start a submitted task. It respects [`isolate`](crate::isolate), and near the
/// [end of the stack](crate::ThreadPoolBuilder::stack_size) runs only broadcasts. It does not yield to the operating system.
///
/// ```
/// use forkpool::Yield;
///
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(1).build()?;
/// pool.install(|| {
///     forkpool::spawn(|| {});
///     assert_eq!(forkpool::yield_now(), Some(Yield::Executed));
///     assert_eq!(forkpool::yield_now(), Some(Yield::Idle));
/// });
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
pub fn yield_now() -> Option<Yield> {
    Worker::with_current(|worker| worker.map(Worker::yield_now))
}

/// Like [`yield_now`], but looks only at this worker's own jobs.
///
/// ```
/// assert_eq!(forkpool::yield_local(), None, "this thread is not a worker");
/// ```
pub fn yield_local() -> Option<Yield> {
    Worker::with_current(|worker| worker.map(Worker::yield_local))
}

/// Whether this worker has forked or spawned work that nobody has started. Returns `None` outside a
/// pool. Other workers can change the answer at any moment.
///
/// ```
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(1).build()?;
/// let pending = forkpool::current_thread_has_pending_tasks;
/// assert_eq!(pool.join(pending, pending), (Some(true), Some(false)));
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    Worker::with_current(|worker| worker.map(Worker::has_pending_jobs))
}
