//! Submitted tasks start only between jobs, in their joiner or in a yield. So tasks may join one another, and
//! share a lock that is held across a fork.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use forkpool::{Executor, Yield, join, spawn, yield_now};

use crate::common::*;

#[test]
fn no_wait_starts_a_task() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[2], move |home| {
        for wait in Wait::ALL {
            let (section, remote) = (Arc::<Section>::default(), Gate::new());
            let (ran, all_ran) = mpsc::channel::<bool>();
            let task = || {
                let (section, ran) = (Arc::clone(&section), ran.clone());
                move || ran.send(section.is_below()).unwrap()
            };
            // A task that the waiter has submitted itself lies in the waiter's own queues.
            let own = task();
            let waiter = || {
                home.executor().execute(own).unwrap();
                section.around(|| wait.run(&elsewhere, remote.waiter()));
            };
            thread::scope(|threads| {
                threads.spawn(|| home.install(waiter));
                remote.await_arrivals(1);
                for entry in Entry::TASKS {
                    entry.queue(threads, home, task());
                }
                tempt();
                remote.open();
            });
            drop(ran);
            assert_eq!(Vec::from_iter(all_ran), [false; 3], "{wait:?}");
        }
    });
}

#[test]
fn a_task_may_join_an_earlier_task_that_waits() {
    let elsewhere = Elsewhere::new();
    on_every_flavor(&[2], move |home| {
        for wait in Wait::ALL {
            println!("{wait:?}");
            let (executor, remote) = (home.executor(), Gate::new());
            let (elsewhere, held) = (Arc::clone(&elsewhere), remote.waiter());
            let library = executor.submit(move || wait.run(&elsewhere, held)).unwrap();
            remote.await_arrivals(1);
            let program = executor.submit(|| library.join().unwrap()).unwrap();
            tempt();
            remote.open();
            let outcome = program.join_timeout(PATIENCE);
            outcome.expect("the two tasks never end").unwrap();
        }
    });
}

#[test]
fn a_chain_of_tasks_that_fork_and_then_join_the_one_before_ends() {
    on_every_flavor(&WORKER_COUNTS, |home| {
        let executor = home.executor();
        let first = executor.submit(|| 0).unwrap();
        let last = (0..30).fold(first, |before, _| {
            let stage = || fib(8) + before.join().unwrap() + fib(8);
            executor.submit(stage).unwrap()
        });
        assert_eq!(last.join().unwrap(), 30 * 42);
    });
}

#[test]
fn tasks_may_hold_one_lock_across_their_forks() {
    on_every_flavor(&WORKER_COUNTS, |home| {
        let total = Arc::new(Mutex::new(0));
        let tasks = (0..16).map(|_| {
            let total = Arc::clone(&total);
            move || {
                let mut total = total.lock().unwrap();
                let (a, ()) = join(|| fib(8), thread::yield_now);
                forkpool::scope(|scope| scope.spawn(|_| thread::yield_now()));
                *total += a;
            }
        });
        let outcomes = home.executor().invoke_all(tasks).unwrap();
        assert!(outcomes.iter().all(Result::is_ok));
        assert_eq!(*total.lock().unwrap(), 16 * 21);
    });
}

#[test]
fn a_yield_starts_a_task() {
    on_every_flavor(&[1], |home| {
        home.install(|| {
            let ran = Gate::new();
            home.executor().execute(ran.opener()).unwrap();
            assert_eq!(yield_now(), Some(Yield::Executed));
            assert!(ran.is_open());
        });
    });
}

/// Otherwise the owners of long halves would sit idle while a backlog waits.
#[test]
fn between_jobs_a_queued_task_goes_before_stealing() {
    on_every_flavor(&[2], |home| {
        let (other, forked, task_ran) = (Gate::new(), Gate::new(), Gate::new());
        home.spawn(other.waiter());
        other.await_arrivals(1);
        let fork = || join(|| forked.wait(), || task_ran.is_open()).1;
        thread::scope(|threads| {
            let forker = threads.spawn(|| home.install(fork));
            forked.await_arrivals(1);
            home.executor().execute(task_ran.opener()).unwrap();
            other.open();
            task_ran.wait();
            forked.open();
            assert!(forker.join().unwrap(), "the half was stolen first");
        });
    });
}

#[test]
fn while_a_task_is_queued_outside_jobs_get_a_turn_beside_endless_local_work() {
    fn respawn(stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            spawn(|| respawn(stop));
        }
    }
    on_every_flavor(&[1, 2], |home| {
        let (workers, stop) = (home.workers(), Arc::<AtomicBool>::default());
        let (started, flag) = (Gate::new(), Arc::clone(&stop));
        let start = started.waiter();
        home.spawn_broadcast(move |_| {
            start();
            respawn(Arc::clone(&flag));
        });
        started.await_arrivals(workers);
        let (older, task) = (Gate::new(), Gate::new());
        home.spawn(older.opener());
        home.executor().execute(task.opener()).unwrap();
        started.open();
        older.wait();
        task.wait();
        stop.store(true, SeqCst);
    });
}

#[test]
fn broadcasts_that_repeat_for_ever_starve_no_task() {
    fn repeat(stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            forkpool::spawn_broadcast(move |_| repeat(Arc::clone(&stop)));
        }
    }
    on_every_flavor(&[1], |home| {
        let (stop, task) = (Arc::<AtomicBool>::default(), Gate::new());
        home.install(|| (0..2).for_each(|_| repeat(Arc::clone(&stop))));
        home.executor().execute(task.opener()).unwrap();
        task.wait();
        stop.store(true, SeqCst);
    });
}

#[test]
fn tasks_that_resubmit_themselves_for_ever_starve_no_call() {
    fn resubmit(home: Arc<ForkJoin>, stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            let again = Arc::clone(&home);
            home.executor().execute(|| resubmit(again, stop)).unwrap();
        }
    }
    in_both_modes(|mode| {
        for flavor in Flavor::ALL {
            for workers in [1, 2] {
                println!("{flavor:?}, workers: {workers}");
                let home = Arc::new(flavor.with_workers(mode, workers));
                let stop = Arc::<AtomicBool>::default();
                (0..4 * workers).for_each(|_| resubmit(Arc::clone(&home), Arc::clone(&stop)));
                for _ in 0..10 {
                    assert_eq!(home.install(|| 42), 42);
                    home.broadcast(|_| ());
                }
                stop.store(true, SeqCst);
                terminate(&home.executor());
            }
        }
    });
}
