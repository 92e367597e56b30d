//! A fork-join pool's modes.

/// When the second half of a [`join`](crate::join) is put where other workers can take it.
///
/// The default can be set with `FORKPOOL_PUBLISHING=on-demand` or `FORKPOOL_PUBLISHING=eager`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Publishing {
    /// Only when a worker is idle, which makes `join` cheap. To get at the forks of a worker that is too
    /// busy to answer, it needs a process-wide barrier: `membarrier` on Linux, or
    /// `FlushProcessWriteBuffers` on Windows. If that is refused, it acts as `Eager`. Other systems pay
    /// two fences for each `join` instead. That includes FreeBSD, whose `membarrier`, from 14.1 on, is not used.
    ///
    /// The barrier waits for every core that runs the process. On a virtual machine whose host is overloaded,
    /// that can make short parallel loops slower than with `Eager`.
    ///
    /// If a refusal begins while the pool runs, a fork that is private just then waits until its owner
    /// next forks, waits or returns. A process that enters a sandbox later should choose `Eager`.
    #[default]
    OnDemand,
    /// At once. The pool never calls the barrier, for which a sandbox might kill the process.
    Eager,
}

/// The order in which a worker runs the tasks that it has spawned itself. Other workers always take the
/// oldest, and [`join`](crate::join) is not affected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpawnOrder {
    /// Newest first, which keeps caches warm and few tasks pending.
    #[default]
    Lifo,
    /// Oldest first, which is fair to independent tasks.
    Fifo,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) publishing: Publishing,
    pub(crate) spawn_order: SpawnOrder,
    pub(crate) caller_joins: bool,
}
