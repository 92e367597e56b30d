//! Tokens, scopes and deadlines against the code that they stop, and termination against its future.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use super::setup::{as_adopted, workers};
use super::{Preemptions, Runs, check, clean_up};
use crate::clock::Deadline;
use crate::context::{self, ScopeFlag, Signal};
use crate::sync::thread;
use crate::task::block_on;
use crate::{
    CancelToken, Cancellation, Cancelled, Executor, Task, TaskError, is_cancelled, runtime, sleep,
};

#[test]
fn sleep_against_a_token_s_parent() {
    check(Preemptions(6), || {
        let (parent, reasons) = (CancelToken::new(), Runs::default());
        let (child, seen) = (parent.child(), reasons.clone());
        let sleeper = thread::spawn(move || {
            assert_eq!(child.run(|| sleep(Duration::MAX)), Err(Cancelled));
            assert_eq!(seen.get(), 1);
        });
        reasons.add();
        parent.cancel();
        sleeper.join().unwrap();
    });
}

/// The flags of an outer scope, and of two scopes inside it.
fn nested_flags() -> [&'static ScopeFlag<'static>; 3] {
    let signal = &*Box::leak(Box::new(Signal::default()));
    let flag = |outer| &*Box::leak(Box::new(ScopeFlag::inside(outer, signal)));
    let outer = flag(None);
    [outer, flag(Some(outer)), flag(Some(outer))]
}

fn in_scope<R>(flag: &ScopeFlag<'_>, f: impl FnOnce() -> R) -> R {
    let context = context::Context {
        scope: Some(flag),
        ..context::Context::default()
    };
    runtime::enter(&context, f)
}

/// The sibling raises the signal that the scopes share, which must neither end the sleep nor use up its wake-up.
#[test]
fn sleep_against_a_sibling_scope_and_an_outer_one() {
    check(Preemptions(4), || {
        let ([outer, own, sibling], reasons) = (nested_flags(), Runs::default());
        let seen = reasons.clone();
        let sleeper = thread::spawn(move || {
            assert_eq!(in_scope(own, || sleep(Duration::MAX)), Err(Cancelled));
            assert_eq!(seen.get(), 1);
        });
        sibling.cancel();
        reasons.add();
        outer.cancel();
        sleeper.join().unwrap();
    });
}

#[test]
fn a_cancelled_scope_s_code_sees_what_its_canceller_did() {
    check(Preemptions(6), || {
        let ([_, own, sibling], reasons) = (nested_flags(), Runs::default());
        sibling.cancel();
        let (seen, give_reason) = (reasons.clone(), reasons.adder());
        let canceller = thread::spawn(move || (give_reason(), own.cancel()));
        let observer = thread::spawn(move || {
            if in_scope(own, is_cancelled) {
                assert_eq!(seen.get(), 1);
            }
        });
        canceller.join().unwrap();
        observer.join().unwrap();
    });
}

#[test]
fn a_scope_s_cancel_against_its_thief() {
    check(Preemptions(2), || {
        let pool = workers(2).adopted(1).build();
        let (alive, late) = (Arc::new(()), Runs::default());
        as_adopted(&pool, 0, |_| {
            crate::scope(|scope| {
                let alive = Arc::clone(&alive);
                scope.spawn(move |_| drop((sleep(Duration::MAX).unwrap_err(), alive)));
                scope.cancel();
                scope.spawn(|_| late.add());
            });
        });
        assert_eq!((Arc::strong_count(&alive), late.get()), (1, 0));
        clean_up(&*pool);
    });
}

/// The first wake-up is for another scope, so the wait goes round again.
#[test]
fn a_cancellable_wait_against_two_wake_ups() {
    check(Preemptions(4), || {
        let [_, own, sibling] = nested_flags();
        let (task, handle) = Task::with_handle(|| ());
        let canceller = thread::spawn(move || (sibling.cancel(), own.cancel()));
        assert!(in_scope(own, || handle.join_unless_cancelled()).is_err());
        canceller.join().unwrap();
        drop(task);
    });
}

#[test]
fn a_cancellable_wait_against_completion_and_cancel() {
    check(Preemptions(3), || {
        let (token, (task, handle)) = (CancelToken::new(), Task::with_handle(|| 42));
        let remote = token.clone();
        thread::spawn(|| task.run());
        thread::spawn(move || remote.cancel());
        let outcome = token.run(|| handle.join_unless_cancelled());
        assert_eq!(outcome.unwrap_or_else(|handle| handle.join()).unwrap(), 42);
    });
}

#[test]
fn a_late_task_against_its_joiner_and_cancel() {
    check(Preemptions(3), || {
        let runs = Runs::default();
        let (task, handle) = Task::with_handle(runs.adder());
        let (task, canceller) = (task.deadline(Instant::now()), handle.canceller());
        let runner = thread::spawn(|| task.run());
        let cancellation = thread::spawn(move || canceller.cancel());
        let outcome = handle.join();
        match (outcome, cancellation.join().unwrap()) {
            (Err(TaskError::TimedOut), Cancellation::TooLate) => {}
            (Err(TaskError::Cancelled), Cancellation::Prevented | Cancellation::Requested) => {}
            other => panic!("{other:?}"),
        }
        runner.join().unwrap();
        assert_eq!(runs.get(), 0);
    });
}

struct Ignored;

impl Wake for Ignored {
    fn wake(self: Arc<Self>) {}
}

/// One future is polled once and dropped, maybe just when it has taken on the joining of the threads.
#[test]
fn termination_against_two_futures() {
    check(Preemptions(2), || {
        let (pool, runs) = (workers(1).build(), Runs::default());
        let (mut kept, mut dropped) = (pool.terminated(), pool.terminated());
        pool.spawn(runs.adder());
        pool.shutdown();
        thread::spawn(move || {
            let waker = Waker::from(Arc::new(Ignored));
            _ = Pin::new(&mut dropped).poll(&mut Context::from_waker(&waker));
        });
        block_on(Deadline::Never, |waker| {
            let poll = Pin::new(&mut kept).poll(&mut Context::from_waker(waker));
            (poll == Poll::Ready(())).then_some(())
        });
        assert_eq!(runs.get(), 1);
    });
}
