//! `blocking`, and the spare workers that stand in meanwhile.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, blocking, current_num_threads, current_thread_index, join};

use crate::common::*;

#[test]
fn outside_a_pool_the_closure_just_runs() {
    let not_send = std::rc::Rc::new(thread::current().id());
    assert_eq!(
        blocking(|| std::rc::Rc::new(thread::current().id())),
        not_send
    );
}

#[test]
fn eight_tasks_on_two_workers_wait_for_a_ninth() {
    in_both_modes(|mode| {
        let elastic = builder(mode, 2).keep_alive(Duration::from_millis(20));
        for builder in [builder(mode, 2), elastic] {
            let (pool, ninth) = (builder.build().unwrap(), Gate::new());
            for wait in (0..8).map(|_| ninth.waiter()) {
                pool.spawn(|| blocking(wait));
            }
            pool.spawn(ninth.opener());
            wait_until("all nine have ended", || pool.stats().completed == 9);
            assert_eq!((pool.stats().panicked, pool.stats().spares_refused), (0, 0));
            terminate(&pool);
        }
    });
}

#[test]
fn spares_retire_and_leave_a_plain_pool_its_own_threads() {
    let pools = MODES.map(|mode| pool(mode, 2));
    watchdog(move || {
        let own_threads = || {
            pools
                .each_ref()
                .map(|pool| pool.broadcast(|_| thread::current().id()))
        };
        let before = own_threads();
        for pool in &pools {
            let all = Rendezvous::of(9);
            pool.install(|| for_each_leaf(0..9, &|_| blocking(|| all.meet())));
            assert!(pool.stats().largest >= 9);
        }
        for pool in &pools {
            wait_until("the spares have retired", || pool.stats().threads == 2);
            assert_eq!(pool.stats().spares, 0);
        }
        assert_eq!(own_threads(), before);
    });
}

#[test]
fn at_the_cap_the_closure_just_runs() {
    in_both_modes(|mode| {
        for cap in [0, 4] {
            let (pool, gate) = (
                builder(mode, 2).max_spare_threads(cap).build().unwrap(),
                Gate::new(),
            );
            for wait in (0..50).map(|_| gate.waiter()) {
                pool.spawn(|| blocking(wait));
            }
            gate.await_arrivals(2 + cap);
            let stats = pool.stats();
            assert_eq!(
                (stats.threads, stats.spares, stats.spares_refused),
                (2 + cap, cap, 2)
            );
            gate.open();
            terminate(&pool);
            let stats = pool.stats();
            assert_eq!(
                (stats.completed, stats.panicked, stats.largest),
                (50, 0, 2 + cap)
            );
        }
    });
}

#[test]
fn the_only_workers_forks_and_tasks_are_handed_over() {
    on_pools(&[1], |pool| {
        pool.install(|| {
            let (forked, spawned, inside) = (Gate::new(), Gate::new(), Gate::new());
            fib(10);
            let (_, spare) = join(
                || blocking(|| forked.wait()),
                || {
                    forked.open();
                    (current_thread_index(), current_num_threads())
                },
            );
            assert_eq!(spare, (Some(1), 1));
            forkpool::spawn_fifo(spawned.opener());
            blocking(|| spawned.wait());
            blocking(|| join(|| inside.wait(), || inside.open()));
        });
    });
}

#[test]
fn a_spare_can_use_every_kind_of_fork() {
    on_pools(&[1, 2], |pool| {
        let workers = pool.current_num_threads();
        let (regulars, ran) = (Gate::new(), AtomicUsize::new(0));
        let wait = regulars.waiter();
        pool.spawn_broadcast(move |_| blocking(&wait));
        regulars.await_arrivals(workers);
        pool.install(|| {
            assert!(current_thread_index().unwrap() >= workers);
            forkpool::scope_fifo(|scope| {
                (0..10).for_each(|_| scope.spawn_fifo(|_| _ = ran.fetch_add(1, SeqCst)));
            });
            assert_eq!(forkpool::isolate(|| fib(10)), 55);
            forkpool::spawn_fifo(regulars.opener());
            assert_eq!(forkpool::broadcast(|_| ()).len(), workers);
        });
        assert_eq!(ran.into_inner(), 10);
    });
}

#[test]
fn a_panic_or_a_nested_call_does_not_use_up_the_cap() {
    in_both_modes(|mode| {
        let pool = builder(mode, 1).max_spare_threads(2).build().unwrap();
        for _ in 0..5 {
            assert_eq!(
                panic_message(|| pool.install(|| blocking(|| throw("inside")))),
                "inside"
            );
        }
        let all = Rendezvous::of(3);
        pool.install(|| for_each_leaf(0..3, &|_| blocking(|| blocking(|| all.meet()))));
    });
}

#[test]
fn spares_stop_working_once_nobody_blocks() {
    in_both_modes(|mode| {
        let pool = builder(mode, 2).keep_alive(HOUR).build().unwrap();
        let all = Rendezvous::of(6);
        pool.install(|| for_each_leaf(0..6, &|_| blocking(|| all.meet())));
        wait_until("a whole batch runs without spares", || {
            let by_spares = AtomicUsize::new(0);
            let leaf = |_| {
                by_spares.fetch_add((current_thread_index() >= Some(2)).into(), SeqCst);
                thread::sleep(Duration::from_micros(50));
            };
            pool.install(|| for_each_leaf(0..32, &leaf));
            by_spares.into_inner() == 0
        });
        assert!(pool.stats().spares >= 4);
    });
}

#[test]
fn no_two_live_threads_share_an_index() {
    in_both_modes(|mode| {
        let taken = Arc::new(Mutex::new(HashSet::new()));
        let (on_start, on_exit) = (Arc::clone(&taken), Arc::clone(&taken));
        let pool = builder(mode, 2)
            .keep_alive(Duration::ZERO)
            .max_spare_threads(5)
            .start_handler(move |index| {
                assert!(index < 7 && on_start.lock().unwrap().insert(index))
            })
            .exit_handler(move |index| {
                thread::yield_now();
                assert!(on_exit.lock().unwrap().remove(&index));
            });
        let pool = pool.build().unwrap();
        for parties in (2..=7).cycle().take(40) {
            let all = Rendezvous::of(parties);
            pool.install(|| for_each_leaf(0..parties, &|_| blocking(|| all.meet())));
        }
        terminate(&pool);
        assert_eq!((pool.stats().panicked, taken.lock().unwrap().len()), (0, 0));
    });
}

#[test]
fn a_pool_that_is_shutting_down_still_gets_spares() {
    on_pools(&[1], |pool| {
        let (shut, second) = (Gate::new(), Gate::new());
        let (await_shutdown, await_second) = (shut.waiter(), second.waiter());
        pool.spawn(move || {
            await_shutdown();
            blocking(await_second);
        });
        pool.spawn(second.opener());
        pool.shutdown();
        shut.open();
        terminate(pool);
        assert_eq!((pool.stats().completed, pool.stats().panicked), (2, 0));
    });
}

#[test]
fn a_pool_that_cannot_create_threads_runs_the_closure() {
    in_both_modes(|mode| {
        let work = |pool: &forkpool::ThreadPool| pool.join(|| blocking(|| 1), || blocking(|| 2));
        assert_eq!(
            builder(mode, 1)
                .build_scoped(|worker| worker.run(), work)
                .unwrap(),
            (1, 2)
        );
    });
}

/// The isolated waiter may be the spare or the regular worker. Either way it cannot run the task.
#[test]
fn a_worker_that_waits_in_a_region_does_not_count_as_a_stand_in() {
    fn block() {
        let ran = Gate::new();
        forkpool::spawn(ran.opener());
        forkpool::blocking(|| ran.wait());
    }
    in_both_modes(|mode| {
        let (pool, started) = (pool(mode, 1), Gate::new());
        let on_the_spare = || {
            started.open();
            forkpool::isolate(|| join_apart(|| (), block));
        };
        pool.install(|| forkpool::join(|| forkpool::blocking(|| started.wait()), on_the_spare));

        let (stolen, unblocked) = (Gate::new(), Gate::new());
        let on_the_regular = || {
            forkpool::blocking(|| stolen.wait());
            unblocked.open();
        };
        let on_the_spare = || {
            stolen.open();
            unblocked.wait();
            block();
        };
        pool.install(|| forkpool::isolate(|| forkpool::join(on_the_regular, on_the_spare)));
        terminate(&pool);
    });
}
