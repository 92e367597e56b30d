//! Long chains of tasks that each join the next. The joiner runs it inline, so they share one thread.

use std::sync::{Arc, mpsc};

use forkpool::{Completions, Executor, TaskError, TaskHandle};

use crate::common::*;
use crate::kinds::{KINDS, Kind};

/// A cached pool is left out: it queues nothing, so each task would have a thread of its own.
fn on_one_thread_of_every_kind(test: fn(&Arc<dyn Executor>)) {
    for kind in KINDS
        .into_iter()
        .filter(|kind| !matches!(kind, Kind::Cached))
    {
        in_child(|| {
            eprintln!("kind: {kind:?}");
            let pool = kind.build(1);
            test(&pool);
            terminate(&pool);
        });
    }
}

type Link = Box<dyn FnOnce() -> usize + Send>;
/// Submits a task and waits for it.
type Call = fn(&Arc<dyn Executor>, Link) -> Result<usize, TaskError>;

const JOIN: Call = |pool, link| pool.submit(link).unwrap().join();
const CALLS: [Call; 4] = [
    JOIN,
    |pool, link| pool.invoke_all([link]).unwrap().remove(0),
    |pool, link| Ok(pool.invoke_any([|| Ok::<_, ()>(link())]).unwrap()),
    |pool, link| {
        let mut set = Completions::new();
        set.submit(pool, link).unwrap();
        set.next().unwrap().1
    },
];

/// Adds `links` to what `last` returns, and passes its panic on.
fn chain<const FRAME: usize>(
    pool: &Arc<dyn Executor>,
    call: Call,
    links: usize,
    last: fn() -> usize,
) -> usize {
    if links == 0 {
        return last();
    }
    let same = Arc::clone(pool);
    let next = move || under_frame::<FRAME, _>(|| chain::<FRAME>(&same, call, links - 1, last));
    match call(pool, Box::new(next)) {
        Err(TaskError::Panicked(panic)) => std::panic::resume_unwind(panic.into_payload()),
        outcome => outcome.unwrap() + 1,
    }
}

#[test]
fn a_chain_that_was_queued_beforehand_finishes() {
    const TASKS: usize = 2000;
    on_one_thread_of_every_kind(|pool| {
        let queued = Gate::new();
        pool.execute(queued.waiter()).unwrap();
        queued.await_arrivals(1);
        let (mut previous, first) = mpsc::channel::<TaskHandle<usize>>();
        for _ in 0..TASKS {
            let (sender, next) = mpsc::channel::<TaskHandle<usize>>();
            let rest = move || next.recv().map_or(0, |next| next.join().unwrap());
            let handle = pool.submit(|| under_frame::<1024, _>(rest) + 1).unwrap();
            previous.send(handle).unwrap();
            previous = sender;
        }
        drop(previous);
        queued.open();
        assert_eq!(first.recv().unwrap().join().unwrap(), TASKS);
    });
}

#[test]
fn a_chain_through_any_kind_of_wait_finishes() {
    on_one_thread_of_every_kind(|pool| {
        for call in CALLS {
            assert_eq!(chain::<4096>(pool, call, 600, || 0), 600);
        }
    });
}

#[test]
fn a_chain_of_large_frames_may_outgrow_the_nominal_stack() {
    on_one_thread_of_every_kind(|pool| assert_eq!(chain::<1_200_000>(pool, JOIN, 10, || 0), 10));
}

#[test]
fn stack_size_makes_room_for_a_very_long_chain() {
    in_child(|| {
        let pool = builder(MODES[0], 1).stack_size(256 << 20).build().unwrap();
        let pool: Arc<dyn Executor> = Arc::new(pool);
        assert_eq!(chain::<0>(&pool, JOIN, 50_000, || 0), 50_000);
    });
}

#[test]
fn a_panic_comes_back_up_a_chain() {
    on_one_thread_of_every_kind(|pool| {
        let fail = || chain::<32_768>(pool, JOIN, 200, || throw("last"));
        assert_eq!(panic_message(fail), "last");
    });
}
