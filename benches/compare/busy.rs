//! Calls into a pool while other processes want the same cores.

use std::hint::black_box;
use std::io::Read;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{Executor, executors};

use crate::child;
use crate::contenders::{Contender, WORKERS};
use crate::kernels::{Fib, Forkpool, Kernel, Runtime, timed};
use crate::pools::ForkJoin;
use crate::sampling::Budget;

/// Fewer calls would have no 99th percentile.
const MIN_CALLS: usize = 100;
/// A sample lasts this many times the usual budget, since a few lost time slices would decide a shorter one.
const BUDGETS: u32 = 4;

/// How the times of a sample's calls are summed up.
#[derive(Clone, Copy)]
pub enum Statistic {
    Mean,
    P99,
}

impl Statistic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::P99 => "p99",
        }
    }

    fn of(self, mut values: Vec<f64>) -> f64 {
        match self {
            Self::Mean => values.iter().sum::<f64>() / values.len() as f64,
            Self::P99 => {
                values.sort_by(f64::total_cmp);
                values[(values.len() * 99).div_ceil(100) - 1]
            }
        }
    }
}

/// A host with busy processes, and what is reported of the calls on it.
#[derive(Clone, Copy)]
pub struct BusyHost {
    pub processes: usize,
    pub statistic: Statistic,
}

impl BusyHost {
    /// An `install` of nothing.
    pub fn install<P: ForkJoin>(self) -> Contender {
        self.contender(P::NAME, || {
            let pool = P::start(WORKERS);
            move || timed(1, || pool.install(|| black_box(1)))
        })
    }

    /// An `install` of fib(20), timed from outside the pool.
    pub fn install_fib<P: ForkJoin>(self) -> Contender {
        self.contender(P::NAME, || {
            let pool = P::start(WORKERS);
            move || {
                let start = Instant::now();
                pool.install(|| Fib(20).run::<P::Runtime>(&mut ()));
                start.elapsed()
            }
        })
    }

    /// `submit` and `join` on an executor.
    pub fn submit(self) -> Contender {
        self.contender(Forkpool::NAME, || {
            let pool = executors::fixed(WORKERS);
            move || {
                timed(1, || {
                    let handle = pool
                        .submit(|| black_box(1))
                        .expect("the queue has no bound");
                    handle.join().expect("the task returns")
                })
            }
        })
    }

    /// A number sent to another thread and back.
    pub fn channel(self) -> Contender {
        self.contender("std channel", || {
            let (request, requests) = mpsc::channel();
            let (reply, replies) = mpsc::channel();
            thread::spawn(move || requests.iter().try_for_each(|number| reply.send(number)));
            move || {
                timed(1, || {
                    request.send(1).expect("the thread listens");
                    replies.recv().expect("the thread replies")
                })
            }
        })
    }

    /// `prepare` starts the threads, and returns a function that makes and times one call.
    fn contender<C: Fn() -> Duration>(
        self,
        name: &str,
        prepare: impl Fn() -> C + 'static,
    ) -> Contender {
        Contender::new(name, move |budget| {
            #[cfg(target_os = "linux")]
            keep_to_cpus(WORKERS);
            let call = prepare();
            let _spinners: Vec<_> = (0..self.processes).map(|_| Spinner::start()).collect();
            let time_call = || call().as_secs_f64();
            let mut seconds = Budget(budget.0 * BUDGETS).repeat(time_call);
            seconds.resize_with(seconds.len().max(MIN_CALLS), time_call);
            self.statistic.of(seconds)
        })
    }
}

/// A busy process, which does not outlive this one.
struct Spinner(Child);

impl Spinner {
    fn start() -> Self {
        let child = child::spinner()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut spinner = Self(child.expect("the busy process starts"));
        let output = spinner.0.stdout.as_mut().expect("the output is piped");
        output.read_exact(&mut [0]).expect("the busy process runs");
        spinner
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        // This closes its standard input first.
        _ = self.0.wait();
    }
}

/// Confines this thread, and all that it starts, to its first `count` CPUs. On a large machine a few
/// busy processes would otherwise be in nobody's way.
#[cfg(target_os = "linux")]
fn keep_to_cpus(count: usize) {
    use std::{io, mem};
    let size = size_of::<libc::cpu_set_t>();
    let check = |status| assert_eq!(status, 0, "CPU affinity: {}", io::Error::last_os_error());
    // SAFETY: a `cpu_set_t` is plain bits. Both calls get a live one with its size, and every index
    // is below its number of bits.
    unsafe {
        let (mut allowed, mut kept) = (mem::zeroed(), mem::zeroed());
        check(libc::sched_getaffinity(0, size, &mut allowed));
        let cpus = (0..size * 8).filter(|&cpu| libc::CPU_ISSET(cpu, &allowed));
        cpus.take(count)
            .for_each(|cpu| libc::CPU_SET(cpu, &mut kept));
        check(libc::sched_setaffinity(0, size, &kept));
    }
}
