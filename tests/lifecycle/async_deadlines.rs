//! A future that waits for a task is woken at the task's deadline, on a runtime that has no timers.

use std::time::{Duration, Instant};

use forkpool::{Completions, Executor, Task, TaskError, TaskHandle};
use futures::executor::block_on;
use futures::future::join_all;

use crate::common::{Gate, HOUR, WORKER_COUNTS};
use crate::{Kind, occupy, suite};

suite! {
    queued_tasks_time_out_though_every_worker_is_stuck,
    a_running_task_times_out_though_it_never_looks,
    a_set_yields_each_task_at_its_deadline,
}

const MOMENT: Duration = Duration::from_millis(5);

fn submit_by(pool: &impl Executor, deadline: Instant) -> TaskHandle<()> {
    let (task, handle) = Task::with_handle(|| ());
    pool.execute_task(task.deadline(deadline)).unwrap();
    handle
}

async fn times_out_at(deadline: Instant, handle: TaskHandle<()>) {
    assert!(matches!(handle.await, Err(TaskError::TimedOut)));
    assert!(Instant::now() >= deadline);
}

fn queued_tasks_time_out_though_every_worker_is_stuck(kind: Kind) {
    for threads in WORKER_COUNTS {
        let pool = kind.pool(threads);
        let gate = occupy(&pool, threads);
        // The nearer deadlines must interrupt the sleep for this one.
        let mut distant = submit_by(&pool, Instant::now() + HOUR);
        assert!(block_on(async { futures::poll!(&mut distant) }).is_pending());
        let deadlines = [3, 1, 2, 2].map(|n| Instant::now() + n * MOMENT);
        block_on(join_all(
            deadlines.map(|at| times_out_at(at, submit_by(&pool, at))),
        ));
        assert_eq!((pool.stats().timed_out, pool.stats().queued), (4, 1));
        gate.open();
        block_on(distant).unwrap();
    }
}

fn a_running_task_times_out_though_it_never_looks(kind: Kind) {
    let (pool, gate) = (kind.pool(1), Gate::new());
    // On a busy host the task may be late before it starts.
    let was_running = (0..12).any(|doublings| {
        let deadline = Instant::now() + MOMENT * (1 << doublings);
        let (task, handle) = Task::with_handle(gate.waiter());
        pool.execute_task(task.deadline(deadline)).unwrap();
        block_on(times_out_at(deadline, handle));
        gate.arrivals() > 0
    });
    gate.open();
    assert!(was_running);
}

fn a_set_yields_each_task_at_its_deadline(kind: Kind) {
    let (pool, mut set) = (kind.pool(1), Completions::new());
    let (gate, now) = (occupy(&pool, 1), Instant::now());
    for wait in [HOUR, MOMENT, 2 * MOMENT] {
        set.push(submit_by(&pool, now + wait));
    }
    for index in [1, 2] {
        let (found, outcome) = block_on(set.next_async()).unwrap();
        assert!(found == index && matches!(outcome, Err(TaskError::TimedOut)));
    }
    gate.open();
    assert!(matches!(block_on(set.next_async()), Some((0, Ok(())))));
}

#[test]
fn a_deadline_ends_a_wait_that_has_already_begun() {
    fn in_set(handle: TaskHandle<()>) -> Completions<()> {
        let mut set = Completions::new();
        set.push(handle);
        set
    }
    type Outcome = Result<(), TaskError>;
    let waits: [fn(TaskHandle<()>) -> Outcome; 4] = [
        TaskHandle::join,
        block_on,
        |handle| in_set(handle).next().unwrap().1,
        |handle| block_on(in_set(handle).next_async()).unwrap().1,
    ];
    crate::common::watchdog(move || {
        for wait in waits {
            for head_start in [Duration::ZERO, MOMENT] {
                let (task, handle) = Task::with_handle(|| ());
                let waiter = std::thread::spawn(move || wait(handle));
                std::thread::sleep(head_start);
                let task = task.deadline(Instant::now() + HOUR);
                std::thread::sleep(head_start);
                let _unrun = task.deadline(Instant::now() + MOMENT);
                assert!(matches!(waiter.join().unwrap(), Err(TaskError::TimedOut)));
            }
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_alarm_thread_lives_only_while_a_wait_is_pending() {
    use futures::FutureExt;

    use crate::common::{in_child, process, wait_until};

    in_child(|| {
        let threads = process::thread_count();
        let ends: [fn(Task, &TaskHandle<()>); 3] = [
            |task, _| task.run(),
            |task, _| drop(task),
            |_task, handle| _ = handle.cancel(),
        ];
        let pending = || {
            let (task, mut handle) = Task::with_handle(|| ());
            let task = task.deadline(Instant::now() + HOUR);
            assert!((&mut handle).now_or_never().is_none());
            (task, handle)
        };
        let await_no_thread = || wait_until("it has ended", || process::thread_count() == threads);
        for end in ends {
            let [(task, handle), other] = [pending(), pending()];
            assert_eq!(process::thread_count(), threads + 1);
            let (_unrun, dropped) = other;
            drop(dropped);
            end(task, &handle);
            await_no_thread();
        }
    });
}
