//! The loops of `forkpool::parallel`, and callers that work from outside a pool.

#[path = "../common/mod.rs"]
mod common;

mod callers;
mod kinds;
mod outsiders;
mod panics;
mod sharing;
mod sources;
mod spreading;
mod twins;

use common::{WORKER_COUNTS, builder, in_both_modes, on_pools, terminate};
use forkpool::ThreadPool;

/// Runs `test` inside pools of every size, and then from outside, where it uses the global pool.
fn everywhere(test: impl Fn() + Clone + Send + Sync + 'static) {
    let inside = test.clone();
    on_pools(&WORKER_COUNTS, move |pool| pool.install(&inside));
    common::watchdog(test);
}

/// Runs `test` with a pool of each size that has `caller_joins`, and whose workers are idle.
fn on_joining_pools(sizes: &'static [usize], test: impl Fn(&ThreadPool) + Send + 'static) {
    in_both_modes(move |mode| {
        for &workers in sizes {
            println!("workers: {workers}");
            let pool = builder(mode, workers).caller_joins(true).build().unwrap();
            await_idle(&pool);
            test(&pool);
            terminate(&pool);
        }
    });
}

#[track_caller]
fn await_idle(pool: &ThreadPool) {
    assert!(forkpool::Executor::await_idle(pool, common::PATIENCE));
}
