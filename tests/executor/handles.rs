//! Cancelling and joining a task that is in an executor's queue. `tests/lifecycle` has what holds
//! for the handles of every pool.

use std::sync::Arc;
use std::time::Duration;

use forkpool::{Cancellation, Executor, Queue, Rejection, Task, TaskError, executors};

use crate::common::{Bomb, DropCounter, Gate, PATIENCE, watchdog};
use crate::{Log, busy, queued};

#[test]
fn w9_w11_cancelling_frees_the_slot_and_the_closure_at_once() {
    for queue in [Queue::bounded(1), Queue::priority().limited_to(1)] {
        let ((pool, gate), captures) = (busy(queue, Rejection::Abort), DropCounter::new());
        for _ in 0..100 {
            let token = captures.token();
            let handle = pool.submit(move || drop(token)).unwrap();
            assert_eq!(handle.cancel(), Cancellation::Prevented);
            assert_eq!((pool.stats().queued, captures.live()), (0, 0));
        }
        gate.open();
        assert!(pool.await_idle(PATIENCE));
        assert_eq!(pool.stats().completed, 1, "a cancelled task does not count");
    }
}

#[test]
fn cancelling_keeps_the_order_of_the_rest() {
    let ((pool, gate), log) = (busy(Queue::unbounded(), Rejection::Abort), Log::new());
    let handles = Vec::from_iter((0..2000_u32).map(|id| {
        let log = log.clone();
        let (task, handle) = Task::with_handle(move || log.push(id));
        pool.execute_task(task.tagged(id)).unwrap();
        handle
    }));
    for (_, handle) in handles.iter().enumerate().filter(|(id, _)| id % 5 != 0) {
        handle.cancel();
    }
    let kept = Vec::from_iter((0..2000).step_by(5));
    assert_eq!(queued(&pool), kept);
    gate.open();
    drop(pool);
    assert_eq!(log.entries(), kept);
}

#[test]
fn a_task_that_is_cancelled_before_it_is_submitted_takes_no_place() {
    let (pool, gate) = busy(Queue::bounded(1), Rejection::Abort);
    let (task, handle) = Task::with_handle(|| unreachable!());
    assert_eq!(handle.cancel(), Cancellation::Prevented);
    pool.execute_task(task).unwrap();
    assert_eq!(pool.stats().queued, 0);
    gate.open();
}

#[test]
fn a_closure_s_destructor_may_use_the_pool_or_panic() {
    struct Resubmit(Arc<dyn Executor>, Gate);
    impl Drop for Resubmit {
        fn drop(&mut self) {
            self.0.execute(self.1.opener()).unwrap();
        }
    }
    watchdog(|| {
        let ((pool, gate), resubmitted) = (busy(Queue::bounded(1), Rejection::Abort), Gate::new());
        let pool = Arc::new(pool);
        let captures = (Resubmit(pool.clone(), resubmitted.clone()), Bomb);
        let handle = pool.submit(move || drop(captures)).unwrap();
        assert_eq!(handle.cancel(), Cancellation::Prevented);
        assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
        gate.open();
        resubmitted.wait();
    });
}

#[test]
fn a_child_that_is_run_by_its_joiner_frees_its_slot_and_counts() {
    watchdog(|| {
        let pool = Arc::new(
            crate::with_threads(1)
                .queue(Queue::bounded(1))
                .build()
                .unwrap(),
        );
        let inner = Arc::clone(&pool);
        let children = move || {
            (0..10)
                .map(|n| inner.submit(move || n).unwrap().join().unwrap())
                .sum()
        };
        let sum: u32 = pool.submit(children).unwrap().join().unwrap();
        assert!(pool.await_idle(PATIENCE));
        assert_eq!((sum, pool.stats().completed), (45, 11));
    });
}

#[test]
fn a_joiner_from_another_pool_or_with_a_time_out_does_not_run_the_task() {
    let ((pool, gate), other) = (
        busy(Queue::unbounded(), Rejection::Abort),
        executors::single(),
    );
    let waiting = pool.submit(|| std::thread::current().id()).unwrap();
    let waiting = waiting.join_timeout(Duration::from_millis(1)).unwrap_err();
    let joining = Gate::new();
    let about_to_join = joining.opener();
    let joiner = other.submit(move || {
        about_to_join();
        (waiting.join().unwrap(), std::thread::current().id())
    });
    joining.wait();
    let joiner = joiner
        .unwrap()
        .join_timeout(Duration::from_millis(10))
        .unwrap_err();
    gate.open();
    let (ran_on, joined_on) = joiner.join().unwrap();
    assert_ne!(ran_on, joined_on);
}
