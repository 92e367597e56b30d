//! How a pool wants its workers to behave.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Starter, Termination, ThreadBuilder};
use crate::clock::Clock;
use crate::monitor::MonitorOptions;
use crate::sync::thread::JoinHandle;
use crate::unwind::{self, PanicHandler};

/// The most slots that a pool can have, and the most spares.
pub(crate) const MAX_THREADS: usize = 32_767;

type ThreadNames = Arc<dyn Fn(usize) -> Option<String> + Send + Sync>;
pub(super) type ThreadHook = Arc<dyn Fn(usize) + Send + Sync>;

/// What is fixed for a pool's life.
#[derive(Default)]
pub(crate) struct Config {
    /// For a group, the end of the pool that waits for it.
    pub(crate) pool: Option<Arc<Termination>>,
    /// A group's.
    pub(crate) name: Option<String>,
    /// Regular workers have indices below this.
    pub(crate) slots: usize,
    /// The most workers that may make up for blocked ones. Their indices follow the slots.
    pub(crate) spares: usize,
    pub(crate) threads: ThreadOptions,
    pub(crate) spawner: Spawner,
    pub(crate) starter: Starter,
    /// Called once, when the last worker of a pool that was shut down has left.
    pub(crate) on_terminated: Option<Box<dyn Fn() + Send + Sync>>,
    pub(crate) clock: Clock,
}

/// What every builder can set, and a group takes from its pool.
#[derive(Clone, Default)]
pub(crate) struct ThreadOptions {
    /// Where it gives no name, a thread gets the default.
    pub(crate) name: Option<ThreadNames>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) on_start: Option<ThreadHook>,
    pub(crate) on_exit: Option<ThreadHook>,
    pub(crate) on_panic: Option<PanicHandler>,
    pub(crate) monitor: MonitorOptions,
}

impl Drop for ThreadOptions {
    /// One by one: a second destructor that panicked while the first unwound would abort the process.
    fn drop(&mut self) {
        unwind::discard(self.name.take());
        unwind::discard(self.on_start.take());
        unwind::discard(self.on_exit.take());
        unwind::discard(self.on_panic.take());
        unwind::discard(self.monitor.before.take());
        unwind::discard(self.monitor.after.take());
    }
}

/// Who creates a pool's threads.
#[derive(Default)]
pub(crate) enum Spawner {
    #[default]
    Own,
    Custom(Box<dyn Fn(ThreadBuilder) -> io::Result<JoinHandle<()>> + Send + Sync>),
    /// Threads come only from [`Lifecycle::launch_with`](super::Lifecycle::launch_with).
    Builder,
}

/// Who decides to add a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Growth {
    /// A vacant slot is as good as an idle worker: waking it starts a thread.
    OnDemand,
    /// The source does, with `reserve` and `launch`.
    BySource,
}

/// When the workers of a pool that is shut down leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drain {
    /// Each as soon as it finds nothing to do.
    OneByOne,
    /// Once all are idle, since a running task may still fork.
    Together,
}

/// What can change while a pool runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    /// Keep-alive retires no regular worker while there are this many or fewer.
    pub(crate) keep: usize,
    /// Regular workers beyond this many leave after their current job.
    pub(crate) max: usize,
    pub(crate) keep_alive: Duration,
}
