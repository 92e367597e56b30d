//! `flat_map`: any number of results for each item.

use super::Source;
use super::gather::{Producer, gather};

/// All that `f` yields for each item, in the source's order. One thread runs each item's iterator.
///
/// # Panics
/// If `f` or an iterator does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let words = forkpool::parallel::flat_map(["one two", "three"], |line| line.split(' '));
/// assert_eq!(words, ["one", "two", "three"]);
/// ```
#[inline]
#[track_caller]
pub fn flat_map<S, I, F>(source: S, f: F) -> Vec<I::Item>
where
    S: Source,
    I: IntoIterator<Item: Send>,
    F: Fn(S::Item) -> I + Sync,
{
    gather(source, FlatMap(f))
}

struct FlatMap<F>(F);

impl<Item, I: IntoIterator<Item: Send>, F: Fn(Item) -> I + Sync> Producer<Item> for FlatMap<F> {
    type Result = I::Item;

    #[inline]
    fn extend(&self, results: &mut Vec<I::Item>, items: impl Iterator<Item = Item>, _: usize) {
        items.for_each(|item| results.extend(self.0(item)));
    }
}
