//! Queued tasks, counted exactly, any of which can be withdrawn in amortised constant time.
//!
//! Withdrawing a task only takes its mark away. The tombstone is skipped when its turn comes, or swept
//! out as soon as tombstones outnumber tasks, so memory follows the number of tasks.

use std::sync::Weak;

use super::storage::Storage;
use crate::task::{Fate, Home, Task, Ticket};

pub(crate) struct TaskQueue<S> {
    storage: S,
    len: usize,
    tombstones: usize,
}

#[inline]
pub(crate) fn is_tombstone(task: &Task) -> bool {
    task.ticket().is_some_and(|ticket| !ticket.is_listed())
}

#[inline]
fn mark(task: &Task, listed: bool) {
    if let Some(ticket) = task.ticket() {
        ticket.set_listed(listed);
    }
}

impl<S: Storage> TaskQueue<S> {
    pub(crate) fn new(storage: S) -> Self {
        Self {
            storage,
            len: 0,
            tombstones: 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The tasks, with the tombstones among them.
    pub(crate) fn storage(&self) -> &S {
        &self.storage
    }

    /// A task that is already cancelled is left out.
    #[inline(always)]
    pub(crate) fn push(&mut self, task: Task, place: S::Place, home: &Weak<impl Home>) {
        if task.attach(home) {
            mark(&task, true);
            self.storage.push(task, place);
            self.len += 1;
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Task> {
        self.pop_while(|_| true)
    }

    /// Like `pop`, but stops at the first entry that `storage` does not allow to leave.
    #[inline(always)]
    pub(crate) fn pop_while(&mut self, may_leave: impl Fn(&S) -> bool) -> Option<Task> {
        while may_leave(&self.storage) {
            let task = self.storage.pop()?;
            if is_tombstone(&task) {
                self.tombstones -= 1;
                continue;
            }
            mark(&task, false);
            self.len -= 1;
            if self.tombstones > self.len {
                self.sweep();
            }
            return Some(task);
        }
        None
    }

    /// Returns the tombstones that were swept out, which are best freed outside the lock.
    pub(crate) fn withdraw(&mut self, ticket: &Ticket) -> Vec<Task> {
        if ticket.is_listed() {
            ticket.set_listed(false);
            self.len -= 1;
            self.tombstones += 1;
        }
        if self.tombstones > self.len {
            self.sweep()
        } else {
            Vec::new()
        }
    }

    #[cold]
    fn sweep(&mut self) -> Vec<Task> {
        self.tombstones = 0;
        self.storage.extract(is_tombstone)
    }

    /// Takes out the tasks that are `chosen`, in linear time, and cuts their ties to the pool.
    pub(crate) fn remove(
        &mut self,
        fate: Fate,
        mut chosen: impl FnMut(&Task) -> bool,
    ) -> Vec<Task> {
        let mut removed = self
            .storage
            .extract(|task| !is_tombstone(task) && chosen(task));
        self.len -= removed.len();
        removed.iter().for_each(|task| mark(task, false));
        removed.retain(|task| task.detach(fate));
        if self.tombstones > self.len {
            self.sweep();
        }
        removed
    }

    /// Takes out every task, in order, and cuts its ties to the pool.
    pub(crate) fn drain(&mut self, fate: Fate) -> Vec<Task> {
        std::iter::from_fn(|| self.pop())
            .filter(|task| task.detach(fate))
            .collect()
    }
}
