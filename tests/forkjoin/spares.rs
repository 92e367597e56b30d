//! A spare comes at once for the jobs that no waiter may run, and never in a program of rayon's calls alone.

use std::sync::Mutex;
use std::thread;

use forkpool::{Executor, current_thread_index, isolate, spawn};

use crate::common::*;

/// The waits that need no second worker in the waiter's own pool.
const WAITS_ELSEWHERE: [Wait; 4] = [
    Wait::OtherPool,
    Wait::ScopeOnOtherPool,
    Wait::Group,
    Wait::Handle,
];

/// So many that a spare which came only after a time-out would trip the watchdog.
const REQUESTS: usize = 30;

#[test]
fn an_isolated_wait_for_another_pool_gets_a_spare_for_an_older_job() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[1], move |home| {
        for wait in WAITS_ELSEWHERE {
            println!("{wait:?}");
            let request = || {
                let ran = Gate::new();
                spawn(ran.opener());
                isolate(|| wait.run(&elsewhere, ran.waiter()));
            };
            (0..REQUESTS).for_each(|_| home.install(request));
        }
    });
}

#[test]
fn a_task_gets_a_spare_while_every_worker_waits_for_another_pool() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[1], move |home| {
        for wait in WAITS_ELSEWHERE {
            println!("{wait:?}");
            // The task comes before the wait.
            home.install(|| {
                let ran = Gate::new();
                home.executor().execute(ran.opener()).unwrap();
                wait.run(&elsewhere, ran.waiter());
            });
            // The task comes while the waiter sleeps.
            let ran = Gate::new();
            thread::scope(|threads| {
                threads.spawn(|| home.install(|| wait.run(&elsewhere, ran.waiter())));
                ran.await_arrivals(1);
                tempt();
                home.executor().execute(ran.opener()).unwrap();
            });
        }
    });
}

/// The last worker to stop running is not the one that waits for the other pool.
#[test]
fn a_task_gets_a_spare_while_one_worker_waits_for_another_pool_and_the_rest_for_that_worker() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[2], move |home| {
        for wait in WAITS_ELSEWHERE {
            println!("{wait:?}");
            let ran = Gate::new();
            let submit = || {
                ran.await_arrivals(1);
                home.executor().execute(ran.opener()).unwrap();
                tempt();
            };
            home.install(|| join_apart(submit, || wait.run(&elsewhere, ran.waiter())));
        }
    });
}

#[test]
fn a_spare_that_waits_inside_a_job_is_woken_when_it_is_no_longer_due() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[1], move |home| {
        let (remote, ended) = (Gate::new(), Gate::new());
        let (elsewhere, held, end) = (elsewhere.clone(), remote.waiter(), ended.opener());
        home.install(|| {
            spawn(move || {
                Wait::OtherPool.run(&elsewhere, held);
                end();
            });
            forkpool::blocking(|| remote.await_arrivals(1));
        });
        tempt();
        remote.open();
        ended.wait();
    });
}

#[test]
fn rayon_s_calls_between_pools_start_no_spare() {
    in_both_modes(|mode| {
        for caller_joins in [false, true] {
            let build = || builder(mode, 2).caller_joins(caller_joins).build().unwrap();
            let (a, b, indices) = (build(), build(), Mutex::new(Vec::new()));
            let job = |here, there, number: usize| {
                indices.lock().unwrap().push(current_thread_index());
                CALLS[number % CALLS.len()](here, there);
            };
            thread::scope(|threads| {
                for (here, there) in [(&a, &b), (&b, &a)] {
                    threads.spawn(move || {
                        here.scope(|scope| {
                            (0..40).for_each(|n| scope.spawn(move |_| job(here, there, n)));
                        });
                    });
                }
            });
            let indices = indices.into_inner().unwrap();
            assert!(indices.iter().all(|index| matches!(index, Some(0 | 1))));
            assert_eq!([a.stats().largest, b.stats().largest], [2, 2]);
        }
    });
}
