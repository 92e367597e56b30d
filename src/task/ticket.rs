//! How a pool and the cells of its queued tasks see each other.

use std::ptr;
use std::sync::{Arc, Weak};

use super::wait::OnCancel;
use super::{Cancellation, Host, Ran, Task, TaskError, TaskInfo};
use crate::clock::{Deadline, Instant};
use crate::lifecycle::may_be_worker;
use crate::monitor::Monitor;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

/// The pool in which a task is queued. No lock is held during these calls, unless one says so.
pub(crate) trait Home: Send + Sync + 'static {
    /// The closure of an attached task was taken, by `cancel` or [`Ticket::run_inline`]. Called once
    /// for each tombstone, though a worker may have skipped it already.
    fn withdraw(&self, ticket: &Ticket);

    /// Somebody is about to wait for this unstarted task without a time-out. If that is one of the
    /// pool's own workers, this is the moment to [`Ticket::run_inline`].
    fn joined(&self, ticket: &Ticket);

    /// May be called under the pool's lock.
    fn monitor(&self) -> &Monitor;
}

/// Why a task will never run, or its result is not wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Cancelled,
    Discarded,
    ShutDown,
    NoThread,
    TimedOut,
}

impl Fate {
    /// Enters it in a pool's statistics, if it is one of those that they count.
    pub(super) fn count(self, monitor: &Monitor) {
        match self {
            Self::Cancelled => _ = monitor.cancelled.fetch_add(1, Relaxed),
            Self::TimedOut => _ = monitor.timed_out.fetch_add(1, Relaxed),
            Self::Discarded | Self::ShutDown | Self::NoThread => {}
        }
    }
}

impl From<Fate> for TaskError {
    fn from(fate: Fate) -> Self {
        match fate {
            Fate::Cancelled => Self::Cancelled,
            Fate::Discarded => Self::Discarded,
            Fate::ShutDown => Self::ShutDown,
            Fate::NoThread => Self::NoThread,
            Fate::TimedOut => Self::TimedOut,
        }
    }
}

/// Whether a cell is in a pool's queue.
#[derive(Clone)]
pub(super) enum Tie {
    Attached(Weak<dyn Home>),
    /// With what the handle yields if the task is dropped unrun. If the task was cancelled or timed out while it
    /// was loose, this is that fate, for the pool that gets the task to count.
    Loose(Fate),
}

impl Tie {
    pub(super) const NONE: Self = Self::Loose(Fate::Discarded);

    #[inline]
    pub(super) fn home(&self) -> Option<Arc<dyn Home>> {
        match self {
            Self::Attached(home) => home.upgrade(),
            Self::Loose(_) => None,
        }
    }

    #[inline]
    pub(super) fn fate(&self) -> Fate {
        match self {
            Self::Attached(_) => Fate::Discarded,
            Self::Loose(fate) => *fate,
        }
    }

    #[inline]
    pub(super) fn withdraw(self, ticket: &Ticket) {
        if let Some(home) = self.home() {
            home.withdraw(ticket);
        }
    }
}

/// Who runs a cell.
#[derive(Clone, Copy)]
pub(super) enum Runner<'a> {
    Queued,
    Joiner(&'a Ticket),
}

/// The end of a run, for a caller that holds the ticket.
pub(super) enum Ending {
    Completed,
    Skipped,
    Late,
    Again(Instant),
}

/// A cell, whatever its closure and result.
pub(super) trait Erased: Send + Sync {
    fn run(&self, host: &Host<'_>, runner: Runner<'_>) -> Ending;
    fn stop(&self, ticket: &Ticket, fate: Fate) -> Cancellation;
    fn expire(self: Arc<Self>, home: &dyn Home) -> Option<Expired>;
    fn abandon(&self, fate: Option<Fate>) -> bool;
    fn attach(&self, home: Weak<dyn Home>) -> bool;
    fn detach(&self, fate: Fate) -> bool;
    fn home(&self) -> Option<Arc<dyn Home>>;
    fn info(&self) -> TaskInfo;
    fn set_info(&self, info: TaskInfo);
    fn deadline(&self) -> Deadline;
    fn set_deadline(&self, deadline: Instant);
    fn follow_joiner(&self);
    fn set_queued_at(&self, time: Instant);
    fn due(&self) -> Option<Instant>;
    fn repeats(&self) -> bool;
    fn is_inherited(&self) -> bool;
    fn has_waiting_body(&self) -> bool;
    fn listed(&self) -> &AtomicBool;
}

/// A task whose closure was taken out under its pool's lock. Dropping this drops the closure, and resolves the
/// handle, so it comes after the unlock.
pub(crate) struct Expired {
    ticket: Ticket,
    finish: Option<Box<dyn FnOnce()>>,
}

impl Expired {
    pub(super) fn new(ticket: Ticket, finish: impl FnOnce() + 'static) -> Self {
        let finish = Some(Box::new(finish) as _);
        Self { ticket, finish }
    }

    pub(crate) fn ticket(&self) -> &Ticket {
        &self.ticket
    }
}

impl Drop for Expired {
    fn drop(&mut self) {
        self.finish.take().into_iter().for_each(|finish| finish());
    }
}

/// A reference to a task's cell. Dropping one runs no user code, and nor does dropping a tombstone.
#[derive(Clone)]
pub(crate) struct Ticket(Arc<dyn Erased>);

impl Ticket {
    #[inline]
    pub(super) fn new(cell: Arc<dyn Erased>) -> Self {
        Self(cell)
    }

    #[inline]
    pub(super) fn run(self, host: &Host<'_>) -> Ran {
        match self.0.run(host, Runner::Queued) {
            Ending::Completed => Ran::Completed,
            Ending::Skipped => Ran::Skipped,
            Ending::Late => Ran::Late,
            Ending::Again(due) => Ran::Again(Task::claiming(self), due),
        }
    }

    /// Runs the task here, if it is attached, unstarted and not periodic, and says whether it did.
    pub(crate) fn run_inline(&self, host: &Host<'_>) -> bool {
        !self.repeats() && matches!(self.0.run(host, Runner::Joiner(self)), Ending::Completed)
    }

    /// Runs an unstarted task here if this thread is a worker of its pool, which might else wait for itself. If the
    /// wait is to end on cancellation, the task is cancelled together with the waiter.
    pub(super) fn run_if_own_worker(&self, on_cancel: OnCancel) {
        // Asking for the home takes the cell's lock, just when a worker needs it.
        let home = may_be_worker().then(|| self.0.home()).flatten();
        if let Some(home) = home.filter(|_| self.is_unstarted()) {
            if on_cancel == OnCancel::Return {
                self.0.follow_joiner();
            }
            home.joined(self);
        }
    }

    pub(super) fn cancel(&self) -> Cancellation {
        self.0.stop(self, Fate::Cancelled)
    }

    /// Resolves the handle, for a caller that has seen the deadline pass.
    pub(crate) fn time_out(&self) {
        self.0.stop(self, Fate::TimedOut);
    }

    /// Like `time_out`, for a task that still waits in `home`. Runs no user code.
    pub(super) fn expire(self, home: &dyn Home) -> Option<Expired> {
        self.0.expire(home)
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.0.deadline()
    }

    pub(super) fn set_deadline(&self, deadline: Instant) {
        self.0.set_deadline(deadline);
    }

    pub(super) fn set_queued_at(&self, time: Instant) {
        self.0.set_queued_at(time);
    }

    pub(super) fn abandon(&self, fate: Option<Fate>) -> bool {
        self.0.abandon(fate)
    }

    #[inline]
    pub(super) fn attach(&self, home: Weak<dyn Home>) -> bool {
        self.0.attach(home)
    }

    pub(super) fn detach(&self, fate: Fate) -> bool {
        self.0.detach(fate)
    }

    pub(crate) fn info(&self) -> TaskInfo {
        self.0.info()
    }

    pub(super) fn set_info(&self, info: TaskInfo) {
        self.0.set_info(info);
    }

    /// When the next run is due, if the task is scheduled and waits for it.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.0.due()
    }

    pub(crate) fn repeats(&self) -> bool {
        self.0.repeats()
    }

    #[inline]
    pub(super) fn is_inherited(&self) -> bool {
        self.0.is_inherited()
    }

    pub(crate) fn is_unstarted(&self) -> bool {
        self.0.has_waiting_body()
    }

    /// Whether the task counts as queued. The mark is the queue's own, guarded by its lock.
    #[inline]
    pub(crate) fn is_listed(&self) -> bool {
        self.0.listed().load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_listed(&self, listed: bool) {
        self.0.listed().store(listed, Relaxed);
    }

    pub(crate) fn is_for(&self, task: &Task) -> bool {
        task.ticket() == Some(self)
    }
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Self) -> bool {
        ptr::addr_eq(Arc::as_ptr(&self.0), Arc::as_ptr(&other.0))
    }
}
