//! What the generator knows about the place where a node will run.

use crate::dialect::Kind;
use crate::program::{Pool, Target};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Thread {
    #[default]
    Caller,
    Executor,
    Worker(Pool),
    /// A worker of the global pool, which only loops use, or the outside caller of such a loop.
    GlobalWorker,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Region(pub usize);

#[derive(Clone, Default)]
pub struct Site {
    pub thread: Thread,
    pub depth: usize,
    /// Outermost first, back to the nearest spawned or submitted task.
    pub regions: Vec<Region>,
    /// The node is part of a submitted task that a region waits for.
    pub awaited_by_region: bool,
    pub must_not_wait: bool,
    /// Under a token, or in a scope that is cancelled.
    pub may_be_cancelled: bool,
    /// Under a job's lock: the only kinds that may stand here. They stay in the holder's pool.
    pub only: Option<&'static [Kind]>,
}

impl Site {
    /// In a job that `pool` runs, and that this site waits for.
    pub fn on(&self, pool: Pool) -> Self {
        Self {
            thread: Thread::Worker(pool),
            ..self.clone()
        }
    }

    pub fn cancellable(&self) -> Self {
        Self {
            may_be_cancelled: true,
            ..self.clone()
        }
    }

    /// In a `spawn` that nobody waits for.
    pub fn detached_on(&self, pool: Pool) -> Self {
        self.task_on(Target::ForkJoin(pool))
    }

    /// In the own closure of a submitted task.
    pub fn task_on(&self, target: Target) -> Self {
        Self {
            thread: match target {
                Target::ForkJoin(pool) => Thread::Worker(pool),
                Target::Cached | Target::Bounded => Thread::Executor,
            },
            depth: self.depth,
            ..Self::default()
        }
    }

    pub fn pool(&self) -> Option<Pool> {
        match self.thread {
            Thread::Worker(pool) => Some(pool),
            _ => None,
        }
    }

    pub fn is_on_worker(&self) -> bool {
        matches!(self.thread, Thread::Worker(_) | Thread::GlobalWorker)
    }
}
