//! The sorts and `stream`.

#[path = "../common/mod.rs"]
mod common;

mod callers;
mod memory;
mod sort_faults;
mod sorts;
mod stream_faults;
mod streams;

use std::cmp::Ordering;

use common::{WORKER_COUNTS, terminate, watchdog};
use forkpool::{ThreadPool, parallel};

#[global_allocator]
static ALLOCATOR: common::allocator::Counting = common::allocator::Counting;

/// Runs `test` inside a pool of each size. Nothing here forks, so one publishing mode is enough.
fn in_pools(sizes: &'static [usize], test: impl Fn(usize) + Send + Sync + 'static) {
    watchdog(move || {
        for &workers in sizes {
            println!("workers: {workers}");
            let pool = ThreadPool::builder().num_threads(workers).build().unwrap();
            pool.install(|| test(workers));
            terminate(&pool);
        }
    });
}

/// Runs `test` inside pools of every size, and then from outside, where it uses the global pool.
fn everywhere(test: impl Fn(usize) + Clone + Send + Sync + 'static) {
    in_pools(&WORKER_COUNTS, test.clone());
    watchdog(move || test(forkpool::current_num_threads()));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    Stable,
    Unstable,
}

impl Sort {
    const BOTH: [Self; 2] = [Self::Stable, Self::Unstable];

    fn by<T: Send>(self, items: &mut [T], compare: &(dyn Fn(&T, &T) -> Ordering + Sync)) {
        match self {
            Self::Stable => parallel::sort_by(items, compare),
            Self::Unstable => parallel::sort_unstable_by(items, compare),
        }
    }
}

/// A length at which a sort uses every worker.
fn length_for(workers: usize) -> usize {
    (workers * 520).max(2500)
}

fn random_keys(length: usize, seed: u64) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| rng.u32(..)).collect()
}
