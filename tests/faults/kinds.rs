//! The kinds of pool that each fault is tried on.

use std::sync::Arc;

use forkpool::{Executor, Publishing, executors};

use crate::common::*;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Plain(Publishing),
    Elastic(Publishing),
    Fixed,
    Cached,
    Scheduled,
}

pub const KINDS: [Kind; 7] = [
    Kind::Plain(Publishing::OnDemand),
    Kind::Plain(Publishing::Eager),
    Kind::Elastic(Publishing::OnDemand),
    Kind::Elastic(Publishing::Eager),
    Kind::Fixed,
    Kind::Cached,
    Kind::Scheduled,
];

impl Kind {
    /// A pool that can run `workers` tasks at once.
    pub fn build(self, workers: usize) -> Arc<dyn Executor> {
        match self {
            Self::Plain(mode) => Arc::new(pool(mode, workers)),
            Self::Elastic(mode) => {
                Arc::new(builder(mode, workers).keep_alive(HOUR).build().unwrap())
            }
            Self::Fixed => Arc::new(executors::fixed(workers)),
            Self::Cached => Arc::new(executors::cached()),
            Self::Scheduled => Arc::new(executors::scheduled(workers)),
        }
    }
}

/// Runs `test` on a fresh pool of each kind. The pool must then be able to terminate.
pub fn on_every_kind(workers: usize, test: fn(&Arc<dyn Executor>)) {
    watchdog(move || {
        for kind in KINDS {
            println!("kind: {kind:?}");
            let pool = kind.build(workers);
            test(&pool);
            terminate(&pool);
        }
    });
}

/// Shows that the pool can run `workers` tasks at once.
#[track_caller]
pub fn assert_staffed(pool: &impl Executor, workers: usize) {
    let all = Rendezvous::of(workers);
    let tasks = vec![all; workers].into_iter().map(|all| move || all.meet());
    let outcomes = pool.invoke_all(tasks).unwrap();
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
}
