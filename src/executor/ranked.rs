//! Tasks by rank, for priority queues and timers.
//!
//! One large heap would miss the cache at nearly every level of a pop, under the pool's lock. So only
//! the latest tasks are in a heap. When that is full it is set aside as a **batch**, and the batches are
//! merged as tasks leave. A batch is sorted only when its first task leaves, since most time-outs are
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
    latest: BinaryHeap<Keyed<R, Task>>,
    /// None is empty, and each has the key of its first task.
    batches: BinaryHeap<Keyed<R, Batch<R>>>,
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

impl<R: Ord> Batch<R> {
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
            latest: BinaryHeap::new(),
            batches: BinaryHeap::new(),
            pushes: 0,
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(R, &Task)> {
        let first = if self.is_first_in_a_batch() {
            self.batches.peek()?.item.entries.last()?
        } else {
            self.latest.peek()?
        };
        Some((first.key.rank, &first.item))
    }

    pub(super) fn sorted(&self) -> impl Iterator<Item = &Task> {
        let batched = self.batches.iter().flat_map(|batch| &batch.item.entries);
        let mut entries = Vec::from_iter(batched.chain(&self.latest));
        entries.sort_unstable();
        entries.into_iter().rev().map(|entry| &entry.item)
    }

    #[inline]
    fn is_first_in_a_batch(&self) -> bool {
        let goes_first = |key| self.latest.peek().is_none_or(|latest| key < latest.key);
        self.batches
            .peek()
            .is_some_and(|batch| goes_first(batch.key))
    }

    #[inline]
    fn insert(&mut self, entry: Keyed<R, Task>) {
        if self.latest.len() == BATCH {
            self.set_latest_aside();
        }
        self.latest.push(entry);
    }

    #[cold]
    fn set_latest_aside(&mut self) {
        let mut latest = mem::replace(&mut self.latest, BinaryHeap::with_capacity(BATCH));
        let Some(first) = latest.pop() else { return };
        let (key, mut entries) = (first.key, latest.into_vec());
        entries.push(first);
        let is_sorted = false;
        let item = Batch { entries, is_sorted };
        self.batches.push(Keyed { key, item });
    }

    fn pop_batched(&mut self) -> Option<Task> {
        let mut batch = self.batches.peek_mut()?;
        let task = batch.item.pop();
        match batch.item.entries.last() {
            Some(next) => batch.key = next.key,
            None => drop(PeekMut::pop(batch)),
        }
        task
    }
}

fn trim<T: Ord>(heap: &mut BinaryHeap<T>) {
    if is_sparse(heap.len(), heap.capacity()) {
        heap.shrink_to(2 * heap.len());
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
        let task = if self.is_first_in_a_batch() {
            self.pop_batched()
        } else {
            self.latest.pop().map(|entry| entry.item)
        };
        trim(&mut self.latest);
        trim(&mut self.batches);
        task
    }

    fn extract(&mut self, mut chosen: impl FnMut(&Task) -> bool) -> Vec<Task> {
        let mut extracted = Vec::new();
        let batches = mem::take(&mut self.batches).into_iter();
        let batched = batches.flat_map(|batch| batch.item.entries);
        for entry in batched.chain(mem::take(&mut self.latest)) {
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
            assert!(pair.ranked.batches.len() > 1);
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
        assert_eq!(ranked.batches.len(), BATCHES);
        let is_small = |batch: &Keyed<_, Batch<_>>| batch.item.entries.capacity() < 8;
        assert!(ranked.batches.iter().all(is_small));
    }
}
