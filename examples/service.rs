//! A service under changing load: a tokio front end feeds a bounded executor, whose tasks use `join`.
//!
//! ```text
//! cargo run --example service
//! ```
//!
//! One request hangs and one panics, on purpose. The load then jumps tenfold, so that the queue fills
//! and clients give up, until the pool is retuned. At the end it shuts down while requests still arrive.
//! What each client saw is then checked against what happened to its request in the pool.

mod common;

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use forkpool::{
    Cancellation, Cancelled, Executor, Queue, RejectReason, Stats, TaskError, ThreadPoolExecutor,
};
use tokio::task::JoinHandle;
use tokio::time;

use common::say;

type Result<T = (), E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

const CAPACITY: usize = 32;
const KEEP_ALIVE: Duration = Duration::from_millis(200);
/// How long a request waits for an imaginary database.
const QUERY_TIME: Duration = Duration::from_millis(20);
const CALM_GAP: Duration = Duration::from_millis(20);
const SURGE_GAP: Duration = Duration::from_millis(2);
const PHASE: Duration = Duration::from_millis(600);
const SHORT_PATIENCE: Duration = Duration::from_millis(100);
const LONG_PATIENCE: Duration = Duration::from_secs(60);

// Both come before the queue can be full, so neither is refused.
const HANGING_REQUEST: u64 = 4;
const PANICKING_REQUEST: u64 = 15;

fn main() -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    runtime.block_on(run())
}

async fn run() -> Result {
    let pool = ThreadPoolExecutor::builder()
        .core_threads(2)
        .max_threads(4)
        .keep_alive(KEEP_ALIVE)
        .grow_before_queueing(true)
        .queue(Queue::bounded(CAPACITY))
        .thread_name(|index| format!("handler-{index}"))
        .build()?;
    let pool = Arc::new(pool);
    let monitor = tokio::spawn(monitor(Arc::clone(&pool)));
    let mut clients = Vec::new();

    say(format!("a request every {CALM_GAP:?}"));
    generate_load(&pool, &mut clients, CALM_GAP, PHASE).await;

    say(format!("a request every {SURGE_GAP:?}"));
    generate_load(&pool, &mut clients, SURGE_GAP, PHASE).await;
    assert!(pool.stats().largest <= 4);

    say("retuning: up to 16 threads");
    pool.reconfigure(|settings| {
        settings.core_threads = 4;
        settings.max_threads = 16;
    })?;
    generate_load(&pool, &mut clients, SURGE_GAP, PHASE).await;

    say(format!("a request every {CALM_GAP:?} again"));
    generate_load(&pool, &mut clients, CALM_GAP, PHASE).await;

    say("shutting down");
    pool.shutdown();
    let in_time = clients.len();
    generate_load(&pool, &mut clients, CALM_GAP, 5 * CALM_GAP).await;
    // This wait blocks, so it must stay off the runtime's thread.
    let closing = Arc::clone(&pool);
    let terminated = tokio::task::spawn_blocking(move || closing.await_termination(LONG_PATIENCE));
    assert!(terminated.await?);
    monitor.abort();
    show(pool.stats());

    let mut outcomes = Vec::new();
    for client in clients {
        outcomes.push(client.finish().await?);
    }
    assert!(outcomes[in_time..].iter().all(|&o| o == Outcome::Closed));
    check_totals(&outcomes, pool.stats());
    Ok(())
}

/// How a request ended, as its client saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Served,
    Panicked,
    GaveUpWhileQueued,
    GaveUpWhileRunning,
    Busy,
    Closed,
}

impl Outcome {
    fn implies_a_run(self) -> bool {
        matches!(
            self,
            Self::Served | Self::Panicked | Self::GaveUpWhileRunning
        )
    }
}

/// What happened to a request on the pool's side.
#[derive(Default)]
struct Record {
    runs: AtomicUsize,
    drops: AtomicUsize,
}

struct Request {
    id: u64,
    record: Arc<Record>,
}

impl Request {
    fn handle(self) -> Result<u64, Cancelled> {
        self.record.runs.fetch_add(1, Relaxed);
        // This sleep ends early if the client gives up.
        forkpool::sleep(match self.id {
            HANGING_REQUEST => Duration::MAX,
            PANICKING_REQUEST => panic!("request {} panics on purpose", self.id),
            _ => QUERY_TIME,
        })?;
        Ok(sum(0..100 * self.id))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.record.drops.fetch_add(1, Relaxed);
    }
}

/// Runs on the global fork-join pool, where each half still sees the request's cancellation.
fn sum(numbers: Range<u64>) -> u64 {
    if forkpool::is_cancelled() {
        // Nobody will read the result.
        return 0;
    }
    if numbers.end - numbers.start <= 10_000 {
        return numbers.sum();
    }
    let middle = numbers.start.midpoint(numbers.end);
    let (low, high) = forkpool::join(|| sum(numbers.start..middle), || sum(middle..numbers.end));
    low + high
}

/// The front end: it never blocks, and frees the pool of a request whose client has left.
async fn serve(pool: Arc<ThreadPoolExecutor>, request: Request) -> Result<Outcome> {
    let id = request.id;
    let mut handle = match pool.submit(|| request.handle()) {
        Ok(handle) => handle,
        Err(rejected) if rejected.reason() == RejectReason::Full => return Ok(Outcome::Busy),
        Err(rejected) if rejected.reason() == RejectReason::ShutDown => return Ok(Outcome::Closed),
        Err(rejected) => return Err(rejected.into()),
    };
    let patience = if id % 4 == HANGING_REQUEST % 4 {
        SHORT_PATIENCE
    } else {
        LONG_PATIENCE
    };
    let result = match time::timeout(patience, &mut handle).await {
        Ok(result) => result,
        Err(_) => match handle.cancel() {
            Cancellation::Prevented => return Ok(Outcome::GaveUpWhileQueued),
            Cancellation::Requested => return Ok(Outcome::GaveUpWhileRunning),
            // The answer came at the last moment.
            _ => handle.await,
        },
    };
    match result {
        Ok(answer) => {
            assert_eq!(answer?, 50 * id * (100 * id).saturating_sub(1));
            Ok(Outcome::Served)
        }
        Err(TaskError::Panicked(_)) => Ok(Outcome::Panicked),
        Err(error) => Err(error.into()),
    }
}

struct Client {
    outcome: JoinHandle<Result<Outcome>>,
    record: Arc<Record>,
}

impl Client {
    /// The outcome, checked against the record. The pool must have terminated.
    async fn finish(self) -> Result<Outcome> {
        let outcome = time::timeout(LONG_PATIENCE, self.outcome).await???;
        let runs = usize::from(outcome.implies_a_run());
        assert_eq!(self.record.runs.load(Relaxed), runs, "{outcome:?}");
        assert_eq!(self.record.drops.load(Relaxed), 1, "{outcome:?}");
        Ok(outcome)
    }
}

/// Starts a client every `gap`, whether or not the earlier ones have their answers.
async fn generate_load(
    pool: &Arc<ThreadPoolExecutor>,
    clients: &mut Vec<Client>,
    gap: Duration,
    duration: Duration,
) {
    let mut ticks = time::interval(gap);
    for _ in 0..duration.as_millis() / gap.as_millis() {
        ticks.tick().await;
        let record = Arc::new(Record::default());
        let request = Request {
            id: clients.len() as u64,
            record: Arc::clone(&record),
        };
        let outcome = tokio::spawn(serve(Arc::clone(pool), request));
        clients.push(Client { outcome, record });
    }
    ticks.tick().await;
}

async fn monitor(pool: Arc<ThreadPoolExecutor>) {
    let mut ticks = time::interval(PHASE / 6);
    loop {
        ticks.tick().await;
        show(pool.stats());
    }
}

fn show(stats: Stats) {
    let (threads, queue) = ("#".repeat(stats.threads), "#".repeat(stats.queued));
    let refused = stats.rejected;
    say(format!(
        "threads [{threads:16}]  queue [{queue:CAPACITY$}]  refused {refused}"
    ));
}

fn check_totals(outcomes: &[Outcome], stats: Stats) {
    use Outcome::{Busy, Closed, GaveUpWhileQueued, GaveUpWhileRunning, Panicked};
    let count =
        |wanted: fn(Outcome) -> bool| outcomes.iter().filter(|&&o| wanted(o)).count() as u64;
    assert_eq!(stats.completed, count(Outcome::implies_a_run));
    assert_eq!(stats.rejected, count(|o| matches!(o, Busy | Closed)));
    assert_eq!(stats.panicked, 1);
    assert_eq!(outcomes[PANICKING_REQUEST as usize], Panicked);
    assert!(matches!(
        outcomes[HANGING_REQUEST as usize],
        GaveUpWhileQueued | GaveUpWhileRunning
    ));

    let mut totals = BTreeMap::<Outcome, usize>::new();
    for &outcome in outcomes {
        *totals.entry(outcome).or_default() += 1;
    }
    println!("\n{} requests, one outcome each:", outcomes.len());
    for (outcome, total) in totals {
        println!("{total:>5}  {outcome:?}");
    }
}
