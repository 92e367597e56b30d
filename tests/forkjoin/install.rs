//! Calls into a pool, from outside and from other pools.

use std::thread;

use forkpool::{ThreadPool, current_num_threads, current_thread_index};

use crate::common::*;

#[test]
fn the_closure_runs_on_a_worker_of_that_pool() {
    on_pools(&WORKER_COUNTS, |pool| {
        assert_eq!(
            (current_thread_index(), pool.current_thread_index()),
            (None, None)
        );
        pool.install(|| {
            assert_eq!(current_num_threads(), pool.current_num_threads());
            assert!(current_thread_index().unwrap() < current_num_threads());
            assert_eq!(pool.current_thread_index(), current_thread_index());
            assert_eq!(
                pool.install(|| thread::current().id()),
                thread::current().id()
            );
        });
    });
}

#[test]
fn a_pool_does_not_take_another_pools_worker_for_its_own() {
    in_both_modes(|mode| {
        let (a, b) = (pool(mode, 1), pool(mode, 3));
        a.install(|| {
            assert_eq!(b.current_thread_index(), None);
            assert_eq!(b.current_thread_has_pending_tasks(), None);
            assert_eq!((b.yield_now(), b.yield_local()), (None, None));
            assert_eq!(b.join(current_num_threads, current_num_threads), (3, 3));
            assert_eq!(current_num_threads(), 1);
        });
    });
}

fn bounce(here: &ThreadPool, there: &ThreadPool, turns: usize, last: fn() -> usize) -> usize {
    match turns {
        0 => last(),
        _ => 1 + here.install(|| bounce(there, here, turns - 1, last)),
    }
}

#[test]
fn calls_go_back_and_forth_between_two_single_workers() {
    in_both_modes(|mode| {
        let (a, b) = (pool(mode, 1), pool(mode, 1));
        assert_eq!(bounce(&a, &b, 3, || 0), 3);
        assert_eq!(bounce(&a, &b, 40, || 0), 40);
        assert_eq!(panic_message(|| bounce(&a, &b, 5, || throw("far"))), "far");
    });
}

#[test]
fn two_pools_call_each_other_at_the_same_time() {
    in_both_modes(|mode| {
        let (a, b) = (pool(mode, 1), pool(mode, 1));
        thread::scope(|threads| {
            for (here, there) in [(&a, &b), (&b, &a), (&a, &b), (&b, &a)] {
                threads.spawn(|| (0..50).for_each(|_| assert_eq!(bounce(here, there, 4, || 0), 4)));
            }
        });
    });
}

#[test]
fn a_task_can_build_use_and_drop_a_pool() {
    in_both_modes(|mode| {
        let outer = pool(mode, 2);
        let inner = |_| assert_eq!(pool(mode, 2).install(|| fib(10)), 55);
        outer.install(|| for_each_leaf(0..20, &inner));
    });
}

#[test]
fn a_callers_pending_unpark_does_not_end_its_wait() {
    on_pools(&[2], |pool| {
        let caller = thread::current();
        caller.unpark();
        let answer = pool.install(|| {
            for _ in 0..20 {
                caller.unpark();
                thread::yield_now();
            }
            42
        });
        assert_eq!(answer, 42);
    });
}
