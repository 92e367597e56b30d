//! The rejection policies.

use std::sync::{Arc, OnceLock, Weak};
use std::thread;

use forkpool::{Executor, Queue, RejectReason, Rejection, Task, TaskError, ThreadPoolExecutor};

use crate::common::{DropCounter, PATIENCE, throw, watchdog};
use crate::{Log, busy, occupy, queued, with_threads};

#[test]
fn p14_abort_gives_the_task_back_with_its_handle_intact() {
    let (pool, gate) = busy(Queue::synchronous(), Rejection::Abort);
    let (task, handle) = Task::with_handle(|| 42);
    let rejected = pool.execute_task(task).unwrap_err();
    assert_eq!(rejected.to_string(), "task rejected: the pool is full");
    assert!(!handle.is_finished());
    rejected.into_task().run();
    assert_eq!(handle.join().unwrap(), 42);
    gate.open();
}

#[test]
fn p14_caller_runs_skips_the_hooks_and_the_count_and_contains_a_panic() {
    let (hooks, panics) = (Log::new(), Log::new());
    let before = hooks.clone();
    let builder = with_threads(1)
        .queue(Queue::synchronous())
        .rejection(Rejection::CallerRuns);
    let builder = builder
        .before_task(move |_| before.push(()))
        .panic_handler(panics.panic_handler());
    let pool = builder.build().unwrap();
    let gate = occupy(&pool);
    let ran_on = pool.submit(|| thread::current().id()).unwrap();
    assert_eq!(ran_on.join().unwrap(), thread::current().id());
    pool.execute(|| throw("in the caller")).unwrap();
    assert_eq!(panics.entries(), ["in the caller"]);
    assert_eq!(
        (
            hooks.entries().len(),
            pool.stats().completed,
            pool.stats().rejected
        ),
        (1, 0, 2)
    );
    gate.open();
}

#[test]
fn w1_a_discarded_displaced_or_drained_task_resolves_its_handle() {
    let captures = DropCounter::new();
    let submit = |pool: &ThreadPoolExecutor| {
        let token = captures.token();
        pool.submit(move || drop(token)).unwrap()
    };
    for (policy, loser) in [(Rejection::Discard, 1), (Rejection::DiscardOldest, 0)] {
        let (pool, gate) = busy(Queue::bounded(1), policy);
        let mut handles = vec![submit(&pool), submit(&pool)];
        let lost = handles.remove(loser).join_timeout(PATIENCE).unwrap();
        assert!(matches!(lost, Err(TaskError::Discarded)));
        assert_eq!(captures.live(), 1);
        assert_eq!(pool.shutdown_now().len(), 1);
        let drained = handles.remove(0).join_timeout(PATIENCE).unwrap();
        assert!(matches!(drained, Err(TaskError::ShutDown)));
        assert_eq!(captures.live(), 0);
        gate.open();
    }
}

#[test]
fn w2_after_shutdown_every_policy_gives_the_task_back() {
    use Rejection::{Abort, CallerRuns, Discard, DiscardOldest};
    for policy in [Abort, CallerRuns, Discard, DiscardOldest] {
        let ((pool, gate), log) = (busy(Queue::bounded(1), policy), Log::new());
        pool.execute_task(log.task(1)).unwrap();
        pool.shutdown();
        let rejected = pool.execute_task(log.task(2)).unwrap_err();
        assert_eq!(
            (rejected.reason(), queued(&pool)),
            (RejectReason::ShutDown, vec![1])
        );
        rejected.into_task().run();
        gate.open();
        drop(pool);
        assert_eq!(log.entries(), [2, 1]);
    }
}

#[test]
fn w3_with_nothing_to_displace_the_new_task_is_refused() {
    let (pool, gate) = busy(Queue::synchronous(), Rejection::DiscardOldest);
    assert_eq!(
        pool.execute(|| {}).unwrap_err().reason(),
        RejectReason::Full
    );
    assert_eq!(pool.stats().rejected, 1);
    gate.open();
}

#[test]
fn p15_a_custom_policy_runs_on_the_submitter_without_a_lock_and_after_shutdown() {
    watchdog(|| {
        let (slot, log) = (
            Arc::new(OnceLock::<Weak<ThreadPoolExecutor>>::new()),
            Log::new(),
        );
        let (own_pool, seen) = (Arc::clone(&slot), log.clone());
        let policy = Rejection::custom(move |rejected| {
            let active = own_pool.get().unwrap().upgrade().unwrap().stats().active;
            seen.push((rejected.reason(), thread::current().id(), active));
            rejected.into_task().run();
            Ok(())
        });
        let (pool, gate) = busy(Queue::synchronous(), policy);
        let pool = Arc::new(pool);
        slot.set(Arc::downgrade(&pool)).unwrap();
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
        pool.shutdown();
        assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
        let me = thread::current().id();
        assert_eq!(
            log.entries(),
            [(RejectReason::Full, me, 1), (RejectReason::ShutDown, me, 1)]
        );
        gate.open();
    });
}

#[test]
fn a_custom_policy_holds_an_opaque_handler_that_can_be_shared() {
    let Rejection::Custom(handler) = Rejection::custom(|_| Ok(())) else {
        unreachable!()
    };
    assert_eq!(format!("{handler:?}"), "RejectionHandler { .. }");
    let (pool, gate) = busy(Queue::synchronous(), Rejection::Custom(handler.clone()));
    pool.execute(|| {}).unwrap();
    gate.open();
}

#[test]
fn a_refusal_shows_the_priority_and_tag_of_its_task() {
    let pool = with_threads(1).build().unwrap();
    pool.shutdown();
    let task = Task::new(|| {}).prioritized(3).tagged("late");
    let info = pool.execute_task(task).unwrap_err().info();
    assert_eq!((info.priority(), info.tag()), (3, Some(&"late")));
}
