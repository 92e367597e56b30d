//! Stackful coroutines can leave calls in another order than they entered them. That works, or ends
//! the process with a message that names the cause.
//!
//! A panic prints its test's name, so no name here may contain the word that the message must have.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use corosensei::{Coroutine, CoroutineResult};
use forkpool::{
    Executor, ThreadPool, blocking, in_place_scope, in_place_scope_fifo, isolate, join,
};

use crate::common::*;

type Fiber = Coroutine<(), (), ()>;

/// Starts `body`, and returns once it has called the closure that it is given.
fn suspended(body: impl FnOnce(&dyn Fn()) + 'static) -> Fiber {
    let mut fiber = Fiber::new(|yielder, ()| body(&|| yielder.suspend(())));
    assert_eq!(fiber.resume(()), CoroutineResult::Yield(()));
    fiber
}

/// Runs each to its end, frees its stack, and forks.
fn finish(fibers: impl IntoIterator<Item = Fiber>) {
    for mut fiber in fibers {
        assert_eq!(fiber.resume(()), CoroutineResult::Return(()));
        drop(fiber);
        assert_eq!(fib(5), 5);
    }
}

fn aborts(test: impl Fn(&ThreadPool)) {
    for mode in MODES {
        // A backtrace would have the word too.
        let child = Child::new().env("RUST_BACKTRACE", "0");
        child.aborts().prints("coroutine").run(|| {
            await_mode(mode);
            test(&pool(mode, 1));
        });
    }
}

fn works(test: fn()) {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            for workers in [1, 2] {
                let pool = pool(mode, workers);
                pool.install(test);
                pool.submit(test).unwrap().join().unwrap();
                assert_eq!(pool.install(|| fib(10)), 55);
                terminate(&pool);
            }
        });
    }
}

fn in_isolate() -> Fiber {
    suspended(|suspend| isolate(suspend))
}

fn in_join() -> Fiber {
    /// The first half of a `join` stays on its thread.
    struct Suspend<'a>(&'a dyn Fn());
    // SAFETY: see above.
    unsafe impl Send for Suspend<'_> {}
    impl Suspend<'_> {
        fn call(self) {
            self.0();
        }
    }
    suspended(|suspend| {
        let suspend = Suspend(suspend);
        join(|| suspend.call(), || ());
    })
}

#[test]
fn leaving_joins_out_of_order_works() {
    works(|| {
        let older_first = || finish([in_join(), in_join(), in_join()]);
        older_first();
        with_private_forks(older_first);
    });
}

#[test]
fn leaving_joins_in_order_works() {
    works(|| {
        let newer_first = || finish([in_join(), in_join()].into_iter().rev());
        newer_first();
        with_private_forks(newer_first);
    });
}

/// As many joins are open at the end of `isolate` as at its start, but the open one refers to the region.
#[test]
fn a_join_that_ends_inside_isolate_does_not_make_up_for_one_that_began_there() {
    aborts(|pool| {
        pool.install(|| {
            let outer = in_join();
            let inner = isolate(|| {
                let inner = in_join();
                finish([outer]);
                inner
            });
            finish([inner]);
        });
    });
}

#[test]
fn leaving_isolate_out_of_order_aborts() {
    let older_first = || finish([in_isolate(), in_isolate()]);
    aborts(|pool| pool.install(older_first));
    aborts(|pool| pool.submit(older_first).unwrap().join().unwrap());
    aborts(|_| older_first());
}

#[test]
fn leaving_isolate_before_a_fiber_inside_it_aborts() {
    aborts(|pool| pool.install(|| finish([isolate(in_isolate)])));
}

#[test]
fn leaving_isolate_in_order_works() {
    works(|| finish([in_isolate(), in_isolate()].into_iter().rev()));
}

#[test]
fn a_scope_that_outlives_its_task_aborts() {
    thread_local!(static KEPT: Cell<Option<Fiber>> = const { Cell::new(None) });
    let open = || {
        let fiber = suspended(|suspend| {
            in_place_scope(|scope| {
                suspend();
                scope.spawn(|_| ());
            });
        });
        KEPT.set(Some(fiber));
    };
    let close = || finish([KEPT.take().unwrap()]);
    aborts(|pool| {
        pool.submit(open).unwrap().join().unwrap();
        pool.install(close);
    });
    aborts(|pool| {
        isolate(|| pool.install(open));
        pool.install(close);
    });
}

#[test]
fn scopes_that_interleave_within_a_task_work() {
    works(|| {
        let lifo = |suspend: &dyn Fn()| {
            let ran = AtomicUsize::new(0);
            in_place_scope(|scope| {
                scope.spawn(|_| _ = ran.fetch_add(1, SeqCst));
                suspend();
                scope.spawn(|_| _ = ran.fetch_add(1, SeqCst));
            });
            assert_eq!(ran.into_inner(), 2);
        };
        let fifo = |suspend: &dyn Fn()| {
            let ran = AtomicUsize::new(0);
            in_place_scope_fifo(|scope| {
                scope.spawn_fifo(|_| _ = ran.fetch_add(1, SeqCst));
                suspend();
                scope.spawn_fifo(|_| _ = ran.fetch_add(1, SeqCst));
            });
            assert_eq!(ran.into_inner(), 2);
        };
        finish([suspended(lifo), suspended(fifo), suspended(lifo)]);
    });
}

#[test]
fn blocking_calls_that_interleave_within_a_task_work() {
    works(|| {
        finish([(); 2].map(|()| suspended(|suspend| blocking(suspend))));
        // A later call still gets its spare.
        let ran = Gate::new();
        forkpool::spawn(ran.opener());
        blocking(|| ran.wait());
    });
}
