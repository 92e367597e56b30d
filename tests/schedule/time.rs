//! Delays, periods and the end of a scheduler.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{Executor, Periodic, RejectReason, ScheduledExecutor, TaskError, executors};

use crate::common::{DropCounter, Gate, HOUR, PATIENCE, WORKER_COUNTS, wait_until, watchdog};

const TICK: Duration = Duration::from_millis(1);

#[test]
fn s2_q6_nothing_starts_early_or_waits_behind_a_distant_task() {
    for threads in WORKER_COUNTS {
        let (timer, mut random) = (executors::scheduled(threads), fastrand::Rng::with_seed(1));
        timer.schedule(HOUR, || unreachable!()).unwrap();
        assert!(timer.await_idle(PATIENCE));
        let tasks = Vec::from_iter((0..200).map(|_| {
            let due = Instant::now() + Duration::from_micros(random.u64(..20_000));
            timer.schedule_at(due, move || Instant::now() >= due)
        }));
        for task in tasks {
            assert!(task.unwrap().join_timeout(PATIENCE).unwrap().unwrap());
        }
    }
}

#[test]
fn s3_the_runs_of_a_series_never_overlap() {
    for threads in WORKER_COUNTS {
        let (timer, running, mut runs) = (executors::scheduled(threads), AtomicBool::new(false), 0);
        let timing = Periodic::fixed_rate(Duration::ZERO, Duration::from_nanos(1));
        let series = timer.schedule_periodic(timing.stop_on_panic(true), move || {
            assert!(!running.swap(true, SeqCst));
            thread::sleep(Duration::from_micros(20));
            running.store(false, SeqCst);
            runs += 1;
            match runs {
                50 => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        });
        series.unwrap().join_timeout(PATIENCE).unwrap().unwrap();
        assert!(timer.await_idle(PATIENCE));
        assert_eq!(timer.stats().completed, 50);
    }
}

#[test]
fn s3_a_zero_period_is_an_error_that_says_so() {
    let timer = executors::scheduled(1);
    for refusal in [
        timer.schedule_at_fixed_rate(TICK, Duration::ZERO, || {}),
        timer.schedule_with_fixed_delay(TICK, Duration::ZERO, || {}),
    ] {
        let refusal = refusal.unwrap_err();
        assert_eq!(refusal.reason(), RejectReason::ZeroPeriod);
        assert!(refusal.to_string().contains("period"), "{refusal}");
    }
    assert_eq!((timer.stats().queued, timer.stats().rejected), (0, 2));
}

#[test]
fn s2_every_duration_may_be_the_largest() {
    let builder = ScheduledExecutor::builder().keep_alive(Duration::MAX);
    let (timer, never) = (builder.build().unwrap(), Duration::MAX);
    let tasks = [
        timer.schedule(never, || {}),
        timer.schedule_at_fixed_rate(never, never, || {}),
        timer.schedule_at_fixed_rate(Duration::ZERO, never, || {}),
        timer.schedule_with_fixed_delay(Duration::ZERO, never, || {}),
    ];
    assert!(timer.await_idle(PATIENCE));
    assert_eq!((timer.stats().completed, timer.stats().queued), (2, 4));
    for task in tasks {
        assert!(task.unwrap().time_left().unwrap() > 1000 * HOUR);
    }
}

#[test]
fn a_handle_tells_the_time_until_the_next_run() {
    let (timer, gate) = (executors::scheduled(1), Gate::new());
    let series = timer.schedule_with_fixed_delay(Duration::ZERO, HOUR, gate.waiter());
    gate.await_arrivals(1);
    let (series, overdue) = (series.unwrap(), timer.schedule(Duration::ZERO, || {}));
    assert_eq!(series.time_left(), None);
    assert_eq!(overdue.unwrap().time_left(), Some(Duration::ZERO));
    gate.open();
    assert!(timer.await_idle(PATIENCE));
    assert!((HOUR / 2..=HOUR).contains(&series.time_left().unwrap()));
    series.cancel();
    assert_eq!(series.time_left(), None);
}

#[test]
fn dropping_cancels_what_is_not_yet_due_unless_a_shutdown_has_kept_it() {
    watchdog(|| {
        for shut_down_first in [false, true] {
            let (timer, captures) = (executors::scheduled(2), DropCounter::new());
            let token = captures.token();
            let distant = timer.schedule(HOUR, || drop(token)).unwrap();
            let series = timer.schedule_at_fixed_rate(TICK, TICK, || {}).unwrap();
            let due = timer.schedule(Duration::ZERO, || 42).unwrap();
            if shut_down_first {
                timer.set_delayed_after_shutdown(forkpool::AfterShutdown::Cancel);
                timer.shutdown();
            }
            drop(timer);
            assert!(due.is_finished() && captures.live() == 0);
            assert_eq!(due.join().unwrap(), 42);
            for task in [distant, series] {
                assert!(matches!(task.join(), Err(TaskError::ShutDown)));
            }
        }
    });
}

#[test]
fn a_detached_scheduler_still_runs_its_one_shots() {
    let timer = executors::scheduled(1);
    let task = timer.schedule(20 * TICK, || 42).unwrap();
    timer.detach();
    assert_eq!(task.join_timeout(PATIENCE).unwrap().unwrap(), 42);
}

#[test]
fn a_task_that_was_handed_back_keeps_its_time_on_another_scheduler() {
    let (first, second) = (executors::scheduled(1), executors::scheduled(1));
    let task = first.schedule(HOUR, || {}).unwrap();
    second.execute_task(first.shutdown_now().remove(0)).unwrap();
    assert!(second.await_idle(PATIENCE));
    assert_eq!((task.is_finished(), second.stats().queued), (false, 1));
    task.cancel();
    assert_eq!(second.stats().queued, 0);
}

#[test]
fn a_lone_worker_that_joins_a_delayed_task_runs_it_when_it_is_due() {
    let timer = Arc::new(executors::scheduled(1));
    let (own, due) = (Arc::clone(&timer), Instant::now() + 20 * TICK);
    let parent = timer.submit(move || own.schedule_at(due, Instant::now).unwrap().join());
    let started = parent.unwrap().join_timeout(PATIENCE).unwrap().unwrap();
    assert!(started.unwrap() >= due);
}

#[test]
fn a_worker_that_joins_a_distant_task_is_released_when_that_is_called_off() {
    type CallOff = fn(&ScheduledExecutor, forkpool::Canceller);
    let ways: [CallOff; 2] = [
        |_, distant| _ = distant.cancel(),
        |timer, _| drop(timer.shutdown_now()),
    ];
    for call_off in ways {
        let timer = executors::scheduled(1);
        let distant = timer.schedule(HOUR, || {}).unwrap();
        let canceller = distant.canceller();
        let parent = timer.submit(|| distant.join()).unwrap();
        wait_until("the parent runs", || timer.stats().active == 1);
        call_off(&timer, canceller);
        assert!(parent.join_timeout(PATIENCE).unwrap().unwrap().is_err());
    }
}

#[test]
fn a_drop_keeps_the_delayed_tasks_that_shutdown_has_promised_and_does_not_wait() {
    watchdog(|| {
        let timer = executors::scheduled(1);
        let gate = Gate::new();
        let soon = timer
            .schedule(Duration::from_millis(5), gate.waiter())
            .unwrap();
        let distant = timer.schedule(HOUR, || ()).unwrap();
        let terminated = timer.terminated();
        timer.shutdown();
        drop(timer);
        gate.open();
        soon.join().unwrap();
        assert_eq!(distant.cancel(), forkpool::Cancellation::Prevented);
        futures::executor::block_on(terminated);
    });
}
