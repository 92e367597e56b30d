//! The two cases in which going on would be unsound, so that the process ends with a message.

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
    for mode in MODES {
        Child::new().prints("returned to the pool").run(|| {
            await_mode(mode);
            let (pool, (send, copy)) = (pool(mode, 1), std::sync::mpsc::channel());
            pool.spawn(move || {
                // SAFETY: no other thread is running, so the copy finds no lock held.
                let (copy, ()) = forkpool::join(|| unsafe { libc::fork() }, || ());
                send.send(copy).unwrap();
            });
            let mut status = 0;
            // SAFETY: `status` is a valid place.
            unsafe { libc::waitpid(copy.recv().unwrap(), &mut status, 0) };
            assert_eq!(libc::WTERMSIG(status), libc::SIGABRT);
        });
    }
}
