//! The body of a tiny task, and the check that every such task ran.
//!
//! Each thread adds to a counter of its own. One shared counter would cost more than the pools do.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::kernels::sum_below;

const MAX_THREADS: usize = 64;
const POLL_INTERVAL: Duration = Duration::from_micros(100);
const PATIENCE: Duration = Duration::from_secs(30);

static COUNTERS: [CachePadded<AtomicU64>; MAX_THREADS] =
    [const { CachePadded::new(AtomicU64::new(0)) }; MAX_THREADS];
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static COUNTER: &'static AtomicU64 = &COUNTERS[THREADS.fetch_add(1, Ordering::Relaxed)];
}

/// Notes that the task with this number ran.
#[inline]
pub fn mark(task: u64) {
    COUNTER.with(|counter| {
        counter.store(
            counter.load(Ordering::Relaxed) + task + 1,
            Ordering::Relaxed,
        );
    });
}

fn total() -> u64 {
    COUNTERS
        .iter()
        .map(|counter| counter.load(Ordering::Relaxed))
        .sum()
}

/// Calls `start`, which must start the tasks `0..tasks`, and returns the time until all have run.
pub fn time_tasks(tasks: u64, start: impl FnOnce()) -> Duration {
    let expected = total() + sum_below(tasks + 1);
    let started = Instant::now();
    start();
    while total() < expected {
        assert!(started.elapsed() < PATIENCE, "a task was lost");
        thread::sleep(POLL_INTERVAL);
    }
    let elapsed = started.elapsed();
    assert_eq!(total(), expected, "a task ran twice");
    elapsed
}
