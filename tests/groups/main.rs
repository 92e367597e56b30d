//! Groups: classes of work that share one pool.

#[path = "../common/mod.rs"]
mod common;

mod builder;
mod executor;
mod membership;
#[cfg(target_os = "linux")]
mod no_pauses;
mod progress;
mod resources;
mod sharing;
mod shutdown;
mod stats;

use common::{Gate, PATIENCE};
use forkpool::{Executor, Group, Priority, ThreadPool};

#[global_allocator]
static ALLOCATOR: common::allocator::Counting = common::allocator::Counting;

const PRIORITIES: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];

fn group(pool: &ThreadPool, priority: Priority) -> Group {
    pool.group().priority(priority).build().unwrap()
}

/// Has so many workers of `executor` wait inside a task, until the gate is opened.
fn occupy(executor: &impl Executor, workers: usize) -> Gate {
    let gate = Gate::new();
    (0..workers).for_each(|_| executor.execute(gate.waiter()).unwrap());
    gate.await_arrivals(workers);
    gate
}

#[track_caller]
fn await_idle(executor: &impl Executor) {
    assert!(executor.await_idle(PATIENCE), "{:?}", executor.stats());
}
