//! Tasks, their handles and outcomes, and the [`Executor`] trait that every pool implements.
//!
//! A task with a handle lives in a cell that the two share. Whoever takes the closure out of the cell
//! decides its fate: a worker, a joiner on one of the pool's own threads, or a canceller. If that was
//! not the queued [`Task`], it stays behind as a tombstone, and the task's [`Home`] is told.

mod alarm;
mod body;
mod cell;
mod chain;
mod completions;
mod dump;
mod error;
mod executor;
mod handle;
mod host;
mod invoke;
mod line;
mod places;
mod registry;
mod room;
mod ticket;
mod token;
mod wait;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

pub(crate) use self::alarm::Alarm;
pub(crate) use self::body::{Body, Step};
use self::body::{Delayed, Once};
use self::cell::Cell;
pub use self::completions::Completions;
pub use self::dump::Dump;
pub use self::error::{InvokeError, Panic, RejectReason, Rejected, TaskError};
pub use self::executor::Executor;
pub(crate) use self::executor::{Receiver, forwarding_methods};
pub use self::handle::{Cancellation, Canceller, TaskHandle};
pub(crate) use self::host::Host;
pub(crate) use self::line::Line;
pub(crate) use self::places::Places;
pub(crate) use self::room::{Applicant, Entrance, waiting_methods};
pub(crate) use self::ticket::{Expired, Fate, Home, Ticket};
pub use self::token::CancelToken;
pub(crate) use self::wait::{block_on, with_spare};
use crate::clock::{self, Instant};
use crate::monitor::Monitor;
pub(crate) use crate::task_info::TaskInfo;
pub(crate) use crate::unwind::wake;
use crate::{trace, unwind};

/// A closure on its way to a worker, or on its way back from a pool that did not run it.
///
/// [`Executor::execute`] and [`Executor::submit`] make one for you. Make it yourself to give it a
/// priority, a tag or a deadline, or to submit it in another way. Dropping a task that has not run resolves its
/// handle with an error. In the child of a `fork()`, pools refuse an inherited task that has a handle, a priority, a
/// tag or a deadline.
///
/// ```
/// use forkpool::{Executor, Task, executors};
///
/// let (task, handle) = Task::with_handle(|| 6 * 7);
/// executors::single().execute_task(task.tagged("answer"))?;
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a task does nothing until it is submitted or run"]
pub struct Task(Kind);

/// Three whole words. A smaller field would stall each of a task's moves, which load what was just stored.
enum Kind {
    Plain(Closure),
    Shared(Claim),
    /// Like `Shared`, with a deadline.
    Expiring(Claim),
}

/// A task's closure, until it is taken to be run.
struct Closure(Option<Box<dyn FnOnce() + Send>>);

impl Closure {
    #[inline]
    fn take(mut self) -> Box<dyn FnOnce() + Send> {
        self.0.take().expect("taking a closure consumes it")
    }
}

impl Drop for Closure {
    #[inline]
    fn drop(&mut self) {
        if let Some(f) = self.0.take() {
            unwind::resume(chain::drop_link(f));
        }
    }
}

/// The right to run a cell. Dropping it unused resolves the handle.
struct Claim(Option<Ticket>);

impl Drop for Claim {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = &self.0 {
            ticket.abandon(None);
        }
    }
}

/// What came of running a task.
#[derive(Debug)]
pub(crate) enum Ran {
    /// It returned or panicked.
    Completed,
    /// It is a tombstone, or was cancelled before it had a home.
    Skipped,
    /// Its deadline had passed, so it was dropped.
    Late,
    /// It is periodic, and wants to run again at this time.
    Again(Task, Instant),
}

impl Task {
    /// A task without a handle. If it panics, the panic goes to its pool's panic handler.
    pub fn new(f: impl FnOnce() + Send + 'static) -> Self {
        Self(Kind::Plain(Closure(Some(body::boxed(f)))))
    }

    /// A task, and the handle to its result.
    pub fn with_handle<T: Send + 'static>(
        f: impl FnOnce() -> T + Send + 'static,
    ) -> (Self, TaskHandle<T>) {
        let span = trace::carry();
        Self::from_body(Once(move || span.in_scope(f)))
    }

    #[inline]
    pub(crate) fn from_body<B: Body>(body: B) -> (Self, TaskHandle<B::Output>) {
        let cell = Arc::new(Cell::new(body));
        let task = Self::claiming(Ticket::new(Arc::clone(&cell) as _));
        (task, TaskHandle::new(cell))
    }

    pub(crate) fn delayed<T: Send + 'static>(
        f: impl FnOnce() -> T + Send + 'static,
        due: Instant,
    ) -> (Self, TaskHandle<T>) {
        let span = trace::carry();
        let f = move || span.in_scope(f);
        Self::from_body(Delayed { f, due })
    }

    #[inline]
    fn claiming(ticket: Ticket) -> Self {
        Self(Kind::Shared(Claim(Some(ticket))))
    }

    /// Sets the priority, which is 0 by default. The lowest number leaves a
    /// [priority queue](crate::Queue::priority) first. Other queues ignore it.
    pub fn prioritized(self, priority: i64) -> Self {
        let (task, ticket) = self.ticketed();
        ticket.set_info(ticket.info().with_priority(priority));
        task
    }

    /// Attaches a value, such as a name or a request id, for hooks, queue snapshots and queue orders to
    /// [read](TaskInfo::tag). It replaces an earlier tag. A `&str` or a `String` also shows in a [`Dump`](crate::Dump).
    pub fn tagged(self, tag: impl Any + Send + Sync) -> Self {
        let (task, ticket) = self.ticketed();
        ticket.set_info(ticket.info().with_tag(Arc::new(tag)));
        task
    }

    /// Sets the time by which the task must have ended, on whichever executor it runs. Of several, the
    /// earliest counts.
    ///
    /// After that time the task is not started, and if it is running it sees
    /// [`is_cancelled`](crate::is_cancelled). Its handle yields [`TaskError::TimedOut`], and a result that comes
    /// too late is dropped. To keep a partial result, use a [`CancelToken`] inside the task instead.
    ///
    /// Every wait for the task ends at the deadline, in a thread or in a future, unless the waiter is running the
    /// task itself. While futures wait for deadlines, the process has one more thread, which wakes them.
    ///
    /// With no waiter, a late task stays queued until a worker comes to it, or until a bounded queue needs its place.
    ///
    /// ```
    /// use forkpool::{Executor, Task, TaskError, executors};
    /// use std::time::{Duration, Instant};
    ///
    /// let pool = executors::single();
    /// let (task, handle) = Task::with_handle(|| forkpool::sleep(Duration::MAX));
    /// pool.execute_task(task.deadline(Instant::now() + Duration::from_millis(5)))?;
    /// assert!(matches!(handle.join(), Err(TaskError::TimedOut)));
    /// # Ok::<(), forkpool::Rejected>(())
    /// ```
    pub fn deadline(self, deadline: std::time::Instant) -> Self {
        let (task, ticket) = self.ticketed();
        ticket.set_deadline(clock::from_std(deadline));
        match task.0 {
            Kind::Shared(claim) => Self(Kind::Expiring(claim)),
            other => Self(other),
        }
    }

    /// The cell of a task that has been given a deadline.
    #[inline]
    pub(crate) fn expiring(&self) -> Option<&Ticket> {
        match &self.0 {
            Kind::Expiring(claim) => claim.0.as_ref(),
            _ => None,
        }
    }

    /// Whether the task's cell came through `fork()`, so that its lock may be held for good.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        self.ticket().is_some_and(Ticket::is_inherited)
    }

    /// Notes when the task is queued, if its pool measures time.
    #[inline(always)]
    pub(crate) fn stamped(self, monitor: &Monitor) -> Self {
        #[cold]
        fn stamp(task: Task) -> Task {
            let (task, ticket) = task.ticketed();
            ticket.set_queued_at(Instant::now());
            task
        }
        if monitor.options.measures_time {
            stamp(self)
        } else {
            self
        }
    }

    /// The task's priority and tag.
    pub fn info(&self) -> TaskInfo {
        self.ticket().map(Ticket::info).unwrap_or_default()
    }

    /// Runs the task on this thread, unless it was cancelled or is late. A panic goes to its handle, or else is
    /// printed: it never unwinds into the caller. A periodic task runs once.
    pub fn run(self) {
        if self.is_inherited() {
            return unwind::warn(format_args!(
                "a task that was inherited through fork() was not run"
            ));
        }
        Host::with_none(|host| self.run_on(host));
    }

    /// Runs the task in a cancellation context of its own, within the current region. Never unwinds.
    #[inline(always)]
    pub(crate) fn run_on(self, host: &Host<'_>) -> Ran {
        match self.0 {
            Kind::Plain(f) => {
                host.run_plain(f.take());
                Ran::Completed
            }
            Kind::Shared(mut claim) | Kind::Expiring(mut claim) => match claim.0.take() {
                Some(ticket) => ticket.run(host),
                None => Ran::Skipped,
            },
        }
    }

    /// Drops the closure and resolves the handle. Returns `false` for a tombstone. Never unwinds.
    pub(crate) fn abandon(self, fate: Fate) -> bool {
        match self.0 {
            Kind::Plain(f) => {
                unwind::discard(f);
                true
            }
            Kind::Shared(mut claim) | Kind::Expiring(mut claim) => claim
                .0
                .take()
                .is_some_and(|ticket| ticket.abandon(Some(fate))),
        }
    }

    /// Tells the task where it is queued. Returns `false`, and does nothing, if it is already
    /// cancelled. Runs no user code, so it may be called under a lock.
    #[inline(always)]
    pub(crate) fn attach<H: Home>(&self, home: &Weak<H>) -> bool {
        self.ticket()
            .is_none_or(|ticket| ticket.attach(Weak::clone(home) as _))
    }

    /// Undoes `attach`, and sets what the handle yields if the task is then dropped. Returns `false` for
    /// a tombstone. Runs no user code.
    pub(crate) fn detach(&self, fate: Fate) -> bool {
        self.ticket().is_none_or(|ticket| ticket.detach(fate))
    }

    /// The cell, which a task that has no handle, priority or tag does without.
    #[inline]
    pub(crate) fn ticket(&self) -> Option<&Ticket> {
        match &self.0 {
            Kind::Plain(_) => None,
            Kind::Shared(claim) | Kind::Expiring(claim) => claim.0.as_ref(),
        }
    }

    /// Gives the task a cell if it has none.
    pub(crate) fn ticketed(self) -> (Self, Ticket) {
        let task = match self.0 {
            Kind::Plain(f) => Self::from_body(Once(f.take())).0,
            shared => Self(shared),
        };
        let ticket = task
            .ticket()
            .expect("a claim is spent only with its task")
            .clone();
        (task, ticket)
    }
}

impl<F: FnOnce() + Send + 'static> From<F> for Task {
    /// As [`Task::new`].
    fn from(f: F) -> Self {
        Self::new(f)
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

const _: () = assert!(size_of::<Task>() <= 3 * size_of::<usize>());
