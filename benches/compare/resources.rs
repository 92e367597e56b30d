//! The measurements of CPU time and memory.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use crate::contenders::{Contender, WORKERS};
use crate::harness::usage::{cpu_time, peak_bytes};
use crate::pools::{ForkJoin, Spawn};
use crate::tally;

/// The whole process's CPU time for each task, when one arrives every millisecond.
pub fn trickle_cpu<P: Spawn>(workers: usize) -> Contender {
    const TASKS: u64 = 50;
    let all = Contender::new(P::NAME, move |budget| {
        let pool = P::start(workers);
        budget.mean(|| {
            let before = cpu_time();
            tally::time_tasks(TASKS, || {
                for task in 0..TASKS {
                    pool.spawn(move || tally::mark(task));
                    thread::sleep(Duration::from_millis(1));
                }
            });
            cpu_time() - before
        })
    });
    all.per_task(TASKS)
}

/// The process's peak resident memory, when this many tasks queue up behind busy workers and then
/// run. Each task captures 8 bytes.
pub fn queued_memory<P: Spawn>(tasks: u64) -> Contender {
    Contender::new(P::NAME, move |_| {
        let pool = P::start(WORKERS);
        let gate = Arc::new(Barrier::new(WORKERS + 1));
        for _ in 0..WORKERS {
            let gate = Arc::clone(&gate);
            pool.spawn(move || {
                gate.wait();
                gate.wait();
            });
        }
        gate.wait();
        tally::time_tasks(tasks, || {
            for task in 0..tasks {
                pool.spawn(move || tally::mark(task));
            }
            gate.wait();
        });
        peak_bytes()
    })
}

/// The process's peak resident memory, when a pool's only worker spawns this many tasks into a scope.
pub fn scope_memory<P: ForkJoin>(tasks: u64) -> Contender {
    Contender::new(P::NAME, move |_| {
        let pool = P::start(1);
        tally::time_tasks(tasks, || pool.fill_scope(tasks));
        peak_bytes()
    })
}

/// The whole process's CPU time for each run of a task with a period of 1 ms, under this timer slack.
#[cfg(target_os = "linux")]
pub fn periodic_cpu(slack: Duration) -> Contender {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use crate::kernels::{Forkpool, Runtime};

    const PERIOD: Duration = Duration::from_millis(1);
    static RUNS: AtomicU32 = AtomicU32::new(0);
    Contender::new(Forkpool::NAME, move |budget| {
        // SAFETY: it sets a number for this thread, which the threads that it starts inherit.
        let status =
            unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, slack.as_nanos() as libc::c_ulong) };
        assert_eq!(status, 0, "prctl: {}", std::io::Error::last_os_error());
        let timer = forkpool::executors::scheduled(1);
        let tick = || _ = RUNS.fetch_add(1, Relaxed);
        let _handle = timer
            .schedule_at_fixed_rate(PERIOD, PERIOD, tick)
            .expect("the scheduler runs");
        budget.mean(|| {
            let (runs, before) = (RUNS.load(Relaxed), cpu_time());
            while RUNS.load(Relaxed) == runs {
                thread::sleep(PERIOD * 50);
            }
            (cpu_time() - before) / (RUNS.load(Relaxed) - runs)
        })
    })
}
