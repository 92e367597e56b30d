//! Overloads a pool of 2 core threads, 4 at most and a queue of 10, under each rejection policy in
//! turn. The timeline shows it fill, grow, overflow and shrink.
//!
//! ```text
//! cargo run --example custom_pool
//! ```

mod common;

use std::error::Error;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{
    Executor, Queue, RejectReason, Rejection, TaskError, TaskHandle, ThreadPoolExecutor,
};

use common::say;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const CORE_THREADS: usize = 2;
const MAX_THREADS: usize = 4;
const CAPACITY: usize = 10;
const KEEP_ALIVE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(60);

const OLDEST_QUEUED: usize = CORE_THREADS + 1;
const ONE_TOO_MANY: usize = MAX_THREADS + CAPACITY + 1;

/// What became of a task that the pool's own threads did not run.
#[derive(Debug, PartialEq)]
enum Overflow {
    Refused { task: usize },
    Discarded { task: usize },
    RanElsewhere { task: usize, thread: String },
}

fn main() -> Result {
    use Overflow::{Discarded, RanElsewhere, Refused};
    let task = ONE_TOO_MANY;

    assert_eq!(overload(Rejection::Abort)?, [Refused { task }]);

    let thread = thread_name();
    let overflow = overload(Rejection::CallerRuns)?;
    assert_eq!(overflow, [RanElsewhere { task, thread }]);

    assert_eq!(overload(Rejection::Discard)?, [Discarded { task }]);

    let overflow = overload(Rejection::DiscardOldest)?;
    assert_eq!(
        overflow,
        [Discarded {
            task: OLDEST_QUEUED
        }]
    );

    let thread = "reserve".to_owned();
    let reserve = ThreadPoolExecutor::builder()
        .thread_name(|_| "reserve".to_owned())
        .build()?;
    let pass_on = Rejection::custom(move |rejected| reserve.execute_task(rejected.into_task()));
    assert_eq!(overload(pass_on)?, [RanElsewhere { task, thread }]);
    Ok(())
}

/// Submits one task more than the pool can hold.
fn overload(policy: Rejection) -> Result<Vec<Overflow>> {
    println!("Rejection::{policy:?}");
    let pool = ThreadPoolExecutor::builder()
        .core_threads(CORE_THREADS)
        .max_threads(MAX_THREADS)
        .keep_alive(KEEP_ALIVE)
        .queue(Queue::bounded(CAPACITY))
        .rejection(policy)
        .thread_name(|index| format!("worker-{index}"))
        .build()?;

    // No task of these ends while the gate is closed.
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().expect("the lock is new");
    let mut handles = fill(&pool, &gate)?;

    let mut overflow = Vec::new();
    match pool.submit(thread_name) {
        Ok(handle) => handles.push(handle),
        Err(rejected) => {
            assert_eq!(rejected.reason(), RejectReason::Full);
            overflow.push(Overflow::Refused { task: ONE_TOO_MANY });
        }
    }
    show(&pool, &format!("task {ONE_TOO_MANY} meets the policy"));

    drop(closed);
    for (task, handle) in (1..).zip(handles) {
        match handle.join() {
            Ok(thread) if thread.starts_with("worker-") => {}
            Ok(thread) => overflow.push(Overflow::RanElsewhere { task, thread }),
            Err(TaskError::Discarded) => overflow.push(Overflow::Discarded { task }),
            Err(error) => return Err(error.into()),
        }
    }
    show(&pool, &format!("all done but for {overflow:?}"));

    watch_it_shrink(&pool);
    println!();
    Ok(overflow)
}

/// Fills the core threads, then the queue, then the extra threads: Java's order of admission.
fn fill(pool: &ThreadPoolExecutor, gate: &Arc<RwLock<()>>) -> Result<Vec<TaskHandle<String>>> {
    let mut handles = Vec::new();
    let mut submit = |count, effect| -> Result<_> {
        for gate in vec![Arc::clone(gate); count] {
            handles.push(pool.submit(move || {
                drop(gate.read());
                thread_name()
            })?);
        }
        show(pool, &format!("{count} tasks {effect}"));
        Ok(pool.stats())
    };
    let stats = submit(CORE_THREADS, "start the core threads")?;
    assert_eq!((stats.threads, stats.queued), (CORE_THREADS, 0));
    let stats = submit(CAPACITY, "fill the queue")?;
    assert_eq!((stats.threads, stats.queued), (CORE_THREADS, CAPACITY));
    let stats = submit(MAX_THREADS - CORE_THREADS, "start extra threads")?;
    assert_eq!((stats.threads, stats.queued), (MAX_THREADS, CAPACITY));
    Ok(handles)
}

fn watch_it_shrink(pool: &ThreadPoolExecutor) {
    let start = Instant::now();
    while pool.stats().threads > CORE_THREADS {
        assert!(start.elapsed() < PATIENCE, "the extra threads stayed");
        thread::sleep(KEEP_ALIVE / 10);
    }
    show(pool, "the extra threads have retired");
    thread::sleep(KEEP_ALIVE);
    show(pool, "the core threads stay");
    assert_eq!(pool.stats().threads, CORE_THREADS);
}

fn show(pool: &ThreadPoolExecutor, event: &str) {
    let stats = pool.stats();
    let (threads, queue) = ("#".repeat(stats.threads), "#".repeat(stats.queued));
    say(format!(
        "threads [{threads:MAX_THREADS$}]  queue [{queue:CAPACITY$}]  {event}"
    ));
}

fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}
