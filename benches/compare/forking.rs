//! Submitted tasks that fork, and a fork that only a rescue can reach. The work is sleep, so that a few cores
//! can play more.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{Executor, ThreadPool};

use crate::contenders::{Contender, WORKERS};
use crate::kernels::{Fib, Forkpool, Kernel, Runtime};
use crate::pools::{ForkJoin, Pool, Spawn};
use crate::sampling::median;

const SLEEPING_WORKERS: u32 = 8;
const SHORT_HALF: Duration = Duration::from_millis(2);
const LONG_HALF: Duration = Duration::from_millis(20);

/// A task whose second half is the long one. So the worker that starts the task waits for a thief.
fn lopsided_task<P: ForkJoin>() {
    P::Runtime::join(
        &mut (),
        |_| thread::sleep(SHORT_HALF),
        |_| thread::sleep(LONG_HALF),
    );
}

/// A fork-join pool's way to take an independent request.
pub trait Tasks: Spawn {
    fn request(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Tasks for ThreadPool {
    fn request(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task).expect("the queue has no bound");
    }
}

impl Tasks for rayon_core::ThreadPool {}

/// The median time from submission to end, of tasks that arrive at random and use `load` of the workers.
pub fn latency<P: ForkJoin + Tasks>(load: f64) -> Contender {
    Contender::new(P::NAME, move |budget| {
        let pool = P::start(SLEEPING_WORKERS as usize);
        let mean_gap = ((SHORT_HALF + LONG_HALF) / SLEEPING_WORKERS).div_f64(load);
        let (report, latencies) = mpsc::channel();
        let (mut random, start) = (fastrand::Rng::with_seed(1), Instant::now());
        let mut due = start;
        // A usual budget has too few tasks for a queue to build up.
        while due < start + budget.0 * 15 {
            due += mean_gap.mul_f64(-(1.0 - random.f64()).ln());
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let (report, submitted) = (report.clone(), Instant::now());
            pool.request(move || {
                lopsided_task::<P>();
                let latency = submitted.elapsed().as_secs_f64();
                report.send(latency).expect("the caller waits");
            });
        }
        drop(report);
        median(&Vec::from_iter(latencies))
    })
}

/// The same task as plain code.
pub fn task_alone() -> Contender {
    Contender::new("sequential", |budget| {
        budget.mean(|| {
            let start = Instant::now();
            thread::sleep(SHORT_HALF);
            thread::sleep(LONG_HALF);
            start.elapsed()
        })
    })
}

/// The time to work off tasks that were all submitted at once.
pub fn backlog<P: ForkJoin + Tasks>(tasks: usize) -> Contender {
    Contender::new(P::NAME, move |_| {
        let pool = P::start(SLEEPING_WORKERS as usize);
        let (report, reports) = mpsc::channel();
        let start = Instant::now();
        for report in std::iter::repeat_n(report, tasks) {
            pool.request(move || {
                lopsided_task::<P>();
                report.send(()).expect("the caller waits");
            });
        }
        assert_eq!(reports.iter().count(), tasks, "a task was lost");
        start.elapsed().as_secs_f64()
    })
}

/// How long a fork waits for the other worker, which becomes idle while the forker is inside a long leaf.
fn delay_of_a_hidden_fork<P: ForkJoin>() -> Duration {
    let (other_started, started) = mpsc::channel();
    let (release, released) = mpsc::channel();
    let (fork_ran, ran) = mpsc::channel();
    let forker = move |cx: &mut ()| {
        started.recv().expect("the other worker starts");
        // Earlier forks satisfy whatever demand is left from the other worker's last search.
        let ((), delay) = behind_forks::<P, _>(cx, 24, || {
            P::Runtime::join(
                &mut (),
                move |_| {
                    release.send(Instant::now()).expect("the worker waits");
                    ran.recv().expect("the fork runs")
                },
                move |_| {
                    fork_ran.send(()).expect("the forker waits");
                    Instant::now()
                },
            )
        });
        delay
    };
    let other = move |_: &mut ()| {
        other_started.send(()).expect("the forker waits");
        released.recv().expect("the forker releases")
    };
    let (ran_at, released_at) = P::Runtime::join(&mut (), forker, other);
    ran_at - released_at
}

/// Runs `leaf` inside `depth` nested forks that are empty.
fn behind_forks<P: ForkJoin, T: Send>(
    cx: &mut (),
    depth: u32,
    leaf: impl FnOnce() -> T + Send,
) -> T {
    match depth.checked_sub(1) {
        None => leaf(),
        Some(below) => P::Runtime::join(cx, |cx| behind_forks::<P, T>(cx, below, leaf), |_| ()).0,
    }
}

/// On forkpool it fails unless most of those forks were rescued.
pub fn rescue<P: ForkJoin>(rescues: fn(&P) -> Option<u64>) -> Contender {
    Contender::new(P::NAME, move |budget| {
        let pool = P::start(WORKERS);
        // Forks stay private only once the process has registered for the barrier, after its first forks.
        pool.install(|| Fib(28).run::<P::Runtime>(&mut ()));
        let before = rescues(&pool);
        let mut runs = 0;
        let delays = budget.repeat(|| {
            runs += 1;
            pool.install(delay_of_a_hidden_fork::<P>).as_secs_f64()
        });
        if let Some((before, after)) = before.zip(rescues(&pool)) {
            let rescued = after - before;
            assert!(rescued >= runs / 2, "{rescued} rescues in {runs} runs");
        }
        median(&delays)
    })
}

/// A pool from `executors::work_stealing_with`, which takes its tasks through `execute`.
pub struct WorkStealing(ThreadPool);

impl Pool for WorkStealing {
    const NAME: &str = Forkpool::NAME;

    fn start(workers: usize) -> Self {
        Self(forkpool::executors::work_stealing_with(workers))
    }
}

impl Spawn for WorkStealing {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.0.request(task);
    }
}
