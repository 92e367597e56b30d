//! A tour of the ready-made pools in `executors`, which prints which thread ran what, and when.
//!
//! ```text
//! cargo run --example presets
//! ```

mod common;

use std::collections::HashSet;
use std::error::Error;
use std::sync::{Arc, Barrier, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use forkpool::{Executor, executors};

use common::say;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const STEP: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result {
    fixed()?;
    single()?;
    cached()?;
    scheduled()?;
    work_stealing()?;
    work_stealing_with()
}

fn fixed() -> Result {
    println!("fixed(3): six tasks share three threads");
    let pool = executors::fixed(3);
    let threads = run_batch(&pool, 6, || thread::sleep(STEP))?;
    assert_eq!(threads.len(), 3);
    Ok(())
}

fn single() -> Result {
    println!("\nsingle(): one task at a time, in order");
    let pool = executors::single();
    let (done, order) = mpsc::channel();
    for number in 1..=4 {
        let done = done.clone();
        pool.execute(move || {
            say(format!("task {number}"));
            done.send(number).expect("the receiver outlives the tasks");
        })?;
    }
    // Dropping an executor waits for its tasks.
    drop(pool);
    assert!(order.try_iter().eq(1..=4));
    Ok(())
}

fn cached() -> Result {
    println!("\ncached(): four tasks that wait for each other get a thread each");
    let pool = executors::cached();
    let everyone = Arc::new(Barrier::new(4));
    let first = run_batch(&pool, 4, move || {
        everyone.wait();
    })?;
    assert_eq!(first.len(), 4);

    assert!(pool.await_idle(PATIENCE));
    say("later tasks reuse those threads");
    let later = run_batch(&pool, 2, || thread::sleep(STEP))?;
    assert!(later.is_subset(&first));
    Ok(())
}

fn scheduled() -> Result {
    println!("\nscheduled(1): each task runs when it is due, and no sooner");
    let timer = executors::scheduled(1);
    let start = Instant::now();
    say("scheduling three tasks, the latest first");
    let mut handles = Vec::new();
    for delay in [3 * STEP, 2 * STEP, STEP] {
        handles.push(timer.schedule(delay, move || {
            say(format!("due after {delay:?}"));
            assert!(start.elapsed() >= delay);
        })?);
    }
    for handle in handles {
        handle.join()?;
    }
    Ok(())
}

fn work_stealing() -> Result {
    println!("\nwork_stealing(): one task splits itself among the processors");
    let pool = executors::work_stealing();
    assert_eq!(pool.stats().threads, 0, "no thread before there is work");
    let numbers: Vec<u64> = (1..=800).collect();
    assert_eq!(pool.submit(move || sum(&numbers))?.join()?, 800 * 801 / 2);
    Ok(())
}

fn sum(numbers: &[u64]) -> u64 {
    if numbers.len() <= 100 {
        say(format!("adding 100 numbers from {}", numbers[0]));
        // This stands for real work, and gives the other workers time to steal.
        thread::sleep(STEP);
        return numbers.iter().sum();
    }
    let (front, back) = numbers.split_at(numbers.len() / 2);
    let (front, back) = forkpool::join(|| sum(front), || sum(back));
    front + back
}

fn work_stealing_with() -> Result {
    println!("\nwork_stealing_with(2): while one half of a join is stuck, the other is stolen");
    let pool = executors::work_stealing_with(2);
    let both = Barrier::new(2);
    let half = |name| {
        say(name);
        both.wait();
        forkpool::current_thread_index()
    };
    let (left, right) = pool.join(|| half("left half"), || half("right half"));
    assert_ne!(left, right);
    Ok(())
}

/// Runs `work` as `count` tasks on any kind of pool, and returns the threads that ran them.
fn run_batch(
    pool: &dyn Executor,
    count: usize,
    work: impl Fn() + Clone + Send + 'static,
) -> Result<HashSet<ThreadId>> {
    let tasks = (1..=count).map(|number| {
        let work = work.clone();
        move || {
            say(format!("task {number}"));
            work();
            thread::current().id()
        }
    });
    let threads = pool.invoke_all(tasks)?;
    threads.into_iter().map(|thread| Ok(thread?)).collect()
}
