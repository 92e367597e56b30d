//! Tasks by rank, for priority queues and timers.
//!
//! One large heap would miss the cache at nearly every level of a pop, under the pool's lock. So tasks
//! are appended to an open **batch**, until it is full or its first task is to leave, and only the closed
//! batches are in a heap. A batch is sorted when its first task leaves, and no sooner: most time-outs are
//! cancelled before that. A short queue never leaves the open batch.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::mem;

use super::storage::{Storage, is_sparse};
use crate::task::Task;

/// Tasks in a full batch. Sorting so many holds the lock for some tens of microseconds.
const BATCH: usize = 1024;
/// Searching so many for the next task costs less than closing their batch and allocating another.
const FEW: usize = 16;

/// The lowest rank leaves first, and equals in the order of their arrival.
pub(crate) struct Ranked<R> {
    open: Batch<R>,
    closed: BinaryHeap<Closed<R>>,
    closings: u64,
}

struct Entry<R> {
    rank: R,
    task: Task,
}

struct Batch<R> {
    /// Equals are always in the order of their arrival.
    entries: VecDeque<Entry<R>>,
    /// The index of the first to leave.
    first: usize,
    is_sorted: bool,
}

impl<R: Ord + Copy> Batch<R> {
    fn with_capacity(capacity: usize) -> Self {
        Self {
            entries: VecDeque::with_capacity(capacity),
            first: 0,
            is_sorted: false,
        }
    }

    #[inline]
    fn first(&self) -> Option<&Entry<R>> {
        self.entries.get(self.first)
    }

    /// Only before the first `pop_sorted`.
    #[inline]
    fn push(&mut self, entry: Entry<R>) {
        if self.first().is_some_and(|first| entry.rank < first.rank) {
            self.first = self.entries.len();
        }
        self.entries.push_back(entry);
    }

    fn pop_unsorted(&mut self) -> Option<Task> {
        let first = self.entries.remove(self.first)?;
        let ranks = self.entries.iter().map(|entry| entry.rank).enumerate();
        self.first = ranks
            .min_by_key(|&(_, rank)| rank)
            .map_or(0, |(index, _)| index);
        Some(first.task)
    }

    fn pop_sorted(&mut self) -> Option<Task> {
        if !mem::replace(&mut self.is_sorted, true) {
            let entries = self.entries.make_contiguous();
            entries.sort_by_key(|entry| entry.rank);
            self.first = 0;
        }
        let first = self.entries.pop_front()?;
        // Or each of many stragglers could keep the room of a full batch.
        if self.entries.capacity() > (4 * self.entries.len()).max(2 * FEW) {
            self.entries.shrink_to_fit();
        }
        Some(first.task)
    }
}

/// A batch that is not empty, and takes no more tasks.
struct Closed<R> {
    /// That of its first task.
    rank: R,
    /// All its tasks arrived before those of a batch with a higher number.
    number: u64,
    batch: Box<Batch<R>>,
}

impl<R: Ord> Ord for Closed<R> {
    /// Reversed, since the heap yields its greatest element.
    fn cmp(&self, other: &Self) -> Ordering {
        (&other.rank, other.number).cmp(&(&self.rank, self.number))
    }
}

impl<R: Ord> PartialOrd for Closed<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R> PartialEq for Closed<R> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<R> Eq for Closed<R> {}

impl<R: Ord + Copy> Ranked<R> {
    pub(crate) fn new() -> Self {
        Self {
            open: Batch::with_capacity(0),
            closed: BinaryHeap::new(),
            closings: 0,
        }
    }

    #[inline]
    pub(crate) fn first_rank(&self) -> Option<R> {
        if self.is_open_first() {
            self.open.first().map(|first| first.rank)
        } else {
            self.closed.peek().map(|closed| closed.rank)
        }
    }

    pub(crate) fn first(&self) -> Option<&Task> {
        let batch = if self.is_open_first() {
            &self.open
        } else {
            &self.closed.peek()?.batch
        };
        batch.first().map(|first| &first.task)
    }

    pub(super) fn sorted(&self) -> impl Iterator<Item = &Task> {
        let mut closed = Vec::from_iter(&self.closed);
        closed.sort_unstable_by_key(|closed| closed.number);
        let older = closed.into_iter().flat_map(|closed| &closed.batch.entries);
        let mut entries = Vec::from_iter(older.chain(&self.open.entries));
        entries.sort_by_key(|entry| entry.rank);
        entries.into_iter().map(|entry| &entry.task)
    }

    #[inline]
    fn is_open_first(&self) -> bool {
        let goes_first = |rank| self.closed.peek().is_none_or(|closed| rank < closed.rank);
        self.open.first().is_some_and(|open| goes_first(open.rank))
    }

    #[cold]
    fn replace_open(&mut self, next: Batch<R>) {
        let batch = mem::replace(&mut self.open, next);
        if let Some(&Entry { rank, .. }) = batch.first() {
            self.closings += 1;
            let (number, batch) = (self.closings, Box::new(batch));
            self.closed.push(Closed {
                rank,
                number,
                batch,
            });
        }
    }

    fn pop_closed(&mut self) -> Option<Task> {
        let mut top = self.closed.peek_mut()?;
        let task = top.batch.pop_sorted();
        if let Some(next) = top.batch.first() {
            top.rank = next.rank;
        } else {
            PeekMut::pop(top);
            if is_sparse(self.closed.len(), self.closed.capacity()) {
                self.closed.shrink_to(2 * self.closed.len());
            }
        }
        task
    }
}

impl<R: Ord + Copy> Storage for Ranked<R> {
    type Place = R;

    #[inline]
    fn push(&mut self, task: Task, rank: R) {
        if self.open.entries.len() == BATCH {
            self.replace_open(Batch::with_capacity(BATCH));
        }
        self.open.push(Entry { rank, task });
    }

    fn pop(&mut self) -> Option<Task> {
        if self.is_open_first() {
            if self.open.entries.len() <= FEW {
                return self.open.pop_unsorted();
            }
            self.replace_open(Batch::with_capacity(2 * FEW));
        }
        self.pop_closed()
    }

    fn extract(&mut self, mut chosen: impl FnMut(&Task) -> bool) -> Vec<Task> {
        let Self { open, closed, .. } = mem::replace(self, Self::new());
        let mut closed = closed.into_vec();
        closed.sort_unstable_by_key(|closed| closed.number);
        let older = closed.into_iter().flat_map(|closed| closed.batch.entries);
        let mut extracted = Vec::new();
        for Entry { rank, task } in older.chain(open.entries) {
            if chosen(&task) {
                extracted.push(task);
            } else {
                self.push(task, rank);
            }
        }
        extracted
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Queued {
        rank: u32,
        id: i64,
    }

    fn id_of(task: &Task) -> i64 {
        task.info().priority()
    }

    /// Does everything to a plain sorted list too, and compares.
    struct Pair {
        ranked: Ranked<u32>,
        list: VecDeque<Queued>,
    }

    impl Pair {
        fn push(&mut self, queued: Queued) {
            let index = self.list.partition_point(|other| other.rank <= queued.rank);
            self.list.insert(index, queued);
            let task = Task::new(|| {}).prioritized(queued.id);
            self.ranked.push(task, queued.rank);
        }

        fn pop(&mut self) {
            let expected = self.list.pop_front();
            let first =
                (self.ranked.first_rank().zip(self.ranked.first())).map(|(rank, task)| Queued {
                    rank,
                    id: id_of(task),
                });
            assert_eq!(first, expected);
            let popped = self.ranked.pop();
            assert_eq!(popped.as_ref().map(id_of), expected.map(|first| first.id));
        }

        fn extract_multiples_of(&mut self, step: i64) {
            let extracted = self.ranked.extract(|task| id_of(task) % step == 0);
            let before = self.list.len();
            self.list.retain(|queued| queued.id % step != 0);
            assert_eq!(extracted.len(), before - self.list.len());
        }

        fn assert_same_order(&self) {
            let listed = self.list.iter().map(|queued| queued.id);
            assert!(self.ranked.sorted().map(id_of).eq(listed));
        }
    }

    #[test]
    fn tasks_leave_as_from_a_sorted_list() {
        for ranks in [1, 5, 1 << 30] {
            let mut random = fastrand::Rng::with_seed(ranks.into());
            let (ranked, list) = (Ranked::new(), VecDeque::new());
            let mut pair = Pair { ranked, list };
            let mut ids = 0..;
            for push_percent in [100, 70, 50, 20, 90] {
                for id in ids.by_ref().take(4 * BATCH) {
                    if random.u32(..100) < push_percent {
                        let rank = random.u32(..ranks);
                        pair.push(Queued { rank, id });
                    } else {
                        pair.pop();
                    }
                }
                pair.assert_same_order();
                pair.extract_multiples_of(random.i64(5..20));
            }
            assert!(pair.ranked.closed.len() > 1);
            (0..=pair.list.len()).for_each(|_| pair.pop());
        }
    }

    #[test]
    fn a_straggler_does_not_keep_the_room_of_its_batch() {
        const BATCHES: usize = 8;
        let mut ranked = Ranked::new();
        for index in 0..=BATCHES * BATCH {
            ranked.push(Task::new(|| {}), index % BATCH == 0);
        }
        while ranked.first_rank() == Some(false) {
            ranked.pop();
        }
        assert_eq!(ranked.closed.len(), BATCHES);
        let is_small = |closed: &Closed<_>| closed.batch.entries.capacity() <= 2 * FEW;
        assert!(ranked.closed.iter().all(is_small));
    }
}
