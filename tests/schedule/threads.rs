//! A scheduler's threads: how many, and what happens when there are none to be had.

use std::error::Error;
use std::thread;
use std::time::Duration;

use forkpool::{Executor, RejectReason, ScheduledExecutor, TaskError, executors};

use crate::common::{Gate, HOUR, PATIENCE, Rendezvous, WORKER_COUNTS, wait_until};
use crate::failing_factory::FailingFactory;

const SOON: Duration = Duration::from_millis(2);

/// Shows that `threads` timers run at once.
#[track_caller]
fn meet(timer: &ScheduledExecutor, threads: usize) {
    let all = vec![Rendezvous::of(threads); threads].into_iter();
    for task in Vec::from_iter(all.map(|all| timer.schedule(SOON, move || all.meet()))) {
        task.unwrap().join_timeout(PATIENCE).unwrap().unwrap();
    }
}

#[test]
fn a_long_task_holds_up_no_timer_while_a_thread_is_left() {
    for threads in WORKER_COUNTS {
        let timer = executors::scheduled(threads);
        (0..3).for_each(|_| meet(&timer, threads));
    }
}

#[test]
fn the_size_can_change_while_timers_are_pending() {
    let timer = executors::scheduled(1);
    let distant = timer.schedule(HOUR, || {}).unwrap();
    for threads in [4, 1, 2] {
        timer.set_max_threads(threads).unwrap();
        assert_eq!(timer.max_threads(), threads);
        meet(&timer, threads);
        wait_until("the size is met", || timer.stats().threads == threads);
    }
    assert!(!distant.is_finished());
}

#[test]
fn invalid_settings_are_named() {
    let builder = ScheduledExecutor::builder;
    for (error, name) in [
        (builder().max_threads(0).build().err(), "max_threads"),
        (
            builder().keep_alive(Duration::ZERO).build().err(),
            "keep_alive must not be zero on a scheduler",
        ),
        (
            executors::scheduled(1).set_max_threads(usize::MAX).err(),
            "max_threads",
        ),
    ] {
        assert!(error.unwrap().to_string().contains(name));
    }
}

#[test]
fn w7_a_timer_is_accepted_only_if_it_has_a_thread_and_the_pool_grows_again() {
    for threads in [0, 1, 3] {
        let factory = FailingFactory::after(threads);
        let builder = ScheduledExecutor::builder().max_threads(5);
        let timer = builder.spawn_handler(factory.spawner()).build().unwrap();
        for task in [(); 8].map(|()| timer.schedule(SOON, || {})) {
            assert_eq!(task.is_ok(), threads > 0);
            match task {
                Ok(task) => task.join_timeout(PATIENCE).unwrap().unwrap(),
                Err(refusal) => {
                    assert_eq!(refusal.reason(), RejectReason::NoThread);
                    assert_eq!(refusal.source().unwrap().to_string(), FailingFactory::ERROR);
                }
            }
        }
        factory.recover();
        meet(&timer, 5);
    }
}

#[test]
fn a_timer_whose_only_thread_never_runs_fails_its_handle() {
    let gate = Gate::new();
    let wait = gate.waiter();
    let builder = ScheduledExecutor::builder().spawn_handler(move |worker| {
        let wait = wait.clone();
        thread::Builder::new().spawn(move || {
            wait();
            drop(worker);
        })
    });
    let timer = builder.build().unwrap();
    let task = timer.schedule(HOUR, || {}).unwrap();
    gate.open();
    let outcome = task.join_timeout(PATIENCE).unwrap();
    assert!(matches!(outcome, Err(TaskError::NoThread)));
}
