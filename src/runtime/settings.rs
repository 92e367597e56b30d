//! A fork-join pool's modes.

/// How an idle worker gets at the forks of a worker that is too busy to hand them over.
///
/// Either way, the second half of a [`join`](crate::join) stays private until a worker is idle, and is never stranded.
/// The default can be set with `FORKPOOL_PUBLISHING=on-demand` or `FORKPOOL_PUBLISHING=eager`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Publishing {
    /// Through a process-wide barrier, which leaves `join` free of fences: `membarrier` on Linux, or
    /// `FlushProcessWriteBuffers` on Windows. On other systems, or if the call is refused, this acts as `Eager`.
    ///
    /// The barrier waits for every core that runs the process. On a virtual machine whose host is overloaded,
    /// that can make short parallel calls slower than with `Eager`.
    ///
    /// If a refusal begins while the pool runs, a fork that is private just then waits until its owner
    /// next forks, waits or returns. A process that enters a sandbox later should choose `Eager`.
    #[default]
    OnDemand,
    /// Without the barrier, for which a sandbox might kill the process. Each `join` pays two fences instead.
    /// [These](crate::service#system-calls) are the other system calls.
    ///
    /// The name means that a fork is within other workers' reach at once. It is not queued until one of them wants it.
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
