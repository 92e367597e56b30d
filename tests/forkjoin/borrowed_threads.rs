//! Threads that a pool did not start: adopted callers, and callers that stand in for missing workers.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use forkpool::{Executor, Publishing, ThreadPool, Yield, current_thread_index, yield_now};

use crate::common::*;

fn threadless(mode: Publishing) -> ThreadPool {
    threadless_builder(mode, 2).build().unwrap()
}

#[test]
fn pools_without_threads_can_call_each_other_back_and_forth() {
    in_both_modes(|mode| {
        let (a, b) = (threadless(mode), threadless(mode));
        let innermost = || (a.current_thread_index(), b.current_thread_index());
        let seen = a.install(|| b.install(|| a.install(|| b.install(innermost))));
        assert_eq!(seen, (None, Some(0)));

        let mut ran = false;
        a.install(|| b.install(|| a.in_place_scope(|scope| scope.spawn(|_| ran = true))));
        assert!(ran);
        let indices = a.install(|| b.install(|| a.broadcast(|context| context.index())));
        assert_eq!(indices, [0, 1]);
    });
}

#[test]
fn a_broadcast_reaches_a_slot_whose_thread_never_arrives() {
    in_both_modes(|mode| {
        let (keep, kept) = mpsc::channel();
        let pool = builder(mode, 2).spawn_handler(|worker| {
            match worker.index() {
                0 => drop(std::thread::spawn(|| worker.run())),
                _ => keep.send(worker).unwrap(),
            }
            Ok(())
        });
        let (pool, reached) = (pool.build().unwrap(), Gate::new());
        let (send, indices) = mpsc::channel();
        let open = reached.opener();
        pool.spawn_broadcast(move |context| {
            send.send(context.index()).unwrap();
            open();
        });
        reached.wait();
        drop(kept.recv().unwrap());
        assert!(indices.iter().eq([0, 1]));
    });
}

#[test]
fn a_thread_that_is_adopted_during_the_build_is_not_adopted_again() {
    for mode in MODES {
        watchdog(move || {
            let adopting = move || builder(mode, 1).use_current_thread();
            let outer = adopting().thread_name(move |_| {
                drop(adopting().build().unwrap());
                "worker".to_owned()
            });
            let error = outer.build().unwrap_err().to_string();
            assert!(error.contains("use_current_thread"), "{error}");
            assert_eq!(pool(mode, 1).install(current_thread_index), Some(0));
        });
    }
}

#[test]
fn a_pool_terminates_when_its_adopted_thread_runs_the_last_job() {
    for mode in MODES {
        watchdog(move || {
            let pool = builder(mode, 2).use_current_thread().build().unwrap();
            pool.spawn_broadcast(|_| ());
            pool.shutdown();
            wait_until("the other worker is done and asleep", || {
                let before = pool.stats();
                std::thread::sleep(Duration::from_millis(2));
                (before.completed, before.idle) == (1, 1) && pool.stats() == before
            });
            assert_eq!(yield_now(), Some(Yield::Executed));
            assert!(pool.await_termination(PATIENCE));
        });
    }
}

#[test]
fn an_adopted_thread_runs_the_task_that_it_joins() {
    for mode in MODES {
        watchdog(move || {
            let pool = builder(mode, 1).use_current_thread().build().unwrap();
            let index = pool.submit(current_thread_index).unwrap().join();
            assert_eq!(index.unwrap(), Some(0));
        });
    }
}

#[test]
fn a_stand_in_beyond_the_parallelism_leaves_other_work_alone() {
    in_both_modes(|mode| {
        let (pool, ran) = (threadless(mode), Gate::new());
        pool.set_parallelism(1).unwrap();
        let indices = pool.install(|| {
            pool.spawn(ran.opener());
            pool.broadcast(|context| context.index())
        });
        assert_eq!((indices, ran.is_open()), (vec![0, 1], true));
    });
}

#[test]
fn broadcasts_nest_without_threads() {
    in_both_modes(|mode| {
        let pool = threadless(mode);
        let indices = || pool.broadcast(|context| context.index());
        assert_eq!(pool.broadcast(|_| indices()), [[0, 1], [0, 1]]);
        assert_eq!(pool.join(indices, indices), (vec![0, 1], vec![0, 1]));
    });
}

#[test]
fn many_callers_broadcast_at_once_without_threads() {
    in_both_modes(|mode| {
        let pool = threadless(mode);
        let caller = || {
            for _ in 0..50 {
                assert_eq!(pool.broadcast(|_| fib(5)), [5, 5]);
                assert_eq!(pool.broadcast(|_| pool.broadcast(|_| 1)), [[1, 1], [1, 1]]);
            }
        };
        std::thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(caller)));
        terminate(&pool);
    });
}

#[test]
fn an_isolated_broadcast_without_threads_runs_nothing_else() {
    in_both_modes(|mode| {
        let (pool, ran) = (threadless(mode), Gate::new());
        pool.install(|| {
            pool.spawn(ran.opener());
            forkpool::isolate(|| pool.broadcast(|_| ()));
            assert!(!ran.is_open());
        });
        assert!(ran.is_open());
    });
}

/// Waits for `pool` long enough that every worker on this thread has several turns.
fn wait_a_while(pool: &ThreadPool) {
    pool.install(|| std::thread::sleep(Duration::from_millis(20)));
}

#[test]
fn a_worker_that_is_set_aside_inside_isolate_runs_nothing_else() {
    in_both_modes(|mode| {
        let (home, away, third) = (pool(mode, 1), threadless(mode), pool(mode, 1));
        let (section, (ran, has_run)) = (Arc::<Section>::default(), mpsc::channel());
        home.install(|| {
            let watched = Arc::clone(&section);
            home.spawn(move || ran.send(watched.is_below()).unwrap());
            section.around(|| forkpool::isolate(|| away.spawn(move || wait_a_while(&third))));
            assert_eq!(away.stats().completed, 1);
        });
        assert_eq!(has_run.recv(), Ok(false));
    });
}

#[test]
fn a_worker_that_was_handed_to_another_pool_runs_none_of_its_jobs() {
    in_both_modes(|mode| {
        let (host, third, ran) = (pool(mode, 1), pool(mode, 1), Gate::new());
        let guest = builder(mode, 1).spawn_handler(|worker| {
            host.spawn(|| worker.run());
            Ok(())
        });
        guest.build().unwrap().install(|| {
            host.spawn(ran.opener());
            wait_a_while(&third);
            assert!(!ran.is_open());
        });
        ran.wait();
    });
}

#[test]
fn a_stand_in_runs_what_its_exit_handler_spawns() {
    in_both_modes(|mode| {
        let ran = Gate::new();
        let open = ran.opener();
        let builder = threadless_builder(mode, 1);
        let builder = builder.exit_handler(move |_| forkpool::spawn(open.clone()));
        builder.build().unwrap().install(|| ());
        assert!(ran.is_open());
    });
}

#[test]
fn a_scoped_broadcast_does_not_run_inside_the_call_for_a_worker_that_will_wait() {
    in_both_modes(|mode| {
        let (home, away, spawned) = (pool(mode, 1), threadless(mode), Gate::new());
        let broadcast = || {
            home.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, _| assert!(spawned.is_open()));
                spawned.open();
            });
        };
        home.install(|| away.install(broadcast));
    });
}

#[test]
fn an_exit_handler_that_blocks_is_not_taken_for_a_worker() {
    in_both_modes(|mode| {
        let (entered, ran) = (Gate::new(), Gate::new());
        let (open, wait) = (ran.opener(), ran.waiter());
        let on_exit = move |_| {
            if !entered.is_open() {
                entered.open();
                forkpool::blocking(|| (forkpool::spawn(open.clone()), wait()));
            }
        };
        let builder = threadless_builder(mode, 2).exit_handler(on_exit);
        let pool = builder.build().unwrap();
        pool.install(|| ());
        assert_eq!((ran.is_open(), pool.stats().panicked), (true, 0));
    });
}
