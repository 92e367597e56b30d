//! The four kinds of scope.

use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use forkpool::{Executor, ThreadPool};

use crate::common::*;

macro_rules! scope_tests {
    ($scope:ident, $spawn:ident) => {
        mod $scope {
            use super::*;

            #[test]
            fn waits_for_tasks_and_for_their_tasks() {
                on_pools(&WORKER_COUNTS, |pool| {
                    let mut cells = [[0; 10]; 30];
                    let answer = pool.$scope(|scope| {
                        for row in &mut cells {
                            scope.$spawn(move |scope| {
                                for cell in row {
                                    scope.$spawn(move |_| {
                                        assert!(pool.current_thread_index().is_some());
                                        *cell += 1;
                                    });
                                }
                            });
                        }
                        42
                    });
                    assert_eq!((answer, cells), (42, [[1; 10]; 30]));
                });
            }

            #[test]
            fn a_panic_arrives_once_every_task_has_run() {
                on_pools(&WORKER_COUNTS, |pool| {
                    for body_panics in [false, true] {
                        let (ran, drops) = (AtomicUsize::new(0), DropCounter::new());
                        let message = panic_message(|| {
                            pool.$scope(|scope| {
                                for number in 0..100 {
                                    let (ran, token) = (&ran, drops.token());
                                    scope.$spawn(move |_| {
                                        let _token = token;
                                        ran.fetch_add(1, SeqCst);
                                        if number % 10 == 0 && !body_panics {
                                            throw("task");
                                        }
                                    });
                                }
                                if body_panics {
                                    throw("body");
                                }
                                drops.token()
                            })
                        });
                        assert_eq!(message, if body_panics { "body" } else { "task" });
                        assert_eq!((ran.into_inner(), drops.live()), (100, 0));
                    }
                    assert_eq!(pool.stats().threads, pool.current_num_threads());
                });
            }

            #[test]
            fn takes_tasks_from_threads_outside_its_pool() {
                on_pools(&[1, 8], |pool| {
                    let (other, ran) = (
                        forkpool::executors::work_stealing_with(1),
                        AtomicUsize::new(0),
                    );
                    let task = || {
                        assert!(pool.current_thread_index().is_some());
                        ran.fetch_add(1, SeqCst);
                    };
                    pool.$scope(|scope| {
                        other.install(|| scope.$spawn(|_| task()));
                        thread::scope(|threads| {
                            threads.spawn(|| scope.$spawn(|_| task()));
                        });
                    });
                    assert_eq!(ran.into_inner(), 2);
                });
            }

            #[test]
            fn a_long_chain_of_tasks_needs_no_stack() {
                on_pools(&[1, 2], |pool| {
                    let left = AtomicUsize::new(20_000);
                    pool.$scope(|scope| chain::$spawn(scope, &left));
                    assert_eq!(left.into_inner(), 0);
                });
            }

            #[test]
            fn waits_for_its_broadcast() {
                on_pools(&WORKER_COUNTS, |pool| {
                    let runs = per_worker_counters(pool);
                    pool.$scope(|scope| {
                        scope.spawn_broadcast(|scope, context| {
                            let runs = &runs[context.index()];
                            scope.$spawn(move |_| _ = runs.fetch_add(1, SeqCst));
                        });
                    });
                    assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1));
                    let failing =
                        || pool.$scope(|scope| scope.spawn_broadcast(|_, _| throw("all")));
                    assert_eq!(panic_message(failing), "all");
                });
            }

            #[test]
            fn outside_any_pool_it_uses_the_global_one() {
                let mut index = None;
                forkpool::$scope(|scope| {
                    scope.$spawn(|_| index = forkpool::current_thread_index())
                });
                assert!(index.unwrap() < forkpool::current_num_threads());
            }
        }
    };
}

scope_tests!(scope, spawn);
scope_tests!(scope_fifo, spawn_fifo);
scope_tests!(in_place_scope, spawn);
scope_tests!(in_place_scope_fifo, spawn_fifo);

/// Tasks that each spawn the next.
mod chain {
    use super::*;

    pub fn spawn<'s>(scope: &forkpool::Scope<'s>, left: &'s AtomicUsize) {
        if left.fetch_sub(1, SeqCst) > 1 {
            scope.spawn(|scope| spawn(scope, left));
        }
    }

    pub fn spawn_fifo<'s>(scope: &forkpool::ScopeFifo<'s>, left: &'s AtomicUsize) {
        if left.fetch_sub(1, SeqCst) > 1 {
            scope.spawn_fifo(|scope| spawn_fifo(scope, left));
        }
    }
}

fn per_worker_counters(pool: &ThreadPool) -> Vec<AtomicUsize> {
    (0..pool.current_num_threads())
        .map(|_| AtomicUsize::new(0))
        .collect()
}

#[test]
fn an_in_place_body_stays_on_the_calling_thread() {
    on_pools(&[2], |pool| {
        let here = Rc::new(thread::current().id());
        let body = || Rc::new(thread::current().id() == *here);
        assert!(*pool.in_place_scope(|_| body()));
        assert!(*pool.in_place_scope_fifo(|_| body()));
        assert!(pool.scope(|_| pool.current_thread_index()).is_some());
        assert!(pool.scope_fifo(|_| pool.current_thread_index()).is_some());
    });
}

#[test]
fn what_a_task_captured_is_dropped_before_the_scope_ends() {
    struct SlowDrop<'a>(&'a AtomicUsize);
    impl Drop for SlowDrop<'_> {
        fn drop(&mut self) {
            thread::sleep(std::time::Duration::from_millis(2));
            self.0.fetch_add(1, SeqCst);
        }
    }
    on_pools(&[2, 8], |pool| {
        let dropped = AtomicUsize::new(0);
        let (task, shared) = (SlowDrop(&dropped), SlowDrop(&dropped));
        pool.in_place_scope(|scope| scope.spawn(move |_| _ = black_box(&task)));
        assert_eq!(dropped.load(SeqCst), 1);
        pool.in_place_scope(|scope| scope.spawn_broadcast(move |_, _| _ = black_box(&shared)));
        assert_eq!(dropped.load(SeqCst), 2);
    });
}
