//! A loop's caller from outside the pool stays a plain thread.

use std::thread;

use forkpool::parallel::{self, max_batch};
use forkpool::{Executor, ThreadPool, current_thread_index, executors, isolate, join};

use crate::common::*;
use crate::kinds::loops;

fn with_global_pool(workers: usize, test: impl FnOnce()) {
    in_child(|| {
        let builder = ThreadPool::builder().num_threads(workers);
        builder.build_global().unwrap();
        test();
    });
}

#[test]
fn items_have_the_stack_that_the_pool_was_given() {
    let all_loops = || {
        for run in loops() {
            for length in [1, 4, 4] {
                run(0..length, &|_| under_frame::<{ 4 << 20 }, _>(|| ()));
            }
        }
    };
    for caller_joins in [false, true] {
        in_child(|| {
            let builder = ThreadPool::builder().num_threads(2).stack_size(32 << 20);
            builder.caller_joins(caller_joins).build_global().unwrap();
            let small = thread::Builder::new().stack_size(1 << 20);
            small.spawn(all_loops).unwrap().join().unwrap();
            let executor = executors::single();
            executor.submit(all_loops).unwrap().join().unwrap();
        });
    }
}

#[test]
fn a_loop_of_one_item_leaves_the_global_pool_to_be_built() {
    in_child(|| {
        let calls = || {
            parallel::for_each(0..1, drop);
            let builder = ThreadPool::builder().num_threads(1).stack_size(32 << 20);
            builder.build_global().unwrap();
            parallel::for_each(0..1, |_| under_frame::<{ 4 << 20 }, _>(|| ()));
        };
        let small = thread::Builder::new().stack_size(1 << 20);
        small.spawn(calls).unwrap().join().unwrap();
    });
}

#[test]
fn the_caller_never_has_an_index_and_a_join_in_its_items_always_has() {
    with_global_pool(2, || {
        let call = || {
            let caller = thread::current().id();
            let item = |_| {
                let is_caller = thread::current().id() == caller;
                assert_eq!(current_thread_index().is_none(), is_caller);
                assert_eq!(isolate(current_thread_index).is_none(), is_caller);
                let (a, b) = join(current_thread_index, current_thread_index);
                assert!([a, b].iter().all(|index| index.is_some_and(|i| i < 2)));
            };
            (loops().iter()).for_each(|run| (0..5).for_each(|_| run(0..4, &item)));
        };
        thread::scope(|threads| (0..8).for_each(|_| _ = threads.spawn(call)));
    });
}

#[test]
fn a_caller_whose_item_has_forked_leaves_its_place_to_a_worker() {
    with_global_pool(2, || {
        for run in loops() {
            let (helper_began, both_workers) = (Gate::new(), Rendezvous::of(2));
            run(max_batch(0..100, 1), &|i| {
                if i == 0 {
                    helper_began.wait();
                    join(|| (), || ());
                } else {
                    assert!(current_thread_index().is_some());
                    helper_began.open();
                    both_workers.meet();
                }
            });
        }
    });
}

#[test]
fn callers_that_sleep_in_their_items_take_nothing_from_the_pool() {
    const CALLERS: usize = 110;
    with_global_pool(2, || {
        let asleep = Gate::new();
        thread::scope(|threads| {
            for run in loops().into_iter().cycle().take(CALLERS) {
                let asleep = &asleep;
                let item = move |i| _ = (i == 0).then(|| asleep.wait());
                threads.spawn(move || run(0..2, &item));
            }
            asleep.await_arrivals(CALLERS);
            join_apart(|| (), || ());
            assert_eq!(forkpool::stats().largest, 2);
            asleep.open();
        });
    });
}

#[test]
fn a_caller_that_waits_for_a_slow_item_leaves_the_other_worker_free() {
    with_global_pool(2, || {
        for run in loops() {
            let slow = Gate::new();
            let item = |i| match i {
                0 => slow.await_arrivals(1),
                _ => slow.wait(),
            };
            thread::scope(|threads| {
                threads.spawn(|| run(max_batch(0..2, 1), &item));
                slow.await_arrivals(1);
                join(|| (), || slow.open());
            });
        }
    });
}

#[test]
fn helpers_do_not_pile_up_in_a_busy_pool_and_come_again_once_it_is_free() {
    with_global_pool(2, || {
        let busy = Gate::new();
        (0..2).for_each(|_| forkpool::spawn(busy.waiter()));
        busy.await_arrivals(2);
        (0..5000).for_each(|_| parallel::for_each(max_batch(0..2, 1), drop));
        assert!(forkpool::stats().queued <= 1024);

        let both = Rendezvous::of(2);
        parallel::for_each(max_batch(0..3, 1), |i| match i {
            0 => {
                busy.open();
                wait_until("the queue is empty", || forkpool::stats().queued == 0);
            }
            _ => both.meet(),
        });
    });
}
