//! Sharing changes how fast a group goes, and never whether it gets on.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use forkpool::{Executor, Priority, RejectReason, broadcast, join, parallel};

use crate::common::*;
use crate::{PRIORITIES, group, occupy};

#[test]
fn an_idle_group_starts_while_every_worker_is_stuck_in_another() {
    on_pools(&WORKER_COUNTS, |pool| {
        let stuck = occupy(&group(pool, Priority::High), pool.current_num_threads());
        for priority in PRIORITIES {
            let group = group(pool, priority);
            assert_eq!(group.install(|| fib(10)), 55);
            assert_eq!(group.submit(|| fib(10)).unwrap().join().unwrap(), 55);
        }
        assert_eq!(pool.install(|| fib(10)), 55);
        stuck.open();
    });
}

#[test]
fn a_group_that_is_alone_gets_the_whole_pool() {
    on_pools(&WORKER_COUNTS, |pool| {
        for priority in PRIORITIES {
            let workers = pool.current_num_threads();
            let all = Rendezvous::of(workers);
            group(pool, priority).install(|| for_each_leaf(0..workers, &|_| all.meet()));
        }
    });
}

#[test]
fn work_that_needs_more_than_its_share_at_once_ends() {
    on_pools(&[2, 4], |pool| {
        let workers = pool.current_num_threads();
        let stuck = occupy(&group(pool, Priority::High), workers);
        let (leaves, shares) = (Rendezvous::of(workers), Rendezvous::of(workers));
        group(pool, Priority::Low).install(|| {
            for_each_leaf(0..workers, &|_| leaves.meet());
            broadcast(|_| shares.meet());
        });
        stuck.open();
    });
}

/// The caller is inside a slow item when its helper steps back, so it cannot call another.
#[test]
fn items_that_a_helper_leaves_do_not_wait_for_a_slow_one() {
    type Item<'a> = &'a (dyn Fn(usize) + Sync);
    let as_loop: fn(Item<'_>) = |item| parallel::for_each(parallel::max_batch(0..4, 1), item);
    let as_stream = |item: Item<'_>| parallel::stream(0..4, 4, item, Ok::<(), ()>).unwrap();
    on_pools(&[2], move |pool| {
        for (run, backlog) in [
            (as_loop, 0),
            (as_stream, 0),
            (as_loop, 2000),
            (as_stream, 2000),
        ] {
            let (low, high) = (group(pool, Priority::Low), group(pool, Priority::High));
            let (caller_is_slow, helped, stuck) = (Gate::new(), Gate::new(), OnceLock::new());
            helped.open();
            low.install(|| {
                let caller = thread::current().id();
                run(&|_| {
                    if thread::current().id() == caller {
                        caller_is_slow.open();
                        helped.await_arrivals(3);
                    } else {
                        caller_is_slow.wait();
                        stuck.get_or_init(|| {
                            let stuck = occupy(&high, 2);
                            // The first starts once the helper has left, and lets the others through.
                            (0..backlog).for_each(|_| low.execute(stuck.opener()).unwrap());
                            stuck
                        });
                        helped.wait();
                    }
                });
            });
            assert_eq!(helped.arrivals(), 3);
            stuck.get().unwrap().open();
        }
    });
}

/// The lock's holder is made to step back by the very workers that wait for the lock.
#[test]
fn a_lock_that_is_held_across_forks_causes_no_deadlock() {
    on_pools(&[2, 8], |pool| {
        let workers = pool.current_num_threads();
        let (low, high) = (group(pool, Priority::Low), group(pool, Priority::High));
        // This takes the one worker that the group is sure of.
        let stuck = occupy(&low, 1);
        let (lock, held, wanted) = (Arc::new(Mutex::new(0)), Gate::new(), Gate::new());
        wanted.open();

        let (shared, has_lock, waiters) = (Arc::clone(&lock), held.opener(), wanted.clone());
        low.spawn(move || {
            let mut count = shared.lock().unwrap();
            has_lock();
            waiters.await_arrivals(workers);
            *count += fib(5);
        });
        held.wait();
        high.install(|| {
            for_each_leaf(0..workers, &|_| {
                wanted.wait();
                *lock.lock().unwrap() += 1;
            });
        });
        assert_eq!(*lock.lock().unwrap(), 5 + workers as u64);
        stuck.open();
    });
}

#[test]
fn a_paused_job_is_not_starved_by_an_endless_one() {
    on_pools(&[2], |pool| {
        let stuck = occupy(&group(pool, Priority::High), 1);
        let is_done = AtomicBool::new(false);
        let endless = || {
            while !is_done.load(Relaxed) {
                join(thread::yield_now, || ());
            }
        };
        group(pool, Priority::Low).install(|| {
            join_apart(endless, || is_done.store(fib(8) == 21, Relaxed));
        });
        stuck.open();
    });
}

#[test]
fn without_threads_callers_do_the_work() {
    in_both_modes(|mode| {
        let pool = threadless_builder(mode, 2).build().unwrap();
        let (low, high) = (group(&pool, Priority::Low), group(&pool, Priority::High));
        assert_eq!(low.install(|| high.install(|| pool.install(|| fib(8)))), 21);
        let ran = Gate::new();
        high.spawn(ran.opener());
        assert!(ran.is_open());
        let refusal = low.execute(|| ()).unwrap_err();
        assert_eq!(refusal.reason(), RejectReason::NoThread);
        terminate(&pool);
    });
}
