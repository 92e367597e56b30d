//! The measurements of CPU time and memory, which come from `getrusage`.

use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{io, mem, thread};

use crate::contenders::{Contender, WORKERS};
use crate::pools::Spawn;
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

fn cpu_time() -> Duration {
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    let usage = usage();
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

fn peak_bytes() -> f64 {
    let unit = if cfg!(target_vendor = "apple") {
        1.0
    } else {
        1024.0
    };
    usage().ru_maxrss as f64 * unit
}

fn usage() -> libc::rusage {
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live, writable `rusage`.
    let status = unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) };
    assert_eq!(status, 0, "getrusage: {}", io::Error::last_os_error());
    usage
}
