//! The one allocation that a task shares with its handle.
//!
//! The cell's lock settles every race between running, cancelling, abandoning and waiting. It may be
//! taken under a pool's lock, never the other way round, and whatever belongs to the user is moved out
//! from under it before it is dropped or woken.
//!
//! Where many tasks wait, most of their cost is the memory that they touch, so the cell is kept small.

use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::{mem, ptr};

use super::chain::drop_link;
use super::error::{Failure, Unread};
use super::ticket::{Ending, Erased, Runner, Tie};
use super::{Alarm, Body, Cancellation, Expired, Fate, Home, Host, Step, TaskInfo, Ticket, wake};
use crate::clock::{Deadline, Instant};
use crate::context::{Cause, Context, Stoppable, Watchers};
use crate::monitor::{Activity, Monitor};
use crate::process::Process;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Mutex, MutexGuard};
use crate::unwind;

pub(super) type Outcome<T> = Result<T, Failure>;

pub(super) struct Cell<B: Body> {
    state: Mutex<State<B>>,
    /// Follows the stage to `Stopping`, for the body to poll.
    stop: AtomicBool,
    /// Follows the stage to `Over`, for those who poll.
    over: AtomicBool,
    /// Whether the handle may still read the outcome. Only the handle changes it, under the lock.
    wanted: AtomicBool,
    listed: AtomicBool,
    process: Process,
}

struct State<B: Body> {
    stage: Stage<B>,
    tie: Tie,
    extras: Option<Box<Extras>>,
}

/// What most tasks do without for as long as they wait.
#[derive(Default)]
struct Extras {
    subscriber: Option<Subscriber>,
    info: TaskInfo,
    watchers: Watchers,
    deadline: Option<Instant>,
    /// Set only by a pool that measures time.
    queued_at: Option<Instant>,
    /// Whether a joiner that runs the task passes its own cancellation on.
    follows_joiner: bool,
}

/// Whoever waits for the handle.
struct Subscriber {
    waker: Waker,
    /// Kept here, so that the alarm goes as soon as the task resolves.
    alarm: Option<Alarm>,
}

impl Subscriber {
    fn wake(self) {
        unwind::discard(self.alarm);
        wake(self.waker);
    }
}

enum Stage<B: Body> {
    Waiting(B),
    Running,
    /// The body will never run, and is being dropped.
    Withdrawing,
    /// The handle has been told of a cancellation or a time-out, but the body has not returned yet.
    Stopping(Fate),
    /// Empty if the outcome has been read, or was not wanted.
    Over(Option<Outcome<B::Output>>),
}

/// A cell as its handle sees it.
pub(super) trait Promise<T>: Send + Sync {
    fn ticket(self: Arc<Self>) -> Ticket;
    fn is_over(&self) -> bool;
    /// Takes the outcome, if there is one. Panics if it has been taken.
    fn take(&self) -> Option<Outcome<T>>;
    /// Says whether there is an outcome. If not, `waker` and `alarm` replace those that wait for it.
    fn subscribe(&self, waker: &Waker, alarm: Option<Alarm>) -> bool;
    fn deadline(&self) -> Deadline;
    /// The handle is gone.
    fn release(&self);
}

impl<B: Body> State<B> {
    fn take_body(&mut self) -> Option<B> {
        match mem::replace(&mut self.stage, Stage::Running) {
            Stage::Waiting(body) => Some(body),
            other => {
                self.stage = other;
                None
            }
        }
    }

    fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting(_))
    }

    fn is_resolved(&self) -> bool {
        matches!(self.stage, Stage::Over(_) | Stage::Stopping(_))
    }

    fn info(&self) -> TaskInfo {
        let extras = self.extras.as_ref();
        extras.map(|extras| extras.info.clone()).unwrap_or_default()
    }

    fn deadline(&self) -> Deadline {
        let deadline = self.extras.as_ref().and_then(|extras| extras.deadline);
        deadline.map_or(Deadline::Never, Deadline::At)
    }

    fn take_subscriber(&mut self) -> Option<Subscriber> {
        self.extras.as_mut()?.subscriber.take()
    }

    /// For the caller that has taken the body, and will not run it. Returns the pool that must be told.
    fn begin_withdrawal(&mut self, fate: Fate) -> Option<Arc<dyn Home>> {
        let home = self.tie.home();
        self.tie = match home {
            Some(_) => Tie::NONE,
            None => Tie::Loose(fate),
        };
        // Nobody is told before the place is free and the closure is gone.
        self.stage = Stage::Withdrawing;
        home
    }
}

impl<B: Body> Cell<B> {
    #[inline]
    pub(super) fn new(body: B) -> Self {
        // First, so that no call comes between building the fields and moving them into place.
        let process = Process::current();
        Self {
            state: Mutex::new(State {
                stage: Stage::Waiting(body),
                tie: Tie::NONE,
                extras: None,
            }),
            stop: AtomicBool::new(false),
            over: AtomicBool::new(false),
            wanted: AtomicBool::new(true),
            listed: AtomicBool::new(false),
            process,
        }
    }

    /// `None` in a forked child, where the lock may be held for good.
    fn lock_if_ours(&self) -> Option<MutexGuard<'_, State<B>>> {
        self.process.is_current().then(|| self.state.lock())
    }

    fn change_extras(&self, change: impl FnOnce(&mut Extras)) {
        if let Some(mut state) = self.lock_if_ours().filter(|state| state.is_waiting()) {
            change(state.extras.get_or_insert_default());
        }
    }

    /// Ends the task. Only for the caller that took its body. `monitor` is that of the pool which ran it.
    #[inline]
    fn settle(&self, outcome: Outcome<B::Output>, monitor: Option<&Monitor>) {
        let mut state = self.state.lock();
        if let (Stage::Stopping(fate), Some(monitor)) = (&state.stage, monitor) {
            fate.count(monitor);
        }
        let (kept, unwanted) = match state.stage {
            _ if !self.wanted.load(Relaxed) => (None, Some(outcome)),
            Stage::Stopping(fate) => (Some(Err(Failure::Unrun(fate))), Some(outcome)),
            _ => (Some(outcome), None),
        };
        state.stage = Stage::Over(kept);
        let (subscriber, extras) = (state.take_subscriber(), state.extras.take());
        drop(state);
        // After the unlock, or a poller would run straight into the lock.
        self.over.store(true, Release);
        unwind::discard(unwanted);
        unwind::discard(extras);
        subscriber.into_iter().for_each(Subscriber::wake);
    }

    /// Puts a periodic body back for its next run, unless it was stopped during this one.
    fn rearm(&self, body: B, due: Instant, monitor: Option<&Monitor>) -> Ending {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Running) {
            state.stage = Stage::Waiting(body);
            return Ending::Again(due);
        }
        drop(state);
        self.give_up(body, Fate::Cancelled, monitor);
        Ending::Completed
    }

    /// The closure goes first, so that whoever hears of the end finds its captures released.
    fn give_up(&self, body: B, fate: Fate, monitor: Option<&Monitor>) {
        unwind::discard(drop_link(body));
        self.settle(Err(Failure::Unrun(fate)), monitor);
    }

    /// Follows [`State::begin_withdrawal`], outside the lock.
    fn withdraw(&self, body: B, fate: Fate, home: Option<Arc<dyn Home>>, ticket: &Ticket) {
        if let Some(home) = home {
            fate.count(home.monitor());
            home.withdraw(ticket);
        }
        self.give_up(body, fate, None);
    }

    /// Makes `fate` the outcome, unless the handle has stopped the task first. Only for the caller that
    /// took the body, and is about to settle.
    #[cold]
    fn mark_stopped(&self, fate: Fate) {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Running) {
            state.stage = Stage::Stopping(fate);
        }
    }

    fn conclude(&self, step: Step<B>, host: &Host<'_>) -> Ending {
        match step {
            Step::Returned(value) => self.settle(Ok(value), host.monitor),
            Step::Panicked(payload) if B::REPEATS => {
                let copy = Unread::copy_of(&payload);
                host.panics.report(payload);
                self.settle(Err(Failure::Panicked(copy)), host.monitor);
            }
            Step::Panicked(payload) => {
                let unread = Unread::new(payload, host.panics);
                self.settle(Err(Failure::Panicked(unread)), host.monitor);
            }
            Step::Again { body, due, panic } => {
                panic
                    .into_iter()
                    .for_each(|panic| host.panics.report(panic));
                return self.rearm(body, due, host.monitor);
            }
        }
        Ending::Completed
    }
}

impl<B: Body> Stoppable for Cell<B> {
    fn is_raised(&self) -> bool {
        self.stop.load(Acquire)
    }

    fn change_watchers(&self, change: &dyn Fn(&mut Watchers)) {
        if let Some(mut state) = self.lock_if_ours() {
            change(&mut state.extras.get_or_insert_default().watchers);
        }
    }
}

impl<B: Body> Erased for Cell<B> {
    fn run(&self, host: &Host<'_>, runner: Runner<'_>) -> Ending {
        let mut state = self.state.lock();
        let tie = match (runner, &state.tie) {
            (Runner::Queued, _) => Tie::NONE,
            // The pool has handed the task back, so it is no longer the pool's to run.
            (Runner::Joiner(_), Tie::Loose(_)) => return Ending::Skipped,
            (Runner::Joiner(_), attached) => attached.clone(),
        };
        let Some(body) = state.take_body() else {
            // A task that was handed straight to a worker had no home to count its fate.
            host.monitor
                .inspect(|monitor| state.tie.fate().count(monitor));
            return Ending::Skipped;
        };
        let (info, deadline) = (state.info(), state.deadline());
        let queued_at = state.extras.as_ref().and_then(|extras| extras.queued_at);
        let follows_joiner = matches!(runner, Runner::Joiner(_))
            && (state.extras.as_ref()).is_some_and(|extras| extras.follows_joiner);
        drop(state);
        if let Runner::Joiner(ticket) = runner {
            tie.withdraw(ticket);
        }
        if deadline.has_passed() {
            drop(info);
            unwind::discard(body);
            self.mark_stopped(Fate::TimedOut);
            self.settle(Err(Failure::Unrun(Fate::TimedOut)), host.monitor);
            return Ending::Late;
        }
        if let (Some(queued_at), Some(monitor)) = (
            queued_at,
            host.monitor.filter(|monitor| monitor.options.measures_time),
        ) {
            monitor.add_queue_wait(body.due().map_or(queued_at, |due| due.max(queued_at)));
        }
        let hide = info.text().and_then(|_| Activity::show(info.clone()));
        let mut stopped = None;
        let step = Context::with_current(|joiner| {
            let outer = follows_joiner.then(|| Cause::new(joiner, joiner.deadline(), None));
            host.enter(Some(&Cause::new(self, deadline, outer.as_ref())), || {
                host.before(&info);
                let step = body.call(host.clock);
                if deadline.has_passed() {
                    stopped = Some(Fate::TimedOut);
                } else if follows_joiner && joiner.is_cancelled() {
                    stopped = Some(Fate::Cancelled);
                }
                host.after(&info, step.panic());
                step
            })
        });
        // The cell still holds the tag, so this is not its last reference.
        drop(info);
        if !self.process.is_current() {
            // The task has forked, and in this child the cell's lock may be held for good.
            unwind::discard(step);
            return Ending::Completed;
        }
        hide.into_iter().for_each(|hide| hide());
        if let Some(fate) = stopped {
            self.mark_stopped(fate);
        }
        self.conclude(step, host)
    }

    fn stop(&self, ticket: &Ticket, fate: Fate) -> Cancellation {
        let Some(mut state) = self.lock_if_ours() else {
            return Cancellation::TooLate;
        };
        let body = state.take_body();
        if !matches!(state.stage, Stage::Running) {
            return Cancellation::TooLate;
        }
        if let Some(body) = body {
            let home = state.begin_withdrawal(fate);
            drop(state);
            self.withdraw(body, fate, home, ticket);
            return Cancellation::Prevented;
        }
        state.stage = Stage::Stopping(fate);
        // Pairs with `is_raised`. A watcher that enlists after this sees it by the lock.
        self.stop.store(true, Release);
        if let Some(extras) = &state.extras {
            extras.watchers.iter().for_each(Wake::wake_by_ref);
        }
        let subscriber = state.take_subscriber();
        drop(state);
        subscriber.into_iter().for_each(Subscriber::wake);
        Cancellation::Requested
    }

    fn expire(self: Arc<Self>, home: &dyn Home) -> Option<Expired> {
        let mut state = self.state.lock();
        // The pool may have handed the task back, and another may have it now.
        if !matches!(&state.tie, Tie::Attached(own) if ptr::addr_eq(own.as_ptr(), home)) {
            return None;
        }
        let body = state.take_body()?;
        let home = state.begin_withdrawal(Fate::TimedOut);
        drop(state);
        let ticket = Ticket::new(Arc::clone(&self) as _);
        Some(Expired::new(ticket.clone(), move || {
            self.withdraw(body, Fate::TimedOut, home, &ticket);
        }))
    }

    fn abandon(&self, fate: Option<Fate>) -> bool {
        let Some(mut state) = self.lock_if_ours() else {
            return false;
        };
        let Some(body) = state.take_body() else {
            return false;
        };
        state.stage = Stage::Withdrawing;
        let fate = fate.unwrap_or(state.tie.fate());
        drop(state);
        self.give_up(body, fate, None);
        true
    }

    fn attach(&self, home: Weak<dyn Home>) -> bool {
        let mut state = self.state.lock();
        if state.is_waiting() {
            state.tie = Tie::Attached(home);
        } else if let Some(home) = home.upgrade() {
            // Not the last reference: the pool is in this call.
            state.tie.fate().count(home.monitor());
        }
        state.is_waiting()
    }

    fn detach(&self, fate: Fate) -> bool {
        self.lock_if_ours().is_some_and(|mut state| {
            if state.is_waiting() {
                state.tie = Tie::Loose(fate);
            }
            state.is_waiting()
        })
    }

    fn home(&self) -> Option<Arc<dyn Home>> {
        self.lock_if_ours()?.tie.home()
    }

    fn info(&self) -> TaskInfo {
        self.lock_if_ours()
            .map(|state| state.info())
            .unwrap_or_default()
    }

    fn set_info(&self, mut info: TaskInfo) {
        self.change_extras(|extras| mem::swap(&mut extras.info, &mut info));
    }

    fn deadline(&self) -> Deadline {
        Promise::deadline(self)
    }

    fn follow_joiner(&self) {
        self.change_extras(|extras| extras.follows_joiner = true);
    }

    fn set_deadline(&self, deadline: Instant) {
        let mut subscriber = None;
        self.change_extras(|extras| {
            extras.deadline = Some(extras.deadline.unwrap_or(deadline).min(deadline));
            subscriber = extras.subscriber.take();
        });
        let Some(subscriber) = subscriber else {
            return;
        };
        // By reference, which tells a `Completions` that the task has not resolved.
        unwind::discard(unwind::catch(|| subscriber.waker.wake_by_ref()));
        let mut state = self.state.lock();
        if state.is_resolved() {
            drop(state);
            subscriber.wake();
        } else if self.wanted.load(Relaxed) {
            let slot = &mut state.extras.get_or_insert_default().subscriber;
            // A newer subscriber wins, and this one is dropped after the unlock.
            if slot.is_none() {
                *slot = Some(subscriber);
            }
        }
    }

    fn set_queued_at(&self, time: Instant) {
        self.change_extras(|extras| extras.queued_at = Some(time));
    }

    fn due(&self) -> Option<Instant> {
        match &self.lock_if_ours()?.stage {
            Stage::Waiting(body) => body.due(),
            _ => None,
        }
    }

    fn repeats(&self) -> bool {
        B::REPEATS
    }

    fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    fn has_waiting_body(&self) -> bool {
        self.lock_if_ours().is_some_and(|state| state.is_waiting())
    }

    fn listed(&self) -> &AtomicBool {
        &self.listed
    }
}

impl<B: Body> Promise<B::Output> for Cell<B> {
    fn ticket(self: Arc<Self>) -> Ticket {
        Ticket::new(self)
    }

    fn is_over(&self) -> bool {
        // Pairs with `settle`, so that whoever sees the end sees what the task did.
        self.over.load(Acquire) || !self.process.is_current()
    }

    fn take(&self) -> Option<Outcome<B::Output>> {
        assert!(
            self.wanted.load(Relaxed),
            "a TaskHandle was used after it had yielded its result"
        );
        let Some(mut state) = self.lock_if_ours() else {
            self.wanted.store(false, Relaxed);
            return Some(Err(Failure::Unrun(Fate::ShutDown)));
        };
        let outcome = match &mut state.stage {
            Stage::Over(outcome) => outcome.take()?,
            Stage::Stopping(fate) => Err(Failure::Unrun(*fate)),
            _ => return None,
        };
        self.wanted.store(false, Relaxed);
        Some(outcome)
    }

    fn subscribe(&self, waker: &Waker, alarm: Option<Alarm>) -> bool {
        let waker = waker.clone();
        let mut subscriber = Some(Subscriber { waker, alarm });
        let Some(mut state) = self.lock_if_ours() else {
            return true;
        };
        let resolved = state.is_resolved();
        if !resolved {
            mem::swap(
                &mut state.extras.get_or_insert_default().subscriber,
                &mut subscriber,
            );
        }
        resolved
    }

    fn deadline(&self) -> Deadline {
        self.lock_if_ours()
            .map_or(Deadline::Never, |state| state.deadline())
    }

    fn release(&self) {
        if !self.wanted.load(Relaxed) {
            return;
        }
        let Some(mut state) = self.lock_if_ours() else {
            return;
        };
        self.wanted.store(false, Relaxed);
        let subscriber = state.take_subscriber();
        let unread = match &mut state.stage {
            Stage::Over(outcome) => outcome.take(),
            _ => None,
        };
        drop(state);
        drop(subscriber);
        if let Some(unread) = unread {
            unwind::resume(drop_link(unread));
        }
    }
}
