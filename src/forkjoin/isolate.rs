//! `isolate`: waits that run no unrelated work.

use crate::context::{Context, Region};
use crate::runtime;

/// Runs `f` so that every wait inside it runs only work that descends from `f`.
///
/// A worker that waits in [`join`](crate::join), a scope or [`install`](crate::ThreadPool::install)
/// normally runs any task meanwhile, on its own stack. If it holds a lock that the task wants, or has a
/// thread-local borrowed, that goes wrong. Inside `isolate` it cannot happen.
///
/// The work still runs in parallel: any free worker can take some, and is bound by the same limit while
/// it runs it. If none is free, the caller does it all. The limit covers waits on other pools too.
///
/// A task from [`spawn`](crate::spawn), or one added to a scope that began outside `f`, can outlive `f`,
/// and so counts as unrelated. While a worker waits inside `f` for another pool or for a handle, spare
/// threads serve what that work needs from the worker's own pool, as with [`blocking`](crate::blocking).
///
/// # Deadlocks
/// A broadcast needs every worker, and a broadcast from outside any `isolate` reaches a worker only once that has left
/// `f`. So a wait inside `f` never ends if it depends on such a broadcast, as when `f` joins the handle of a task that
/// broadcasts. Two isolated broadcasts at once do not wait for each other: a worker runs the earlier one first, even
/// inside the other's `isolate`.
///
/// The waits that need a spare also stall for as long as [none can be had](crate::ThreadPoolBuilder::max_spare_threads).
///
/// # Examples
/// ```
/// let total = std::sync::Mutex::new(0);
/// forkpool::scope(|scope| {
///     for _ in 0..64 {
///         scope.spawn(|_| {
///             let mut total = total.lock().unwrap();
///             // Without `isolate`, this wait could start a sibling task, which would wait for the lock.
///             let (a, b) = forkpool::isolate(|| forkpool::join(|| 1, || 2));
///             *total += a + b;
///         });
///     }
/// });
/// assert_eq!(*total.lock().unwrap(), 192);
/// ```
pub fn isolate<F, R>(f: F) -> R
where
    F: FnOnce() -> R,
{
    Context::with_current(|context| {
        let inner = Region::inside(context.region);
        let region = Some(&inner);
        runtime::enter(&Context { region, ..*context }, f)
    })
}
