//! Bounded queues: waiting for room, and tasks that have expired. Each test runs on an executor and on a group.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{Executor, Group, Publishing, Queue, RejectReason, Rejection};
use forkpool::{Task, TaskError, TaskHandle, ThreadPoolExecutor};
use futures::executor::block_on;
use futures::{FutureExt, poll};

use crate::common::*;
use crate::occupy;

const MOMENT: Duration = Duration::from_millis(5);

fn executor(workers: usize, capacity: usize) -> ThreadPoolExecutor {
    let builder = ThreadPoolExecutor::builder().core_threads(workers);
    builder.queue(Queue::bounded(capacity)).build().unwrap()
}

fn group(workers: usize, capacity: usize) -> Group {
    let pool = pool(Publishing::OnDemand, workers);
    pool.group().max_queued(capacity).build().unwrap()
}

fn with_deadline(deadline: Instant) -> (Task, TaskHandle<()>) {
    let (task, handle) = Task::with_handle(|| ());
    (task.deadline(deadline), handle)
}

fn submit_by(pool: &impl Executor, deadline: Instant) -> TaskHandle<()> {
    let (task, handle) = with_deadline(deadline);
    pool.execute_task(task).unwrap();
    handle
}

#[track_caller]
fn assert_has_timed_out(handle: TaskHandle<()>) {
    assert!(handle.is_finished());
    assert!(matches!(handle.join(), Err(TaskError::TimedOut)));
}

macro_rules! on_both {
    ($(fn $name:ident($build:ident) $body:block)+) => {$(
        #[test]
        fn $name() {
            watchdog(|| { let $build = executor; $body });
            watchdog(|| { let $build = group; $body });
        }
    )+};
}

on_both! {
    fn expired_tasks_keep_no_fresh_one_out(build) {
        let (pool, drops) = (build(1, 9), DropCounter::new());
        let (gate, now) = (occupy(&pool, 1), Instant::now());
        let distant = submit_by(&pool, now + HOUR);
        let late = submit_by(&pool, now);
        for _ in 0..7 {
            let token = drops.token();
            pool.execute_task(Task::new(|| drop(token)).deadline(now)).unwrap();
        }
        thread::scope(|threads| {
            (0..8).for_each(|_| _ = threads.spawn(|| pool.execute(|| ()).unwrap()));
        });
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Full);
        assert_has_timed_out(late);
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.timed_out, stats.rejected, drops.live()), (9, 8, 1, 0));
        gate.open();
        distant.join().unwrap();
        assert!(pool.await_idle(PATIENCE));
        assert_eq!((pool.stats().completed, pool.stats().queued), (10, 0));
    }

    fn the_destructor_of_an_expired_task_may_submit(build) {
        struct Submits(Arc<dyn Executor>);
        impl Drop for Submits {
            fn drop(&mut self) {
                assert_eq!(self.0.execute(|| ()).unwrap_err().reason(), RejectReason::Full);
            }
        }
        let pool = Arc::new(build(1, 1));
        let (gate, submits) = (occupy(&pool, 1), Submits(pool.clone()));
        pool.execute_task(Task::new(|| drop(submits)).deadline(Instant::now())).unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!((pool.stats().rejected, pool.stats().queued), (1, 1));
        gate.open();
    }

    fn each_waiter_gets_the_place_of_a_task_that_expires(build) {
        let pool = build(1, 1);
        let gate = occupy(&pool, 1);
        submit_by(&pool, Instant::now() + MOMENT);
        pool.execute_waiting(with_deadline(Instant::now() + 2 * MOMENT).0).unwrap();
        // The second waiter lines up before the task that it has to outwait is queued.
        let first = pool.execute_async(with_deadline(Instant::now() + 4 * MOMENT).0);
        let (first, second) = block_on(futures::future::join(first, pool.submit_async(|| 42)));
        first.unwrap();
        gate.open();
        assert_eq!(second.unwrap().join().unwrap(), 42);
    }

    fn a_wait_for_room_ends_at_the_tasks_own_deadline(build) {
        let pool = build(1, 1);
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        for form in 0..3 {
            let (task, handle) = with_deadline(Instant::now() + MOMENT);
            match form {
                0 => pool.execute_waiting(task).unwrap(),
                1 => pool.execute_timeout(task, HOUR).unwrap(),
                _ => block_on(pool.execute_async(task)).unwrap(),
            }
            assert_has_timed_out(handle);
        }
        let stats = pool.stats();
        assert_eq!((stats.submitted, stats.timed_out, stats.rejected, stats.queued), (5, 3, 0, 1));
        gate.open();
    }

    fn every_form_gets_all_its_tasks_in(build) {
        for workers in WORKER_COUNTS {
            let (pool, runs) = (build(workers, 2), Arc::new(AtomicUsize::new(0)));
            let submit = |form| {
                let runs = Arc::clone(&runs);
                let task = move || _ = runs.fetch_add(1, SeqCst);
                match form {
                    0 => pool.execute_waiting(task),
                    1 => pool.execute_timeout(task, HOUR),
                    2 => block_on(pool.execute_async(task)),
                    3 => pool.submit_waiting(task).map(drop),
                    4 => pool.submit_timeout(task, HOUR).map(drop),
                    _ => block_on(pool.submit_async(task)).map(drop),
                }
            };
            thread::scope(|threads| {
                for form in 0..6 {
                    threads.spawn(move || (0..50).for_each(|_| submit(form).unwrap()));
                }
            });
            terminate(&pool);
            assert_eq!((runs.load(SeqCst), pool.stats().rejected), (300, 0));
        }
    }

    fn a_wait_ends_with_its_time_out_or_a_shutdown(build) {
        for stops in [false, true] {
            let pool = build(1, 1);
            let gate = occupy(&pool, 1);
            pool.execute(|| ()).unwrap();
            assert_eq!(pool.execute_timeout(|| (), MOMENT).unwrap_err().reason(), RejectReason::Full);
            let shut_down = async { if stops { drop(pool.shutdown_now()) } else { pool.shutdown() } };
            let waits = futures::future::join3(pool.execute_async(|| ()), pool.execute_async(|| ()), shut_down);
            let (first, second, ()) = block_on(waits);
            assert_eq!([first, second].map(|answer| answer.unwrap_err().reason()), [RejectReason::ShutDown; 2]);
            assert_eq!(pool.stats().rejected, 3);
            gate.open();
        }
    }

    fn a_dropped_future_passes_its_wake_up_on(build) {
        let pool = build(1, 1);
        let gate = occupy(&pool, 1);
        let queued = pool.submit(|| ()).unwrap();
        let mut first = pool.execute_async(|| ()).boxed();
        assert!(block_on(async { poll!(&mut first) }).is_pending());
        let give_up = async { (queued.cancel(), drop(first)).1 };
        block_on(futures::future::join(pool.execute_async(|| ()), give_up)).0.unwrap();
        gate.open();
    }

    fn a_fork_join_worker_gets_a_spare_for_an_untimed_wait(build) {
        let (bounded, caller) = (build(1, 1), pool(Publishing::OnDemand, 1));
        let gate = occupy(&bounded, 1);
        bounded.execute(|| ()).unwrap();
        caller.install(|| {
            assert!(bounded.execute_timeout(|| (), MOMENT).is_err());
            assert_eq!(caller.stats().spares, 0);
            caller.execute(gate.opener()).unwrap();
            bounded.execute_waiting(|| ()).unwrap();
        });
    }
}

#[test]
fn a_groups_own_worker_waits_for_room_only_if_a_spare_can_make_it() {
    watchdog(|| {
        for (spares, answer) in [(1, Ok(())), (0, Err(RejectReason::Full))] {
            let pool = builder(Publishing::OnDemand, 1).max_spare_threads(spares);
            let group = pool.build().unwrap().group().max_queued(1).build().unwrap();
            let outcome = group.install(|| (0..9).try_for_each(|_| group.execute_waiting(|| ())));
            assert_eq!(outcome.map_err(|rejected| rejected.reason()), answer);
        }
    });
}

#[test]
fn a_pools_shutdown_ends_the_waits_for_room_in_its_groups() {
    watchdog(|| {
        let pool = pool(Publishing::OnDemand, 1);
        let group = pool.group().max_queued(1).build().unwrap();
        let gate = occupy(&group, 1);
        group.execute(|| ()).unwrap();
        let both = futures::future::join(group.execute_async(|| ()), async { pool.shutdown() });
        let rejected = block_on(both).0.unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::ShutDown);
        gate.open();
    });
}

#[test]
fn an_expired_task_goes_before_any_policy_acts() {
    watchdog(|| {
        for policy in [
            Rejection::DiscardOldest,
            Rejection::Discard,
            Rejection::CallerRuns,
        ] {
            let builder = ThreadPoolExecutor::builder().core_threads(1);
            let builder = builder.queue(Queue::priority().limited_to(2));
            let pool = builder.rejection(policy).build().unwrap();
            let gate = occupy(&pool, 1);
            let (oldest, late) = (
                pool.submit(|| ()).unwrap(),
                submit_by(&pool, Instant::now()),
            );
            let fresh = pool.submit(|| ()).unwrap();
            assert_has_timed_out(late);
            assert_eq!((pool.stats().queued, pool.stats().rejected), (2, 0));
            gate.open();
            assert!(oldest.join().is_ok() && fresh.join().is_ok());
        }
    });
}

#[test]
fn a_transfer_ends_at_the_tasks_deadline() {
    watchdog(|| {
        let pool = executor(1, 1);
        let (gate, (task, handle)) = (occupy(&pool, 1), with_deadline(Instant::now() + MOMENT));
        pool.transfer(task).unwrap();
        assert_has_timed_out(handle);
        assert_eq!(pool.stats().queued, 0);
        gate.open();
    });
}
