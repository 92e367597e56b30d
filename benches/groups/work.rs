//! Trees of arithmetic, and a count of how much of it the background has done.

use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use rayon::prelude::*;

/// Steps of arithmetic in a microsecond, on an idle machine.
#[derive(Clone, Copy)]
pub struct Speed(pub u64);

impl Speed {
    pub fn measure() -> Self {
        const STEPS: u64 = 1_000_000;
        let time = |_| {
            let start = Instant::now();
            compute(STEPS);
            start.elapsed()
        };
        let best = (0..30).map(time).min().expect("there are runs");
        Self((STEPS as f64 / best.as_secs_f64() / 1e6).round() as u64)
    }

    pub fn work_for(self, micros: u64) {
        compute(self.0 * micros);
    }

    /// Counts as it goes, so that the end of a sample may fall inside a long leaf.
    pub fn work_and_count(self, micros: u64) {
        DONE_HERE.with(|done| {
            for _ in 0..micros {
                self.work_for(1);
                done.store(done.load(Relaxed) + 1, Relaxed);
            }
        });
    }
}

#[inline(never)]
fn compute(steps: u64) {
    let step = |x: u64, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps).fold(black_box(1), step));
}

type Counter = &'static CachePadded<AtomicU64>;

static COUNTERS: Mutex<Vec<Counter>> = Mutex::new(Vec::new());

thread_local! {
    static DONE_HERE: Counter = {
        let counter: Counter = Box::leak(Box::default());
        COUNTERS.lock().unwrap().push(counter);
        counter
    };
}

pub fn counted_micros() -> u64 {
    let counters = COUNTERS.lock().unwrap();
    counters.iter().map(|done| done.load(Relaxed)).sum()
}

/// Somewhere to run a loop, or a balanced tree of joins.
pub trait Pool: Send + Sync + 'static {
    fn install(&self, op: impl FnOnce() + Send);

    fn join(a: impl FnOnce() + Send, b: impl FnOnce() + Send);

    fn for_each(items: u64, item: &(impl Fn() + Sync));

    fn tree(leaves: u64, leaf: &(impl Fn() + Sync)) {
        match leaves {
            1 => leaf(),
            _ => Self::join(
                || Self::tree(leaves / 2, leaf),
                || Self::tree(leaves - leaves / 2, leaf),
            ),
        }
    }
}

macro_rules! on_forkpool {
    ($pool:ty) => {
        impl Pool for $pool {
            fn install(&self, op: impl FnOnce() + Send) {
                self.install(op);
            }

            fn join(a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
                forkpool::join(a, b);
            }

            fn for_each(items: u64, item: &(impl Fn() + Sync)) {
                forkpool::parallel::for_each(0..items, |_| item());
            }
        }
    };
}

on_forkpool!(forkpool::Group);
on_forkpool!(forkpool::ThreadPool);

impl Pool for std::sync::Arc<rayon_core::ThreadPool> {
    fn install(&self, op: impl FnOnce() + Send) {
        rayon_core::ThreadPool::install(self, op);
    }

    fn join(a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
        rayon_core::join(a, b);
    }

    fn for_each(items: u64, item: &(impl Fn() + Sync)) {
        (0..items).into_par_iter().for_each(|_| item());
    }
}
