//! `blocking`: a spare worker makes up for one that is about to block.

use crate::monitor::Activity;
use crate::runtime::Worker;

/// Runs `f`, which may block, while a spare worker keeps the pool's parallelism up.
///
/// The calling worker's pending work is handed over first. A spare is started only if work waits and no
/// other worker is free. It steps back when `f` has returned, and retires after the pool's keep-alive,
/// or after a second if the pool is not elastic. Its [index](crate::current_thread_index) is
/// [`current_num_threads`](crate::current_num_threads) or more.
///
/// At the [cap](crate::ThreadPoolBuilder::max_spare_threads), on a pool that cannot create threads, or
/// outside a fork-join pool, `f` just runs.
///
/// ```
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(1).build()?;
/// let answer = pool.install(|| {
///     let (sender, receiver) = std::sync::mpsc::channel();
///     forkpool::spawn(move || sender.send(42).unwrap());
///     // The pool's only worker waits here, so a spare runs the task.
///     forkpool::blocking(|| receiver.recv())
/// });
/// assert_eq!(answer, Ok(42));
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
pub fn blocking<F, R>(f: F) -> R
where
    F: FnOnce() -> R,
{
    Worker::with_current(|worker| match worker {
        Some(worker) => worker.blocking(f),
        None => Activity::while_blocked(f),
    })
}
