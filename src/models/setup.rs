//! Fork-join pools for the models, in the state in which a race begins.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::unexplored;
use crate::clock::Deadline;
use crate::job::latch::Latch;
use crate::job::{Class, Work};
use crate::lifecycle::{AttachUntil, Config, Limits, Look, Source, Spawner, WorkerState};
use crate::runtime::{Job, Limit, Registry, Settings, Wait, Worker};
use crate::sync::thread::{self, JoinHandle};
use crate::sys::barrier;
use crate::{Publishing, SpawnOrder, ThreadPool};

pub(super) struct Setup {
    config: Config,
    limits: Limits,
    publishing: Publishing,
    caller_joins: bool,
    adopted: usize,
}

/// No spares, and a keep-alive so long that a slow machine cannot change a schedule.
pub(super) fn workers(count: usize) -> Setup {
    Setup {
        config: Config {
            slots: count,
            ..Config::default()
        },
        limits: Limits {
            keep: count,
            max: count,
            keep_alive: Duration::MAX,
        },
        publishing: Publishing::OnDemand,
        caller_joins: false,
        adopted: 0,
    }
}

/// They start on demand, and retire as soon as they would park.
pub(super) fn fleeting_workers(count: usize) -> Setup {
    let mut setup = workers(count);
    (setup.limits.keep, setup.limits.keep_alive) = (0, Duration::ZERO);
    setup
}

/// Every start of a thread fails.
pub(super) fn missing_workers(count: usize) -> Setup {
    let mut setup = fleeting_workers(count);
    setup.config.spawner = Spawner::Custom(Box::new(|_| Err(io::ErrorKind::WouldBlock.into())));
    setup
}

impl Setup {
    /// Keeps the first slots for the model's own threads, which saves the schedules that it takes to get
    /// a job to a worker.
    pub(super) fn adopted(self, adopted: usize) -> Self {
        Self { adopted, ..self }
    }

    pub(super) fn spares(mut self, spares: usize) -> Self {
        self.config.spares = spares;
        self
    }

    pub(super) fn caller_joins(mut self) -> Self {
        self.caller_joins = true;
        self
    }

    pub(super) fn publishing(self, publishing: Publishing) -> Self {
        Self { publishing, ..self }
    }

    /// The pool's threads have parked, and the barrier is ready if the pool uses it.
    pub(super) fn build(self) -> Arc<ThreadPool> {
        unexplored(|| {
            if self.publishing == Publishing::OnDemand {
                barrier::register();
            }
            let settings = Settings {
                publishing: self.publishing,
                spawn_order: SpawnOrder::Lifo,
                caller_joins: self.caller_joins,
            };
            let registry = Registry::new(self.config, self.limits, settings);
            let lifecycle = &registry.lifecycle;
            for slot in 0..self.adopted {
                lifecycle.adopt(slot);
                registry.slots.get_or_create(slot);
            }
            for slot in self.adopted..self.limits.keep {
                let reservation = lifecycle.lock().reserve_slot(slot);
                assert!(lifecycle.launch(reservation, None).is_ok());
            }
            assert!(lifecycle.await_idle(Deadline::Never));
            Arc::new(ThreadPool { registry })
        })
    }
}

pub(super) fn as_adopted(pool: &ThreadPool, slot: usize, work: impl FnOnce(&Worker)) {
    let state = WorkerState::new(slot, AttachUntil::Retired);
    pool.registry.attend(state, work);
}

pub(super) fn spawn_adopted(
    pool: &Arc<ThreadPool>,
    slot: usize,
    work: impl FnOnce(&Worker) + Send + 'static,
) -> JoinHandle<()> {
    let pool = Arc::clone(pool);
    thread::spawn(move || as_adopted(&pool, slot, work))
}

/// The wait of a `join`, a scope or an `install` in `pool`.
pub(super) fn wait_for(pool: &ThreadPool, latch: &Latch) {
    let (pool, limit) = (&*pool.registry, Limit::Isolation);
    Wait::Jobs { pool, latch, limit }.run();
}

/// A latch that any thread or job can set.
pub(super) struct SharedLatch(Arc<Latch>);

impl SharedLatch {
    pub(super) fn new() -> Self {
        Self(Arc::new(Latch::new()))
    }

    /// Only one may be made.
    pub(super) fn setter(&self) -> impl FnOnce() + Send + use<> {
        assert_eq!(Arc::strong_count(&self.0), 1);
        let latch = Arc::clone(&self.0);
        // SAFETY: the closure keeps the latch alive, and each model calls one setter.
        move || unsafe { Latch::set(&*latch) }
    }

    pub(super) fn wait_in(&self, pool: &ThreadPool) {
        wait_for(pool, &self.0);
    }
}

pub(super) fn find(worker: &Worker) -> Option<Job> {
    worker.registry.find(worker, Look::Anywhere)
}

/// Looks for a job once, and says whether it has run one.
pub(super) fn run_next(worker: &Worker) -> bool {
    find(worker).map(|job| worker.run(job)).is_some()
}

struct Bare<F>(F);

impl<F: FnOnce() + Send> Work<Worker> for Bare<F> {
    const CLASS: Class = Class::Detached;

    fn run(self, _: &Worker) {
        self.0();
    }
}

/// A job that does nothing but call `f`.
pub(super) fn job(f: impl FnOnce() + Send + 'static) -> Job {
    Job::owned(Bare(f))
}
