//! What becomes of pending tasks when a scheduler is shut down.

use std::sync::mpsc;

use super::{PATIENCE, Rig, ms, outcome};
use crate::AfterShutdown::{Cancel, Run};
use crate::{Executor, RejectReason, RunState, ScheduledExecutor, TaskError};

/// Holds a worker inside a task until the sender is dropped.
fn occupy(rig: &Rig) -> mpsc::Sender<()> {
    let ((start, started), (hold, held)) = (mpsc::channel(), mpsc::channel());
    let task = move || {
        start.send(()).unwrap();
        _ = held.recv();
    };
    rig.execute(task).unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    hold
}

#[test]
fn s7_shutdown_cancels_periodic_tasks_and_waits_for_one_shots() {
    for threads in [1, 2, 8, 64] {
        let rig = Rig::new(threads);
        let series = rig.schedule_at_fixed_rate(ms(10), ms(10), rig.marker(1));
        for _ in 0..threads {
            rig.schedule(ms(100), rig.marker(2)).unwrap();
        }
        rig.shutdown();
        assert!(matches!(outcome(series.unwrap()), Err(TaskError::ShutDown)));
        let refusal = rig.schedule(ms(1), || {}).unwrap_err();
        assert_eq!(refusal.reason(), RejectReason::ShutDown);
        assert!(rig.pass(99).is_empty());
        assert_eq!(rig.run_state(), RunState::ShuttingDown);
        assert_eq!(rig.pass(1), vec![2; threads]);
        assert!(rig.await_termination(PATIENCE));
    }
}

#[test]
fn s7_s10_a_run_in_progress_finishes_and_is_the_last() {
    type Stop = fn(&ScheduledExecutor);
    let stops: [(_, Stop); 3] = [
        (Cancel, |timer| timer.shutdown()),
        (Run, |timer| assert!(timer.shutdown_now().is_empty())),
        (Run, |timer| {
            timer.shutdown();
            timer.set_periodic_after_shutdown(Cancel);
        }),
    ];
    for (policy, stop) in stops {
        let builder = ScheduledExecutor::builder().max_threads(2);
        let rig = Rig::from(builder.periodic_after_shutdown(policy));
        let ((start, started), (hold, held)) = (mpsc::channel(), mpsc::channel::<()>());
        let finish = rig.marker(1);
        let series = rig.schedule_at_fixed_rate(ms(0), ms(1), move || {
            start.send(()).unwrap();
            _ = held.recv();
            finish();
        });
        started.recv_timeout(PATIENCE).unwrap();
        stop(&rig);
        assert!(!rig.await_termination(ms(0)));
        drop(hold);
        assert!(rig.await_termination(PATIENCE));
        assert_eq!(rig.pass(100), [1]);
        assert!(matches!(outcome(series.unwrap()), Err(TaskError::ShutDown)));
    }
}

#[test]
fn s8_periodic_tasks_can_outlive_shutdown_until_the_switch_is_turned() {
    let builder = ScheduledExecutor::builder().max_threads(2);
    let rig = Rig::from(builder.periodic_after_shutdown(Run));
    let series = rig.schedule_at_fixed_rate(ms(10), ms(10), rig.marker(1));
    rig.shutdown();
    for _ in 0..50 {
        assert_eq!(rig.pass(10), [1]);
    }
    assert_eq!(rig.run_state(), RunState::ShuttingDown);
    rig.set_periodic_after_shutdown(Cancel);
    assert!(matches!(outcome(series.unwrap()), Err(TaskError::ShutDown)));
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn s8_the_other_switch_cancels_only_the_one_shots_that_are_not_yet_due() {
    for at_first in [Cancel, Run] {
        let rig = Rig::from(ScheduledExecutor::builder().delayed_after_shutdown(at_first));
        let hold = occupy(&rig);
        let [due, early] = [10, 11].map(|delay| rig.schedule(ms(delay), || {}).unwrap());
        rig.execute(rig.marker(1)).unwrap();
        rig.probe.spend(10);
        rig.shutdown();
        assert_eq!(early.is_finished(), at_first == Cancel);
        rig.set_delayed_after_shutdown(Cancel);
        assert!(matches!(outcome(early), Err(TaskError::ShutDown)));
        drop(hold);
        assert!(rig.await_termination(PATIENCE));
        assert!(outcome(due).is_ok());
        assert_eq!(rig.pass(0), [1]);
    }
}

#[test]
fn w9_cancelling_the_last_task_after_shutdown_ends_the_scheduler() {
    let rig = Rig::new(2);
    let tasks = [10, 20].map(|delay| rig.schedule(ms(delay), || {}).unwrap());
    rig.shutdown();
    for task in tasks {
        rig.pass(0);
        assert_eq!(rig.run_state(), RunState::ShuttingDown);
        task.cancel();
    }
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn s10_shutdown_now_overrides_both_switches_and_returns_every_task() {
    let rig = Rig::from(ScheduledExecutor::builder().periodic_after_shutdown(Run));
    let hold = occupy(&rig);
    rig.schedule(ms(20), rig.marker(3)).unwrap();
    let series = rig.schedule_at_fixed_rate(ms(10), ms(10), rig.marker(2));
    rig.execute(rig.marker(1)).unwrap();
    rig.schedule(ms(5), rig.marker(9)).unwrap().cancel();
    let unstarted = rig.shutdown_now();
    drop(hold);
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(unstarted.len(), 3);
    unstarted.into_iter().for_each(crate::Task::run);
    assert_eq!(rig.pass(0), [1, 2, 3]);
    assert!(outcome(series.unwrap()).is_err());
}
