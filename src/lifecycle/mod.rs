//! The one worker lifecycle: start, search, park, wake, keep-alive, shutdown and termination.
//!
//! It knows nothing of jobs. A pool is a [`Source`] of them that owns a [`Lifecycle`].
//!
//! The rule that keeps work from being stranded: while work waits and a worker could be woken,
//! somebody is searching. A producer upholds it with [`Lifecycle::notify`], and the last searcher by
//! looking once more when it stops.

/// Emits a lifecycle event. A subscriber is user code, so never under a lock.
macro_rules! event {
    ($lifecycle:expr, $($argument:tt)+) => {
        #[cfg(feature = "tracing")]
        crate::unwind::discard(crate::unwind::catch(|| tracing::debug!(target: "forkpool", group = $lifecycle.config.name.as_deref(), $($argument)+)));
    };
}

mod attach;
mod config;
mod guest;
mod idle;
mod launch;
mod load;
mod lock;
mod park;
mod reaper;
mod search;
mod shutdown;
mod slot_state;
mod spares;
mod starter;
mod state;
mod termination;
#[cfg(test)]
mod tests;
mod thread_builder;
mod timer_leader;
mod wake;
mod worker;

use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

pub(crate) use self::attach::{AttachUntil, may_be_worker};
pub(crate) use self::config::{Config, Drain, Growth, Limits, MAX_THREADS, Spawner};
use self::idle::IdleState;
pub(crate) use self::launch::SlotReservation;
pub(crate) use self::load::{Load, Terms};
pub(crate) use self::lock::{Locked, Shared};
pub(crate) use self::reaper::CLEAN_UP_TIME;
use self::slot_state::{Count, Status};
pub(crate) use self::slot_state::{ParkKind, Taker};
pub(crate) use self::starter::Starter;
pub(crate) use self::state::PoolState;
pub(crate) use self::termination::Termination;
pub use self::thread_builder::ThreadBuilder;
pub(crate) use self::worker::WorkerState;
use crate::clock::Instant;
use crate::context::Signal;
use crate::monitor::Monitor;
use crate::park::Sleepers;
use crate::process::Process;
use crate::stats::{Stats, WorkerDump};
use crate::sync::Mutex;
use crate::unwind::{self, PanicSink};

/// A source of work. None of its methods may unwind.
pub(crate) trait Source: Sized + Send + Sync + 'static {
    type Job: Send;
    /// What a thread keeps for itself while it works here.
    type Local: AsRef<WorkerState>;
    /// What the source keeps under the pool's lock.
    type Guarded: Send;
    const GROWTH: Growth;
    const DRAIN: Drain;
    /// Whether it ever has something [`Pending::At`] a time.
    const HAS_TIMERS: bool = false;

    fn lifecycle(&self) -> &Lifecycle<Self>;

    /// Makes this thread the given worker while `work` runs: hooks and all of its jobs.
    fn attend(self: &Arc<Self>, worker: WorkerState, work: impl FnOnce(&Self::Local));

    /// Takes a job. A searching worker calls this in a loop, so failing should be cheap.
    fn find(&self, local: &Self::Local, look: Look) -> Option<Self::Job>;

    /// Takes the job out of its place. A copy just after `find` has written it would stall the processor.
    fn run(&self, local: &Self::Local, job: &mut Option<Self::Job>);

    /// The worker has run out of jobs, or is surplus, and is about to search, park or leave.
    fn flush_before_idle(&self, local: &Self::Local);

    /// What waits for any worker. Jobs need be counted only up to `enough`. Runs no user code. Without
    /// the lock, a source that cannot tell says that a job is ready.
    fn pending(&self, guarded: Option<&Self::Guarded>, enough: usize) -> Pending;

    /// How many jobs wait that `pending` leaves out, since only a worker that is between jobs may take them.
    fn queued_tasks(&self) -> usize {
        0
    }

    /// Whether a job waits that only the worker of `slot` can run.
    fn has_mail(&self, _slot: usize) -> bool {
        false
    }

    /// Takes back the first job of a thread that its spawner accepted but never ran.
    fn reclaim(&self, job: Self::Job);

    /// Told under the lock when the idle worker of `slot` stops running code, and outside it before the worker goes on.
    fn set_asleep(&self, _slot: usize, _is_asleep: bool) {}

    /// Work or a timer waits, no worker is left, and none could be started.
    fn unstaffed(&self) {
        self.lifecycle().work_until_drained();
    }

    /// Called under the lock for each change of the load, after [`Locked::start_reporting`].
    fn report_load(&self, _before: Load, _now: Load) -> Terms {
        Terms::default()
    }

    /// The last worker of a pool that is shut down has left.
    fn after_last_worker(&self) {}
}

/// How a worker looks for a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    Anywhere,
    /// The last searcher is about to give up: the time for a look that is too costly to repeat.
    Last,
    /// Only for what no other worker can run.
    Mail,
}

/// The most pressing thing that waits in a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pending {
    Nothing,
    /// Work is on its way, so a pool that is shut down must not end yet. Call [`Lifecycle::reconsider`]
    /// when that changes.
    Expected,
    /// The earliest timer. Call [`Locked::retime`] when it changes.
    At(Instant),
    /// Jobs for about so many searchers.
    Ready(usize),
    /// A job that was accepted because a worker was free. Until it is taken, no worker is surplus.
    Promised,
}

pub(crate) struct Lifecycle<S: Source> {
    idle: CachePadded<IdleState>,
    shared: CachePadded<Mutex<Shared<S::Guarded>>>,
    /// The source that owns this. Each thread holds it alive.
    pub(crate) source: Weak<S>,
    /// The threads that wait for the state to change.
    observers: Sleepers,
    pub(crate) termination: Arc<Termination>,
    pub(crate) panics: Arc<PanicSink>,
    /// Dropped before `config`, which shares the hooks and contains their destructors' panics.
    pub(crate) monitor: Monitor,
    pub(crate) config: Config,
    /// Raised once the pool is `Stopping`. The source makes it part of its tasks' context.
    pub(crate) stop: Signal,
    process: Process,
}

impl<S: Source> Drop for Lifecycle<S> {
    fn drop(&mut self) {
        unwind::discard(std::mem::take(&mut self.config.spawner));
        unwind::discard(self.config.on_terminated.take());
    }
}

impl<S: Source> Lifecycle<S> {
    /// For use inside `Arc::new_cyclic`.
    pub(crate) fn new(
        source: Weak<S>,
        config: Config,
        limits: Limits,
        guarded: S::Guarded,
    ) -> Self {
        let mut state = PoolState::new(config.slots, config.spares, S::GROWTH, limits);
        state.reported = config.pool.as_ref().map(|_| Load::default());
        let (idle, mut monitor) = (IdleState::default(), Monitor::default());
        monitor.options = config.threads.monitor.clone();
        idle.follow(&mut state);
        Self {
            idle: CachePadded::new(idle),
            shared: CachePadded::new(Mutex::new(Shared { state, guarded })),
            source,
            observers: Sleepers::default(),
            termination: Termination::new(config.pool.clone()),
            panics: Arc::new(PanicSink::new(config.threads.on_panic.clone())),
            monitor,
            config,
            stop: Signal::default(),
            process: Process::current(),
        }
    }

    pub(crate) fn source(&self) -> Arc<S> {
        self.source.upgrade().expect("a source owns its lifecycle")
    }

    /// Whether this is a forked child's copy. Its locks may be held for good, so check this first.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    /// For a worker, which has no caller to report to. In a forked child it would wait for threads that
    /// are not there, and run the parent's tasks a second time.
    #[inline]
    pub(crate) fn abort_if_inherited(&self) {
        if self.is_inherited() {
            unwind::abort("the child of a fork() inside a task returned to the pool");
        }
    }

    pub(crate) fn dump_workers(&self, locked: &Locked<'_, S>) -> Vec<WorkerDump> {
        let dump = |index| {
            let slot = locked.state().slot(index);
            let status = slot.shown_as(self.config.threads.on_start.is_some());
            (slot.status != Status::Vacant)
                .then(|| self.monitor.activity(index).dump(index, status))
        };
        locked.state().used().filter_map(dump).collect()
    }

    /// The lifecycle's share of a pool's statistics.
    pub(crate) fn stats(&self, locked: &Locked<'_, S>) -> Stats {
        let state = locked.state();
        let threads = state.threads();
        let searching = state.count(Count::Fresh) + self.idle.searchers(Taker::BetweenJobs);
        let idle = threads.min(state.idle() + searching);
        Stats {
            threads,
            active: threads - idle,
            idle,
            largest: state.largest,
            panicked: self.panics.count(),
            parks: state.parks,
            spares_refused: state.spares_refused,
            spares: state.spares(),
            ..self.monitor.stats()
        }
    }
}
