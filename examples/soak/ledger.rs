//! Accounting for every task: it ran, or there is a reason why it did not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{fmt, thread};

use fastrand::Rng;
use forkpool::{Executor, Rejected, TaskError, TaskHandle};

use crate::pools::{Kind, Pool};
use crate::work::{self, Helpers};

/// What a task's closure reports.
#[derive(Default)]
struct Record {
    runs: AtomicU32,
    drops: AtomicU32,
    saw_cancellation: AtomicBool,
}

/// The closure's share of a record.
struct Pen(Arc<Record>);

impl Drop for Pen {
    fn drop(&mut self) {
        self.0.drops.fetch_add(1, SeqCst);
    }
}

enum Submission {
    Detached,
    Once(TaskHandle<()>),
    Periodic(TaskHandle<()>),
    Refused,
}

pub struct Entry {
    record: Arc<Record>,
    submission: Submission,
    pool: Pool,
    panics: bool,
    cancelled: bool,
}

impl Entry {
    pub fn submit(pool: &Pool, helpers: &'static Helpers, rng: &mut Rng) -> Self {
        let (record, seed) = (Arc::<Record>::default(), rng.u64(..));
        let scheduled = matches!(pool.kind, Kind::Scheduled(_));
        // A scheduled pool of the preset would print each panic that has no reader.
        let (way, delay) = (rng.u8(..4), Duration::from_micros(rng.u64(1..3000)));
        let panics = rng.u8(..10) == 0 && !(scheduled && way < 2);
        let pen = Pen(Arc::clone(&record));
        let task = move || {
            pen.0.runs.fetch_add(1, SeqCst);
            let saw_cancellation = work::run(seed, helpers);
            pen.0.saw_cancellation.fetch_or(saw_cancellation, SeqCst);
            if panics {
                work::planned_panic();
            }
        };
        let submission: Result<_, Rejected> = match (way, &pool.kind) {
            (0, _) => pool.executor().execute(task).map(|()| Submission::Detached),
            (1, Kind::Scheduled(timer)) => {
                let series = timer.schedule_with_fixed_delay(delay, delay, task);
                series.map(Submission::Periodic)
            }
            (2, Kind::Scheduled(timer)) => timer.schedule(delay, task).map(Submission::Once),
            _ => pool.executor().submit(task).map(Submission::Once),
        };
        Self {
            record,
            submission: submission.unwrap_or(Submission::Refused),
            pool: pool.clone(),
            panics,
            cancelled: false,
        }
    }

    pub fn cancel(&mut self) {
        if let Submission::Once(handle) | Submission::Periodic(handle) = &self.submission {
            handle.cancel();
            self.cancelled = true;
        }
    }

    /// Waits until the closure is gone, or a series has begun. It polls, so as not to help the pool.
    pub fn await_end(&self) {
        let periodic = matches!(self.submission, Submission::Periodic(_));
        let has_begun = || periodic && self.record.runs.load(SeqCst) > 0;
        while self.record.drops.load(SeqCst) == 0 && !has_begun() {
            thread::sleep(Duration::from_micros(100));
        }
    }

    /// Checks the task's fate, once its pool has terminated.
    pub fn settle(self, totals: &mut Totals) {
        let (runs, stopped) = (
            self.record.runs.load(SeqCst),
            self.pool.stopped.load(SeqCst),
        );
        assert_eq!(
            self.record.drops.load(SeqCst),
            1,
            "a closure is dropped once"
        );
        let periodic = matches!(self.submission, Submission::Periodic(_));
        assert!(runs <= 1 || periodic, "a task ran twice");
        let asked_to_stop = self.cancelled || stopped || periodic;
        assert!(
            asked_to_stop || !self.record.saw_cancellation.load(SeqCst),
            "a stray cancellation"
        );

        let may_be_dropped = stopped || self.pool.discards;
        let (total, consistent) = match self.submission {
            Submission::Refused => (&mut totals.refused, runs == 0),
            Submission::Detached if runs == 1 => (&mut totals.ran, true),
            Submission::Detached => (&mut totals.dropped, may_be_dropped),
            Submission::Periodic(handle) => (&mut totals.series, handle.join().is_err()),
            Submission::Once(handle) => match handle.join() {
                Ok(()) => (&mut totals.ran, runs == 1 && !self.panics),
                Err(TaskError::Panicked(_)) => (&mut totals.panicked, runs == 1 && self.panics),
                Err(TaskError::Cancelled) => (&mut totals.cancelled, self.cancelled),
                Err(TaskError::ShutDown | TaskError::Discarded) => {
                    (&mut totals.dropped, runs == 0 && may_be_dropped)
                }
                Err(other) => panic!("unexpected outcome: {other}"),
            },
        };
        *total += 1;
        assert!(
            consistent,
            "a task that ran {runs} times has the wrong outcome; {}",
            self.pool
        );
    }
}

#[derive(Default)]
pub struct Totals {
    ran: u64,
    panicked: u64,
    cancelled: u64,
    refused: u64,
    dropped: u64,
    series: u64,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            ran,
            panicked,
            cancelled,
            refused,
            dropped,
            series,
        } = self;
        write!(
            f,
            "tasks: {ran} ran, {panicked} panicked, {cancelled} cancelled, {refused} refused, \
             {dropped} dropped by policy or shutdown_now, {series} periodic"
        )
    }
}
