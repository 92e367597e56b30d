//! A loop's caller starts nothing unrelated but broadcasts, so a loop may run under a lock or in a `OnceLock`.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use forkpool::{join, scope, spawn};

use crate::common::*;

#[test]
fn a_loop_s_caller_starts_no_job_from_outside_and_none_of_its_own_older_ones() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[2], move |home| {
        let (section, remote, other) = (Arc::<Section>::default(), Gate::new(), Gate::new());
        let (ran, all_ran) = mpsc::channel::<bool>();
        let job = || {
            let (section, ran) = (Arc::clone(&section), ran.clone());
            move || ran.send(section.is_below()).unwrap()
        };
        let the_loop = || {
            other.open();
            section.around(|| Wait::Loop.run(&elsewhere, remote.waiter()));
        };
        let below_older_jobs = || {
            spawn(job());
            scope(|scope| {
                let scoped = job();
                scope.spawn(move |_| scoped());
                join(the_loop, job());
            });
        };
        home.spawn(other.waiter());
        other.await_arrivals(1);
        thread::scope(|threads| {
            threads.spawn(|| home.install(below_older_jobs));
            remote.await_arrivals(1);
            for entry in Entry::ALL {
                entry.queue(threads, home, job());
            }
            tempt();
            remote.open();
        });
        drop(ran);
        assert_eq!(Vec::from_iter(all_ran), [false; 3 + Entry::ALL.len()]);
    });
}

#[test]
fn jobs_may_share_a_table_that_the_first_of_them_builds_with_a_loop() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[2], move |home| {
        for entry in Entry::ALL {
            println!("{entry:?}");
            let (table, remote, both) = (Arc::new(OnceLock::new()), Gate::new(), Gate::new());
            both.open();
            let reader = || {
                let (table, elsewhere) = (Arc::clone(&table), Arc::clone(&elsewhere));
                let (held, read) = (remote.waiter(), both.waiter());
                move || {
                    table.get_or_init(|| Wait::Loop.run(&elsewhere, held));
                    read();
                }
            };
            thread::scope(|threads| {
                entry.queue(threads, home, reader());
                remote.await_arrivals(1);
                entry.queue(threads, home, reader());
                tempt();
                remote.open();
                both.await_arrivals(2);
            });
        }
    });
}

#[test]
fn a_loop_s_caller_runs_broadcasts_and_the_forks_of_its_items() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[2], move |home| {
        home.install(|| {
            Wait::Loop.run(&elsewhere, || {
                assert_eq!(forkpool::broadcast(|at| at.index()), [0, 1]);
                join_apart(|| (), || ());
            });
        });
    });
}
