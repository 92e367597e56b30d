//! The order and capacity of each kind of queue.

use std::sync::{Arc, OnceLock, Weak};

use forkpool::{Executor, Queue, RejectReason, Rejection, Task, TaskInfo, ThreadPoolExecutor};

use crate::common::{PATIENCE, panic_message, throw, watchdog};
use crate::{Log, busy, nothing, occupy, queued, with_threads};

/// Queues what `fill` submits behind a busy worker. The snapshot and the run must both be `expected`.
#[track_caller]
fn assert_order(queue: Queue, fill: impl FnOnce(&ThreadPoolExecutor, &Log<u32>), expected: &[u32]) {
    let ((pool, gate), log) = (busy(queue, Rejection::Abort), Log::new());
    fill(&pool, &log);
    let snapshot = queued(&pool);
    gate.open();
    drop(pool);
    assert_eq!(snapshot, expected);
    assert_eq!(log.entries(), expected);
}

#[test]
fn q2_capacity_is_exact_and_a_refusal_changes_nothing() {
    for capacity in [1, 3, 1500] {
        for queue in [
            Queue::bounded(capacity),
            Queue::priority().limited_to(capacity),
        ] {
            let ids = Vec::from_iter(0..capacity as u32);
            let fill = |pool: &ThreadPoolExecutor, log: &Log<u32>| {
                ids.iter()
                    .for_each(|&id| pool.execute_task(log.task(id)).unwrap());
                let refusal = pool.execute_task(log.task(9999)).unwrap_err();
                assert_eq!(
                    (refusal.reason(), pool.stats().rejected),
                    (RejectReason::Full, 1)
                );
            };
            assert_order(queue, fill, &ids);
        }
    }
}

#[test]
fn q3_a_huge_capacity_is_not_allocated() {
    let huge = usize::MAX / 2;
    for queue in [Queue::bounded(huge), Queue::priority().limited_to(huge)] {
        assert_order(
            queue,
            |pool, log| pool.execute_task(log.task(1)).unwrap(),
            &[1],
        );
    }
}

#[test]
fn q4_a_task_can_go_to_the_front() {
    for queue in [Queue::unbounded(), Queue::priority()] {
        let fill = |pool: &ThreadPoolExecutor, log: &Log<u32>| {
            for step in 0..700 {
                pool.execute_task(log.task(700 + step).prioritized(i64::MIN))
                    .unwrap();
                pool.execute_first(log.task(699 - step)).unwrap();
            }
        };
        assert_order(queue, fill, &Vec::from_iter(0..1400));
    }
}

#[test]
fn q5_w4_the_lowest_priority_leaves_first_and_ties_keep_their_order() {
    let fill = |pool: &ThreadPoolExecutor, log: &Log<u32>| {
        for (id, priority) in (1..).zip([5, 0, 5, i64::MAX, 0, i64::MIN, 5]) {
            pool.execute_task(log.task(id).prioritized(priority))
                .unwrap();
        }
        // With a handle, and without a priority.
        let log = log.clone();
        let (task, _) = Task::with_handle(move || log.push(8));
        pool.execute_task(task.tagged(8_u32)).unwrap();
    };
    assert_order(Queue::priority(), fill, &[6, 2, 5, 8, 1, 3, 7, 4]);
}

#[test]
fn a_custom_order_reads_tags() {
    let newest_first = |task: &TaskInfo| task.tag::<u32>().map_or(0, |&id| -i64::from(id));
    let fill = |pool: &ThreadPoolExecutor, log: &Log<u32>| {
        (1..=4).for_each(|id| pool.execute_task(log.task(id)).unwrap());
    };
    assert_order(Queue::ordered_by(newest_first), fill, &[4, 3, 2, 1]);
}

#[test]
fn a_custom_order_may_use_the_pool_and_may_panic() {
    watchdog(|| {
        let slot = Arc::new(OnceLock::<Weak<ThreadPoolExecutor>>::new());
        let own_pool = Arc::clone(&slot);
        let order = move |task: &TaskInfo| match task.priority() {
            0 => own_pool.get().unwrap().upgrade().unwrap().stats().queued as i64,
            _ => throw("no rank"),
        };
        let pool = Arc::new(
            with_threads(1)
                .queue(Queue::ordered_by(order))
                .build()
                .unwrap(),
        );
        slot.set(Arc::downgrade(&pool)).unwrap();
        assert_eq!(
            panic_message(|| pool.execute_task(nothing().prioritized(1))),
            "no rank"
        );
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    });
}

#[test]
fn q7_a_synchronous_queue_needs_a_free_worker_and_holds_nothing() {
    let (pool, gate) = busy(Queue::synchronous(), Rejection::Abort);
    assert_eq!(
        pool.execute(|| {}).unwrap_err().reason(),
        RejectReason::Full
    );
    gate.open();
    assert!(pool.await_idle(PATIENCE));
    let gate = occupy(&pool);
    assert_eq!((pool.stats().queued, pool.stats().largest), (0, 1));
    gate.open();
}

#[test]
fn p20_shutdown_now_returns_the_queue_in_order_and_its_tasks_can_run_elsewhere() {
    let ((pool, gate), log) = (busy(Queue::priority(), Rejection::Abort), Log::new());
    for id in [3, 1, 2] {
        pool.execute_task(log.task(id).prioritized(id.into()))
            .unwrap();
    }
    let (task, handle) = Task::with_handle(|| 42);
    pool.execute_task(task.prioritized(9)).unwrap();
    let mut unstarted = pool.shutdown_now();
    gate.open();
    let other = forkpool::executors::single();
    other.execute_task(unstarted.pop().unwrap()).unwrap();
    unstarted.into_iter().for_each(Task::run);
    assert_eq!((log.entries(), handle.join().unwrap()), (vec![1, 2, 3], 42));
}

#[test]
fn a_queue_prints_its_capacity() {
    for (queue, fields) in [
        (Queue::priority(), "capacity: unbounded, ranked: true"),
        (Queue::synchronous(), "capacity: synchronous, ranked: false"),
        (Queue::bounded(7), "capacity: 7, ranked: false"),
    ] {
        assert_eq!(format!("{queue:?}"), format!("Queue {{ {fields} }}"));
    }
}
