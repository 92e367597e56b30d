//! The two shapes of a queue: in order of arrival, and by rank. Both grow and shrink with their content.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};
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
pub(crate) enum End {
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

fn is_sparse(len: usize, capacity: usize) -> bool {
    capacity > 64 && len < capacity / 4
}

/// The lowest rank leaves first. Among equals, a task joins the end that it was pushed to.
pub(crate) struct Ranked<R> {
    heap: BinaryHeap<Entry<R>>,
    pushes: i64,
}

struct Entry<R> {
    rank: R,
    turn: i64,
    task: Task,
}

impl<R: Ord> Ord for Entry<R> {
    /// Reversed, since the heap yields its greatest entry.
    fn cmp(&self, other: &Self) -> Ordering {
        (&other.rank, other.turn).cmp(&(&self.rank, self.turn))
    }
}

impl<R: Ord> PartialOrd for Entry<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Ord> PartialEq for Entry<R> {
    fn eq(&self, other: &Self) -> bool {
        self.turn == other.turn
    }
}

impl<R: Ord> Eq for Entry<R> {}

impl<R: Ord> Ranked<R> {
    pub(crate) fn new() -> Self {
        let heap = BinaryHeap::new();
        Self { heap, pushes: 0 }
    }

    pub(crate) fn first(&self) -> Option<(&R, &Task)> {
        self.heap.peek().map(|entry| (&entry.rank, &entry.task))
    }

    pub(super) fn sorted(&self) -> impl Iterator<Item = &Task> {
        let mut entries = Vec::from_iter(&self.heap);
        entries.sort_unstable();
        entries.into_iter().rev().map(|entry| &entry.task)
    }
}

impl<R: Ord> Storage for Ranked<R> {
    type Place = (R, End);

    fn push(&mut self, task: Task, (rank, end): (R, End)) {
        self.pushes += 1;
        let turn = match end {
            End::Front => -self.pushes,
            End::Back => self.pushes,
        };
        self.heap.push(Entry { rank, turn, task });
    }

    fn pop(&mut self) -> Option<Task> {
        let entry = self.heap.pop()?;
        if is_sparse(self.heap.len(), self.heap.capacity()) {
            self.heap.shrink_to(2 * self.heap.len());
        }
        Some(entry.task)
    }

    fn extract(&mut self, mut chosen: impl FnMut(&Task) -> bool) -> Vec<Task> {
        let mut extracted = Vec::new();
        let entries = mem::take(&mut self.heap).into_vec().into_iter();
        let mut kept = Vec::from_iter(entries.filter_map(|entry| {
            if chosen(&entry.task) {
                extracted.push(entry.task);
                None
            } else {
                Some(entry)
            }
        }));
        kept.shrink_to(2 * kept.len());
        self.heap = kept.into();
        extracted
    }
}
