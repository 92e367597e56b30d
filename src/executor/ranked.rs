//! Tasks by rank, for priority queues and timers.
//!
//! One large heap would miss the cache at nearly every level of a pop, under the pool's lock. So tasks
//! are appended to an open **batch**, until it is full or its first task is to leave, and only the closed
//! batches are in a heap. A batch is sorted when its first task leaves, and no sooner: most time-outs are
//! cancelled before that.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

use super::storage::{End, Storage, is_sparse};
use crate::task::Task;

/// Tasks in a full batch. Sorting so many holds the lock for some tens of microseconds.
const BATCH: usize = 1024;

/// The lowest rank leaves first. Among equals, a task joins the end that it was pushed to.
pub(crate) struct Ranked<R> {
    open: Batch<R>,
    /// None is empty, and each has the key of its first task.
    closed: BinaryHeap<Keyed<R, Batch<R>>>,
    pushes: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<R> {
    rank: R,
    turn: i64,
}

/// Ordered in reverse, so that the first to leave is at the top of a heap and at the end of a sorted list.
struct Keyed<R, T> {
    key: Key<R>,
    item: T,
}

impl<R: Ord, T> Ord for Keyed<R, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl<R: Ord, T> PartialOrd for Keyed<R, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Ord, T> PartialEq for Keyed<R, T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<R: Ord, T> Eq for Keyed<R, T> {}

struct Batch<R> {
    /// The first to leave is at the end, whether or not the others are sorted.
    entries: Vec<Keyed<R, Task>>,
    is_sorted: bool,
}

impl<R: Ord + Copy> Batch<R> {
    fn with_capacity(capacity: usize) -> Self {
        let (entries, is_sorted) = (Vec::with_capacity(capacity), false);
        Self { entries, is_sorted }
    }

    #[inline]
    fn first(&self) -> Option<&Keyed<R, Task>> {
        self.entries.last()
    }

    /// Only before the first `pop`.
    #[inline]
    fn push(&mut self, mut entry: Keyed<R, Task>) {
        if let Some(first) = self
            .entries
            .last_mut()
            .filter(|first| first.key < entry.key)
        {
            mem::swap(first, &mut entry);
        }
        self.entries.push(entry);
    }

    fn pop(&mut self) -> Option<Task> {
        let first = self.entries.pop()?;
        if !mem::replace(&mut self.is_sorted, true) {
            self.entries.sort_unstable();
        }
        // However small it is: there can be as many batches as tasks.
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit();
        }
        Some(first.item)
    }
}

impl<R: Ord + Copy> Ranked<R> {
    pub(crate) fn new() -> Self {
        Self {
            open: Batch::with_capacity(0),
            closed: BinaryHeap::new(),
            pushes: 0,
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(R, &Task)> {
        let first = if self.is_open_first() {
            self.open.first()?
        } else {
            self.closed.peek()?.item.first()?
        };
        Some((first.key.rank, &first.item))
    }

    pub(super) fn sorted(&self) -> impl Iterator<Item = &Task> {
        let closed = self.closed.iter().flat_map(|batch| &batch.item.entries);
        let mut entries = Vec::from_iter(closed.chain(&self.open.entries));
        entries.sort_unstable();
        entries.into_iter().rev().map(|entry| &entry.item)
    }

    #[inline]
    fn is_open_first(&self) -> bool {
        let goes_first = |key| self.closed.peek().is_none_or(|closed| key < closed.key);
        self.open.first().is_some_and(|open| goes_first(open.key))
    }

    #[inline]
    fn insert(&mut self, entry: Keyed<R, Task>) {
        if self.open.entries.len() == BATCH {
            self.replace_open(Batch::with_capacity(BATCH));
        }
        self.open.push(entry);
    }

    #[cold]
    fn replace_open(&mut self, next: Batch<R>) {
        let item = mem::replace(&mut self.open, next);
        if let Some(&Keyed { key, .. }) = item.first() {
            self.closed.push(Keyed { key, item });
        }
    }

    fn pop_closed(&mut self) -> Option<Task> {
        let mut batch = self.closed.peek_mut()?;
        let task = batch.item.pop();
        if let Some(next) = batch.item.first() {
            batch.key = next.key;
        } else {
            PeekMut::pop(batch);
            if is_sparse(self.closed.len(), self.closed.capacity()) {
                self.closed.shrink_to(2 * self.closed.len());
            }
        }
        task
    }
}

impl<R: Ord + Copy> Storage for Ranked<R> {
    type Place = (R, End);

    #[inline]
    fn push(&mut self, item: Task, (rank, end): (R, End)) {
        self.pushes += 1;
        let turn = match end {
            End::Front => -self.pushes,
            End::Back => self.pushes,
        };
        let key = Key { rank, turn };
        self.insert(Keyed { key, item });
    }

    fn pop(&mut self) -> Option<Task> {
        if self.is_open_first() {
            // Tasks that come and go one at a time then cost no allocation.
            if self.open.entries.len() == 1 {
                return self.open.entries.pop().map(|entry| entry.item);
            }
            self.replace_open(Batch::with_capacity(0));
        }
        self.pop_closed()
    }

    fn extract(&mut self, mut chosen: impl FnMut(&Task) -> bool) -> Vec<Task> {
        let mut extracted = Vec::new();
        self.replace_open(Batch::with_capacity(0));
        let batches = mem::take(&mut self.closed).into_iter();
        for entry in batches.flat_map(|batch| batch.item.entries) {
            if chosen(&entry.item) {
                extracted.push(entry.item);
            } else {
                self.insert(entry);
            }
        }
        extracted
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::VecDeque;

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
        fn push(&mut self, queued: Queued, end: End) {
            let index = self.list.partition_point(|other| match end {
                End::Front => other.rank < queued.rank,
                End::Back => other.rank <= queued.rank,
            });
            self.list.insert(index, queued);
            let task = Task::new(|| {}).prioritized(queued.id);
            self.ranked.push(task, (queued.rank, end));
        }

        fn pop(&mut self) {
            let expected = self.list.pop_front();
            let first = self.ranked.first().map(|(rank, task)| Queued {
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
                        let end = random.choice([End::Front, End::Back]).unwrap();
                        pair.push(Queued { rank, id }, end);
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
            ranked.push(Task::new(|| {}), (index % BATCH == 0, End::Back));
        }
        while ranked.first().is_some_and(|(straggles, _)| !straggles) {
            ranked.pop();
        }
        assert_eq!(ranked.closed.len(), BATCHES);
        let is_small = |batch: &Keyed<_, Batch<_>>| batch.item.entries.capacity() < 8;
        assert!(ranked.closed.iter().all(is_small));
    }
}
