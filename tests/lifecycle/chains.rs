//! Tasks that depend on one another: long chains, and batches whose caller is cancelled.

use std::any::Any;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use forkpool::{CancelToken, Cancelled, Executor, InvokeError, Task, TaskError, TaskHandle};

use crate::common::{DropCounter, Gate, PATIENCE, WORKER_COUNTS, throw};
use crate::{Kind, occupy, suite};

suite! {
    cancelling_a_chain_takes_constant_stack,
    a_cancelled_batch_cancels_its_tasks,
    a_batch_in_cancelled_work_submits_nothing,
    a_worker_that_runs_its_own_batch_is_cancelled_too,
}

const LINKS: usize = 20_000;

fn on_small_stack(f: impl FnOnce() + Send + 'static) {
    let options = thread::Builder::new().stack_size(256 << 10);
    options.spawn(f).unwrap().join().unwrap();
}

fn cancelling_a_chain_takes_constant_stack(kind: Kind) {
    let (pool, drops) = (kind.pool(1), DropCounter::new());
    let gate = occupy(&pool, 1);
    let mut last: Option<TaskHandle<()>> = None;
    for _ in 0..LINKS {
        let owned = (last, drops.token());
        last = Some(pool.submit(|| drop(owned)).unwrap().cancel_on_drop());
    }
    on_small_stack(|| drop(last));
    let stats = pool.stats();
    assert_eq!(
        (drops.live(), stats.queued, stats.cancelled),
        (0, 0, LINKS as u64)
    );
    gate.open();
}

#[test]
fn dropping_a_chain_of_tasks_or_results_takes_constant_stack() {
    type Link = Box<dyn Any + Send>;
    let links: [fn(Link) -> Link; 3] = [
        |before| Box::new(Task::new(|| drop(before))),
        |before| Box::new(Task::with_handle(|| drop(before)).0),
        |before| {
            let (task, handle) = Task::with_handle(|| before);
            task.run();
            Box::new(handle)
        },
    ];
    for link in links {
        let drops = DropCounter::new();
        let last = (0..LINKS).fold(Box::new(drops.token()) as Link, |before, _| link(before));
        on_small_stack(|| drop(last));
        assert_eq!(drops.live(), 0);
    }
}

#[test]
fn a_panic_keeps_its_length_along_a_chain_of_unwraps() {
    let (first, handle) = Task::with_handle(|| throw("no \"luck\" (yet)"));
    first.run();
    let last = (0..20).fold(handle, |before: TaskHandle<()>, _| {
        let (task, handle) = Task::with_handle(|| before.join().unwrap());
        task.run();
        handle
    });
    let error = last.join().unwrap_err();
    assert_eq!(
        format!("{error:?}"),
        r#"Panicked(Panic("no \"luck\" (yet)"))"#
    );
    assert!(error.to_string().len() < 200, "{error}");
}

/// A task that ends only when it is cancelled.
fn endless(started: &Gate) -> impl Fn() -> Result<(), Cancelled> + Clone + Send + use<> {
    let start = started.opener();
    move || (start(), forkpool::sleep(Duration::MAX)).1
}

/// Each form of `invoke`, with a check that it reports a cancellation.
const FORMS: [fn(&dyn Executor, &Gate); 4] = [
    |pool, started| assert_all_cancelled(pool.invoke_all(vec![endless(started); 100]).unwrap()),
    |pool, started| {
        let results = pool.invoke_all_timeout(vec![endless(started); 100], 10 * PATIENCE);
        assert_all_cancelled(results.unwrap());
    },
    |pool, started| assert_cancelled(pool.invoke_any(vec![endless(started); 100])),
    |pool, started| {
        assert_cancelled(pool.invoke_any_timeout(vec![endless(started); 100], 10 * PATIENCE))
    },
];

fn assert_all_cancelled<T>(results: Vec<Result<T, TaskError>>) {
    let is_cancelled = |result: &&_| matches!(result, Err(TaskError::Cancelled));
    assert_eq!(results.iter().filter(is_cancelled).count(), 100);
}

fn assert_cancelled(result: Result<(), InvokeError<Cancelled>>) {
    assert!(
        matches!(result, Err(InvokeError::Task(TaskError::Cancelled))),
        "{result:?}"
    );
}

fn a_cancelled_batch_cancels_its_tasks(kind: Kind) {
    for threads in WORKER_COUNTS {
        let pool = kind.pool(threads);
        for form in FORMS {
            let (token, started) = (CancelToken::new(), Gate::new());
            thread::scope(|scope| {
                scope.spawn(|| (started.wait(), token.cancel()));
                token.run(|| form(&pool, &started));
            });
            let token = CancelToken::new().with_timeout(Duration::from_millis(2));
            token.run(|| form(&pool, &started));
            assert!(pool.await_idle(PATIENCE));
        }
    }
}

fn a_batch_in_cancelled_work_submits_nothing(kind: Kind) {
    let (pool, token) = (kind.pool(1), CancelToken::new());
    token.cancel();
    token.run(|| FORMS.map(|form| form(&pool, &Gate::new())));
    assert_eq!(pool.stats().submitted, 0);
}

fn a_worker_that_runs_its_own_batch_is_cancelled_too(kind: Kind) {
    let pool = kind.pool(1);
    for form in [FORMS[0], FORMS[2]] {
        let (token, started) = (CancelToken::new(), Gate::new());
        let (own, inner, start) = (Arc::clone(&pool), token.clone(), started.clone());
        let caller = pool.submit(move || inner.run(|| form(&own, &start)));
        started.wait();
        token.cancel();
        caller.unwrap().join().unwrap();
        assert!(pool.await_idle(PATIENCE));
    }
}
