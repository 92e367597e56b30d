//! How a pool wants its workers to behave.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Starter, Termination, ThreadBuilder};
use crate::clock::Clock;
use crate::monitor::Monitor;
use crate::sync::thread::JoinHandle;
use crate::unwind::PanicSink;

/// The most slots that a pool can have, and the most spares.
pub(crate) const MAX_THREADS: usize = 32_767;

pub(crate) type Spawner = Box<dyn Fn(ThreadBuilder) -> io::Result<JoinHandle<()>> + Send + Sync>;
pub(crate) type ThreadHook = Arc<dyn Fn(usize) + Send + Sync>;

/// What is fixed for a pool's life.
pub(crate) struct Config {
    /// For a group, the end of the pool that waits for it.
    pub(crate) pool: Option<Arc<Termination>>,
    /// A group's.
    pub(crate) name: Option<String>,
    /// Regular workers have indices below this.
    pub(crate) slots: usize,
    /// The most workers that may make up for blocked ones. Their indices follow the slots.
    pub(crate) spares: usize,
    pub(crate) growth: Growth,
    pub(crate) drain: Drain,
    /// Without one, threads come only from [`Lifecycle::launch_with`](super::Lifecycle::launch_with).
    pub(crate) spawner: Option<Spawner>,
    pub(crate) thread_name: Arc<dyn Fn(usize) -> Option<String> + Send + Sync>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) starter: Starter,
    pub(crate) on_start: Option<ThreadHook>,
    pub(crate) on_exit: Option<ThreadHook>,
    /// Called once, when the last worker of a pool that was shut down has left.
    pub(crate) on_terminated: Option<Box<dyn Fn() + Send + Sync>>,
    pub(crate) panics: Arc<PanicSink>,
    pub(crate) monitor: Monitor,
    pub(crate) clock: Clock,
}

impl Config {
    /// Plain unnamed threads with no hooks and no spares, on the real clock.
    pub(crate) fn new(slots: usize, growth: Growth, drain: Drain) -> Self {
        Self {
            pool: None,
            name: None,
            slots,
            spares: 0,
            growth,
            drain,
            spawner: Some(Box::new(ThreadBuilder::spawn)),
            thread_name: Arc::new(|_| None),
            stack_size: None,
            starter: Starter::default(),
            on_start: None,
            on_exit: None,
            on_terminated: None,
            panics: Arc::default(),
            monitor: Monitor::default(),
            clock: Clock::Real,
        }
    }

    /// For a pool whose threads, from the default spawner, and hooks are like this one's. It keeps its own counts.
    pub(crate) fn with_same_threads(&self, slots: usize) -> Self {
        Self {
            spares: self.spares,
            thread_name: Arc::clone(&self.thread_name),
            stack_size: self.stack_size,
            starter: self.starter.share(),
            on_start: self.on_start.clone(),
            on_exit: self.on_exit.clone(),
            panics: Arc::new(self.panics.with_same_handler()),
            monitor: self.monitor.with_same_options(),
            ..Self::new(slots, self.growth, self.drain)
        }
    }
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
