//! `filter_map`: at most one result for each item.

#![allow(unsafe_code)]

use std::iter;
use std::mem::{self, MaybeUninit};

use super::Source;
use super::gather::{Producer, gather};

/// The results that `f` gives, in the source's order.
///
/// # Panics
/// If `f` does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let thirds = forkpool::parallel::filter_map(1..10, |x| (x % 3 == 0).then_some(x / 3));
/// assert_eq!(thirds, [1, 2, 3]);
/// ```
#[inline]
#[track_caller]
pub fn filter_map<S, R, F>(source: S, f: F) -> Vec<R>
where
    S: Source,
    R: Send,
    F: Fn(S::Item) -> Option<R> + Sync,
{
    gather(source, FilterMap(f))
}

struct FilterMap<F>(F);

impl<Item, R: Send, F: Fn(Item) -> Option<R> + Sync> Producer<Item> for FilterMap<F> {
    type Result = R;

    #[inline]
    fn extend(&self, results: &mut Vec<R>, items: impl Iterator<Item = Item>, length: usize) {
        if size_of::<R>() > 2 * size_of::<usize>() || mem::needs_drop::<R>() {
            return results.extend(items.filter_map(&self.0));
        }
        // Writing a place for every item costs less than a branch that the processor cannot predict.
        results.reserve(length);
        let (free, mut kept) = (results.spare_capacity_mut().as_mut_ptr(), 0);
        for (_, item) in iter::zip(0..length, items) {
            let result = self.0(item);
            let is_kept = result.is_some();
            let result = result.map_or(MaybeUninit::uninit(), MaybeUninit::new);
            // SAFETY: `kept` is below `length`, for which there is room.
            unsafe { free.add(kept).write(result) };
            kept += usize::from(is_kept);
        }
        // SAFETY: `kept` passed each place only after a result was written to it.
        unsafe { results.set_len(results.len() + kept) };
    }
}
