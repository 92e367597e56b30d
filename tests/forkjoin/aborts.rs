//! The cases in which going on would be unsound or lose a result unnoticed, so that the process ends with a message.

use forkpool::Executor;

use crate::common::*;

#[test]
fn a_foreign_panic_inside_the_scheduler_aborts() {
    for mode in MODES {
        let child = Child::new().aborts();
        child.prints("unwound through the scheduler").run(|| {
            pool(mode, 1).install(|| {
                let guard = crossbeam_epoch::pin();
                guard.defer(|| panic!("a deferred destructor"));
                guard.flush();
                drop(guard);
                // A deque that grows or shrinks collects garbage.
                for _ in 0..10 {
                    forkpool::scope(|scope| (0..10_000).for_each(|_| scope.spawn(|_| ())));
                }
            });
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_that_returns_to_the_pool_aborts() {
    use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

    for mode in MODES {
        Child::new().prints("returned to the pool").run(|| {
            await_mode(mode);
            // Not a channel: the copy would drop its sender, which takes a lock that `recv` may hold.
            static COPY: AtomicI32 = AtomicI32::new(0);
            let pool = pool(mode, 1);
            pool.spawn(|| {
                // SAFETY: the copy only unwinds to the pool, which must end it.
                let (copy, ()) = forkpool::join(|| unsafe { libc::fork() }, || ());
                COPY.store(copy, Relaxed);
            });
            wait_until("the process has forked", || COPY.load(Relaxed) > 0);
            let mut status = 0;
            // SAFETY: `status` is a valid place.
            unsafe { libc::waitpid(COPY.load(Relaxed), &mut status, 0) };
            assert_eq!(libc::WTERMSIG(status), libc::SIGABRT);
        });
    }
}

fn fail() {
    panic!("nobody catches this");
}

fn aborts(body: impl FnOnce()) {
    Child::new()
        .aborts()
        .prints("nobody catches this")
        .run(body);
}

#[test]
fn a_panic_in_spawn_that_no_handler_takes_aborts() {
    const SPAWNS: [fn(&ForkJoin); 5] = [
        |home| home.spawn(fail),
        |home| home.spawn_fifo(fail),
        |home| home.spawn_broadcast(|_| fail()),
        |home| home.install(|| forkpool::spawn(fail)),
        // A wait runs the job.
        |home| home.install(|| _ = forkpool::join(|| forkpool::spawn(fail), || ())),
    ];
    for flavor in Flavor::ALL {
        for spawn in SPAWNS {
            aborts(|| {
                let home = flavor.with_workers(MODES[0], 1);
                spawn(&home);
                terminate(&home.executor());
            });
        }
    }
    aborts(|| {
        let pool = builder(MODES[0], 1).panic_handler(|_| fail());
        let pool = pool.build().unwrap();
        pool.spawn(|| throw("the handler gets this"));
        terminate(&pool);
    });
    aborts(|| {
        forkpool::ThreadPool::builder()
            .num_threads(1)
            .build_global()
            .unwrap();
        forkpool::spawn(fail);
        forkpool::join(|| (), || ());
    });
}

#[test]
fn a_panic_in_execute_is_printed_and_counted() {
    for flavor in Flavor::ALL {
        Child::new().prints("nobody catches this").run(|| {
            let home = flavor.with_workers(MODES[0], 1);
            home.executor()
                .execute(|| throw("nobody catches this"))
                .unwrap();
            terminate(&home.executor());
            assert_eq!(home.executor().stats().panicked, 1);
        });
    }
}
