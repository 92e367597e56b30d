//! Merging in place where the sorted halves of a rough partition overlap.

use super::{Order, phase};

/// An overlap up to this long is sorted afresh.
const SHORT: usize = 16;
/// No thread is asked to merge fewer items than this.
const LEAST_PER_THREAD: usize = 64;

/// Two sorted runs, before and after `middle`.
pub(super) struct Overlap<'a, T> {
    items: &'a mut [T],
    middle: usize,
}

/// Merges each overlap, after cutting the long ones into independent pieces.
pub(super) fn merge_all<T: Send>(
    overlaps: Vec<Overlap<'_, T>>,
    order: &impl Order<T>,
    threads: usize,
) {
    let total: usize = overlaps.iter().map(|overlap| overlap.items.len()).sum();
    let longest = total.div_ceil(threads).max(LEAST_PER_THREAD);
    let mut pieces = overlaps;
    while pieces.iter().any(|piece| piece.items.len() > longest) {
        let halves = phase::map(pieces, |piece| match piece.items.len() > longest {
            true => piece.halve(order).map(Some),
            false => [Some(piece), None],
        });
        let halves = halves.into_iter().flatten().flatten();
        pieces = halves.filter(|half| !half.is_one_run()).collect();
    }
    phase::run(pieces, |piece| piece.merge(order));
}

impl<'a, T> Overlap<'a, T> {
    /// Leaves out the items at both ends that are in place. `None` if all are.
    pub(super) fn of(items: &'a mut [T], middle: usize, order: &impl Order<T>) -> Option<Self> {
        let (left, right) = items.split_at(middle);
        let (last, first) = (left.last()?, right.first()?);
        if !order.is_less(first, last) {
            return None;
        }
        let start = left.partition_point(|item| !order.is_less(first, item));
        let end = middle + right.partition_point(|item| order.is_less(item, last));
        Some(Self {
            items: &mut items[start..end],
            middle: middle - start,
        })
    }

    fn is_one_run(&self) -> bool {
        self.middle == 0 || self.middle == self.items.len()
    }

    fn merge(self, order: &impl Order<T>) {
        if self.is_one_run() {
            return;
        }
        if self.items.len() <= SHORT {
            return order.std_sort_unstable(self.items);
        }
        for half in self.halve(order) {
            half.merge(order);
        }
    }

    /// Rotates the lesser half of the items to the front.
    fn halve(self, order: &impl Order<T>) -> [Self; 2] {
        let Self { items, middle } = self;
        let half = items.len() / 2;
        let (left, right) = items.split_at(middle);
        // How many of that half come from the left. Whatever the order does, the result stays in this range.
        let (mut from_left, mut most) = (half.saturating_sub(right.len()), half.min(middle));
        while from_left < most {
            let guess = from_left.midpoint(most);
            match order.is_less(&right[half - guess - 1], &left[guess]) {
                true => most = guess,
                false => from_left = guess + 1,
            }
        }
        items[from_left..middle + half - from_left].rotate_left(middle - from_left);
        let (first, second) = items.split_at_mut(half);
        [(first, from_left), (second, middle - from_left)]
            .map(|(items, middle)| Self { items, middle })
    }
}
