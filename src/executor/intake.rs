//! What an executor keeps under its lock: its queue, its settings, and the submitters that wait.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Weak;
use std::task::Waker;

use super::Settings;
use super::dispatcher::{Backlog, Dispatcher, Ledger, Ready};
use super::moment::Moment;
use super::queue::{Queue, Room};
use super::ranked::Ranked;
use super::storage::{End, Fifo, Storage};
use super::task_queue::{TaskQueue, is_tombstone};
use crate::lifecycle::{Growth, Shared};
use crate::stats::RunState;
use crate::task::{Dump, Expired, Fate, Line, RejectReason, Task, TaskInfo, Ticket};

pub(super) type State = Shared<Ledger<Intake>>;

/// Where in the queue a task belongs.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) rank: i64,
    pub(super) end: End,
}

pub(super) enum Order {
    Arrival(Fifo),
    Rank { tasks: Ranked<Rank>, jumps: u64 },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    rank: i64,
    /// 0, or which of the tasks that went to the front this is. The latest goes before all its equals.
    jump: Reverse<u64>,
}

impl Storage for Order {
    type Place = Place;

    #[inline(always)]
    fn push(&mut self, task: Task, place: Place) {
        match self {
            Self::Arrival(tasks) => tasks.push(task, place.end),
            Self::Rank { tasks, jumps } => {
                *jumps += u64::from(place.end == End::Front);
                let jump = Reverse(if place.end == End::Front { *jumps } else { 0 });
                let rank = place.rank;
                tasks.push(task, Rank { rank, jump });
            }
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Task> {
        match self {
            Self::Arrival(tasks) => tasks.pop(),
            Self::Rank { tasks, .. } => tasks.pop(),
        }
    }

    fn extract(&mut self, chosen: impl FnMut(&Task) -> bool) -> Vec<Task> {
        match self {
            Self::Arrival(tasks) => tasks.extract(chosen),
            Self::Rank { tasks, .. } => tasks.extract(chosen),
        }
    }
}

/// A submitter that waits for a worker to take its task.
pub(super) struct Transfer {
    pub(super) ticket: Ticket,
    pub(super) waker: Option<Waker>,
    /// The task, if the pool has put it out of the queue.
    pub(super) returned: Option<(Task, RejectReason)>,
}

pub(super) struct Intake {
    pub(super) queue: TaskQueue<Order>,
    /// Tasks that were handed off, each on the strength of a free worker. They are taken first.
    pub(super) promised: VecDeque<Task>,
    pub(super) room: Room,
    pub(super) settings: Settings,
    pub(super) line: Line,
    pub(super) transfers: Vec<Transfer>,
}

impl Intake {
    pub(super) fn new(queue: &Queue, settings: Settings) -> Self {
        Self {
            queue: TaskQueue::new(match queue.order {
                None => Order::Arrival(Fifo::default()),
                Some(_) => Order::Rank {
                    tasks: Ranked::new(),
                    jumps: 0,
                },
            }),
            promised: VecDeque::new(),
            room: queue.room,
            settings,
            line: Line::default(),
            transfers: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn queue_has_room(&self) -> bool {
        matches!(self.room, Room::For(capacity) if self.queue.len() < capacity)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, task: Task, place: Place, home: &Weak<Dispatcher<Self>>) {
        if task.expiring().is_some() && self.room != Room::For(usize::MAX) {
            self.push_expiring(task, place, home);
        } else {
            self.queue.push(task, place, home);
        }
    }

    #[inline(never)]
    fn push_expiring(&mut self, task: Task, place: Place, home: &Weak<Dispatcher<Self>>) {
        let (task, ticket) = task.ticketed();
        self.queue.push(task, place, home);
        self.line.add_deadline(ticket);
    }

    /// Frees the places of the tasks that are late. The caller drops the result after it unlocks.
    pub(super) fn expire(&mut self, home: &Dispatcher<Self>) -> Vec<Expired> {
        let expired = self.line.expire(home);
        for task in &expired {
            self.queue.withdraw(task.ticket());
        }
        expired
    }

    pub(super) fn snapshot(&self) -> Vec<TaskInfo> {
        let tasks: Vec<&Task> = match self.queue.storage() {
            Order::Arrival(tasks) => tasks.iter().collect(),
            Order::Rank { tasks, .. } => tasks.sorted().collect(),
        };
        tasks
            .into_iter()
            .filter(|task| !is_tombstone(task))
            .map(Task::info)
            .collect()
    }

    /// Gives a task that was put out of the queue to its submitter, if that is still in `transfer`.
    /// Otherwise it is the caller's.
    pub(super) fn put_out(&mut self, task: Task, reason: RejectReason) -> Option<Task> {
        match self
            .transfers
            .iter_mut()
            .find(|transfer| transfer.ticket.is_for(&task))
        {
            Some(transfer) => {
                transfer.returned = Some((task, reason));
                None
            }
            None => Some(task),
        }
    }
}

/// Whether some worker has no task, and none waits that it will take. A worker counts from the moment
/// that it stops being active, whether or not it has parked.
pub(super) fn has_free_worker(shared: &State) -> bool {
    let (ledger, intake) = (&shared.guarded, &shared.guarded.backlog);
    let staying = shared.state().threads().min(intake.settings.max_threads);
    staying > ledger.active + intake.promised.len() + intake.queue.len()
}

#[cold]
fn wake_submitters(shared: &mut State) -> Vec<Waker> {
    let closed = shared.state().run_state != RunState::Running;
    let can_hand_off = shared.guarded.backlog.room == Room::HandOff && has_free_worker(shared);
    let can_grow = shared.state().threads() < shared.guarded.backlog.settings.max_threads;
    let intake = &mut shared.guarded.backlog;
    let mut wakers = Vec::new();
    if closed {
        wakers.extend(intake.line.take_waiters());
    } else {
        let has_room = intake.queue_has_room() || can_hand_off || can_grow;
        wakers.extend(intake.line.next_to_wake(has_room));
    }
    let decided = intake
        .transfers
        .iter_mut()
        .filter(|transfer| closed || !transfer.ticket.is_listed());
    wakers.extend(decided.filter_map(|transfer| transfer.waker.take()));
    wakers
}

impl Backlog for Intake {
    const GROWTH: Growth = Growth::BySource;

    fn len(&self) -> usize {
        self.queue.len()
    }

    #[inline]
    fn ready(&self) -> Ready {
        if self.queue.len() + self.promised.len() > 0 {
            Ready::Now
        } else {
            Ready::Never
        }
    }

    #[inline(always)]
    fn take(&mut self, _: impl Fn() -> Moment) -> Option<Task> {
        if self.promised.is_empty() {
            self.queue.pop()
        } else {
            self.promised.pop_front()
        }
    }

    fn describe(&self, dump: &mut Dump) {
        dump.waiting_for_room = self.line.len();
        dump.max_queued = match self.room {
            Room::HandOff => Some(0),
            Room::For(usize::MAX) => None,
            Room::For(capacity) => Some(capacity),
        };
    }

    fn has_promised_work(&self) -> bool {
        !self.promised.is_empty()
    }

    fn drain(&mut self) -> Vec<Task> {
        let tasks = self.queue.drain(Fate::ShutDown).into_iter();
        tasks
            .filter_map(|task| self.put_out(task, RejectReason::ShutDown))
            .collect()
    }

    fn restore(pool: &Dispatcher<Self>, task: Task) {
        let mut locked = pool.lifecycle.lock();
        locked.guarded.active -= 1;
        locked.guarded.backlog.promised.push_back(task);
        locked.notify();
        pool.unlock(locked);
    }

    fn withdraw(pool: &Dispatcher<Self>, ticket: &Ticket) {
        let mut locked = pool.lifecycle.lock();
        let _swept = locked.guarded.backlog.queue.withdraw(ticket);
        let closing = locked.state().run_state != RunState::Running;
        pool.unlock(locked);
        if closing {
            pool.lifecycle.reconsider();
        }
    }

    /// The tasks were accepted, so the thread that found the pool deserted runs them.
    fn unstaffed(pool: &Dispatcher<Self>) {
        pool.lifecycle.work_until_drained();
    }

    #[inline]
    fn has_waiting_submitters(&self) -> bool {
        self.line.has_waiters() || !self.transfers.is_empty()
    }

    fn wakers(shared: &mut State) -> Vec<Waker> {
        wake_submitters(shared)
    }
}
