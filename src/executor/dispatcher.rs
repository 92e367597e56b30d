//! A source of work whose tasks wait under the pool's lock: all that the executor and the scheduler
//! have in common.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::moment::{Epoch, Moment};
use crate::clock::{Deadline, Instant};
use crate::lifecycle::{
    Config, Drain, Growth, Lifecycle, Limits, Locked, Look, MAX_THREADS, Pending, Shared, Source,
    WorkerState,
};
use crate::monitor::Monitor;
use crate::spin::Contention;
use crate::stats::{RunState, Stats};
use crate::sync::atomic::AtomicI64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic64::AtomicU64 as Counter;
use crate::task::{self, Dump, Fate, Home, Host, Ran, Task, Ticket};

/// When a backlog next has a task to give.
#[derive(Clone, Copy)]
pub(crate) enum Ready {
    Now,
    At(Moment),
    Never,
}

/// The waiting tasks of one kind of pool. Methods that take `self` or `shared` are called under the
/// lock, and run no user code.
pub(crate) trait Backlog: Sized + Send + 'static {
    const GROWTH: Growth;
    /// As [`Source::HAS_TIMERS`].
    const HAS_TIMERS: bool = false;

    fn len(&self) -> usize;
    fn ready(&self) -> Ready;
    fn take(&mut self, now: impl Fn() -> Moment) -> Option<Task>;
    /// Every task that no worker has been promised, in order.
    fn drain(&mut self) -> Vec<Task>;
    /// Takes back a task that was accepted, and lost its thread.
    fn restore(pool: &Dispatcher<Self>, task: Task);
    /// Forgets a task whose closure is gone.
    fn withdraw(pool: &Dispatcher<Self>, ticket: &Ticket);
    /// As [`Source::unstaffed`].
    fn unstaffed(pool: &Dispatcher<Self>);

    /// See [`Pending::Promised`].
    fn has_promised_work(&self) -> bool {
        false
    }

    /// Whether it is worth asking for [`wakers`](Self::wakers).
    fn has_waiting_submitters(&self) -> bool {
        false
    }

    /// The submitters that should look at the pool again.
    fn wakers(_shared: &mut Shared<Ledger<Self>>) -> Vec<Waker> {
        Vec::new()
    }

    /// Adds what it knows of its bound.
    fn describe(&self, _dump: &mut Dump) {}

    /// A periodic task has run. Dropping it ends its series.
    fn repeat(_pool: &Dispatcher<Self>, _task: Task, _due: Instant) {}

    /// Whether a task that is running after shutdown may come back.
    fn repeats_after_shutdown(&self) -> bool {
        false
    }

    /// Holds up a worker that has joined this task until it may run.
    fn await_turn(_pool: &Dispatcher<Self>, _ticket: &Ticket) {}
}

pub(crate) struct Ledger<B> {
    pub(crate) backlog: B,
    /// Workers that hold a task, and threads that are being started for one.
    pub(crate) active: usize,
    pub(crate) submitted: u64,
    completed: u64,
}

pub(crate) struct Dispatcher<B: Backlog> {
    pub(crate) lifecycle: Lifecycle<Self>,
    /// [`Backlog::ready`], so that searchers can poll without the lock. It is only a hint: a worker looks
    /// under the lock before it sleeps.
    ready_at: CachePadded<AtomicI64>,
    pub(crate) epoch: Epoch,
    rejected: Counter,
}

const NOW: i64 = i64::MIN;
const NEVER: i64 = i64::MAX;

/// What each worker keeps for itself.
pub(crate) struct WorkerLocal {
    state: WorkerState,
    owed: Cell<Owed>,
    contention: Contention,
}

impl AsRef<WorkerState> for WorkerLocal {
    #[inline]
    fn as_ref(&self) -> &WorkerState {
        &self.state
    }
}

/// What a worker has yet to enter in the ledger. It does so when it comes for its next task, which
/// makes one lock acquisition a task.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Owed {
    #[default]
    Nothing,
    Skipped,
    Completed,
}

impl<B: Backlog> Dispatcher<B> {
    /// Names the threads `{prefix}-{index}`, unless the user has named them. Linux keeps 15 bytes.
    pub(crate) fn new(
        mut config: Config,
        prefix: &'static str,
        limits: Limits,
        backlog: B,
    ) -> Arc<Self> {
        config.slots = MAX_THREADS;
        let by_prefix = move |index| Some(format!("{prefix}-{index}"));
        config.threads.name.get_or_insert(Arc::new(by_prefix));
        let ledger = Ledger {
            backlog,
            active: 0,
            submitted: 0,
            completed: 0,
        };
        let pool = Arc::new_cyclic(|pool| Self {
            ready_at: CachePadded::new(AtomicI64::new(NEVER)),
            epoch: Epoch(config.clock.now()),
            lifecycle: Lifecycle::new(pool.clone(), config, limits, ledger),
            rejected: Counter::new(0),
        });
        pool.lifecycle.config.starter.start();
        pool
    }

    fn now(&self) -> Moment {
        self.epoch.moment(self.lifecycle.config.clock.now())
    }

    /// The way out of the lock for whoever changed the ledger or the limits. If that leaves accepted
    /// tasks with no thread, the caller sees to them.
    #[inline(always)]
    pub(crate) fn unlock(&self, locked: Locked<'_, Self>) {
        self.unlock_as_worker(locked);
        self.lifecycle.work_if_unstaffed();
    }

    #[inline(always)]
    fn unlock_as_worker(&self, locked: Locked<'_, Self>) {
        let ready_at = match locked.guarded.backlog.ready() {
            Ready::Now => NOW,
            Ready::At(due) => due.0,
            Ready::Never => NEVER,
        };
        if self.ready_at.load(Relaxed) != ready_at {
            self.ready_at.store(ready_at, Relaxed);
        }
        if locked.guarded.backlog.has_waiting_submitters() {
            self.unlock_and_wake(locked);
        } else {
            drop(locked);
        }
    }

    #[inline(never)]
    fn unlock_and_wake(&self, mut locked: Locked<'_, Self>) {
        let wakers = B::wakers(&mut locked);
        drop(locked);
        wakers.into_iter().for_each(task::wake);
    }

    /// `None` in a forked child, where the lock may be held for good.
    #[inline]
    pub(crate) fn lock_if_ours(&self) -> Option<Locked<'_, Self>> {
        (!self.lifecycle.is_inherited()).then(|| self.lifecycle.lock())
    }

    pub(crate) fn is_own_worker(&self) -> bool {
        self.lifecycle.is_own_thread() && !self.lifecycle.is_in_factory()
    }

    pub(crate) fn count_rejection(&self) {
        self.rejected.fetch_add(1, Relaxed);
    }

    #[inline]
    fn host(&self) -> Host<'_> {
        Host::of(&self.lifecycle)
    }

    pub(crate) fn stats(&self) -> Stats {
        let Some(locked) = self.lock_if_ours() else {
            return Stats::default();
        };
        let (lifecycle, ledger) = (self.lifecycle.stats(&locked), &locked.guarded);
        let active = ledger.active.min(lifecycle.threads);
        Stats {
            active,
            idle: lifecycle.threads - active,
            queued: ledger.backlog.len(),
            submitted: ledger.submitted,
            completed: ledger.completed,
            rejected: self.rejected.load(Relaxed),
            ..lifecycle
        }
    }

    pub(crate) fn dump(&self) -> Dump {
        Dump::of(&self.lifecycle, |dump| {
            let backlog = &self.lifecycle.lock().guarded.backlog;
            dump.queued = backlog.len();
            backlog.describe(dump);
        })
    }

    /// Begins an orderly shutdown. `unwanted` picks the tasks that do not outlive it.
    pub(crate) fn shutdown(&self, unwanted: impl FnOnce(&mut B) -> Vec<Task>) {
        let Some(mut locked) = self.lock_if_ours() else {
            return;
        };
        locked.shut_down(RunState::ShuttingDown);
        let unwanted = unwanted(&mut locked.guarded.backlog);
        self.unlock(locked);
        for task in unwanted {
            task.abandon(Fate::ShutDown);
        }
        self.lifecycle.after_shutdown();
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        let Some(mut locked) = self.lock_if_ours() else {
            return Vec::new();
        };
        locked.shut_down(RunState::Stopping);
        let unstarted = locked.guarded.backlog.drain();
        self.unlock(locked);
        self.lifecycle.after_shutdown();
        unstarted
    }

    pub(crate) fn await_termination(&self, timeout: Duration) -> bool {
        self.lifecycle.await_termination(Deadline::after(timeout))
    }

    pub(crate) fn await_idle(&self, timeout: Duration) -> bool {
        self.lifecycle.await_idle(Deadline::after(timeout))
    }

    #[inline]
    fn settle(&self, local: &WorkerLocal) -> Locked<'_, Self> {
        let mut locked = self.lifecycle.lock_with(Some(&local.contention));
        let owed = local.owed.replace(Owed::Nothing);
        locked.guarded.active -= usize::from(owed != Owed::Nothing);
        locked.guarded.completed += u64::from(owed == Owed::Completed);
        locked
    }

    #[inline]
    fn may_have_work(&self) -> bool {
        match self.ready_at.load(Relaxed) {
            NOW => true,
            NEVER => false,
            due => Moment(due) <= self.now(),
        }
    }
}

impl<B: Backlog> Source for Dispatcher<B> {
    type Job = Task;
    type Local = WorkerLocal;
    type Guarded = Ledger<B>;
    const GROWTH: Growth = B::GROWTH;
    const DRAIN: Drain = Drain::OneByOne;
    const HAS_TIMERS: bool = B::HAS_TIMERS;

    fn lifecycle(&self) -> &Lifecycle<Self> {
        &self.lifecycle
    }

    fn attend(self: &Arc<Self>, state: WorkerState, work: impl FnOnce(&WorkerLocal)) {
        let local = WorkerLocal {
            state,
            owed: Cell::default(),
            contention: Contention::default(),
        };
        self.host().enter(None, || work(&local));
    }

    #[inline(always)]
    fn find(&self, local: &WorkerLocal, look: Look) -> Option<Task> {
        if look == Look::Mail || local.owed.get() == Owed::Nothing && !self.may_have_work() {
            return None;
        }
        let mut locked = self.settle(local);
        let task = locked.guarded.backlog.take(|| self.now());
        locked.guarded.active += usize::from(task.is_some());
        self.unlock_as_worker(locked);
        task
    }

    #[inline(always)]
    fn run(&self, local: &WorkerLocal, task: &mut Option<Task>) {
        let Some(task) = task.take() else { return };
        local.owed.set(match task.run_on(&self.host()) {
            Ran::Skipped | Ran::Late => Owed::Skipped,
            Ran::Completed => Owed::Completed,
            Ran::Again(task, due) => {
                B::repeat(self, task, due);
                Owed::Completed
            }
        });
    }

    fn flush_before_idle(&self, local: &WorkerLocal) {
        if local.owed.get() != Owed::Nothing {
            self.unlock_as_worker(self.settle(local));
        }
    }

    fn pending(&self, ledger: Option<&Ledger<B>>, enough: usize) -> Pending {
        let Some(Ledger {
            backlog, active, ..
        }) = ledger
        else {
            return Pending::Ready(if self.may_have_work() { enough } else { 1 });
        };
        match backlog.ready() {
            Ready::Now if backlog.has_promised_work() => Pending::Promised,
            Ready::Now => Pending::Ready(backlog.len()),
            Ready::At(due) => Pending::At(self.epoch.instant(due)),
            Ready::Never if *active > 0 && backlog.repeats_after_shutdown() => Pending::Expected,
            Ready::Never => Pending::Nothing,
        }
    }

    fn reclaim(&self, task: Task) {
        B::restore(self, task);
    }

    fn unstaffed(&self) {
        B::unstaffed(self);
    }
}

impl<B: Backlog> Home for Dispatcher<B> {
    fn withdraw(&self, ticket: &Ticket) {
        B::withdraw(self, ticket);
    }

    fn monitor(&self) -> &Monitor {
        &self.lifecycle.monitor
    }

    fn joined(&self, ticket: &Ticket) {
        if self.is_own_worker() && !ticket.repeats() {
            B::await_turn(self, ticket);
            // The task may have forked, and this may be the child.
            if ticket.run_inline(&self.host()) && !self.lifecycle.is_inherited() {
                self.lifecycle.lock().guarded.completed += 1;
            }
        }
    }
}

/// The methods of `Executor` that are the same for every pool with a `dispatcher`.
macro_rules! dispatcher_methods {
    () => {
        fn stats(&self) -> $crate::stats::Stats {
            self.dispatcher.stats()
        }

        fn dump(&self) -> $crate::task::Dump {
            self.dispatcher.dump()
        }

        fn run_state(&self) -> $crate::stats::RunState {
            self.dispatcher.lifecycle.run_state()
        }

        fn shutdown_now(&self) -> Vec<$crate::task::Task> {
            self.dispatcher.shutdown_now()
        }

        fn await_termination(&self, timeout: std::time::Duration) -> bool {
            self.dispatcher.await_termination(timeout)
        }

        fn await_idle(&self, timeout: std::time::Duration) -> bool {
            self.dispatcher.await_idle(timeout)
        }
    };
}
pub(crate) use dispatcher_methods;
