//! Threads and memory stay in proportion to the work. Each case has its own process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use forkpool::{Executor, Publishing, executors};

use crate::common::*;
use crate::kinds::Kind;

/// crossbeam frees the records of ended threads in batches, so this much may still be waiting.
const HEAP_SLACK: usize = 400 << 10;
/// The C library keeps some freed stacks for the next threads.
const MAPPING_SLACK_KIB: usize = 64 << 10;

/// So many cycles overlap, since on a busy machine each spends its time waiting for a core.
const BATCH: usize = 40;

/// Checks that 2,000 cycles leave the process as they found it.
fn assert_no_growth(batch_of_cycles: impl Fn()) {
    let threads = process::thread_count();
    let run = |cycles: usize| {
        for _ in 0..cycles / BATCH {
            batch_of_cycles();
            // Dropping a pool need not wait for its threads.
            wait_until("the threads are gone", || {
                process::thread_count() <= threads
            });
        }
        (allocator::live_bytes(), process::mapped_kib())
    };
    let (heap, mapped) = run(BATCH);
    let (heap_after, mapped_after) = run(2000);
    assert!(
        heap_after <= heap + HEAP_SLACK,
        "the heap grew from {heap} to {heap_after} bytes"
    );
    assert!(
        mapped_after <= mapped + MAPPING_SLACK_KIB,
        "{mapped} KiB mapped became {mapped_after}"
    );
}

fn child_with_one_arena() -> Child {
    Child::new().env("MALLOC_ARENA_MAX", "1")
}

fn run_on_each(pools: &[impl Executor], task: fn() -> u64, answer: u64) {
    let handles = Vec::from_iter(pools.iter().map(|pool| pool.submit(task).unwrap()));
    for handle in handles {
        assert_eq!(handle.join().unwrap(), answer);
    }
}

#[test]
fn creating_and_dropping_pools_leaks_nothing() {
    let (plain, elastic) = (
        Kind::Plain(Publishing::OnDemand),
        Kind::Elastic(Publishing::Eager),
    );
    for kind in [plain, elastic, Kind::Fixed, Kind::Cached, Kind::Scheduled] {
        child_with_one_arena().run(|| {
            eprintln!("kind: {kind:?}");
            assert_no_growth(|| {
                let pools = [(); BATCH].map(|()| kind.build(2));
                pools.iter().for_each(|pool| pool.execute(|| ()).unwrap());
                run_on_each(&pools, || 1, 1);
            });
        });
    }
}

#[test]
fn threads_that_come_and_go_leak_nothing() {
    child_with_one_arena().run(|| {
        let elastic = || builder(Publishing::OnDemand, 2).keep_alive(Duration::ZERO);
        // A pool's last three threads stay mapped until a later thread joins them. Their stacks must fit the slack.
        let build = |()| elastic().max_spare_threads(1).stack_size(48 << 10).build();
        let pools = [(); BATCH].map(build).map(Result::unwrap);
        assert_no_growth(|| run_on_each(&pools, || forkpool::blocking(|| fib(3)), 2));
    });
}

/// Far less than the cells of `TASKS` tasks take.
fn assert_memory_follows_live_tasks(submit_and_finish: impl Fn()) {
    const TASKS: usize = 100_000;
    let peak = allocator::peak_bytes_during(|| (0..TASKS).for_each(|_| submit_and_finish()));
    assert!(peak < TASKS * 24, "{peak} bytes");
}

#[test]
fn tasks_that_a_worker_joins_or_cancels_are_freed_at_once() {
    fn check(pool: impl Executor + 'static) {
        let pool = &*Box::leak(Box::new(pool));
        let submit = || pool.submit(|| ()).unwrap();
        let on_worker = pool.submit(move || {
            assert_memory_follows_live_tasks(|| submit().join().unwrap());
            assert_memory_follows_live_tasks(|| _ = submit().cancel());
        });
        on_worker.unwrap().join().unwrap();
    }
    in_child(|| {
        check(pool(Publishing::OnDemand, 1));
        check(executors::fixed(1));
        check(executors::scheduled(1));
    });
}

#[test]
fn tasks_that_are_cancelled_behind_a_busy_worker_are_freed() {
    fn check(pool: impl Executor) {
        let held = Gate::new();
        pool.execute(held.waiter()).unwrap();
        held.await_arrivals(1);
        assert_memory_follows_live_tasks(|| _ = pool.submit(|| ()).unwrap().cancel());
        held.open();
        terminate(&pool);
    }
    in_child(|| {
        check(pool(Publishing::OnDemand, 1));
        check(executors::fixed(1));
        check(executors::scheduled(1));
    });
}

#[test]
fn a_scope_holds_memory_for_a_wave_and_not_for_the_total() {
    const WAVE: usize = 1000;
    /// Less than a pointer for every task.
    const BOUND: usize = 1 << 20;
    macro_rules! waves {
        ($pool:ident.$scope:ident, $spawn:ident, $count:expr) => {
            let (ran, start) = (AtomicUsize::new(0), allocator::live_bytes());
            $pool.$scope(|scope| {
                let wave = || {
                    let target = ran.load(Relaxed) + WAVE;
                    (0..WAVE).for_each(|_| scope.$spawn(|_| _ = ran.fetch_add(1, Relaxed)));
                    while ran.load(Relaxed) < target {
                        forkpool::yield_now();
                    }
                };
                let peak = allocator::peak_bytes_during(|| (0..$count).for_each(|_| wave()));
                // A thief that loses its core in mid-steal delays the freeing of old deque buffers.
                let has_thief = $pool.current_num_threads() > 1;
                assert!(has_thief || peak < BOUND, "{peak} bytes");
                wait_until("the open scope holds little memory", || {
                    wave();
                    allocator::live_bytes() < start + BOUND
                });
            });
        };
    }
    for (mode, workers) in MODES.into_iter().zip([2, 1]) {
        in_child(|| {
            let pool = pool(mode, workers);
            waves!(pool.scope, spawn, 1000);
            waves!(pool.scope_fifo, spawn_fifo, 200);
        });
    }
}
