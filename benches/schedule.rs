//! The scheduler beside the scheduled-thread-pool crate: what a timer costs, and how late it runs.
//! `benches/README.md` has the method and the figures.

mod harness;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, Instant};
use std::{iter, mem};

use forkpool::{ScheduledExecutor, TaskHandle, executors};
use scheduled_thread_pool::{JobHandle, ScheduledThreadPool};

use harness::sampling::{Budget, Samples};
use harness::{Benchmark, Outcome, Run, markdown};

const WORKERS: usize = 2;
const ROUNDS: usize = 15;
const FEW: usize = 100_000;
const MANY: usize = 1_000_000;
const SOON: Duration = Duration::from_millis(100);
const HOUR: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(60);

trait Scheduler {
    const NAME: &str;
    type Handle;

    fn start() -> Self;
    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle;
    fn cancel(handle: &Self::Handle);
}

impl Scheduler for ScheduledExecutor {
    const NAME: &str = "forkpool";
    type Handle = TaskHandle<()>;

    fn start() -> Self {
        executors::scheduled(WORKERS)
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        self.schedule(delay, task).expect("the scheduler runs")
    }

    fn cancel(handle: &Self::Handle) {
        handle.cancel();
    }
}

impl Scheduler for ScheduledThreadPool {
    const NAME: &str = "scheduled-thread-pool";
    type Handle = JobHandle;

    fn start() -> Self {
        Self::new(WORKERS)
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        self.execute_after(delay, task)
    }

    fn cancel(handle: &Self::Handle) {
        handle.cancel();
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Schedule,
    Run,
    Cancel,
    Discard,
}

#[derive(Clone, Copy, Debug)]
enum Row {
    Cost { step: Step, pending: usize },
    Lateness { percentile: usize },
}

const STEPS: [Step; 4] = [Step::Schedule, Step::Run, Step::Cancel, Step::Discard];

impl Row {
    fn all() -> Vec<Self> {
        let costs = STEPS.map(|step| [FEW, MANY].map(|pending| Self::Cost { step, pending }));
        let lateness = [50, 99].map(|percentile| Self::Lateness { percentile });
        costs.into_iter().flatten().chain(lateness).collect()
    }

    fn id(self) -> String {
        match self {
            Self::Cost { step, pending } => format!("{step:?}-{}k", pending / 1000).to_lowercase(),
            Self::Lateness { percentile } => format!("lateness-p{percentile}"),
        }
    }

    fn title(self) -> String {
        match self {
            Self::Cost { step, pending } => format!("{step:?}, {}k pending", pending / 1000),
            Self::Lateness { percentile } => format!("Lateness, p{percentile}"),
        }
    }

    /// In seconds. It expects to have a process to itself.
    fn sample<S: Scheduler>(self) -> f64 {
        let timer = S::start();
        let seconds = match self {
            Self::Cost { step, pending } => cost(&timer, step, pending) / pending as f64,
            Self::Lateness { percentile } => lateness(&timer, percentile),
        };
        // The process ends now, which is quicker than freeing the timers.
        mem::forget(timer);
        seconds
    }
}

/// The same random delays for every sample.
fn delays(from: Duration, spread: Duration, count: usize) -> Vec<Duration> {
    let mut random = fastrand::Rng::with_seed(1);
    let delays = iter::repeat_with(|| from + spread.mul_f64(random.f64()));
    delays.take(count).collect()
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn cost<S: Scheduler>(timer: &S, step: Step, pending: usize) -> f64 {
    let distant = |delay| timer.after(delay, move || panic!("it ran before {delay:?} were over"));
    let delays = delays(HOUR, HOUR, pending).into_iter();
    match step {
        Step::Schedule => {
            let mut handles = Vec::with_capacity(pending);
            timed(|| handles.extend(delays.map(distant)))
        }
        Step::Run => run_overdue(timer, pending),
        Step::Cancel => {
            let handles = Vec::from_iter(delays.map(distant));
            timed(|| handles.iter().for_each(S::cancel))
        }
        Step::Discard => discard_overdue(timer, pending),
    }
}

/// Keeps every worker busy until the returned closure is called.
fn hold_workers(timer: &impl Scheduler) -> impl FnOnce() {
    let gate = Arc::new(Barrier::new(WORKERS + 1));
    for gate in iter::repeat_n(Arc::clone(&gate), WORKERS) {
        timer.after(Duration::ZERO, move || _ = [gate.wait(), gate.wait()]);
    }
    gate.wait();
    move || _ = gate.wait()
}

/// The time to run timers that came due while the workers were held.
fn run_overdue(timer: &impl Scheduler, pending: usize) -> f64 {
    let release = hold_workers(timer);
    let (finish, finished) = mpsc::channel();
    let shared: &_ = Box::leak(Box::new((AtomicUsize::new(pending), finish)));
    for delay in delays(Duration::ZERO, SOON, pending) {
        timer.after(delay, move || {
            let (left, finish) = shared;
            if left.fetch_sub(1, Relaxed) == 1 {
                finish.send(()).expect("the caller waits");
            }
        });
    }
    std::thread::sleep(SOON);
    timed(|| {
        release();
        finished.recv_timeout(PATIENCE).expect("every timer runs");
    })
}

/// The time to cancel overdue timers and be rid of them, which is when the timer behind them runs.
fn discard_overdue<S: Scheduler>(timer: &S, pending: usize) -> f64 {
    let release = hold_workers(timer);
    let doomed = |delay| timer.after(delay, move || panic!("the one for {delay:?} was cancelled"));
    let delays = delays(Duration::ZERO, SOON, pending).into_iter();
    let mut handles = Vec::from_iter(delays.map(doomed));
    // In the order of their making, they would lie side by side in memory.
    fastrand::Rng::with_seed(2).shuffle(&mut handles);
    let (finish, finished) = mpsc::channel();
    timer.after(SOON, move || finish.send(()).expect("the caller waits"));
    std::thread::sleep(SOON);
    timed(|| {
        handles.into_iter().for_each(|handle| S::cancel(&handle));
        release();
        finished
            .recv_timeout(PATIENCE)
            .expect("the last timer runs");
    })
}

fn lateness(timer: &impl Scheduler, percentile: usize) -> f64 {
    const TIMERS: usize = 1000;
    const SPREAD: Duration = Duration::from_millis(500);
    let (report, reports) = mpsc::channel();
    for delay in delays(SPREAD / 25, SPREAD, TIMERS) {
        let (report, due) = (report.clone(), Instant::now() + delay);
        timer.after(delay, move || {
            _ = report.send(Instant::now().checked_duration_since(due));
        });
    }
    // Asleep meanwhile, so that a report wakes nobody.
    std::thread::sleep(SPREAD + SPREAD / 10);
    let receive = |_| reports.recv_timeout(PATIENCE).expect("every timer runs");
    let late: Option<Vec<_>> = (0..TIMERS).map(receive).collect();
    let mut late = late.expect("no timer runs early");
    late.sort_unstable();
    late[TIMERS * percentile / 100].as_secs_f64()
}

fn main() -> ExitCode {
    let benchmark = Benchmark {
        name: "schedule",
        rounds: ROUNDS,
        rows: Row::all().into_iter().map(Row::id).collect(),
        sample,
        report,
    };
    harness::main(|args| benchmark.run(args))
}

fn sample(id: &str, name: &str, _: Budget) -> Outcome<f64> {
    let row = Row::all().into_iter().find(|row| row.id() == id);
    let row = row.ok_or_else(|| harness::unknown("row", id))?;
    match name {
        ScheduledExecutor::NAME => Ok(row.sample::<ScheduledExecutor>()),
        ScheduledThreadPool::NAME => Ok(row.sample::<ScheduledThreadPool>()),
        _ => Err(harness::unknown("contender", name)),
    }
}

fn report(run: &Run) -> Outcome<String> {
    let names = [ScheduledExecutor::NAME, ScheduledThreadPool::NAME];
    let mut among_few: Option<Samples> = None;
    let mut lines = Vec::new();
    for row in Row::all() {
        // The row with few timers comes just before the same step's row with many.
        let before = among_few.take();
        if !run.selects(&row.id()) {
            continue;
        }
        let samples = run.measure(&row.id(), &names)?;
        let (ours, peer) = (&samples[0], &samples[1]);
        if matches!(row, Row::Cost { pending: FEW, .. }) {
            among_few = Some(ours.clone());
        }
        let growth = before.map(|few| markdown::ratio(ours.over(&few)));
        lines.push([
            row.title(),
            markdown::time(ours.median()),
            markdown::time(peer.median()),
            markdown::ratio(peer.over(ours)),
            growth.unwrap_or_default(),
        ]);
    }
    let header = ["Per timer", names[0], names[1], "Ratio", "Growth"];
    Ok(markdown::table(header, &lines))
}
