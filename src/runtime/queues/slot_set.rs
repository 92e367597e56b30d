//! A set of slot indices, which a search can pass over a word at a time. Its accesses are relaxed.

use std::{iter, mem};
// Not loom's, which would make the models several times as slow. So they see no stale value of it.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const BITS: usize = usize::BITS as usize;

pub(super) struct SlotSet(Box<[AtomicUsize]>);

impl SlotSet {
    /// An empty set, for indices below `bound`.
    pub(super) fn new(bound: usize) -> Self {
        Self(
            (0..bound.div_ceil(BITS))
                .map(|_| AtomicUsize::new(0))
                .collect(),
        )
    }

    pub(super) fn insert(&self, index: usize) {
        self.0[index / BITS].fetch_or(1 << (index % BITS), Relaxed);
    }

    pub(super) fn remove(&self, index: usize) {
        self.0[index / BITS].fetch_and(!(1 << (index % BITS)), Relaxed);
    }

    /// The indices below `bound` that are not in the set, going round from `first`.
    #[inline]
    pub(super) fn absent_round(
        &self,
        first: usize,
        bound: usize,
    ) -> impl Iterator<Item = usize> + Clone {
        let (mut range, mut rest) = (first..bound, 0..first);
        iter::from_fn(move || {
            loop {
                if range.is_empty() {
                    if rest.is_empty() {
                        return None;
                    }
                    range = mem::take(&mut rest);
                }
                let (word, bit) = (range.start / BITS, range.start % BITS);
                let absent = !self.0[word].load(Relaxed) >> bit;
                if absent == 0 {
                    range.start = (word + 1) * BITS;
                    continue;
                }
                range.start += absent.trailing_zeros() as usize;
                if let index @ Some(_) = range.next() {
                    return index;
                }
            }
        })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn random_sets_give_the_absent_indices() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let bound = random.usize(1..300);
            let (set, mut is_present) = (SlotSet::new(bound), vec![true; bound]);
            (0..bound).for_each(|index| set.insert(index));
            let removals = 1 << random.u32(..10);
            for _ in 1..removals {
                let index = random.usize(..bound);
                set.remove(index);
                is_present[index] = false;
            }
            let end = random.usize(..=bound);
            let first = random.usize(..=end);
            let expected = Vec::from_iter(
                (first..end)
                    .chain(0..first)
                    .filter(|&index| !is_present[index]),
            );
            assert_eq!(Vec::from_iter(set.absent_round(first, end)), expected);
        }
    }
}
