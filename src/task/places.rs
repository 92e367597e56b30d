//! The places of a bounded group. Its tasks wait in the scheduler's queues, and are only counted here.

use std::any::Any;
use std::sync::Weak;
use std::task::Waker;

use super::{Dump, Home, Line, RejectReason, Rejected, Task, Ticket, wake};
use crate::runtime::QueueBound;
use crate::sync::{Mutex, MutexGuard};

pub(crate) struct Places(Mutex<State>);

struct State {
    capacity: usize,
    /// A task with a cell is [listed](Ticket::is_listed) for as long as it has a place.
    free: usize,
    line: Line,
}

impl State {
    /// A task that is cancelled or has expired comes here again when a worker skips it.
    fn release(&mut self, ticket: Option<&Ticket>) {
        // Saturating, since a stopping group admits tasks without a place.
        self.free = (self.free).saturating_add(ticket.is_none_or(Ticket::is_listed).into());
        ticket.inspect(|ticket| ticket.set_listed(false));
    }
}

impl Places {
    pub(crate) fn new(capacity: usize) -> Self {
        let (free, line) = (capacity, Line::default());
        Self(Mutex::new(State {
            capacity,
            free,
            line,
        }))
    }

    /// If there is room, attaches the task and gives it to `accept`, which gets `None` if the task was cancelled.
    pub(crate) fn admit<H: Home>(
        &self,
        task: Task,
        home: &Weak<H>,
        accept: impl FnOnce(Option<Task>),
    ) -> Result<(), Rejected> {
        let pool = home.upgrade().expect("the pool is in this call");
        // Declared first, so that the closures of expired tasks are dropped last.
        let mut expired = Vec::new();
        let mut state = self.0.lock();
        if state.free == 0 {
            expired = state.line.expire(&*pool);
        }
        (expired.iter()).for_each(|task| state.release(Some(task.ticket())));
        if state.free == 0 {
            drop(state);
            return Err(Rejected::new(task, RejectReason::Full));
        }
        let is_alive = task.attach(home);
        if is_alive {
            state.free -= 1;
            task.ticket().inspect(|ticket| ticket.set_listed(true));
            (task.expiring()).inspect(|&ticket| state.line.add_deadline(ticket.clone()));
        }
        // The task is queued before a waker runs, which may wait for it.
        let next = Self::unlock(state);
        accept(is_alive.then_some(task));
        next.into_iter().for_each(wake);
        Ok(())
    }

    /// For a task that starts or is cancelled.
    pub(crate) fn release(&self, ticket: Option<&Ticket>) {
        let mut state = self.0.lock();
        state.release(ticket);
        Self::unlock(state).into_iter().for_each(wake);
    }

    pub(crate) fn with_line<R>(&self, change: impl FnOnce(&mut Line) -> R) -> R {
        let mut state = self.0.lock();
        let result = change(&mut state.line);
        Self::unlock(state).into_iter().for_each(wake);
        result
    }

    pub(crate) fn describe(&self, dump: &mut Dump) {
        let state = self.0.lock();
        (dump.max_queued, dump.waiting_for_room) = (Some(state.capacity), state.line.len());
    }

    /// Returns the submitter to wake.
    fn unlock(mut state: MutexGuard<'_, State>) -> Option<Waker> {
        let has_room = state.free > 0;
        state.line.next_to_wake(has_room)
    }
}

impl QueueBound for Places {
    fn wake_waiters(&self) {
        self.with_line(Line::take_waiters).for_each(wake);
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}
