//! Signals interrupt every wait, and change nothing.

use std::thread;
use std::time::{Duration, Instant};

use forkpool::{Executor, executors};

use crate::common::*;
use crate::kinds::{KINDS, assert_staffed};

const NAP: Duration = Duration::from_millis(20);

/// Runs `body` while every thread of the process keeps being interrupted.
fn in_a_storm(body: impl FnOnce()) {
    extern "C" fn ignore(_: libc::c_int) {}
    in_child(|| {
        // SAFETY: all zeroes is a valid `sigaction`, one without `SA_RESTART`. The handler is empty.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = ignore as *const () as usize;
            assert_eq!(
                libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut()),
                0
            );
        }
        let raging = Gate::new();
        let announce = raging.opener();
        thread::spawn(move || {
            loop {
                for thread in process::threads_named("") {
                    let id: libc::pid_t = thread
                        .file_name()
                        .unwrap()
                        .to_str()
                        .unwrap()
                        .parse()
                        .unwrap();
                    // SAFETY: it signals a thread of this process, which has a handler.
                    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, libc::SIGUSR1) };
                }
                announce();
                thread::sleep(Duration::from_millis(1));
            }
        });
        raging.wait();
        body();
    });
}

#[test]
fn idle_workers_stay_and_waiting_callers_go_on_waiting() {
    in_a_storm(|| {
        for pool in KINDS.map(|kind| kind.build(3)) {
            assert_staffed(&pool, 3);
            let start = Instant::now();
            assert_eq!(
                pool.submit(|| forkpool::sleep(NAP))
                    .unwrap()
                    .join()
                    .unwrap(),
                Ok(())
            );
            assert!(start.elapsed() >= NAP);
            assert!(!pool.await_termination(NAP) && start.elapsed() >= 2 * NAP);
            assert!(pool.stats().threads >= 3);
            terminate(&pool);
        }
    });
}

#[test]
fn joins_wait_for_their_halves_and_forks_are_still_rescued() {
    in_a_storm(|| {
        for mode in MODES {
            await_mode(mode);
            let pool = pool(mode, 3);
            let slow = || (thread::sleep(NAP), 2).1;
            assert_eq!(pool.install(|| join_apart(|| 1, slow)), (1, 2));
            assert_eq!(
                pool.install(|| forkpool::isolate(|| join_apart(|| 1, slow))),
                (1, 2)
            );
            (0..30).for_each(|_| behind_busy_workers(&pool, needs_a_thief));
            terminate(&pool);
        }
    });
}

#[test]
fn timers_and_keep_alive_end_neither_early_nor_never() {
    in_a_storm(|| {
        let (timer, start) = (executors::scheduled(1), Instant::now());
        let fired = timer.schedule(NAP, Instant::now).unwrap().join().unwrap();
        assert!(fired >= start + NAP);

        let elastic = builder(MODES[0], 1).keep_alive(NAP).build().unwrap();
        let last_job = elastic.install(Instant::now);
        wait_until("the worker retires", || elastic.stats().threads == 0);
        assert!(last_job.elapsed() >= NAP);
    });
}
