//! The waits for room, and the alarm that ends a future's wait.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use super::setup::{missing_workers, workers};
use super::{Event, Preemptions, check, clean_up, unexplored};
use crate::clock::Deadline;
use crate::sync::thread;
use crate::task::{Alarm, block_on};
use crate::{Executor, Group, RejectReason, Task, TaskError, TaskHandle, ThreadPool};

const HOUR: Duration = Duration::from_secs(3600);

struct Sets(Event);

impl Wake for Sets {
    fn wake(self: Arc<Self>) {
        self.0.set();
    }
}

fn alarm(deadline: Instant) -> (Option<Alarm>, Event) {
    let woken = Event::default();
    let waker = Waker::from(Arc::new(Sets(woken.clone())));
    (Alarm::set(Deadline::At(deadline), &waker), woken)
}

/// The alarm thread may be asleep for the distant alarm, or on its way out. The model ends only if it does leave.
#[test]
fn an_alarm_against_the_end_of_another() {
    check(Preemptions(3), || {
        let other = thread::spawn(|| drop(alarm(Instant::now() + HOUR)));
        let (_due, woken) = alarm(Instant::now());
        woken.wait();
        other.join().unwrap();
    });
}

#[test]
fn an_alarm_against_the_sleep_for_a_later_one() {
    check(Preemptions(4), || {
        let _distant = alarm(Instant::now() + HOUR);
        let (_due, woken) = alarm(Instant::now());
        woken.wait();
    });
}

/// The handle is kept, so only the task's end can send the alarm thread home.
#[test]
fn an_alarm_against_its_task() {
    check(Preemptions(3), || {
        let (task, mut handle) = Task::with_handle(|| 42);
        let task = task.deadline(Instant::now() + HOUR);
        thread::spawn(|| task.run());
        let outcome = block_on(Deadline::Never, |waker| {
            let context = &mut Context::from_waker(waker);
            match Pin::new(&mut handle).poll(context) {
                Poll::Ready(outcome) => Some(outcome),
                Poll::Pending => None,
            }
        });
        assert!(matches!(outcome, Some(Ok(42))));
        loom::skip_branch();
        thread::await_all();
    });
}

#[test]
fn a_new_deadline_against_a_joiner_and_a_cancel() {
    for cancels in [false, true] {
        check(Preemptions(3), move || {
            let (task, handle) = Task::with_handle(|| ());
            let canceller = handle.canceller();
            let joiner = thread::spawn(|| assert!(handle.join().is_err()));
            if cancels {
                thread::spawn(move || canceller.cancel());
            }
            let _unrun = task.deadline(Instant::now() + HOUR * u32::from(cancels));
            joiner.join().unwrap();
        });
    }
}

/// The caller of `install` may count on the thread that `execute` fails to start.
#[test]
fn a_refused_task_against_a_call() {
    check(Preemptions(1), || {
        let pool = missing_workers(1).build();
        let other = Arc::clone(&pool);
        let caller = thread::spawn(move || other.install(|| 42));
        drop(pool.execute(|| ()));
        assert_eq!(caller.join().unwrap(), 42);
    });
}

/// A group whose one worker waits for `release`, and whose one place is taken.
struct Full {
    pool: Arc<ThreadPool>,
    group: Group,
    release: Event,
    queued: TaskHandle<()>,
}

fn full_group(deadline: Instant) -> Full {
    let pool = workers(1).adopted(1).build();
    unexplored(|| {
        let group = pool.group().max_queued(1).build().unwrap();
        let (started, release) = (Event::default(), Event::default());
        let (start, wait) = (started.setter(), release.waiter());
        group.execute(|| (start(), wait()).1).unwrap();
        started.wait();
        let (task, queued) = Task::with_handle(|| ());
        group.execute_task(task.deadline(deadline)).unwrap();
        Full {
            pool,
            group,
            release,
            queued,
        }
    })
}

impl Full {
    fn waiter(&self) -> thread::JoinHandle<Result<(), RejectReason>> {
        let group = self.group.clone();
        thread::spawn(move || (group.execute_waiting(|| ())).map_err(|rejected| rejected.reason()))
    }
}

#[test]
fn a_wait_for_a_groups_room_against_its_worker() {
    check(Preemptions(2), || {
        let full = full_group(Instant::now() + HOUR);
        full.release.set();
        full.group.execute_waiting(|| ()).unwrap();
        clean_up(&full.group);
        drop(full.pool);
    });
}

#[test]
fn two_waits_for_a_groups_room_share_one_place() {
    check(Preemptions(2), || {
        let full = full_group(Instant::now() + HOUR);
        let waiters = [full.group.clone(), full.group.clone()]
            .map(|group| thread::spawn(move || group.submit_waiting(|| ()).unwrap().cancel()));
        full.queued.cancel();
        waiters.into_iter().for_each(|waiter| _ = waiter.join());
        loom::skip_branch();
        full.release.set();
        clean_up(&full.group);
    });
}

#[test]
fn a_wait_for_a_groups_room_against_a_cancel_or_a_shutdown() {
    for answer in [Ok(()), Err(RejectReason::ShutDown)] {
        check(Preemptions(2), move || {
            let full = full_group(Instant::now() + HOUR);
            let waiter = full.waiter();
            match answer {
                Ok(()) => _ = full.queued.cancel(),
                Err(_) => full.group.shutdown(),
            }
            assert_eq!(waiter.join().unwrap(), answer);
            loom::skip_branch();
            full.release.set();
            clean_up(&full.group);
        });
    }
}

#[test]
fn an_expiry_against_the_worker_frees_one_place() {
    check(Preemptions(2), || {
        let full = full_group(Instant::now());
        full.release.set();
        full.group.execute(|| ()).unwrap();
        loom::skip_branch();
        assert!(matches!(full.queued.join(), Err(TaskError::TimedOut)));
        assert!(full.group.await_idle(Duration::MAX));
        let answers = full
            .group
            .install(|| [(); 2].map(|()| full.group.execute(|| ()).is_ok()));
        assert_eq!((answers, full.group.stats().timed_out), ([true, false], 1));
        clean_up(&full.group);
    });
}
