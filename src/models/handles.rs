//! A task's end against its handle: joining, polling, cancelling and dropping.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::{Event, Preemptions, Runs, check};
use crate::sync::thread;
use crate::{Cancellation, Cancelled, Completions, Task, TaskError, TaskHandle};

struct Alarm(Event);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.set();
    }
}

/// Polls with a new waker, which may be woken only once.
fn poll<T>(handle: &mut TaskHandle<T>) -> (Poll<Result<T, TaskError>>, Event) {
    let woken = Event::default();
    let waker = Waker::from(Arc::new(Alarm(woken.clone())));
    let poll = Pin::new(handle).poll(&mut Context::from_waker(&waker));
    (poll, woken)
}

/// Changes its waker once, and then relies on the newer one.
fn drive<T>(mut handle: TaskHandle<T>) -> Result<T, TaskError> {
    if let (Poll::Ready(outcome), _) = poll(&mut handle) {
        return outcome;
    }
    match poll(&mut handle) {
        (Poll::Ready(outcome), _) => return outcome,
        (Poll::Pending, woken) => woken.wait(),
    }
    let (Poll::Ready(outcome), _) = poll(&mut handle) else {
        panic!("the handle was woken before it had resolved");
    };
    outcome
}

struct CountsDrops(Runs);

impl Drop for CountsDrops {
    fn drop(&mut self) {
        self.0.add();
    }
}

fn race_with_cancel(wait: fn(TaskHandle<()>) -> Result<(), TaskError>) {
    let runs = Runs::default();
    let (task, handle) = Task::with_handle(runs.adder());
    let canceller = handle.canceller();
    let runner = thread::spawn(|| task.run());
    let cancellation = thread::spawn(move || canceller.cancel());
    let outcome = wait(handle);
    let cancellation = cancellation.join().unwrap();
    runner.join().unwrap();
    match outcome {
        Ok(()) => assert_eq!(cancellation, Cancellation::TooLate),
        Err(TaskError::Cancelled) => assert_ne!(cancellation, Cancellation::TooLate),
        Err(other) => panic!("{other}"),
    }
    let started = cancellation != Cancellation::Prevented;
    assert_eq!(runs.get(), usize::from(started));
}

#[test]
fn completion_against_cancel_and_join() {
    check(Preemptions(4), || race_with_cancel(TaskHandle::join));
}

#[test]
fn completion_against_cancel_and_waker() {
    check(Preemptions(4), || race_with_cancel(drive));
}

#[test]
fn completion_against_dropping_the_handle() {
    check(Preemptions(6), || {
        let drops = Runs::default();
        let result = CountsDrops(drops.clone());
        let (task, handle) = Task::with_handle(|| result);
        let runner = thread::spawn(|| task.run());
        drop(handle);
        runner.join().unwrap();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn dropping_the_task_against_waker() {
    check(Preemptions(6), || {
        let (task, handle) = Task::with_handle(|| ());
        let dropper = thread::spawn(|| drop(task));
        assert!(matches!(drive(handle), Err(TaskError::Discarded)));
        dropper.join().unwrap();
    });
}

#[test]
fn a_finished_task_has_shown_its_effects() {
    check(Preemptions(6), || {
        let runs = Runs::default();
        let (task, handle) = Task::with_handle(runs.adder());
        let observer = thread::spawn(move || {
            if handle.is_finished() {
                assert_eq!(runs.get(), 1);
            }
        });
        task.run();
        observer.join().unwrap();
    });
}

#[test]
fn a_cancelled_task_sees_what_its_canceller_did() {
    check(Preemptions(6), || {
        let reasons = Runs::default();
        let seen = reasons.clone();
        let (task, handle) = Task::with_handle(move || {
            if crate::is_cancelled() {
                assert_eq!(seen.get(), 1);
            }
        });
        let runner = thread::spawn(|| task.run());
        reasons.add();
        handle.cancel();
        runner.join().unwrap();
    });
}

#[test]
fn sleep_against_cancel() {
    check(Preemptions(6), || {
        let sleep = || assert_eq!(crate::sleep(Duration::MAX), Err(Cancelled));
        let (task, handle) = Task::with_handle(sleep);
        let runner = thread::spawn(|| task.run());
        assert_ne!(handle.cancel(), Cancellation::TooLate);
        runner.join().unwrap();
    });
}

#[test]
fn completions_against_two_tasks() {
    check(Preemptions(3), || {
        let mut completions = Completions::new();
        for value in 0..2 {
            let (task, handle) = Task::with_handle(move || value);
            thread::spawn(|| task.run());
            completions.push(handle);
        }
        let mut results: Vec<_> = completions
            .map(|(index, value)| (index, value.unwrap()))
            .collect();
        results.sort_unstable();
        assert_eq!(results, [(0, 0), (1, 1)]);
    });
}
