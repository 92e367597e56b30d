//! Spare workers: for one that blocks, for one that is restricted, and to relay another pool's calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::setup::{SharedLatch, as_adopted, fleeting_workers, workers};
use super::{Event, Preemptions, Runs, check, clean_up};
use crate::sync::thread;
use crate::{ThreadPool, blocking, current_thread_index, isolate, join, spawn};

#[test]
fn a_spare_against_spawn() {
    check(Preemptions(2), || {
        let (pool, second_ran) = (workers(1).spares(1).build(), Event::default());
        let wait = second_ran.waiter();
        pool.spawn(|| blocking(wait));
        pool.spawn(second_ran.setter());
        second_ran.wait();
        clean_up(&pool);
    });
}

/// One worker parks restricted while the other blocks, in either order, and only a third can run the task.
#[test]
fn blocking_against_a_restricted_wait() {
    check(Preemptions(2), || {
        let (pool, done) = (workers(1).spares(2).build(), Event::default());
        let finish = done.setter();
        pool.spawn(|| {
            let (stolen, resumed, task_ran) = <(Event, Event, Event)>::default();
            let owner = || {
                blocking(|| stolen.wait());
                resumed.set();
            };
            let thief = || {
                stolen.set();
                resumed.wait();
                spawn(task_ran.setter());
                blocking(|| task_ran.wait());
            };
            isolate(|| join(owner, thief));
            finish();
        });
        done.wait();
        clean_up(&pool);
    });
}

#[test]
fn isolated_pools_that_call_each_other() {
    check(Preemptions(1), || {
        let pools = [(); 2].map(|()| workers(1).spares(1).build());
        let calls_begun = Arc::new(AtomicUsize::new(0));
        let calls = [(0, 1), (1, 0)].map(|(from, to)| {
            let (callee, answered) = (Arc::clone(&pools[to]), Event::default());
            let (answer, calls_begun) = (answered.setter(), Arc::clone(&calls_begun));
            let call = move || (calls_begun.fetch_add(1, Relaxed) == 1).then(loom::skip_branch);
            pools[from].spawn(move || {
                isolate(|| callee.install(call));
                answer();
            });
            answered
        });
        calls.iter().for_each(Event::wait);
        pools.iter().for_each(clean_up);
    });
}

/// The only worker waits in a region for another pool, and that wait ends only after `calls`.
fn relay(spares: usize, calls: fn(&ThreadPool)) {
    let (pool, other) = (
        workers(1).adopted(1).spares(spares).build(),
        fleeting_workers(1).build(),
    );
    let (shared, done) = (Arc::clone(&pool), SharedLatch::new());
    let finish = done.setter();
    as_adopted(&pool, 0, |_| {
        thread::spawn(move || {
            // A region of its own makes calls of its jobs, and keeps them from the waiter.
            isolate(|| calls(&shared));
            finish();
        });
        isolate(|| done.wait_in(&other));
    });
    clean_up(&pool);
    clean_up(&other);
}

#[test]
fn a_call_is_relayed_to_a_spare() {
    check(Preemptions(2), || {
        relay(1, |pool| {
            let index = || (loom::skip_branch(), current_thread_index()).1;
            assert_eq!(pool.install(index), Some(1))
        });
    });
}

/// The second task may come just as the spare lets the caller go. Then it takes another spare.
#[test]
fn a_relayed_caller_against_its_release() {
    check(Preemptions(1), || {
        relay(2, |pool| {
            let runs = <[Runs; 2]>::default();
            pool.in_place_scope(|scope| {
                scope.spawn(|_| runs[0].add());
                scope.spawn(|_| _ = (loom::skip_branch(), runs[1].add()));
            });
            assert_eq!(runs.map(|runs| runs.get()), [1, 1]);
        });
    });
}

/// The second call finds the first spare idle, and reaches it by mail, or else starts another.
#[test]
fn a_relayed_call_against_a_spare_that_parks() {
    check(Preemptions(1), || {
        relay(2, |pool| {
            pool.install(|| ());
            pool.install(loom::skip_branch);
        })
    });
}
