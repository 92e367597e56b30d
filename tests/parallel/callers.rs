//! `caller_joins`: a thread from outside works for the length of its call.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::Duration;

use forkpool::{Executor, ThreadPool, current_thread_index, join, parallel};

use crate::common::*;
use crate::{await_idle, on_joining_pools};

fn me() -> ThreadId {
    thread::current().id()
}

#[test]
fn the_caller_runs_install_join_and_scope() {
    on_joining_pools(&WORKER_COUNTS, |pool| {
        assert_eq!(pool.install(me), me());
        assert_eq!(pool.join(me, || fib(15)), (me(), 610));
        assert_eq!(pool.scope(|_| me()), me());
        assert_eq!(pool.scope_fifo(|_| me()), me());
        assert_eq!(panic_message(|| pool.install(|| throw("op"))), "op");
        assert_eq!(current_thread_index(), None);
    });
}

#[test]
fn the_variable_sets_the_default() {
    let runs_here =
        |builder: forkpool::ThreadPoolBuilder| builder.build().unwrap().install(me) == me();
    let with = |value| Child::new().env("FORKPOOL_CALLER_JOINS", value);
    in_child(|| assert!(!runs_here(ThreadPool::builder())));
    with("0").run(|| assert!(!runs_here(ThreadPool::builder())));
    with("1").run(|| {
        assert!(runs_here(ThreadPool::builder()));
        assert!(!runs_here(ThreadPool::builder().caller_joins(false)));
        let first = forkpool::join_context(|a| (me(), a.migrated()), |_| ()).0;
        assert_eq!((first, forkpool::scope(|_| me())), ((me(), true), me()));
    });
    let complaint = r#"FORKPOOL_CALLER_JOINS must be 1 or 0, not "yes""#;
    with("yes").prints(complaint).run(|| {
        assert_eq!(
            ThreadPool::builder().build().unwrap_err().to_string(),
            complaint
        );
        assert_ne!(join(me, || ()).0, me());
    });
}

#[test]
fn the_caller_takes_an_index_that_nobody_else_has() {
    on_joining_pools(&WORKER_COUNTS, |pool| {
        let workers = pool.current_num_threads();
        let all = Rendezvous::of(workers);
        let index = |_| (current_thread_index(), all.meet()).0;
        let mut indices = pool.install(|| parallel::map(parallel::max_batch(0..workers, 1), index));
        indices.sort();
        assert_eq!(indices, Vec::from_iter((0..workers).map(Some)));
    });
}

#[test]
fn indices_stay_unique_among_many_callers_and_retiring_workers() {
    in_both_modes(|mode| {
        let brief = builder(mode, 3).keep_alive(Duration::from_micros(50));
        for builder in [builder(mode, 3), brief] {
            let pool = builder.caller_joins(true).build().unwrap();
            let in_use = <[AtomicBool; 3]>::default();
            let leaf = |_| {
                if let Some(index) = current_thread_index() {
                    assert!(
                        !in_use[index].swap(true, SeqCst),
                        "two threads have one index"
                    );
                    thread::yield_now();
                    in_use[index].store(false, SeqCst);
                }
            };
            let call = || (0..100).for_each(|_| pool.install(|| for_each_leaf(0..4, &leaf)));
            thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(call)));
            terminate(&pool);
        }
    });
}

#[test]
fn a_waiting_caller_runs_unrelated_jobs_as_its_worker_would() {
    on_joining_pools(&[2], |pool| {
        let (caller, ran) = (me(), Gate::new());
        let open = ran.opener();
        let job = move || {
            assert_eq!(me(), caller);
            open();
        };
        pool.install(|| join_apart(|| (), || (pool.spawn(job), ran.wait())));
    });
}

#[test]
fn a_caller_that_yields_runs_what_it_spawned() {
    on_joining_pools(&[1], |pool| {
        let ran = Gate::new();
        pool.install(|| {
            forkpool::spawn(ran.opener());
            wait_until("the task has run", || {
                pool.yield_now().is_some() && ran.is_open()
            });
        });
    });
}

#[test]
fn a_caller_that_blocks_gets_a_spare() {
    on_joining_pools(&[1], |pool| {
        let ran = Gate::new();
        pool.install(|| {
            forkpool::spawn(ran.opener());
            forkpool::blocking(ran.waiter());
            assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        });
    });
}

/// A worker would run the spawned task before it came to the step that blocks.
#[test]
fn a_caller_that_blocks_after_a_join_or_in_a_scope_holds_up_nothing_that_it_spawned() {
    let cases: [fn(&Gate); 3] = [
        |ran| _ = join(|| forkpool::spawn(ran.opener()), || ran.wait()),
        |ran| _ = forkpool::scope(|scope| join(|| scope.spawn(|_| ran.open()), || ran.wait())),
        |ran| {
            forkpool::scope(|scope| {
                scope.spawn(|_| ran.wait());
                forkpool::spawn(ran.opener());
            });
        },
    ];
    on_joining_pools(&[1], move |pool| {
        for case in cases {
            await_idle(pool);
            pool.install(|| case(&Gate::new()));
        }
    });
}

#[test]
fn a_caller_that_waits_for_another_pool_runs_outside_jobs_and_starts_no_spare() {
    on_joining_pools(&[1], |pool| {
        let (other, ran) = (
            ThreadPool::builder().num_threads(1).build().unwrap(),
            Gate::new(),
        );
        pool.install(|| {
            thread::scope(|threads| _ = threads.spawn(|| pool.spawn(ran.opener())));
            other.install(|| ran.wait());
        });
        assert_eq!(pool.stats().largest, 1);
    });
}

#[test]
fn a_call_is_handed_over_while_no_worker_is_idle() {
    on_joining_pools(&[1], |pool| {
        let held = Gate::new();
        pool.spawn(held.waiter());
        held.await_arrivals(1);
        thread::scope(|threads| {
            let call = threads.spawn(|| assert_ne!(pool.install(me), me()));
            wait_until("the call is queued", || pool.stats().queued == 1);
            held.open();
            call.join().unwrap();
        });
    });
}

#[test]
fn what_the_caller_spawned_outlives_the_call() {
    on_joining_pools(&[1, 2], |pool| {
        let drops = DropCounter::new();
        let call = || {
            let (first, second) = (drops.token(), drops.token());
            pool.install(|| {
                forkpool::spawn(|| drop(first));
                forkpool::spawn_fifo(|| drop(second));
            });
        };
        thread::scope(|threads| (0..8).for_each(|_| _ = threads.spawn(call)));
        wait_until("the tasks have run", || drops.live() == 0);
    });
}

#[test]
fn the_caller_runs_the_broadcasts_of_the_worker_whose_place_it_has() {
    on_joining_pools(&[1, 2, 8], |pool| {
        let mut expected = pool.broadcast(|_| me());
        await_idle(pool);
        pool.install(|| {
            expected[current_thread_index().unwrap()] = me();
            assert_eq!(forkpool::broadcast(|_| me()), expected);
        });
    });
}

#[test]
fn a_broadcast_from_a_stolen_half_reaches_the_caller() {
    on_joining_pools(&[2], |pool| {
        let (_, indices) = pool.install(|| join_apart(|| (), || pool.broadcast(|at| at.index())));
        assert_eq!(indices, [0, 1]);
    });
}

#[test]
fn shutdown_waits_for_the_call_and_bars_the_next() {
    on_joining_pools(&[1, 2], |pool| {
        let ran = Gate::new();
        pool.install(|| {
            pool.shutdown();
            assert!(
                !pool.await_termination(PATIENCE),
                "it would wait for itself"
            );
            assert_eq!(fib(12), 144);
            forkpool::spawn(ran.opener());
        });
        assert!(panic_message(|| pool.install(|| ())).contains("shut down"));
        ran.wait();
    });
}

#[test]
fn calls_go_back_and_forth_between_pools() {
    on_joining_pools(&[1, 2], |here| {
        let there = ThreadPool::builder().num_threads(1).caller_joins(true);
        let there = there.build().unwrap();
        for call in CALLS {
            await_idle(here);
            here.install(|| call(here, &there));
        }
        terminate(&there);
    });
}

#[test]
fn an_elastic_pool_starts_no_thread_for_a_call_that_does_not_fork() {
    in_both_modes(|mode| {
        let pool = builder(mode, 2).keep_alive(HOUR).caller_joins(true);
        let pool = pool.build().unwrap();
        assert_eq!(pool.install(current_thread_index), Some(0));
        assert_eq!((pool.stats().threads, pool.stats().largest), (0, 0));
        pool.install(|| join_apart(|| (), || ()));
        terminate(&pool);
    });
}

#[test]
fn every_entry_point_works_without_threads() {
    in_both_modes(|mode| {
        let pool = threadless_builder(mode, 2).caller_joins(true);
        let (pool, drops) = (pool.build().unwrap(), DropCounter::new());
        for enter in entry_points() {
            pool.install(|| enter(&pool, drops.token()));
            assert_eq!(drops.live(), 0);
        }
        terminate(&pool);
    });
}
