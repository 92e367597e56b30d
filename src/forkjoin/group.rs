//! Classes of work that share one pool's cores.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::pool::ThreadPool;
use super::scope::Scope;
use crate::stats::{RunState, Stats};
use crate::task::{Dump, Executor, Rejected, Task, forwarding_methods};

/// A class of work on a [`ThreadPool`], with a [`Priority`](crate::Priority), from [`ThreadPool::group`].
///
/// Whatever is forked or spawned inside a group stays in it, and a worker that waits runs only its own
/// group's work. The work that is given to the pool itself, by its methods and even from inside a group, counts as
/// one group of normal priority.
///
/// ```
/// use forkpool::{Executor, Priority, ThreadPool};
///
/// let pool = ThreadPool::builder().num_threads(4).build()?;
/// let queries = pool.group().priority(Priority::High).max_queued(1_000).build()?;
/// let indexing = pool.group().priority(Priority::Low).max_workers(3).build()?;
///
/// indexing.spawn(|| forkpool::parallel::for_each(0..1_000, |_document| {}));
/// assert_eq!(queries.submit(|| 42)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Sharing
///
/// Each group has a share: how many of its workers may start a job. The most urgent groups that have work divide the
/// pool's [parallelism](ThreadPool::parallelism) evenly, and what they leave goes to the next. A group with work always
/// has at least one worker, on top of the pool's size if need be. So a call to an idle group starts at once.
///
/// No worker is ever stopped inside a job, where it may hold a lock. A worker beyond the share stops between jobs, or
/// between the batches of a [loop](crate::parallel), and broadcasts ignore the share. A worker that blocks counts as
/// running, unless it does so in [`blocking`](crate::blocking).
///
/// While a more urgent group has work, every worker yields its core at its forks and between batches. That is all
/// that a long `join` tree does to step back. Under a CPU quota a yield frees nothing, so there bound such a group
/// with [`max_workers`](crate::GroupBuilder::max_workers).
///
/// Each time that a group has started no job for about 50 ms while one waits, one more worker may start one job, up
/// to the group's size. So a program that finishes on separate pools finishes on groups.
///
/// # Threads
///
/// A group has threads of its own, which start when its share allows, and retire after a second without work, or after
/// the pool's keep-alive if that is shorter. So set up thread-locals in the pool's
/// [`start_handler`](crate::ThreadPoolBuilder::start_handler). The threads get the pool's names, stack size, handlers
/// and hooks.
///
/// To the code inside it, a group is a pool: [`current_num_threads`](crate::current_num_threads) is the group's size,
/// [`current_thread_index`](crate::current_thread_index) counts from 0, and
/// [`broadcast`](crate::broadcast) reaches the group's workers. Workers of different groups can have the same
/// index, so give each group its own array of per-thread state. All of a group's work runs on its
/// threads, even if the pool has [`caller_joins`](crate::ThreadPoolBuilder::caller_joins).
///
/// # Shutdown
///
/// A group is an [`Executor`] with its own statistics, and can be shut down by itself. The pool's `shutdown`,
/// `shutdown_now`, `await_termination` and `await_idle` cover its groups, and their tasks can call one another
/// until none is left. Only then do they terminate, so none of those tasks should wait for that. Code on a
/// thread that the pool has [adopted](crate::ThreadPoolBuilder::use_current_thread) does not hold the groups open.
/// The pool's `stats` cover its groups, and its totals include those that are gone.
///
/// Clones are the same group. Dropping the last does not block: what was spawned still runs, and then the
/// threads end. Dropping the `ThreadPool` leaves its groups working.
///
/// # Panics
/// The methods that give the group work panic [where a pool's do](ThreadPool#panics).
#[derive(Clone)]
pub struct Group {
    pub(super) workers: Arc<ThreadPool>,
}

impl Group {
    /// [`ThreadPool::install`], in this group.
    ///
    /// ```
    /// let pool = forkpool::ThreadPool::builder().num_threads(4).build()?;
    /// let group = pool.group().max_workers(2).build()?;
    /// assert_eq!(group.install(forkpool::current_num_threads), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If it is called from outside the group [after shutdown or `fork()`](ThreadPool#panics).
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        self.workers.install(op)
    }

    /// [`join`](crate::join), in this group.
    ///
    /// # Panics
    /// If it is called from outside the group [after shutdown or `fork()`](ThreadPool#panics).
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.workers.join(a, b)
    }

    /// [`scope`](crate::scope), in this group.
    ///
    /// # Panics
    /// If it is called from outside the group [after shutdown or `fork()`](ThreadPool#panics).
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.workers.scope(op)
    }

    /// [`spawn`](crate::spawn), in this group. It is not subject to
    /// [`max_queued`](crate::GroupBuilder::max_queued).
    ///
    /// # Panics
    /// If it is called from outside the group [after shutdown or `fork()`](ThreadPool#panics).
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.workers.spawn(op);
    }

    /// A future that is ready once the group is terminated, as with [`ThreadPool::terminated`].
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + use<> {
        self.workers.terminated()
    }
}

/// `shutdown` refuses work from outside the group, the pool's other groups included. Those go on working.
/// `shutdown_now` drops the group's spawned and submitted tasks that have not started, and so returns none.
impl Executor for Group {
    forwarding_methods!(|self| *self.workers);
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group")
            .field("priority", &self.workers.registry.groups.priority)
            .field("max_workers", &self.workers.current_num_threads())
            .finish_non_exhaustive()
    }
}
