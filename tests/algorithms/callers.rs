//! The sorts and `stream` wait as loops do, and need no worker.

use std::sync::Mutex;
use std::thread;

use forkpool::{Executor, ThreadPool, parallel};

use crate::common::{
    Gate, MODES, WORKER_COUNTS, in_child, terminate, threadless_builder, watchdog,
};
use crate::streams::{collect, requests_and_replies};
use crate::{Sort, in_pools, random_keys};

fn sort_and_stream(on_each_step: &(dyn Fn() + Sync)) {
    for sort in Sort::BOTH {
        let mut items = random_keys(2500, 8);
        sort.by(&mut items, &|a, b| {
            on_each_step();
            a.cmp(b)
        });
        assert!(items.is_sorted());
    }
    assert!(
        collect(0..500, 64, |x| (on_each_step(), x).1)
            .into_iter()
            .eq(0..500)
    );
}

#[test]
fn they_may_run_under_a_lock_that_queued_work_takes() {
    in_pools(&WORKER_COUNTS, |_| {
        let rounds = Mutex::new(0);
        parallel::for_each(parallel::max_batch(0..8, 1), |_| {
            let mut rounds = rounds.lock().unwrap();
            sort_and_stream(&|| ());
            *rounds += 1;
        });
        assert_eq!(rounds.into_inner().unwrap(), 8);
    });
}

#[test]
fn they_finish_in_a_group_that_has_few_workers_to_spare() {
    watchdog(|| {
        let pool = ThreadPool::builder().num_threads(4).build().unwrap();
        let groups = [(); 3].map(|()| pool.group().build().unwrap());
        thread::scope(|scope| {
            for group in &groups {
                scope.spawn(|| {
                    group.install(|| {
                        sort_and_stream(&|| ());
                        requests_and_replies();
                    });
                });
            }
        });
        terminate(&pool);
    });
}

#[test]
fn they_finish_in_a_pool_that_is_stopped_meanwhile() {
    watchdog(|| {
        let pool = ThreadPool::builder().num_threads(4).build().unwrap();
        pool.install(|| {
            let stop_at_100 = |index| {
                if index == 100 {
                    pool.shutdown_now();
                }
                index
            };
            assert!(collect(0..2000, 64, stop_at_100).into_iter().eq(0..2000));
            sort_and_stream(&|| ());
        });
        terminate(&pool);
    });
}

fn finish_on_this_thread() {
    watchdog(|| {
        let caller = thread::current().id();
        sort_and_stream(&|| {
            assert_eq!(thread::current().id(), caller);
            assert_eq!(forkpool::current_thread_index(), None);
        });
        requests_and_replies();
    });
}

#[test]
fn an_outside_caller_finishes_while_the_pool_is_busy() {
    in_child(|| {
        ThreadPool::builder().num_threads(4).build_global().unwrap();
        let gate = Gate::new();
        (0..4).for_each(|_| forkpool::spawn(gate.waiter()));
        gate.await_arrivals(4);
        finish_on_this_thread();
        gate.open();
    });
}

#[test]
fn an_outside_caller_finishes_if_the_pool_has_no_threads() {
    in_child(|| {
        threadless_builder(MODES[0], 4).build_global().unwrap();
        watchdog(|| {
            sort_and_stream(&|| ());
            requests_and_replies();
        });
    });
}
