//! One timer thread keeps a heartbeat, retries with back-off, and times out a task that hangs. It
//! hands the slow work to another executor, so the heartbeat never waits for it.
//!
//! ```text
//! cargo run --example scheduled
//! ```

mod common;

use std::error::Error;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{Executor, Rejected, ScheduledExecutor, TaskError, TaskHandle, ThreadPoolExecutor};

use common::say;

type Result<T = (), E = Box<dyn Error>> = std::result::Result<T, E>;

const BEAT: Duration = Duration::from_millis(100);
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const MAX_ATTEMPTS: u32 = 6;
/// The attempt at which the imaginary server answers.
const LUCKY_ATTEMPT: u32 = 4;
const TIME_LIMIT: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(60);

struct Pools {
    timer: ScheduledExecutor,
    workers: Box<dyn Executor>,
}

fn main() -> Result {
    let timer = ScheduledExecutor::builder().thread_name(|_| "timer".to_owned());
    let workers = ThreadPoolExecutor::builder().thread_name(|index| format!("worker-{index}"));
    let pools = Arc::new(Pools {
        timer: timer.build()?,
        workers: Box::new(workers.build()?),
    });

    say("starting the heartbeat");
    let (start, (beat, beats)) = (Instant::now(), mpsc::channel());
    let heartbeat = pools.timer.schedule_at_fixed_rate(BEAT, BEAT, move || {
        say("heartbeat");
        beat.send(start.elapsed()).expect("main is listening");
    })?;

    retry_with_back_off(&pools)?;
    time_out(&pools)?;

    heartbeat.cancel();
    // Cancelling drops the closure and its sender, which ends this iterator.
    let beats: Vec<Duration> = beats.iter().collect();
    say(format!("stopped the heartbeat after {} beats", beats.len()));
    // Tasks run in the order of their times, so these were all ahead of the time-out.
    assert!(BEAT * beats.len() as u32 >= TIME_LIMIT);
    assert!((1..).zip(beats).all(|(number, at)| at >= number * BEAT));
    Ok(())
}

fn retry_with_back_off(pools: &Arc<Pools>) -> Result {
    let (start, (report, outcome)) = (Instant::now(), mpsc::channel());
    let retry = Retry {
        pools: Arc::clone(pools),
        attempt: 1,
        pause: FIRST_PAUSE,
        report,
    };
    retry.schedule()?;
    assert_eq!(outcome.recv_timeout(PATIENCE)?, Ok(LUCKY_ATTEMPT));
    assert!(start.elapsed() >= FIRST_PAUSE * (2u32.pow(LUCKY_ATTEMPT) - 1));
    Ok(())
}

/// An attempt that schedules the next if it fails. No thread is held during the pauses.
struct Retry {
    pools: Arc<Pools>,
    attempt: u32,
    pause: Duration,
    /// If a pool refuses the attempt, this is dropped with it, which also wakes the receiver.
    report: mpsc::Sender<Result<u32, &'static str>>,
}

impl Retry {
    fn schedule(self) -> Result<(), Rejected> {
        let (pools, pause) = (Arc::clone(&self.pools), self.pause);
        let hand_over = move || Arc::clone(&self.pools).workers.execute(|| self.run());
        pools.timer.schedule(pause, hand_over).map(drop)
    }

    fn run(mut self) {
        let attempt = self.attempt;
        match connect(attempt) {
            Err(error) if attempt < MAX_ATTEMPTS => {
                self.attempt += 1;
                self.pause *= 2;
                say(format!("attempt {attempt}: {error}; wait {:?}", self.pause));
                if let Err(rejected) = self.schedule() {
                    say(rejected);
                }
            }
            last => {
                say(format!("attempt {attempt}: {last:?}"));
                let outcome = last.map(|_| attempt);
                self.report.send(outcome).expect("main is listening");
            }
        }
    }
}

fn connect(attempt: u32) -> Result<&'static str, &'static str> {
    thread::sleep(Duration::from_millis(10));
    if attempt < LUCKY_ATTEMPT {
        Err("connection refused")
    } else {
        Ok("connected")
    }
}

fn time_out(pools: &Pools) -> Result {
    let quick = pools.workers.submit(|| 42)?;
    assert_eq!(join_or_cancel(quick, &pools.timer, PATIENCE)?, 42);
    say("a quick task beat its time limit");

    let start = Instant::now();
    let stuck = pools.workers.submit(|| {
        say(format!("a task hangs, with a limit of {TIME_LIMIT:?}"));
        // Unlike the standard one, this sleep ends when the task is cancelled.
        if let Err(cancelled) = forkpool::sleep(Duration::MAX) {
            say(cancelled);
        }
    })?;
    let error = join_or_cancel(stuck, &pools.timer, TIME_LIMIT).expect_err("it never ends");
    assert!(matches!(error.downcast_ref(), Some(TaskError::Cancelled)));
    assert!(start.elapsed() >= TIME_LIMIT);
    assert!(pools.workers.await_idle(PATIENCE), "its thread is free");
    Ok(())
}

/// Waits for `task`, which `timer` cancels if it takes longer than `limit`.
fn join_or_cancel<T>(task: TaskHandle<T>, timer: &ScheduledExecutor, limit: Duration) -> Result<T> {
    let canceller = task.canceller();
    let alarm = timer.schedule(limit, move || {
        say("time is up");
        canceller.cancel();
    })?;
    let outcome = task.join();
    alarm.cancel();
    Ok(outcome?)
}
