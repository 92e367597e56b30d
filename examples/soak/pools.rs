//! Pools of every kind, with random settings.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use forkpool::{
    Executor, Publishing, Queue, Rejection, ScheduledExecutor, SpawnOrder, ThreadPool,
    ThreadPoolBuilder, ThreadPoolExecutor, executors,
};

const MAX_SIZE: usize = 8;

#[derive(Clone)]
pub enum Kind {
    Plain(Arc<ThreadPool>),
    Elastic(Arc<ThreadPool>),
    Executor(Arc<ThreadPoolExecutor>),
    Scheduled(Arc<ScheduledExecutor>),
}

#[derive(Clone)]
pub struct Pool {
    pub kind: Kind,
    /// Whether its rejection policy drops tasks.
    pub discards: bool,
    /// Set before `shutdown_now` is called.
    pub stopped: Arc<AtomicBool>,
}

fn keep_alive(rng: &mut Rng) -> Duration {
    Duration::from_micros([1, 100, 2000, 60_000_000][rng.usize(..4)])
}

impl Pool {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            discards: false,
            stopped: Arc::default(),
        }
    }

    pub fn random(rng: &mut Rng) -> Self {
        let size = rng.usize(1..=MAX_SIZE);
        let fork_join = ThreadPoolBuilder::new()
            .num_threads(size)
            .publishing([Publishing::OnDemand, Publishing::Eager][rng.usize(..2)])
            .spawn_order([SpawnOrder::Lifo, SpawnOrder::Fifo][rng.usize(..2)])
            .max_spare_threads([0, 2, 64][rng.usize(..3)])
            .panic_handler(drop);
        Self::new(match rng.u8(..7) {
            0 | 1 => Kind::Plain(fork_join.build().unwrap().into()),
            2 | 3 => Kind::Elastic(
                fork_join
                    .keep_alive(keep_alive(rng))
                    .build()
                    .unwrap()
                    .into(),
            ),
            4 => Kind::Scheduled(executors::scheduled(size).into()),
            _ => return Self::random_executor(size, rng),
        })
    }

    fn random_executor(size: usize, rng: &mut Rng) -> Self {
        let queue = match rng.u8(..4) {
            0 => Queue::unbounded(),
            1 => Queue::priority(),
            2 => Queue::synchronous(),
            _ => Queue::bounded(rng.usize(1..20)),
        };
        let rejection = match rng.u8(..4) {
            0 => Rejection::Abort,
            1 => Rejection::CallerRuns,
            2 => Rejection::Discard,
            _ => Rejection::DiscardOldest,
        };
        let discards = matches!(rejection, Rejection::Discard | Rejection::DiscardOldest);
        let executor = ThreadPoolExecutor::builder()
            .core_threads(rng.usize(0..=size))
            .max_threads(size)
            .keep_alive(keep_alive(rng))
            .queue(queue)
            .rejection(rejection)
            .panic_handler(drop);
        Self {
            discards,
            ..Self::new(Kind::Executor(executor.build().unwrap().into()))
        }
    }

    pub fn executor(&self) -> &dyn Executor {
        match &self.kind {
            Kind::Plain(pool) | Kind::Elastic(pool) => pool,
            Kind::Executor(pool) => pool,
            Kind::Scheduled(pool) => pool,
        }
    }

    pub fn resize(&self, rng: &mut Rng) {
        match &self.kind {
            Kind::Elastic(pool) => {
                let size = rng.usize(1..=pool.current_num_threads());
                pool.set_parallelism(size).unwrap();
            }
            Kind::Executor(pool) => {
                let max = rng.usize(1..=MAX_SIZE);
                let (core, keep_alive) = (rng.usize(0..=max), keep_alive(rng));
                let resized = pool.reconfigure(|settings| {
                    settings.core_threads = core;
                    settings.max_threads = max;
                    settings.keep_alive = keep_alive;
                });
                resized.unwrap();
            }
            Kind::Plain(_) | Kind::Scheduled(_) => {}
        }
    }

    pub fn shut_down(&self, rng: &mut Rng) {
        if rng.u8(..3) > 0 {
            return self.executor().shutdown();
        }
        self.stopped.store(true, SeqCst);
        self.executor().shutdown_now();
    }

    pub fn await_termination(&self) {
        assert!(self.executor().await_termination(Duration::MAX));
        let stats = self.executor().stats();
        assert_eq!((stats.threads, stats.queued), (0, 0));
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::Plain(_) => "plain",
            Kind::Elastic(_) => "elastic",
            Kind::Executor(_) => "executor",
            Kind::Scheduled(_) => "scheduled",
        };
        let pool = self.executor();
        write!(f, "{kind}, {:?}: {:?}", pool.run_state(), pool.stats())
    }
}
