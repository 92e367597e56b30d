//! What a queue keeps its tasks in, and the plainest such storage. Each grows and shrinks with its content.

use std::collections::VecDeque;
use std::mem;

use crate::task::Task;

pub(crate) trait Storage {
    type Place;

    fn push(&mut self, task: Task, place: Self::Place);
    fn pop(&mut self) -> Option<Task>;
    /// Takes out the tasks that are `chosen`, in no particular order, and keeps the order of the rest.
    fn extract(&mut self, chosen: impl FnMut(&Task) -> bool) -> Vec<Task>;
}

/// The end of a queue that a task joins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Front,
    Back,
}

/// Tasks in a chunk. One buffer would be up to half empty, and be copied under the lock as it grew.
const CHUNK: usize = 512;

#[derive(Default)]
pub(super) struct Fifo {
    /// Only the first can be empty.
    chunks: VecDeque<VecDeque<Task>>,
}

impl Fifo {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Task> {
        self.chunks.iter().flatten()
    }

    /// At the front, or in a new chunk. The very first starts small.
    #[cold]
    fn push_elsewhere(&mut self, task: Task, end: End) {
        match (end, self.chunks.front_mut()) {
            (End::Front, Some(chunk)) if chunk.len() < CHUNK => chunk.push_front(task),
            (End::Front, _) | (End::Back, None) => self.chunks.push_front(VecDeque::from([task])),
            (End::Back, Some(_)) => {
                let mut chunk = VecDeque::with_capacity(CHUNK);
                chunk.push_back(task);
                self.chunks.push_back(chunk);
            }
        }
    }

    /// A lone chunk is kept for the next task.
    #[cold]
    fn drop_empty_chunk(&mut self) {
        if self.chunks.len() > 1 {
            self.chunks.pop_front();
            if is_sparse(self.chunks.len(), self.chunks.capacity()) {
                self.chunks.shrink_to(2 * self.chunks.len());
            }
        }
    }
}

impl Storage for Fifo {
    type Place = End;

    #[inline(always)]
    fn push(&mut self, task: Task, end: End) {
        match self.chunks.back_mut() {
            Some(chunk) if end == End::Back && chunk.len() < CHUNK => chunk.push_back(task),
            _ => self.push_elsewhere(task, end),
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Task> {
        if self.chunks.front()?.is_empty() {
            self.drop_empty_chunk();
        }
        self.chunks.front_mut()?.pop_front()
    }

    fn extract(&mut self, mut chosen: impl FnMut(&Task) -> bool) -> Vec<Task> {
        let mut extracted = Vec::new();
        for task in mem::take(&mut self.chunks).into_iter().flatten() {
            if chosen(&task) {
                extracted.push(task);
            } else {
                self.push(task, End::Back);
            }
        }
        extracted
    }
}

pub(super) fn is_sparse(len: usize, capacity: usize) -> bool {
    capacity > 64 && len < capacity / 4
}
