//! The scheduler on a clock that moves only when it is told to. Rules such as S4 are those of
//! `tests/jdk/SEMANTICS.md`, and `tests/schedule` has the tests on the real clock.

mod shutdown;
mod timing;

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::timers::Timers;
use crate::clock::Clock;
use crate::executor::Dispatcher;
use crate::{Executor, ScheduledExecutor, ScheduledExecutorBuilder, TaskError, TaskHandle};

const PATIENCE: Duration = Duration::from_secs(20);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The clock as tasks see it, in milliseconds from the start, and a log for them.
#[derive(Clone)]
struct Probe {
    pool: Arc<Dispatcher<Timers>>,
    start: Instant,
    log: Arc<Mutex<Vec<u64>>>,
}

impl Probe {
    fn spend(&self, millis: u64) {
        self.pool.lifecycle.advance_clock(ms(millis));
    }

    fn log(&self, entry: u64) {
        self.log.lock().unwrap().push(entry);
    }

    fn log_time(&self) {
        self.log((self.pool.lifecycle.config.clock.now() - self.start).as_millis() as u64);
    }
}

struct Rig {
    timer: ScheduledExecutor,
    probe: Probe,
}

impl Rig {
    fn new(threads: usize) -> Self {
        Self::from(ScheduledExecutor::builder().max_threads(threads))
    }

    fn from(mut builder: ScheduledExecutorBuilder) -> Self {
        builder.config.clock = Clock::manual();
        let mut timer = builder.build().unwrap();
        // So that a failed test ends, whatever state its workers are in.
        timer.detached = true;
        let probe = Probe {
            pool: Arc::clone(&timer.dispatcher),
            start: timer.now(),
            log: Arc::default(),
        };
        Self { timer, probe }
    }

    /// Moves the clock, waits until all that is due has run, and takes what that logged.
    #[track_caller]
    fn pass(&self, millis: u64) -> Vec<u64> {
        self.probe.spend(millis);
        assert!(self.await_idle(PATIENCE), "{:?}", self.stats());
        self.probe.log.lock().unwrap().split_off(0)
    }

    /// A task that logs `id`.
    fn marker(&self, id: u64) -> impl Fn() + Send + use<> {
        let probe = self.probe.clone();
        move || probe.log(id)
    }

    /// A task that logs when it starts. Its runs take these times, and later ones none.
    fn lasting<const N: usize>(&self, lengths: [u64; N]) -> impl FnMut() + Send + use<N> {
        let (probe, mut lengths) = (self.probe.clone(), lengths.into_iter());
        move || {
            probe.log_time();
            probe.spend(lengths.next().unwrap_or(0));
        }
    }

    /// How many closures from `marker` and `lasting` have not been dropped.
    fn live_closures(&self) -> usize {
        Arc::strong_count(&self.probe.log) - 1
    }
}

impl Deref for Rig {
    type Target = ScheduledExecutor;

    fn deref(&self) -> &ScheduledExecutor {
        &self.timer
    }
}

/// The result of a task that must have ended already.
#[track_caller]
fn outcome<T>(handle: TaskHandle<T>) -> Result<T, TaskError> {
    handle.join_timeout(Duration::ZERO).expect("it has ended")
}
