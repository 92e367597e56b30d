//! What a scheduler keeps under its lock: its tasks, by the time at which they are due.
//!
//! One idle worker sleeps until the first of them and does not retire. Whoever queues an earlier one
//! has that worker think again.

use std::io;

use super::AfterShutdown;
use crate::clock::{Deadline, Instant};
use crate::executor::{Backlog, Dispatcher, Moment, Ranked, Ready, TaskQueue, is_tombstone};
use crate::lifecycle::{Growth, Locked, SlotReservation};
use crate::stats::RunState;
use crate::task::{Fate, RejectReason, Rejected, Task, Ticket};
use crate::unwind;

type Pool = Dispatcher<Timers>;

pub(super) struct Timers {
    queue: TaskQueue<Ranked<Moment>>,
    pub(super) delayed: AfterShutdown,
    pub(super) periodic: AfterShutdown,
    /// Whether a shutdown has kept one-shot tasks that were not yet due.
    pub(super) owes_delayed: bool,
    /// Workers that have joined a task which is not yet due.
    joiners: usize,
}

impl Timers {
    pub(super) fn new(delayed: AfterShutdown, periodic: AfterShutdown) -> Self {
        Self {
            queue: TaskQueue::new(Ranked::new()),
            delayed,
            periodic,
            owes_delayed: false,
            joiners: 0,
        }
    }

    /// Takes out the tasks that do not outlive a shutdown.
    pub(super) fn remove_unwanted(&mut self, now: Instant) -> Vec<Task> {
        let (delayed, periodic, mut has_delayed) = (self.delayed, self.periodic, false);
        let unwanted = self
            .queue
            .remove(Fate::ShutDown, |task| match task.ticket() {
                Some(ticket) if ticket.repeats() => periodic == AfterShutdown::Cancel,
                Some(ticket) if ticket.due() > Some(now) => {
                    has_delayed = true;
                    delayed == AfterShutdown::Cancel
                }
                _ => false,
            });
        self.owes_delayed = (self.owes_delayed || has_delayed) && delayed == AfterShutdown::Run;
        unwanted
    }
}

#[inline]
fn enqueue(pool: &Pool, mut locked: Locked<'_, Pool>, task: Task, due: Instant) {
    let (due, queue) = (pool.epoch.moment(due), &mut locked.guarded.backlog.queue);
    let is_first = queue.storage().first_rank().is_none_or(|first| due < first);
    queue.push(task, due, &pool.lifecycle.source);
    if is_first || locked.state().leader.is_none() {
        locked.retime();
        pool.unlock(locked);
    }
}

/// With no idle worker to watch the timers, the new thread counts as on its way to them. Otherwise
/// `enqueue` would start a second one.
fn reserve(locked: &mut Locked<'_, Pool>) -> Option<SlotReservation> {
    if locked.state().idle() == 0 {
        locked.reserve_searcher()
    } else {
        locked.reserve()
    }
}

/// Queues a task, but only while a thread is known to exist. Below the pool's size, it starts one first.
#[inline]
pub(super) fn admit(pool: &Pool, task: Task, due: Instant) -> Result<(), Rejected> {
    let lifecycle = &pool.lifecycle;
    if lifecycle.is_inherited() || task.is_inherited() {
        return Err(Rejected::new(task, RejectReason::Inherited));
    }
    let task = task.stamped(&lifecycle.monitor);
    let mut locked = lifecycle.lock();
    let mut started: Option<io::Result<()>> = None;
    while locked.state().run_state == RunState::Running {
        // A thread that was started may have retired already, if its keep-alive is very short.
        let again = locked.state().threads() == 0 && matches!(started, Some(Ok(())));
        let wanted = (started.is_none() || again) && !lifecycle.is_in_factory();
        if let Some(reservation) = wanted.then(|| reserve(&mut locked)).flatten() {
            drop(locked);
            started = Some(
                lifecycle
                    .launch(reservation, None)
                    .map_err(|error| error.cause),
            );
            locked = lifecycle.lock();
        } else if locked.state().confirmed() > 0 {
            locked.guarded.submitted += 1;
            enqueue(pool, locked, task, due);
            return Ok(());
        } else if locked.state().threads() > 0 && !lifecycle.is_in_factory() {
            locked = locked.await_change(Deadline::Never);
        } else {
            pool.unlock(locked);
            return Err(Rejected::no_thread(task, started.and_then(Result::err)));
        }
    }
    pool.unlock(locked);
    Err(Rejected::new(task, RejectReason::ShutDown))
}

impl Backlog for Timers {
    const GROWTH: Growth = Growth::OnDemand;
    const HAS_TIMERS: bool = true;

    fn len(&self) -> usize {
        self.queue.len()
    }

    /// It can be a tombstone's time, which costs one wake-up too many.
    fn ready(&self) -> Ready {
        self.queue
            .storage()
            .first_rank()
            .map_or(Ready::Never, Ready::At)
    }

    fn take(&mut self, now: impl Fn() -> Moment) -> Option<Task> {
        let now = now();
        self.queue.pop_while(|timers| {
            timers.first_rank().is_some_and(|due| due <= now)
                || timers.first().is_some_and(is_tombstone)
        })
    }

    fn drain(&mut self) -> Vec<Task> {
        (self.periodic, self.owes_delayed) = (AfterShutdown::Cancel, false);
        self.queue.drain(Fate::ShutDown)
    }

    /// The scheduler gives its threads no first task, so this is only for completeness.
    fn restore(pool: &Pool, task: Task) {
        enqueue(
            pool,
            pool.lifecycle.lock(),
            task,
            pool.lifecycle.config.clock.now(),
        );
    }

    fn withdraw(pool: &Pool, ticket: &Ticket) {
        let mut locked = pool.lifecycle.lock();
        let timers = &mut locked.guarded.backlog;
        let _swept = timers.queue.withdraw(ticket);
        let (emptied, joined) = (timers.len() == 0, timers.joiners > 0);
        // A timer leader with no timer may sleep on, unless that keeps it from retiring.
        let may_retire = emptied && locked.state().limits.keep == 0;
        if may_retire {
            locked.retime();
        }
        let closing = locked.state().run_state != RunState::Running;
        pool.unlock(locked);
        if closing || joined {
            pool.lifecycle.reconsider();
        }
    }

    /// Only a spawner that accepts a thread and then never runs it can bring this about.
    fn unstaffed(pool: &Pool) {
        let mut locked = pool.lifecycle.lock();
        if locked.state().threads() > 0 {
            return;
        }
        let orphans = locked.guarded.backlog.queue.drain(Fate::NoThread);
        pool.unlock(locked);
        unwind::warn(format_args!(
            "no thread is left for {} scheduled tasks",
            orphans.len()
        ));
        for task in orphans {
            task.abandon(Fate::NoThread);
        }
    }

    fn repeat(pool: &Pool, task: Task, due: Instant) {
        let locked = pool.lifecycle.lock();
        match (locked.state().run_state, locked.guarded.backlog.periodic) {
            (RunState::Running, _) | (RunState::ShuttingDown, AfterShutdown::Run) => {
                enqueue(pool, locked, task, due);
            }
            _ => {
                drop(locked);
                task.abandon(Fate::ShutDown);
            }
        }
    }

    fn repeats_after_shutdown(&self) -> bool {
        self.periodic == AfterShutdown::Run
    }

    fn await_turn(pool: &Pool, ticket: &Ticket) {
        let Some(due) = ticket.due() else {
            return;
        };
        let mut locked = pool.lifecycle.lock();
        locked.guarded.backlog.joiners += 1;
        while ticket.is_listed() && pool.lifecycle.config.clock.now() < due {
            locked = locked.await_change(Deadline::At(due));
        }
        locked.guarded.backlog.joiners -= 1;
    }
}
