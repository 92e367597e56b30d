//! loom models of the real code, and their tools. `.ci/models` runs them.
//!
//! A model fails by an assertion, by a data race, or by a deadlock, which is how a lost wake-up or a
//! stranded job shows. So it waits for its jobs before it shuts its pool down, which wakes everybody.
//!
//! No time passes in a model. A timed sleep never ends by itself: a model makes the time-out an event.

#![allow(unsafe_code)]

mod cancel;
mod completion;
mod executor;
mod forks;
mod groups;
mod guests;
mod handles;
mod lifecycle;
mod loops;
mod park;
mod pools;
mod queues;
mod room;
mod setup;
mod spares;
mod stream;
mod unstaffed;
mod waits;

use std::io::{self, Write};
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{panic, process};

use loom::sync::Condvar;

use crate::Executor;
use crate::sync::{Cell, Mutex, thread};

/// How often the scheduler may take the turn from a thread that could go on. `LOOM_MAX_PREEMPTIONS`
/// overrides it.
struct Preemptions(usize);

std::thread_local! {
    static EXECUTIONS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// A pool would contain the panic, and loom cannot unwind through destructors that take locks.
fn exit_at_once(panic: &panic::PanicHookInfo<'_>) {
    let _ = writeln!(io::stderr(), "execution {} {panic}", EXECUTIONS.get());
    process::exit(101);
}

/// Runs `model` under each schedule and stale load that loom finds within the bound.
fn check(Preemptions(bound): Preemptions, model: impl Fn() + Send + Sync + 'static) {
    // Once only: loom's coroutines wrap the hook, to hide the panics that they end with.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| panic::set_hook(Box::new(exit_at_once)));

    let mut explorer = loom::model::Builder::new();
    let bound = *explorer.preemption_bound.get_or_insert(bound);
    explorer.max_branches = 5_000;
    explorer.check(move || {
        EXECUTIONS.set(EXECUTIONS.get() + 1);
        model();
        loom::skip_branch();
        thread::await_all();
    });
    let executions = EXECUTIONS.take();
    assert!(executions > 1, "the model has no race to explore");
    println!("{executions} executions with up to {bound} preemptions");
}

/// Runs `prepare` under one schedule only.
fn unexplored<R>(prepare: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let prepared = prepare();
    loom::explore();
    prepared
}

/// Ends a pool under one schedule only, for the models that are not about its end.
fn clean_up(pool: &impl Executor) {
    loom::skip_branch();
    terminate(pool);
}

fn terminate(pool: &impl Executor) {
    pool.shutdown();
    assert!(pool.await_termination(Duration::MAX));
}

/// A count in plain memory: loom fails the model if two uses of it are not ordered.
#[derive(Clone, Default)]
struct Runs(Arc<Plain>);

#[derive(Default)]
struct Plain(Cell<usize>);

// SAFETY: loom runs one thread at a time, and reports each access that would be a race.
unsafe impl Sync for Plain {}

impl Runs {
    fn add(&self) {
        self.0.0.set(self.get() + 1);
    }

    fn get(&self) -> usize {
        self.0.0.get()
    }

    fn adder(&self) -> impl FnOnce() + Send + 'static {
        let runs = self.clone();
        move || runs.add()
    }
}

/// Something that happens once, and can be waited for.
#[derive(Clone, Default)]
struct Event(Arc<(Mutex<bool>, Condvar)>);

impl Event {
    fn set(&self) {
        let (happened, changed) = &*self.0;
        let mut happened = happened.lock();
        assert!(!*happened, "it happened twice");
        *happened = true;
        changed.notify_all();
    }

    fn wait(&self) {
        let (happened, changed) = &*self.0;
        let mut happened = happened.lock();
        while !*happened {
            happened = changed.wait(happened).unwrap();
        }
    }

    /// Like `set`, for the event that a model is about. What follows runs under one schedule only.
    fn conclude(&self) {
        loom::skip_branch();
        self.set();
    }

    fn setter(&self) -> impl FnOnce() + Send + 'static {
        let event = self.clone();
        move || event.set()
    }

    fn waiter(&self) -> impl FnOnce() + Send + 'static {
        let event = self.clone();
        move || event.wait()
    }
}
