//! Panics in every piece of user code, also with payloads that panic again when dropped. None may
//! abort the process or cost a worker, so each case has a process of its own.

use std::future::Future;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use forkpool::{Executor, TaskError, ThreadPool, executors};

use crate::common::*;
use crate::kinds::{assert_staffed, on_every_kind};

/// A payload that throws another like it when dropped, without end.
struct Hydra;

impl Drop for Hydra {
    fn drop(&mut self) {
        throw_hydra();
    }
}

fn throw_hydra() {
    resume_unwind(Box::new(Hydra));
}

/// Expects a panic from `f`, and does not let its payload throw again.
#[track_caller]
fn survive<R>(f: impl FnOnce() -> R) {
    let outcome = catch_unwind(AssertUnwindSafe(f));
    assert!(outcome.is_err());
    std::mem::forget(outcome);
}

fn on_fork_join_pools(test: fn(&ThreadPool)) {
    in_child(|| {
        on_pools(&[1, 2], move |pool| {
            test(pool);
            assert_staffed(pool, pool.current_num_threads());
        });
    });
}

fn on_all_pools(test: fn(&Arc<dyn Executor>)) {
    in_child(|| on_every_kind(1, test));
}

#[test]
fn payloads_that_a_join_scope_or_broadcast_must_discard() {
    on_fork_join_pools(|pool| {
        survive(|| pool.join(throw_hydra, throw_hydra));
        survive(|| pool.broadcast(|_| throw_hydra()));
        survive(|| pool.scope(|scope| (0..9).for_each(|_| scope.spawn(|_| throw_hydra()))));
        survive(|| {
            pool.in_place_scope_fifo(|scope| {
                scope.spawn_fifo(|_| throw_hydra());
                scope.spawn_broadcast(|_, _| throw_hydra());
                throw_hydra();
            });
        });
        if pool.current_num_threads() > 1 {
            survive(|| pool.install(|| join_apart(throw_hydra, throw_hydra)));
        }
    });
}

#[test]
fn results_that_panic_when_a_panic_makes_them_useless() {
    on_fork_join_pools(|pool| {
        assert_eq!(panic_message(|| pool.join(|| throw("a"), || Bomb)), "a");
        assert_eq!(panic_message(|| pool.join(|| Bomb, || throw("b"))), "b");
        assert_eq!(
            panic_message(|| forkpool::join(|| Bomb, || throw("b"))),
            "b"
        );
        let scope = || {
            pool.scope(|scope| {
                scope.spawn(|_| throw("task"));
                Bomb
            })
        };
        assert_eq!(panic_message(scope), "task");
        assert_eq!(
            panic_message(|| forkpool::join(|| throw("a"), || Bomb)),
            "a"
        );
        if pool.current_num_threads() > 1 {
            assert_eq!(
                panic_message(|| pool.install(|| join_apart(|| throw("a"), || Bomb))),
                "a"
            );
            assert_eq!(
                panic_message(|| pool.install(|| join_apart(|| Bomb, || throw("b")))),
                "b"
            );
            for loser in 0..2 {
                let each = || {
                    pool.broadcast(|context| {
                        if context.index() == loser {
                            throw("one")
                        } else {
                            Bomb
                        }
                    })
                };
                assert_eq!(panic_message(each), "one");
            }
        }
    });
}

/// A closure that owns a value whose destructor panics.
fn armed() -> impl Fn() + Send + Sync + 'static {
    let bomb = Bomb;
    move || _ = black_box(&bomb)
}

#[test]
fn captures_that_panic_when_dropped() {
    on_fork_join_pools(|pool| {
        assert_eq!(panic_message(|| pool.join(armed(), armed())), "bomb");
        let (task, shared, detached) = (armed(), armed(), armed());
        assert_eq!(
            panic_message(|| pool.scope(|scope| scope.spawn(move |_| task()))),
            "bomb"
        );
        let each = || pool.scope(|scope| scope.spawn_broadcast(move |_, _| shared()));
        assert_eq!(panic_message(each), "bomb");
        // Without a handler these would abort.
        let handled = builder(MODES[0], pool.current_num_threads()).panic_handler(drop);
        let handled = handled.build().unwrap();
        handled.spawn(armed());
        handled.spawn_broadcast(move |_| detached());
        wait_until("both are counted", || handled.stats().panicked == 2);
        assert_staffed(&handled, handled.current_num_threads());
    });
}

#[test]
fn tasks_whose_payloads_results_and_captures_panic() {
    on_all_pools(|pool| {
        pool.execute(throw_hydra).unwrap();
        pool.execute(armed()).unwrap();
        let detached = Gate::new();
        let (wait, wait_too) = (detached.waiter(), detached.waiter());
        drop(pool.submit(move || (wait(), throw_hydra())));
        drop(pool.submit(move || (wait_too(), Bomb)));
        detached.open();
        assert!(matches!(
            pool.submit(armed()).unwrap().join(),
            Err(TaskError::Panicked(_))
        ));
        assert!(pool.await_idle(PATIENCE));
        assert_eq!(pool.stats().completed, 5);
        assert_staffed(pool, 1);
    });
}

#[test]
fn a_waker_that_panics() {
    struct Hostile;
    impl Wake for Hostile {
        fn wake(self: Arc<Self>) {
            throw_hydra();
        }
    }
    on_all_pools(|pool| {
        let (polled, waker) = (Gate::new(), Waker::from(Arc::new(Hostile)));
        let mut task = pin!(pool.submit(polled.waiter()).unwrap());
        let mut poll = || task.as_mut().poll(&mut Context::from_waker(&waker));
        assert!(poll().is_pending());
        polled.open();
        assert!(pool.await_idle(PATIENCE));
        assert!(matches!(poll(), std::task::Poll::Ready(Ok(()))));
        assert_staffed(pool, 1);
    });
}

#[test]
fn queued_captures_that_panic_when_shutdown_now_drops_them() {
    in_child(|| {
        on_pools(&[1], |pool| {
            let (gate, drops) = (Gate::new(), DropCounter::new());
            pool.spawn(gate.waiter());
            gate.await_arrivals(1);
            for token in (0..5).map(|_| drops.token()) {
                pool.spawn(armed());
                pool.execute(armed()).unwrap();
                pool.spawn(|| drop(token));
            }
            pool.shutdown_now();
            gate.open();
            terminate(pool);
            assert_eq!(drops.live(), 0);
        });
    });
}

#[test]
fn every_fork_join_handler_panics() {
    in_child(|| {
        in_both_modes(|mode| {
            for builder in [
                builder(mode, 2),
                builder(mode, 2).keep_alive(Duration::ZERO),
            ] {
                let pool = builder
                    .start_handler(|_| throw_hydra())
                    .exit_handler(|_| throw_hydra())
                    .panic_handler(drop);
                let pool = pool.build().unwrap();
                (0..10).for_each(|_| pool.execute(throw_hydra).unwrap());
                assert_staffed(&pool, 2);
                terminate(&pool);
                assert!(pool.stats().panicked >= 14);
            }
        });
    });
}

#[test]
fn handlers_that_panic_when_the_pool_drops_them() {
    in_child(|| {
        in_both_modes(|mode| {
            let (drops, start, exit) = (DropCounter::new(), armed(), armed());
            let (token, handler, dropped) = (drops.token(), armed(), Gate::new());
            let pool = builder(mode, 2)
                .start_handler(move |_| start())
                .exit_handler(move |_| exit())
                .panic_handler(move |_| _ = black_box((&handler, &token)));
            let pool = pool.build().unwrap();
            pool.spawn(dropped.waiter());
            drop(pool);
            dropped.open();
            wait_until("the pool is freed", || drops.live() == 0);
        });
    });
}

#[test]
fn a_spawn_handler_that_panics_leaves_no_thread() {
    in_both_modes(|mode| {
        let mut threads = Vec::new();
        let mut build = || {
            let spawner = builder(mode, 3).spawn_handler(|worker| {
                if worker.index() == 2 {
                    throw("spawner");
                }
                threads.push(std::thread::spawn(|| worker.run()));
                Ok(())
            });
            spawner.build()
        };
        assert!(build().unwrap_err().to_string().contains("spawner"));
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_periodic_task_that_throws_hostile_payloads() {
    in_child(|| {
        let (timer, period) = (executors::scheduled(1), Duration::from_micros(100));
        let _series = timer
            .schedule_at_fixed_rate(period, period, throw_hydra)
            .unwrap();
        wait_until("it has run five times", || timer.stats().panicked >= 5);
        terminate(&timer);
    });
}
