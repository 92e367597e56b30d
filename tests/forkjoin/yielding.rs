//! `yield_now`, `yield_local` and `current_thread_has_pending_tasks`.

use forkpool::Yield::{Executed, Idle};
use forkpool::{
    current_thread_has_pending_tasks, isolate, join, join_context, yield_local, yield_now,
};

use crate::common::*;

#[test]
fn outside_a_pool_there_is_no_answer() {
    assert_eq!((yield_now(), yield_local()), (None, None));
    assert_eq!(current_thread_has_pending_tasks(), None);
}

#[test]
fn each_yield_runs_one_local_task() {
    on_pools(&[1], |pool| {
        for step in [yield_now, yield_local] {
            pool.install(|| {
                let (older, newer) = (Gate::new(), Gate::new());
                forkpool::spawn(older.opener());
                forkpool::spawn(newer.opener());
                assert_eq!(step(), Some(Executed));
                assert!(newer.is_open() && !older.is_open());
                assert_eq!(current_thread_has_pending_tasks(), Some(true));
                assert_eq!((step(), step()), (Some(Executed), Some(Idle)));
                assert_eq!(current_thread_has_pending_tasks(), Some(false));
            });
        }
    });
}

#[test]
fn a_private_fork_counts_as_a_local_task() {
    on_pools(&[1], |pool| {
        let b_ran = Gate::new();
        let a = || {
            assert_eq!(pool.current_thread_has_pending_tasks(), Some(true));
            assert_eq!(pool.yield_local(), Some(Executed));
            assert!(b_ran.is_open());
        };
        pool.install(|| {
            fib(10);
            join_context(
                |_| a(),
                |b| {
                    assert!(!b.migrated());
                    b_ran.open();
                },
            );
        });
    });
}

#[test]
fn only_yield_now_takes_work_from_outside() {
    on_pools(&[1], |pool| {
        pool.install(|| {
            let ran = Gate::new();
            std::thread::scope(|threads| _ = threads.spawn(|| pool.spawn(ran.opener())));
            (0..200).for_each(|_| assert_eq!(yield_local(), Some(Idle)));
            assert_eq!(pool.yield_now(), Some(Executed));
            assert!(ran.is_open());
        });
    });
}

#[test]
fn yield_now_reaches_the_private_fork_of_a_blocked_worker() {
    on_pools(&[2], |pool| {
        let scenario = || {
            let (blocked, b_ran) = (Gate::new(), Gate::new());
            let poll = || {
                blocked.wait();
                wait_until("a yield has run the other worker's fork", || {
                    yield_now();
                    b_ran.is_open()
                });
            };
            let block = || join(|| (blocked.open(), b_ran.wait()), || b_ran.open());
            join_apart(poll, || with_private_forks(block));
        };
        pool.install(scenario);
        pool.install(|| isolate(scenario));
    });
}

#[test]
fn a_tiny_stack_size_does_not_make_the_stack_count_as_short() {
    in_both_modes(|mode| {
        for size in [0, 1, 4096] {
            let pool = builder(mode, 1).stack_size(size).build().unwrap();
            pool.install(|| {
                forkpool::spawn(|| ());
                assert_eq!(yield_now(), Some(Executed), "stack_size({size})");
            });
        }
    });
}
