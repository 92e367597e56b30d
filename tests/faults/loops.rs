//! A loop whose item forks the process, or suspends a coroutine.
//!
//! A panic prints its test's name, so no name here may contain the word that an abort's message must have.

use std::process;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};

use corosensei::{Coroutine, CoroutineResult, Yielder};
use forkpool::parallel::{self, max_batch};
use forkpool::{ThreadPool, isolate};

use crate::common::*;

fn with_global_pool(test: impl FnOnce()) {
    ThreadPool::builder().num_threads(2).build_global().unwrap();
    test();
}

/// Forks, and in the parent returns the child's wait status.
fn fork_and_wait() -> Option<i32> {
    // SAFETY: `status` is a valid place, and the other calls take only numbers.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            return None;
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        Some(status)
    }
}

fn exit_at_once(code: i32) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(code) }
}

/// The other thread is held in an item meanwhile, and more items wait.
fn fork_in_a_shared_loop(forker: usize, in_child: impl Fn() + Sync, expected_status: i32) {
    let (parent, both, forked) = (process::id(), Rendezvous::of(2), Gate::new());
    let started = AtomicUsize::new(0);
    parallel::for_each(max_batch(0..100, 1), |i| {
        if process::id() != parent {
            exit_at_once(1);
        }
        if started.fetch_add(1, SeqCst) >= 2 {
            return;
        }
        both.meet();
        if usize::from(i > 0) != forker {
            return forked.wait();
        }
        match fork_and_wait() {
            Some(status) => assert_eq!(status & 0xff7f, expected_status),
            None => return in_child(),
        }
        forked.open();
    });
}

#[test]
fn a_child_that_returns_to_its_parents_loop_aborts() {
    let child = || Child::new().prints("fork() inside a loop's item");
    for forker in [0, 1] {
        let shared = move || fork_in_a_shared_loop(forker, || (), libc::SIGABRT);
        child().run(|| with_global_pool(shared));
        child().run(|| with_global_pool(|| forkpool::scope(|_| shared())));
    }
    child().run(|| {
        let aborts = |_| fork_and_wait().is_none_or(|status| status & 0x7f == libc::SIGABRT);
        assert_eq!(parallel::map(0..1, aborts), [true]);
    });
}

#[test]
fn a_childs_own_loops_and_waits_run_none_of_its_parents_items() {
    let in_the_copy = || {
        assert_eq!(parallel::sum(max_batch(0..100, 1), |i| i), 4950);
        forkpool::yield_now();
        forkpool::broadcast(|_| forkpool::yield_now());
        exit_at_once(0)
    };
    for forker in [0, 1] {
        let shared = move || fork_in_a_shared_loop(forker, in_the_copy, 0);
        in_child(|| with_global_pool(shared));
        in_child(|| with_global_pool(|| forkpool::scope(|_| shared())));
    }
}

/// A yielder that a loop's closure may capture.
struct Suspend<'a>(&'a Yielder<(), ()>, ThreadId);

// SAFETY: the yielder is used only on its own thread.
unsafe impl Sync for Suspend<'_> {}

impl Suspend<'_> {
    fn call(&self) {
        assert_eq!(thread::current().id(), self.1);
        self.0.suspend(());
    }
}

/// A coroutine that is suspended in the first item of a loop.
fn in_a_loop(length: usize) -> Coroutine<(), (), ()> {
    let mut fiber = Coroutine::new(move |yielder, ()| {
        let suspend = Suspend(yielder, thread::current().id());
        let item = |i| ((i == 0).then(|| suspend.call()), i).1;
        let items = parallel::map(max_batch(0..length, 1), item);
        assert!(items.into_iter().eq(0..length));
    });
    assert_eq!(fiber.resume(()), CoroutineResult::Yield(()));
    fiber
}

fn finish(fibers: impl IntoIterator<Item = Coroutine<(), (), ()>>) {
    for mut fiber in fibers {
        assert_eq!(fiber.resume(()), CoroutineResult::Return(()));
    }
}

#[test]
fn fibers_that_end_loops_out_of_order_work_outside_a_pool_or_while_unshared() {
    in_child(|| {
        with_global_pool(|| {
            finish([in_a_loop(100), in_a_loop(100)]);
            drop([in_a_loop(100), in_a_loop(100)]);
            forkpool::scope(|_| finish([in_a_loop(1), in_a_loop(1)]));
            forkpool::scope(|_| finish([in_a_loop(100), in_a_loop(100)].into_iter().rev()));
        });
    });
}

#[test]
fn fibers_that_end_the_context_of_a_shared_loop_abort() {
    let cases: [fn(); 2] = [
        || forkpool::scope(|_| finish([in_a_loop(100), in_a_loop(100)])),
        || finish([isolate(|| in_a_loop(100))]),
    ];
    for case in cases {
        // A backtrace would have the word too.
        let child = Child::new().env("RUST_BACKTRACE", "0");
        child
            .aborts()
            .prints("coroutine")
            .run(|| with_global_pool(case));
    }
}
