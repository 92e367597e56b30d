//! A search service on one pool: tokio takes the requests, queries go first, and indexing uses what is left.
//!
//! ```text
//! cargo run --release --example search_service
//! ```
//!
//! Indexing never stops, and would keep every core busy by itself. Some queries would never end: a deadline
//! stops them, or a client that gives up, or a token that keeps the hits so far. Then a disk hangs, and every
//! worker with it. The service still answers at its deadline, sheds load, and prints a dump that says why. At the
//! end the exported metrics are checked against what the clients saw.

mod common;

use std::error::Error;
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock, mpsc};
use std::time::{Duration, Instant};

use forkpool::{
    CancelToken, Executor, Group, Priority, RejectReason, Rejected, Stats, Task, TaskError,
    TaskHandle, ThreadPool, is_cancelled, parallel,
};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time;

use common::say;

type Result<T = (), E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

const DOCUMENTS: u64 = 20_000;
const TERMS: u64 = 50;
const CLIENTS: u64 = 4;
const QUERIES_PER_CLIENT: u64 = 25;
const MAX_QUEUED: u64 = 64;
/// By how many queries a burst exceeds the queue.
const EXCESS: u64 = 10;
const SHORT_PATIENCE: Duration = Duration::from_millis(20);
const LONG_PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    runtime.block_on(run())
}

async fn run() -> Result {
    let pool = ThreadPool::builder().measure_time(true).build()?;
    let queries = pool.group().name("queries").priority(Priority::High);
    let indexing = pool.group().name("indexing").priority(Priority::Low);
    let service = Arc::new(Service {
        queries: queries.max_queued(MAX_QUEUED as usize).build()?,
        indexing: indexing.build()?,
        index: RwLock::new(Arc::new(Index::build())),
        rebuilds: AtomicU64::new(0),
    });
    let stop_indexing = CancelToken::new();
    service.index_until(stop_indexing.clone());

    let mut clients = JoinSet::new();
    for client in 0..CLIENTS {
        clients.spawn(ask_questions(Arc::clone(&service), client));
    }
    let slowest = (clients.join_all().await.into_iter())
        .try_fold(Duration::ZERO, |all, one| one.map(|one| all.max(one)))?;
    say(format!(
        "every query is answered, the slowest in {slowest:.1?}"
    ));

    let late = service.query("endless", SHORT_PATIENCE, |index| index.search_for_ever(0))?;
    let late = late.await.expect_err("it never ends");
    assert!(matches!(late, TaskError::TimedOut));
    say(format!("a deadline: {late}"));

    let unwanted = service.query("unwanted", LONG_PATIENCE, |index| index.search_for_ever(0))?;
    assert!(time::timeout(SHORT_PATIENCE, unwanted).await.is_err());
    say("a client gives up, which stops its query");

    let partial = service.query("partial", LONG_PATIENCE, |index| {
        let token = CancelToken::new().with_timeout(SHORT_PATIENCE);
        token.run(|| index.search_for_ever(0))
    });
    let partial = partial?.await?;
    assert!(partial >= DOCUMENTS / TERMS);
    say(format!(
        "a token's time-out keeps the {partial} hits so far"
    ));

    outlast_a_hung_disk(&pool, &service).await?;

    while service.rebuilds.load(Relaxed) == 0 {
        time::sleep(Duration::from_millis(1)).await;
    }
    stop_indexing.cancel();
    pool.shutdown();
    time::timeout(LONG_PATIENCE, pool.terminated()).await?;
    say("terminated");

    let metrics = service.metrics();
    print!("{metrics}");
    let submitted =
        CLIENTS * QUERIES_PER_CLIENT + 4 + pool.current_num_threads() as u64 + MAX_QUEUED;
    for expected in [
        &format!(r#"forkpool_submitted_total{{group="queries"}} {submitted}"#),
        r#"forkpool_timed_out_total{group="queries"} 2"#,
        r#"forkpool_cancelled_total{group="queries"} 1"#,
        &format!(r#"forkpool_rejected_total{{group="queries"}} {EXCESS}"#),
        r#"forkpool_submitted_total{group="indexing"} 1"#,
    ] {
        assert!(metrics.lines().any(|line| line == expected), "{expected}");
    }
    Ok(())
}

async fn outlast_a_hung_disk(pool: &ThreadPool, service: &Service) -> Result {
    // Each read of the disk lasts until its sender is dropped.
    let (mut disk, mut answers) = (Vec::new(), Vec::new());
    for _ in 0..pool.current_num_threads() {
        let ((start, started), (sender, read)) = (oneshot::channel(), mpsc::channel::<()>());
        answers.push(
            service.query("reads the disk", LONG_PATIENCE, move |index| {
                _ = (start.send(()), read.recv());
                index.search(0)
            })?,
        );
        started.await?;
        disk.push(sender);
    }
    let late = service.query("late", SHORT_PATIENCE, |index| index.search(0))?;
    assert!(matches!(late.await, Err(TaskError::TimedOut)));
    say("every worker is stuck, and a query is still answered at its deadline");

    let mut shed = 0;
    for _ in 0..MAX_QUEUED + EXCESS {
        match service.query("burst", LONG_PATIENCE, |index| index.search(0)) {
            Ok(answer) => answers.push(answer),
            Err(rejected) if rejected.reason() == RejectReason::Full => shed += 1,
            Err(rejected) => return Err(rejected.into()),
        }
    }
    assert_eq!(shed, EXCESS);
    say(format!(
        "a burst fills the queue, and {shed} queries are shed"
    ));

    let dump = pool.dump();
    println!("{dump}");
    let stuck = (dump.groups.iter().flat_map(|group| &group.workers))
        .filter(|worker| worker.tag.as_deref() == Some("reads the disk"));
    assert_eq!(stuck.count(), disk.len());

    drop(disk);
    for answer in answers {
        assert_eq!(answer.await?, DOCUMENTS / TERMS);
    }
    say("the disk is back, and the queue is served");
    Ok(())
}

/// Returns the longest that it has waited for an answer.
async fn ask_questions(service: Arc<Service>, client: u64) -> Result<Duration> {
    let mut slowest = Duration::ZERO;
    for question in 0..QUERIES_PER_CLIENT {
        let (term, start) = ((client + question) % TERMS, Instant::now());
        let hits = service.query(format!("term {term}"), LONG_PATIENCE, move |index| {
            index.search(term)
        })?;
        assert_eq!(hits.await?, DOCUMENTS / TERMS);
        slowest = slowest.max(start.elapsed());
        time::sleep(Duration::from_millis(5)).await;
    }
    Ok(slowest)
}

struct Service {
    queries: Group,
    indexing: Group,
    /// The lock is held only to swap or clone the pointer, and so never across a fork.
    index: RwLock<Arc<Index>>,
    rebuilds: AtomicU64,
}

impl Service {
    /// Fails at once if too many queries wait. Dropping the handle stops the search.
    fn query(
        &self,
        label: impl Into<String>,
        patience: Duration,
        search: impl FnOnce(&Index) -> u64 + Send + 'static,
    ) -> Result<TaskHandle<u64>, Rejected> {
        let index = Arc::clone(&self.index.read().unwrap());
        let (task, handle) = Task::with_handle(move || search(&index));
        let deadline = Instant::now() + patience;
        (self.queries).execute_task(task.tagged(label.into()).deadline(deadline))?;
        Ok(handle.cancel_on_drop())
    }

    fn index_until(self: &Arc<Self>, stop: CancelToken) {
        let service = Arc::clone(self);
        self.indexing.spawn(move || {
            while !stop.is_cancelled() {
                let fresh = Arc::new(Index::build());
                *service.index.write().unwrap() = fresh;
                service.rebuilds.fetch_add(1, Relaxed);
            }
        });
    }

    /// In Prometheus's text format.
    fn metrics(&self) -> String {
        type Reading = fn(&Stats) -> f64;
        const METRICS: [(&str, Reading); 7] = [
            ("queued", |stats| stats.queued as f64),
            ("submitted_total", |stats| stats.submitted as f64),
            ("rejected_total", |stats| stats.rejected as f64),
            ("timed_out_total", |stats| stats.timed_out as f64),
            ("cancelled_total", |stats| stats.cancelled as f64),
            ("busy_seconds_total", |stats| stats.busy_time.as_secs_f64()),
            ("queue_wait_seconds_total", |stats| {
                stats.queue_wait.as_secs_f64()
            }),
        ];
        let groups = [
            ("queries", self.queries.stats()),
            ("indexing", self.indexing.stats()),
        ];
        let mut text = String::new();
        for (name, read) in METRICS {
            for (group, stats) in &groups {
                writeln!(
                    text,
                    r#"forkpool_{name}{{group="{group}"}} {}"#,
                    read(stats)
                )
                .unwrap();
            }
        }
        text
    }
}

/// The one term of each document.
struct Index(Vec<u64>);

impl Index {
    fn build() -> Self {
        Self(parallel::map(0..DOCUMENTS, |document| {
            let text = format!("document {document} is about {}", document % TERMS);
            let last_word = text.rsplit(' ').next().expect("there is a word");
            last_word.parse().expect("it is a number")
        }))
    }

    fn search(&self, term: u64) -> u64 {
        let count = |hits, found: &u64| hits + u64::from(*found == term);
        parallel::reduce(&self.0[..], || 0, count, |left, right| left + right)
    }

    /// Stands for a search of more shards than there is time for.
    fn search_for_ever(&self, term: u64) -> u64 {
        let mut hits = self.search(term);
        while !is_cancelled() {
            hits += self.search(term);
        }
        hits
    }
}
