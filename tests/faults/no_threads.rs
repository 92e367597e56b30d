//! The operating system refuses a thread, at any point in a pool's life.

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use forkpool::{Executor, Publishing, RejectReason, TaskError, blocking, current_num_threads};

use crate::common::*;
use crate::kinds::{KINDS, Kind, assert_staffed};
use crate::sandbox::{self, child_with_big_stacks};

#[test]
fn build_returns_the_os_error_and_leaks_nothing() {
    for mode in MODES {
        for room in 0..4 {
            child_with_big_stacks().run(|| {
                let (threads, drops) = (process::thread_count(), DropCounter::new());
                let token = drops.token();
                sandbox::leave_room_for(room);
                let builder =
                    builder(mode, 4).exit_handler(move |_| _ = std::hint::black_box(&token));
                let error = builder.build().unwrap_err();
                let cause = error.source().unwrap().downcast_ref::<std::io::Error>();
                assert_eq!(cause.unwrap().raw_os_error(), Some(libc::EAGAIN));
                wait_until("the threads are gone", || {
                    process::thread_count() == threads
                });
                assert_eq!(drops.live(), 0);
                sandbox::lift_limit();
                assert_staffed(&pool(mode, 4), 4);
            });
        }
    }
}

/// Uses the global pool in every way that waits for its work.
fn use_the_global_pool() {
    assert_eq!(fib(12), 144);
    let ran = AtomicUsize::new(0);
    let count = || _ = ran.fetch_add(1, SeqCst);
    forkpool::scope(|scope| scope.spawn(|_| blocking(count)));
    forkpool::in_place_scope_fifo(|scope| scope.spawn_fifo(|_| forkpool::isolate(count)));
    assert_eq!(ran.into_inner(), 2);
    assert_eq!(forkpool::broadcast(|_| ()).len(), current_num_threads());
    let spawned = Gate::new();
    forkpool::spawn(spawned.opener());
    wait_until("a spawned task has run", || {
        forkpool::yield_now();
        spawned.is_open()
    });
}

#[test]
fn the_global_pool_carries_on_with_fewer_threads() {
    for room in 0..4 {
        child_with_big_stacks()
            .env("FORKPOOL_NUM_THREADS", "4")
            .run(|| {
                sandbox::leave_room_for(room);
                use_the_global_pool();
            });
    }
}

#[test]
fn the_global_pool_carries_on_with_only_its_callers() {
    in_child(|| {
        let (refused, first_has_left) = (Gate::new(), Gate::new());
        let caller = |start: &Gate| {
            let wait = start.waiter();
            std::thread::spawn(move || {
                wait();
                (0..20).for_each(|_| use_the_global_pool());
            })
        };
        let (first, others) = (caller(&refused), [&refused, &first_has_left].map(caller));
        sandbox::refuse_threads();
        refused.open();
        first.join().unwrap();
        first_has_left.open();
        others.into_iter().for_each(|other| other.join().unwrap());
        use_the_global_pool();
    });
}

#[test]
fn every_task_is_run_or_refused_and_the_pool_recovers() {
    for kind in KINDS
        .into_iter()
        .filter(|kind| !matches!(kind, Kind::Plain(_)))
    {
        for room in [0, 1, 3] {
            child_with_big_stacks().run(|| {
                sandbox::leave_room_for(room);
                let (pool, drops) = (kind.build(4), DropCounter::new());
                let submit = |token| pool.submit(move || (std::thread::yield_now(), drop(token)));
                let attempts = Vec::from_iter((0..30).map(|_| submit(drops.token())));
                let mut ran = 0;
                for attempt in attempts {
                    match attempt.map(|task| task.join()) {
                        Ok(Ok(_)) => ran += 1,
                        Ok(Err(error)) => assert!(matches!(error, TaskError::NoThread), "{error}"),
                        Err(rejected) => assert_eq!(rejected.reason(), RejectReason::NoThread),
                    }
                }
                assert!(ran > 0 || room < 3, "{kind:?} ran nothing");
                wait_until("every task is dropped", || drops.live() == 0);
                sandbox::lift_limit();
                assert_staffed(&pool, 4);
                terminate(&pool);
            });
        }
    }
}

#[test]
fn an_elastic_pool_that_cannot_grow_still_finishes_what_is_waited_for() {
    for mode in MODES {
        for threads in [0, 1] {
            in_child(|| {
                let pool = builder(mode, 4).keep_alive(HOUR).build().unwrap();
                if threads == 1 {
                    pool.set_parallelism(1).unwrap();
                    pool.install(|| ());
                    await_rest(&pool);
                    pool.set_parallelism(4).unwrap();
                }
                sandbox::refuse_threads();
                assert_eq!(pool.install(|| fib(15)), 610);
                assert_eq!(pool.broadcast(|context| context.index()), [0, 1, 2, 3]);
                let drops = DropCounter::new();
                entry_points()
                    .iter()
                    .for_each(|call| call(&pool, drops.token()));
                terminate(&pool);
                assert_eq!((drops.live(), pool.stats().panicked), (0, 0));
            });
        }
    }
}

#[test]
fn a_broadcast_costs_a_pool_that_cannot_grow_none_of_its_threads() {
    for mode in MODES {
        in_child(|| {
            let pool = builder(mode, 4).keep_alive(HOUR).build().unwrap();
            pool.set_parallelism(2).unwrap();
            assert_staffed(&pool, 2);
            sandbox::refuse_threads();
            // Each visit lasts until the other real worker has had its chance to leave.
            pool.broadcast(|_| std::thread::sleep(Duration::from_millis(5)));
            assert_staffed(&pool, 2);
        });
    }
}

#[test]
fn a_spare_that_has_outlived_the_workers_is_not_counted_on() {
    for mode in MODES {
        in_child(|| {
            let builder = builder(mode, 1).keep_alive(Duration::from_millis(1));
            let (pool, spare) = (builder.build().unwrap(), Gate::new());
            pool.install(|| {
                pool.spawn(spare.waiter());
                blocking(|| spare.await_arrivals(1));
            });
            wait_until("only the spare is left", || pool.stats().threads == 1);
            sandbox::refuse_threads();
            assert_eq!(pool.install(|| fib(10)), 55);
            // The worker that retired may have stood in on its way out, and not be gone yet.
            wait_until("a task is refused", || pool.execute(|| ()).is_err());
            spare.open();
            terminate(&pool);
            assert_eq!(pool.stats().panicked, 0);
        });
    }
}

#[test]
fn blocking_goes_on_without_its_spare() {
    for mode in MODES {
        in_child(|| {
            let pool = pool(mode, 2);
            sandbox::refuse_threads();
            let nap = |_| blocking(|| std::thread::sleep(Duration::from_micros(200)));
            pool.install(|| for_each_leaf(0..50, &nap));
            assert_staffed(&pool, 2);
            terminate(&pool);
            assert_eq!(pool.stats().largest, 2);
        });
    }
}

#[test]
fn a_stack_that_cannot_be_had_is_a_build_error() {
    watchdog(|| {
        for size in [1 << 60, usize::MAX / 2] {
            let error = builder(Publishing::Eager, 2)
                .stack_size(size)
                .build()
                .unwrap_err();
            assert!(error.source().is_some(), "{error}");
        }
    });
}

#[test]
fn a_surplus_stand_in_leaves_its_deque_to_a_real_worker() {
    for mode in MODES {
        child_with_big_stacks().run(|| {
            let (returned, ran) = (Gate::new(), Gate::new());
            sandbox::leave_room_for(0);
            let pool = builder(mode, 2).keep_alive(HOUR).build().unwrap();
            pool.install(|| {
                sandbox::lift_limit();
                pool.spawn(returned.waiter());
                returned.await_arrivals(1);
                pool.set_parallelism(1).unwrap();
                pool.spawn(ran.opener());
            });
            assert!(!ran.is_open());
            returned.open();
            ran.wait();
        });
    }
}
