//! The executors, through their public interface. A keep-alive of zero stands for a time-out.

use std::sync::Arc;
use std::time::Duration;

use super::{Event, Preemptions, Runs, check, clean_up, terminate, unexplored};
use crate::sync::thread;
use crate::{
    Cancellation, Executor, Queue, RejectReason, Task, TaskError, ThreadPoolExecutor, executors,
};

const HOUR: Duration = Duration::from_secs(3600);

/// It has at most one worker.
fn pool(core_threads: usize, keep_alive: Duration, queue: Queue) -> Arc<ThreadPoolExecutor> {
    let builder = ThreadPoolExecutor::builder()
        .core_threads(core_threads)
        .max_threads(1);
    Arc::new(builder.keep_alive(keep_alive).queue(queue).build().unwrap())
}

fn with_parked_worker(queue: Queue) -> Arc<ThreadPoolExecutor> {
    unexplored(|| {
        let pool = pool(1, HOUR, queue);
        pool.execute(|| ()).unwrap();
        assert!(pool.await_idle(Duration::MAX));
        pool
    })
}

fn run_one(pool: &impl Executor) {
    let done = Event::default();
    pool.execute(done.setter()).unwrap();
    done.wait();
}

#[test]
fn park_against_submit() {
    check(Preemptions(4), || {
        let pool = with_parked_worker(Queue::unbounded());
        run_one(&pool);
        run_one(&pool);
        clean_up(&pool);
    });
}

/// Each thread drops its worker instead of running it, and so stands in if the worker had been accepted.
#[test]
fn a_leaving_stand_in_against_submit() {
    check(Preemptions(2), || {
        let builder = ThreadPoolExecutor::builder().core_threads(1).max_threads(1);
        let drop_later = |worker| Ok(thread::spawn(move || drop(worker)));
        let pool = builder.spawn_handler(drop_later).build().unwrap();
        for _ in 0..2 {
            let done = Event::default();
            if pool.execute(done.setter()).is_ok() {
                done.wait();
            }
        }
        clean_up(&pool);
    });
}

#[test]
fn a_new_searcher_against_submit() {
    check(Preemptions(2), || {
        let pool = unexplored(|| {
            let builder = ThreadPoolExecutor::builder().core_threads(2).max_threads(3);
            let pool = builder.queue(Queue::bounded(4)).build().unwrap();
            run_one(&pool);
            run_one(&pool);
            assert!(pool.await_idle(Duration::MAX));
            pool
        });
        run_one(&pool);
        run_one(&pool);
        loom::skip_branch();
        assert_eq!(pool.stats().largest, 2, "the queue had room");
        terminate(&pool);
    });
}

#[test]
fn retire_against_submit() {
    check(Preemptions(3), || {
        let pool = pool(0, Duration::ZERO, Queue::unbounded());
        run_one(&pool);
        run_one(&pool);
        clean_up(&pool);
    });
}

#[test]
fn a_bounded_queue_admits_no_more_than_fits() {
    check(Preemptions(3), || {
        let (pool, release) = (with_parked_worker(Queue::bounded(1)), Event::default());
        unexplored(|| {
            let (started, release) = (Event::default(), release.waiter());
            let start = started.setter();
            pool.execute(|| (start(), release()).1).unwrap();
            started.wait();
        });
        let shared = Arc::clone(&pool);
        let rival = thread::spawn(move || shared.execute(|| ()).is_ok());
        let accepted = pool.execute(|| ()).is_ok();
        assert_ne!(accepted, rival.join().unwrap());
        loom::skip_branch();
        release.set();
        terminate(&pool);
    });
}

/// The task is refused, handed back or run, and the pool ends.
fn race_with_shutdown(pool: &Arc<ThreadPoolExecutor>, stop: fn(&ThreadPoolExecutor) -> usize) {
    let (shared, runs) = (Arc::clone(pool), Runs::default());
    let task = runs.adder();
    let submitter = thread::spawn(move || shared.execute(task).is_ok());
    let handed_back = stop(pool);
    assert!(pool.await_termination(Duration::MAX));
    let ran = runs.get();
    assert_eq!(ran + handed_back, usize::from(submitter.join().unwrap()));
}

fn shutdown(pool: &ThreadPoolExecutor) -> usize {
    pool.shutdown();
    0
}

#[test]
fn shutdown_against_submit() {
    check(Preemptions(3), || {
        race_with_shutdown(&with_parked_worker(Queue::unbounded()), shutdown);
    });
}

#[test]
fn shutdown_against_the_first_submit() {
    check(Preemptions(3), || {
        race_with_shutdown(&pool(1, HOUR, Queue::unbounded()), shutdown);
    });
}

#[test]
fn shutdown_now_against_submit() {
    check(Preemptions(3), || {
        let pool = with_parked_worker(Queue::unbounded());
        race_with_shutdown(&pool, |pool| pool.shutdown_now().len());
    });
}

#[test]
fn hand_off_against_shutdown_now() {
    check(Preemptions(3), || {
        let pool = with_parked_worker(Queue::synchronous());
        race_with_shutdown(&pool, |pool| pool.shutdown_now().len());
    });
}

#[test]
fn hand_off_against_park_and_retire() {
    for keep_alive in [HOUR, Duration::ZERO] {
        check(Preemptions(3), move || {
            let pool = pool(0, keep_alive, Queue::synchronous());
            run_one(&pool);
            let done = Event::default();
            match pool.execute(done.setter()) {
                Ok(()) => done.wait(),
                Err(rejected) => assert_eq!(rejected.reason(), RejectReason::Full),
            }
            clean_up(&pool);
        });
    }
}

#[test]
fn a_waiting_submitter_is_woken() {
    for queue in [Queue::synchronous, || Queue::bounded(1)] {
        check(Preemptions(3), move || {
            let (pool, done) = (with_parked_worker(queue()), Event::default());
            pool.execute_waiting(|| ()).unwrap();
            pool.execute_waiting(done.setter()).unwrap();
            done.wait();
            clean_up(&pool);
        });
    }
}

#[test]
fn transfer_against_shutdown() {
    check(Preemptions(3), || {
        let (pool, runs) = (with_parked_worker(Queue::unbounded()), Runs::default());
        pool.execute(|| ()).unwrap();
        let (shared, task) = (Arc::clone(&pool), Task::new(runs.adder()));
        let submitter = thread::spawn(move || shared.transfer(task).is_ok());
        terminate(&pool);
        let ran = runs.get();
        assert_eq!(ran, usize::from(submitter.join().unwrap()));
    });
}

#[test]
fn cancel_against_the_worker() {
    check(Preemptions(4), || {
        let (pool, runs) = (with_parked_worker(Queue::bounded(1)), Runs::default());
        let handle = pool.submit(runs.adder()).unwrap();
        let cancellation = handle.cancel();
        let cancelled = matches!(handle.join(), Err(TaskError::Cancelled));
        assert_eq!(cancelled, cancellation != Cancellation::TooLate);
        // Either way the queue has room again.
        run_one(&pool);
        let started = cancellation != Cancellation::Prevented;
        assert_eq!(runs.get(), usize::from(started));
        clean_up(&pool);
    });
}

#[test]
fn sleep_against_shutdown_now() {
    check(Preemptions(3), || {
        let (pool, prepared) = (with_parked_worker(Queue::unbounded()), Runs::default());
        let (started, seen) = (Event::default(), prepared.clone());
        let start = started.setter();
        let sleeper = move || {
            start();
            assert!(crate::sleep(Duration::MAX).is_err());
            assert_eq!(seen.get(), 1);
        };
        pool.execute(sleeper).unwrap();
        started.wait();
        prepared.add();
        pool.shutdown_now();
        clean_up(&pool);
    });
}

#[test]
fn a_distant_timer_against_a_due_one() {
    check(Preemptions(3), || {
        let timer = executors::scheduled(1);
        let distant = timer.schedule(HOUR, || ()).unwrap();
        run_one(&timer);
        timer.shutdown();
        assert_eq!(distant.cancel(), Cancellation::Prevented);
        assert!(timer.await_termination(Duration::MAX));
    });
}
