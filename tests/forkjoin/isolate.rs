//! A wait inside `isolate` runs only work from inside it.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, ThreadPool, Yield, isolate, join, scope};

use crate::common::*;

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

/// Fails where a lock would deadlock: when a thread enters while it is already inside.
fn not_reentrant<R>(f: impl FnOnce() -> R) -> R {
    assert!(!INSIDE.replace(true), "unrelated work ran inside a region");
    let result = f();
    INSIDE.set(false);
    result
}

/// Gives an owner whose half was stolen the time to take work that it should not.
fn dawdle() {
    thread::sleep(Duration::from_micros(300));
}

/// Runs 64 tasks that each call `exclusively` with an isolated tree. The first `forced` arrive one
/// at a time, and each has its second half stolen and held until its successor is queued. The rest
/// arrive at once.
fn contend(pool: &ThreadPool, forced: usize, exclusively: impl Fn(&(dyn Fn() + Sync)) + Sync) {
    let gates = Vec::from_iter((0..forced).map(|_| Gate::new()));
    let (crossings, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let tree = |number: usize| match gates.get(number) {
        Some(successor_queued) => {
            let here = || thread::current().id();
            let (a, b) = join_apart(here, || {
                successor_queued.wait();
                for_each_leaf(0..4, &|_| dawdle());
                here()
            });
            crossings.fetch_add((a != b).into(), SeqCst);
        }
        None => assert_eq!(fib(8), 21),
    };
    pool.in_place_scope(|scope| {
        let start = |number| {
            let (tree, exclusively, finished) = (&tree, &exclusively, &finished);
            scope.spawn(move |_| {
                not_reentrant(|| exclusively(&|| tree(number)));
                finished.fetch_add(1, SeqCst);
            });
        };
        start(0);
        for (number, gate) in gates.iter().enumerate() {
            gate.await_arrivals(1);
            let last = if number + 1 < forced { number + 1 } else { 63 };
            (number + 1..=last).for_each(start);
            gate.open();
        }
    });
    assert_eq!(
        (finished.into_inner(), crossings.into_inner()),
        (64, forced)
    );
}

#[test]
fn tasks_fork_under_one_mutex() {
    on_pools(&[2, 4, 16], |pool| {
        let lock = Mutex::new(());
        for forced in [1, 16] {
            contend(pool, forced, |tree| {
                let _held = lock.lock().unwrap();
                isolate(tree);
            });
        }
    });
}

#[test]
fn a_once_lock_initialiser_forks() {
    on_pools(&[2, 4, 16], |pool| {
        let cell = OnceLock::new();
        contend(pool, 1, |tree| *cell.get_or_init(|| isolate(tree)));
    });
}

#[test]
fn tasks_call_a_second_pool_under_a_mutex() {
    in_both_modes(|mode| {
        for workers in [1, 2, 4, 16] {
            let (home, away, lock) = (pool(mode, workers), pool(mode, 2), Mutex::new(()));
            contend(&home, 4, |tree| {
                let _held = lock.lock().unwrap();
                isolate(|| away.install(tree));
            });
        }
    });
}

#[test]
fn two_pools_of_isolated_workers_call_each_other() {
    in_both_modes(|mode| {
        for (workers, call) in [1, 3].into_iter().flat_map(|n| CALLS.map(|call| (n, call))) {
            let (a, b) = (pool(mode, workers), pool(mode, workers));
            let (all, started) = (Rendezvous::of(2 * workers), [0, 0].map(AtomicUsize::new));
            let side = |here: &ThreadPool, there: &ThreadPool, started: &AtomicUsize| {
                let task = || {
                    if started.fetch_add(1, SeqCst) < workers {
                        all.meet();
                    }
                    not_reentrant(|| isolate(|| call(here, there)));
                };
                here.scope(|scope| (0..30).for_each(|_| scope.spawn(|_| task())));
            };
            thread::scope(|threads| {
                threads.spawn(|| side(&a, &b, &started[0]));
                side(&b, &a, &started[1]);
            });
            assert!(a.stats().largest + b.stats().largest > 2 * workers);
            terminate(&a);
            terminate(&b);
        }
    });
}

#[test]
fn the_tasks_of_a_region_that_waits_elsewhere_are_served_whoever_spawned_them() {
    in_both_modes(|mode| {
        let (a, b) = (pool(mode, 1), pool(mode, 1));
        let ran = Gate::new();
        let task = |scope: &forkpool::Scope<'_>| {
            scope.spawn({
                let ran = ran.opener();
                move |_| ran()
            });
            // The only worker of `b` now waits, in a region of its own, for what needs that task.
            isolate(|| a.install(|| ran.wait()));
        };
        a.install(|| isolate(|| b.in_place_scope(|scope| scope.spawn(task))));
    });
}

#[test]
fn isolated_calls_start_no_spare_while_nothing_is_queued() {
    in_both_modes(|mode| {
        let (home, away) = (pool(mode, 1), pool(mode, 1));
        home.install(|| (0..20).for_each(|_| isolate(|| away.install(dawdle))));
        assert_eq!((home.stats().largest, away.stats().largest), (1, 1));
    });
}

/// Queues work from outside that blocks until `gate` opens, in every way that there is.
fn queue_unrelated(pool: &ThreadPool, gate: &Gate) {
    thread::scope(|threads| {
        threads.spawn(|| {
            let wait = gate.waiter();
            pool.spawn(wait.clone());
            pool.spawn_broadcast(move |_| wait());
        });
    });
}

#[test]
fn a_join_returns_while_unrelated_gated_work_is_queued() {
    on_pools(&[2], |pool| {
        let (unrelated, queued) = (Gate::new(), Gate::new());
        pool.install(|| {
            let a = || {
                queue_unrelated(pool, &unrelated);
                queued.open();
            };
            isolate(|| join_apart(a, || (queued.wait(), dawdle())));
            unrelated.open();
        });
        terminate(pool);
        assert_eq!((unrelated.arrivals(), pool.stats().panicked), (3, 0));
    });
}

#[test]
fn the_owners_older_work_stays_outside() {
    in_both_modes(|mode| {
        let (home, away) = (pool(mode, 1), pool(mode, 1));
        let outside = || not_reentrant(|| ());
        let region = || {
            assert_eq!(
                (forkpool::yield_now(), forkpool::yield_local()),
                (Some(Yield::Idle), Some(Yield::Idle))
            );
            away.install(dawdle);
            forkpool::scope_fifo(|scope| scope.spawn_fifo(|_| assert_eq!(fib(5), 5)));
        };
        home.scope_fifo(|fifo| {
            fifo.spawn_fifo(|_| outside());
            scope(|lifo| {
                lifo.spawn(|_| outside());
                join(|| not_reentrant(|| isolate(region)), outside);
            });
        });
    });
}

#[test]
fn a_thief_inherits_the_limit() {
    on_pools(&[3], |pool| {
        let (unrelated, queued) = (Gate::new(), Gate::new());
        let ended = Gate::new();
        // The owner stays busy, so that only the thief waits, for a second thief.
        let thief = || {
            let a = || {
                queue_unrelated(pool, &unrelated);
                queued.open();
            };
            join_apart(a, || (queued.wait(), dawdle()));
            ended.open();
        };
        pool.install(|| isolate(|| join_apart(|| ended.wait(), thief)));
        unrelated.open();
        terminate(pool);
        assert_eq!(pool.stats().panicked, 0);
    });
}

#[test]
fn a_region_runs_on_every_worker() {
    on_pools(&WORKER_COUNTS, |pool| {
        let workers = pool.current_num_threads();
        let leaves = Rendezvous::of(workers);
        pool.install(|| isolate(|| for_each_leaf(0..workers, &|_| leaves.meet())));
        assert_eq!(
            pool.install(|| isolate(|| forkpool::broadcast(|_| ())))
                .len(),
            workers
        );
    });
}

#[test]
fn a_waiting_owner_helps_with_the_regions_work() {
    on_pools(&[2], |pool| {
        let thief = || {
            dawdle();
            fib(10);
            needs_a_thief(&Gate::new());
            isolate(|| needs_a_thief(&Gate::new()));
        };
        for _ in 0..10 {
            pool.install(|| isolate(|| join_apart(|| (), thief)));
        }
    });
}

#[test]
fn a_region_finishes_while_every_other_worker_is_blocked() {
    on_pools(&[2, 8], |pool| {
        behind_busy_workers(pool, |others| {
            let mut answers = [0; 10];
            isolate(|| {
                scope(|scope| {
                    for answer in &mut answers {
                        scope.spawn(|_| *answer = fib(10));
                    }
                });
            });
            assert_eq!(answers, [55; 10]);
            others.open();
        });
    });
}

#[test]
fn a_region_finishes_the_tasks_that_a_blocked_thief_left_behind() {
    on_pools(&[2], |pool| {
        let (unrelated, ran) = (Gate::new(), AtomicUsize::new(0));
        pool.install(|| {
            isolate(|| {
                scope(|scope| {
                    scope.spawn(|scope| {
                        // In the thief's deque, the region's tasks lie between two that block.
                        forkpool::spawn(unrelated.waiter());
                        (0..10).for_each(|_| scope.spawn(|_| _ = ran.fetch_add(1, SeqCst)));
                        forkpool::spawn(unrelated.waiter());
                    });
                    unrelated.await_arrivals(1);
                });
            });
            assert_eq!(ran.load(SeqCst), 10);
            unrelated.open();
        });
        terminate(pool);
        assert_eq!(pool.stats().panicked, 0);
    });
}

#[test]
fn a_region_comes_back_from_another_pool_to_its_only_worker() {
    in_both_modes(|mode| {
        let (home, away, unrelated) = (pool(mode, 1), pool(mode, 1), Gate::new());
        home.install(|| {
            queue_unrelated(&home, &unrelated);
            let back = || home.install(|| away.install(|| home.broadcast(|_| fib(10))));
            assert_eq!(isolate(|| away.install(back)), [55]);
            unrelated.open();
        });
        terminate(&home);
        assert_eq!(home.stats().panicked, 0);
    });
}

#[test]
fn a_region_that_is_opened_outside_a_pool_limits_the_workers_that_it_uses() {
    on_pools(&[2], |pool| {
        let (unrelated, queued) = (Gate::new(), Gate::new());
        let a = || {
            queue_unrelated(pool, &unrelated);
            queued.open();
        };
        isolate(|| pool.install(|| join_apart(a, || (queued.wait(), dawdle()))));
        unrelated.open();
        terminate(pool);
        assert_eq!(pool.stats().panicked, 0);
    });
}

#[test]
fn a_panic_ends_the_region() {
    on_pools(&[1], |pool| {
        pool.install(|| {
            forkpool::spawn(|| ());
            assert_eq!(
                panic_message(|| isolate(|| join(|| (), || throw("inside")))),
                "inside"
            );
            assert_eq!(forkpool::yield_now(), Some(Yield::Executed));
        });
    });
}

#[test]
fn every_worker_may_broadcast_at_once_from_inside_isolate() {
    const BROADCASTS: [fn(&Gauge); 3] = [
        |shares| _ = forkpool::broadcast(|_| shares.during(|| ())),
        |shares| scope(|scope| scope.spawn_broadcast(|_, _| shares.during(|| ()))),
        |shares| _ = isolate(|| forkpool::broadcast(|_| shares.during(|| ()))),
    ];
    on_every_flavor(&[2, 8], |home| {
        let workers = home.workers();
        for (number, call) in BROADCASTS.into_iter().enumerate() {
            println!("broadcast {number}");
            let (all, shares) = (Rendezvous::of(workers), Gauge::default());
            let caller = || home.install(|| isolate(|| (all.meet(), call(&shares))));
            thread::scope(|threads| (0..workers).for_each(|_| _ = threads.spawn(caller)));
            assert_eq!(shares.ended(), workers * workers);
        }
    });
}
