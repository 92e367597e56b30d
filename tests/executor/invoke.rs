//! `invoke_all`, `invoke_any` and `Completions`.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use forkpool::{
    Completions, Executor, InvokeError, Queue, RejectReason, Rejection, TaskError, executors,
};

use crate::common::{DropCounter, Gate, PATIENCE, WORKER_COUNTS, throw, watchdog};
use crate::failing_factory::FailingFactory;
use crate::{Log, busy, occupy, with_threads};

type Attempt = Box<dyn FnOnce() -> Result<u32, &'static str> + Send>;

fn until_cancelled() -> Result<u32, &'static str> {
    forkpool::sleep(Duration::MAX)
        .map(|()| 0)
        .map_err(|_| "cancelled")
}

#[test]
fn i1_results_come_in_input_order_and_a_failure_stays_in_its_place() {
    for threads in WORKER_COUNTS {
        let pool = executors::fixed(threads);
        let tasks = (0..100).map(|n| move || if n == 7 { throw("seven") } else { n });
        for (n, result) in pool.invoke_all(tasks).unwrap().into_iter().enumerate() {
            match result {
                Err(TaskError::Panicked(panic)) => assert_eq!((n, panic.message()), (7, "seven")),
                other => assert_eq!(other.unwrap(), n),
            }
        }
        assert!(pool.invoke_all(None::<fn()>).unwrap().is_empty());
    }
}

#[test]
fn i2_a_time_out_cancels_the_unfinished() {
    let pool = executors::single();
    let results = pool.invoke_all_timeout([until_cancelled; 3], Duration::from_millis(5));
    let results = results.unwrap();
    assert!(
        results.len() == 3
            && results
                .iter()
                .all(|result| matches!(result, Err(TaskError::Cancelled)))
    );
    assert!(pool.await_idle(PATIENCE));
    assert!(pool.stats().completed <= 1);
}

#[test]
fn i2_a_time_out_keeps_the_results_that_are_ready() {
    // The first task occupies the worker, and so the caller runs the second.
    let builder = with_threads(1)
        .queue(Queue::synchronous())
        .rejection(Rejection::CallerRuns);
    let tasks: [Attempt; 2] = [Box::new(until_cancelled), Box::new(|| Ok(2))];
    let results = builder
        .build()
        .unwrap()
        .invoke_all_timeout(tasks, Duration::from_millis(500));
    assert!(matches!(
        results.unwrap()[..],
        [Err(TaskError::Cancelled), Ok(Ok(2))]
    ));
}

#[test]
fn i2_with_no_time_nothing_is_submitted() {
    let pool = executors::single();
    let results = pool.invoke_all_timeout([|| 1; 2], Duration::ZERO).unwrap();
    assert!(matches!(
        results[..],
        [Err(TaskError::Cancelled), Err(TaskError::Cancelled)]
    ));
    assert_eq!(pool.stats().largest, 0);
}

#[test]
fn i3_a_refusal_cancels_what_was_submitted() {
    let ((pool, gate), captures) = (
        busy(Queue::bounded(2), Rejection::Abort),
        DropCounter::new(),
    );
    let tasks = || {
        [(); 3]
            .map(|()| captures.token())
            .map(|token| move || Ok::<_, ()>(token))
    };
    assert_eq!(
        pool.invoke_all(tasks()).unwrap_err().reason(),
        RejectReason::Full
    );
    assert_eq!((pool.stats().queued, captures.live()), (0, 0));
    assert!(matches!(
        pool.invoke_any(tasks()),
        Err(InvokeError::Rejected(_))
    ));
    assert_eq!((pool.stats().queued, captures.live()), (0, 0));
    gate.open();
}

#[test]
fn i4_the_first_success_wins_and_the_rest_are_cancelled() {
    let pool = executors::fixed(2);
    let tasks: [Attempt; 4] = [
        Box::new(until_cancelled),
        Box::new(|| Err("no")),
        Box::new(|| Ok(3)),
        Box::new(until_cancelled),
    ];
    assert_eq!(pool.invoke_any_timeout(tasks, PATIENCE).unwrap(), 3);
    assert!(pool.await_idle(PATIENCE));
}

#[test]
fn i4_tasks_after_a_success_are_not_submitted() {
    let (pool, gate) = busy(Queue::synchronous(), Rejection::CallerRuns);
    let endless = (0..).map(|n| move || if n < 2 { Err(()) } else { Ok(n) });
    assert_eq!(pool.invoke_any(endless).unwrap(), 2);
    assert_eq!(pool.stats().rejected, 3);
    gate.open();
}

#[test]
fn a_loser_that_the_invoking_worker_runs_itself_is_cancelled_by_the_winner() {
    watchdog(|| {
        let pool = Arc::new(executors::fixed(2));
        let (inner, other_worker) = (Arc::clone(&pool), occupy(&pool));
        let loser = move || {
            other_worker.open();
            until_cancelled()
        };
        let tasks: [Attempt; 2] = [Box::new(loser), Box::new(|| Ok(2))];
        let race = pool.submit(move || inner.invoke_any(tasks).unwrap());
        assert_eq!(race.unwrap().join().unwrap(), 2);
    });
}

#[test]
fn simultaneous_winners_do_not_cancel_each_other() {
    let pool = executors::fixed(4);
    for _ in 0..500 {
        assert!(
            pool.invoke_any((0..4).map(|n| move || Ok::<_, ()>(n)))
                .unwrap()
                < 4
        );
    }
}

#[test]
fn i5_without_a_success_the_last_failure_is_reported() {
    let panics = Log::new();
    let pool = with_threads(1)
        .panic_handler(panics.panic_handler())
        .build()
        .unwrap();
    let tasks: [Attempt; 2] = [Box::new(|| throw("first")), Box::new(|| Err("last"))];
    assert!(matches!(
        pool.invoke_any(tasks),
        Err(InvokeError::Failed("last"))
    ));
    let tasks: [Attempt; 2] = [Box::new(|| Err("first")), Box::new(|| throw("last"))];
    assert!(matches!(
        pool.invoke_any(tasks),
        Err(InvokeError::Task(TaskError::Panicked(_)))
    ));
    assert_eq!(
        panics.entries(),
        ["first"],
        "only the panic that the caller did not get"
    );

    assert!(matches!(
        pool.invoke_any([until_cancelled; 0]),
        Err(InvokeError::Empty)
    ));
    let late = pool.invoke_any_timeout([until_cancelled; 2], Duration::from_millis(2));
    assert!(matches!(late, Err(InvokeError::TimedOut)));
    assert!(pool.await_idle(PATIENCE));
}

#[test]
fn i6_completions_come_once_each_in_order_of_finishing() {
    let (pool, gates, mut set) = (
        executors::fixed(3),
        [(); 3].map(|()| Gate::new()),
        Completions::new(),
    );
    for (index, gate) in gates.iter().cloned().enumerate() {
        let task = move || {
            gate.wait();
            if index == 0 { throw("zero") } else { index }
        };
        assert_eq!(set.submit(&pool, task).unwrap(), index);
    }
    assert!(set.next_timeout(Duration::from_millis(1)).is_none());
    for (index, value) in [(2, Some(2)), (0, None), (1, Some(1))] {
        gates[index].open();
        let (finished, result) = set.next_timeout(PATIENCE).unwrap();
        assert_eq!((finished, result.ok()), (index, value));
    }
    assert!(set.is_empty() && set.next().is_none());
}

#[test]
fn w13_a_task_that_is_cancelled_in_the_queue_is_delivered_at_once() {
    let ((pool, gate), mut set) = (
        busy(Queue::unbounded(), Rejection::Abort),
        Completions::new(),
    );
    let handle = pool.submit(|| 1).unwrap();
    let canceller = handle.canceller();
    set.push(handle);
    canceller.cancel();
    assert!(matches!(
        set.next_timeout(Duration::ZERO),
        Some((0, Err(TaskError::Cancelled)))
    ));
    gate.open();
}

#[test]
fn a_refused_task_uses_up_no_index_and_does_not_pass_for_the_next() {
    let (closed, mut set) = (executors::single(), Completions::new());
    let (pool, gate) = busy(Queue::unbounded(), Rejection::Abort);
    closed.shutdown();
    // One resolves before its index is given out again, and one after.
    drop(set.submit(&closed, || 1).unwrap_err());
    let late = set.submit(&closed, || 2).unwrap_err();
    assert_eq!(set.submit(&pool, || 3).unwrap(), 0);
    late.into_task().run();
    assert!(set.next_timeout(Duration::ZERO).is_none());
    gate.open();
    assert!(matches!(set.next_timeout(PATIENCE), Some((0, Ok(3)))));
    assert!(set.is_empty());
}

#[test]
fn a_refusal_in_invoke_any_keeps_its_source() {
    let builder = with_threads(1).spawn_handler(FailingFactory::after(0).spawner());
    let error = builder
        .build()
        .unwrap()
        .invoke_any([until_cancelled])
        .unwrap_err();
    assert_eq!(error.source().unwrap().to_string(), FailingFactory::ERROR);
}
