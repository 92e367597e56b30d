//! `ThreadPoolBuilder`: its options, its handlers and its errors.

use std::cell::Cell;
use std::error::Error;
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use forkpool::{Executor, ThreadPoolBuilder, current_thread_index};

use crate::common::*;

fn own_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[test]
fn a_plain_pool_starts_all_its_threads_at_once() {
    on_pools(&WORKER_COUNTS, |pool| {
        assert_eq!(pool.stats().threads, pool.current_num_threads())
    });
}

#[test]
fn the_namer_may_be_stateful_and_need_not_be_send() {
    in_both_modes(|mode| {
        for builder in [builder(mode, 3), builder(mode, 3).keep_alive(HOUR)] {
            let prefix = std::rc::Rc::new("worker");
            let pool = builder
                .thread_name(move |index| format!("{prefix}-{index}"))
                .build()
                .unwrap();
            assert_eq!(
                pool.broadcast(|_| own_name()),
                ["worker-0", "worker-1", "worker-2"]
            );
        }
    });
}

#[test]
fn stack_size_is_applied() {
    in_child(|| {
        let pool = ThreadPoolBuilder::new().num_threads(1).stack_size(64 << 20);
        let on_the_stack = || std::hint::black_box(&mut [1u8; 8 << 20]).len();
        assert_eq!(pool.build().unwrap().install(on_the_stack), 8 << 20);
    });
}

#[test]
fn the_handlers_run_once_on_each_worker_around_its_work() {
    thread_local!(static STARTED: Cell<bool> = const { Cell::new(false) });
    in_both_modes(|mode| {
        for workers in WORKER_COUNTS {
            let (exited, exits) = mpsc::channel();
            let pool = builder(mode, workers)
                .start_handler(|index| {
                    assert_eq!(current_thread_index(), Some(index));
                    assert!(!STARTED.replace(true));
                })
                .exit_handler(move |index| {
                    assert_eq!(current_thread_index(), Some(index));
                    assert!(STARTED.replace(false));
                    exited.send(index).unwrap();
                });
            let pool = pool.build().unwrap();
            assert_eq!(pool.broadcast(|_| STARTED.get()), vec![true; workers]);
            assert!(exits.try_recv().is_err());
            terminate(&pool);
            let mut exits = Vec::from_iter(exits.try_iter());
            exits.sort();
            assert!(exits.into_iter().eq(0..workers));
            assert_eq!(pool.stats().panicked, 0);
        }
    });
}

#[test]
fn the_handlers_may_fork() {
    in_both_modes(|mode| {
        for workers in [1, 2, 8] {
            let (sender, answers) = mpsc::channel();
            let hook = move |_| {
                let mut answer = 0;
                forkpool::scope(|scope| scope.spawn(|_| answer = fib(10)));
                let sender = sender.clone();
                forkpool::spawn(move || sender.send(answer).unwrap());
            };
            let pool = builder(mode, workers)
                .start_handler(hook.clone())
                .exit_handler(hook);
            drop(pool.build().unwrap());
            let answers = Vec::from_iter(answers);
            assert!(answers.len() >= 2 * workers, "{answers:?}");
            assert!(answers.iter().all(|&answer| answer == 55));
        }
    });
}

#[test]
fn a_spawn_handler_gets_each_workers_settings() {
    in_both_modes(|mode| {
        let (mut seen, mut threads) = (Vec::new(), Vec::new());
        let pool = builder(mode, 3)
            .thread_name(|index| format!("w{index}"))
            .stack_size(1 << 20)
            .spawn_handler(|worker| {
                let name = worker.name().unwrap().to_owned();
                seen.push((worker.index(), name, worker.stack_size()));
                threads.push(thread::spawn(|| worker.run()));
                Ok(())
            });
        let pool = pool.build().unwrap();
        let enlarged = 8 << 20;
        let expected = [0, 1, 2].map(|index| (index, format!("w{index}"), Some(enlarged)));
        assert_eq!(seen, expected);
        let ids = Vec::from_iter(threads.iter().map(|thread| thread.thread().id()));
        assert_eq!(pool.broadcast(|_| thread::current().id()), ids);
        drop(pool);
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn workers_may_be_run_after_build_has_returned() {
    in_both_modes(|mode| {
        let mut workers = Vec::new();
        let pool = builder(mode, 2).spawn_handler(|worker| {
            workers.push(worker);
            Ok(())
        });
        let (pool, both) = (pool.build().unwrap(), Rendezvous::of(2));
        pool.spawn(move || _ = forkpool::join(|| both.meet(), || both.meet()));
        thread::scope(|threads| {
            for worker in workers {
                threads.spawn(|| worker.run());
            }
            terminate(&pool);
        });
        assert_eq!((pool.stats().completed, pool.stats().panicked), (1, 0));
    });
}

#[test]
fn a_spawn_handlers_error_is_returned_and_the_started_workers_end() {
    in_both_modes(|mode| {
        for allowed in 0..4 {
            let (mut threads, drops) = (Vec::new(), DropCounter::new());
            let token = drops.token();
            let outcome = builder(mode, 4)
                .start_handler(move |_| _ = std::hint::black_box(&token))
                .spawn_handler(|worker| {
                    if threads.len() == allowed {
                        return Err(io::ErrorKind::OutOfMemory.into());
                    }
                    threads.push(thread::spawn(|| worker.run()));
                    Ok(())
                })
                .build();
            let error = outcome.unwrap_err();
            let cause = error.source().unwrap().downcast_ref::<io::Error>();
            assert_eq!(cause.unwrap().kind(), io::ErrorKind::OutOfMemory);
            threads
                .into_iter()
                .for_each(|thread| thread.join().unwrap());
            wait_until("the pool is freed", || drops.live() == 0);
        }
    });
}

#[test]
fn build_scoped_lends_to_its_threads_and_waits_for_them() {
    thread_local!(static LENT: Cell<usize> = const { Cell::new(0) });
    in_both_modes(|mode| {
        let (lent, ended, late) = ([10, 20, 30], Mutex::new(0), Gate::new());
        let wrapper = |worker: forkpool::ThreadBuilder| {
            LENT.set(lent[worker.index()]);
            worker.run();
            *ended.lock().unwrap() += 1;
        };
        let seen = builder(mode, 3).build_scoped(wrapper, |pool| {
            pool.spawn(late.opener());
            pool.broadcast(|_| LENT.get())
        });
        assert_eq!(seen.unwrap(), lent);
        assert!(late.is_open());

        let failing = || builder(mode, 3).build_scoped(wrapper, |_| throw("user"));
        assert_eq!(panic_message(failing), "user");
        assert_eq!(ended.into_inner().unwrap(), 6);
    });
}

#[test]
fn use_current_thread_makes_the_caller_worker_zero() {
    for mode in MODES {
        for workers in [1, 2, 8] {
            watchdog(move || {
                let started = Arc::new(Mutex::new(Vec::new()));
                let log = Arc::clone(&started);
                let pool = builder(mode, workers).use_current_thread();
                let pool = pool.start_handler(move |index| log.lock().unwrap().push(index));
                let pool = pool.build().unwrap();
                assert_eq!(
                    (current_thread_index(), pool.current_thread_index()),
                    (Some(0), Some(0))
                );
                assert_eq!(forkpool::current_num_threads(), workers);
                let leaves = Rendezvous::of(workers);
                for_each_leaf(0..workers, &|_| leaves.meet());
                assert_eq!(
                    pool.broadcast(|_| thread::current().id())[0],
                    thread::current().id()
                );
                started.lock().unwrap().sort();
                assert!(started.lock().unwrap().iter().copied().eq(1..workers));

                let again = ThreadPoolBuilder::new().use_current_thread().build();
                assert!(again.unwrap_err().to_string().contains("already"));
            });
        }
    }
}

#[test]
fn a_pool_outlives_the_thread_that_it_borrowed() {
    in_both_modes(|mode| {
        let build = move || {
            let pool = builder(mode, 2).use_current_thread().build().unwrap();
            let ran = Gate::new();
            assert_eq!(fib(10), 55);
            forkpool::spawn(ran.opener());
            (pool, ran)
        };
        let (pool, ran) = thread::spawn(build).join().unwrap();
        ran.wait();
        assert_eq!(pool.install(|| fib(15)), 610);
        terminate(&pool);
    });
}

#[test]
fn what_a_borrowed_thread_spawned_runs_before_it_ends() {
    in_both_modes(|mode| {
        let ran = Gate::new();
        let task = ran.opener();
        let borrowed = move || {
            drop(builder(mode, 1).use_current_thread().build().unwrap());
            // The pool has ended, but the thread is still its worker.
            forkpool::spawn(task);
        };
        thread::spawn(borrowed).join().unwrap();
        assert!(ran.is_open());
    });
}

#[test]
fn options_that_cannot_go_together_are_named() {
    let elastic = || ThreadPoolBuilder::new().num_threads(2).keep_alive(HOUR);
    let handler = |_| panic!("no thread may be started");
    let refusals = [
        (
            "spawn_handler",
            elastic().spawn_handler(handler).build().err(),
        ),
        (
            "build_scoped",
            elastic().build_scoped(|worker| worker.run(), |_| ()).err(),
        ),
        (
            "use_current_thread",
            elastic().use_current_thread().build().err(),
        ),
    ];
    for (option, error) in refusals {
        let message = error.expect(option).to_string();
        assert!(
            message.contains("keep_alive") && message.contains(option),
            "{message}"
        );
    }
    assert_eq!(current_thread_index(), None);
}
