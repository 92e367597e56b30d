//! The six sorts.
//!
//! A sort is a series of flat loops, so it waits and shares threads as a loop does. Items need not be `Sync`,
//! so each job compares only the items of slices that it holds alone.

mod buckets;
mod leaf;
mod merge;
mod overlap;
mod partition;
mod phase;
mod prefetch;
mod presorted;
mod stable;
#[cfg(all(test, not(loom)))]
mod tests;
mod unstable;

use std::cmp::Ordering;

use crate::forkjoin::current_num_threads;

/// A slice up to this long goes straight to std.
const SHORT: usize = 2048;
/// No thread is asked to sort fewer items than this.
const LEAST_PER_THREAD: usize = 512;
/// So many bytes of items, and as much scratch space, fit in a core's own cache.
const CACHED_BYTES: usize = 512 << 10;

/// How many threads should sort `items`. `None` if std should.
#[inline]
fn threads_for<T>(items: &[T]) -> Option<usize> {
    if items.len() <= SHORT || size_of::<T>() == 0 {
        return None;
    }
    let threads = current_num_threads().min(items.len() / LEAST_PER_THREAD);
    (threads > 1).then_some(threads)
}

fn sort_stably<T: Send>(items: &mut [T], order: &impl Order<T>) {
    match threads_for(items) {
        Some(threads) => stable::sort(items, order, threads),
        None => order.std_sort(items),
    }
}

fn sort_unstably<T: Send>(items: &mut [T], order: &impl Order<T>) {
    match threads_for(items) {
        Some(threads) => unstable::sort(items, order, threads),
        None => order.std_sort_unstable(items),
    }
}

/// The order to sort by.
///
/// It calls std's sorts by the name that the user called ours. They compile to slower code if an `Ord` type's
/// `lt` reaches them as a `cmp`.
trait Order<T>: Sync {
    fn is_less(&self, a: &T, b: &T) -> bool;
    fn std_sort(&self, items: &mut [T]);
    fn std_sort_references(&self, items: &mut [&T]);
    fn std_sort_unstable(&self, items: &mut [T]);
    fn std_select(&self, items: &mut [T], index: usize);
}

struct Natural;

impl<T: Ord> Order<T> for Natural {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        a < b
    }

    fn std_sort(&self, items: &mut [T]) {
        items.sort();
    }

    fn std_sort_references(&self, items: &mut [&T]) {
        items.sort();
    }

    fn std_sort_unstable(&self, items: &mut [T]) {
        items.sort_unstable();
    }

    fn std_select(&self, items: &mut [T], index: usize) {
        items.select_nth_unstable(index);
    }
}

struct By<F>(F);

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Order<T> for By<F> {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a, b) == Ordering::Less
    }

    fn std_sort(&self, items: &mut [T]) {
        items.sort_by(&self.0);
    }

    fn std_sort_references(&self, items: &mut [&T]) {
        items.sort_by(|a, b| self.0(a, b));
    }

    fn std_sort_unstable(&self, items: &mut [T]) {
        items.sort_unstable_by(&self.0);
    }

    fn std_select(&self, items: &mut [T], index: usize) {
        items.select_nth_unstable_by(index, &self.0);
    }
}

struct ByKey<F>(F);

impl<T, K: Ord, F: Fn(&T) -> K + Sync> Order<T> for ByKey<F> {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a) < self.0(b)
    }

    fn std_sort(&self, items: &mut [T]) {
        items.sort_by_key(&self.0);
    }

    fn std_sort_references(&self, items: &mut [&T]) {
        items.sort_by_key(|item| self.0(item));
    }

    fn std_sort_unstable(&self, items: &mut [T]) {
        items.sort_unstable_by_key(&self.0);
    }

    fn std_select(&self, items: &mut [T], index: usize) {
        items.select_nth_unstable_by_key(index, &self.0);
    }
}

/// Sorts `items` in parallel, and keeps equal items in their order, as [`slice::sort`] does.
///
/// It takes O(*n* log *n*) time, and memory for one copy of the slice, plus a few percent of that for
/// bookkeeping. A slice that is sorted or strictly descending takes O(*n*) time, and no copy. A short one is
/// sorted by std, on the calling thread.
///
/// A sort is [shared as a loop is](super#how-a-loop-is-shared), so it may run under a lock. No two threads
/// look at one item at once, which is why `T` need not be `Sync`.
///
/// # Panics
/// If a comparison does. It may also panic if the order is not total. In both cases the slice still holds
/// every item exactly once, in some order, with whatever the comparisons changed in it.
///
/// # Examples
/// ```
/// let mut values = vec![3, 1, 2];
/// forkpool::parallel::sort(&mut values);
/// assert_eq!(values, [1, 2, 3]);
/// ```
pub fn sort<T: Ord + Send>(items: &mut [T]) {
    sort_stably(items, &Natural);
}

/// Like [`sort`], in the order that `compare` gives.
///
/// # Examples
/// ```
/// let mut values = vec![0.5, -1.0, 2.0];
/// forkpool::parallel::sort_by(&mut values, f64::total_cmp);
/// assert_eq!(values, [-1.0, 0.5, 2.0]);
/// ```
pub fn sort_by<T, F>(items: &mut [T], compare: F)
where
    T: Send,
    F: Fn(&T, &T) -> Ordering + Sync,
{
    sort_stably(items, &By(compare));
}

/// Like [`sort`], in the order of the items' keys. Each comparison calls `key` twice.
///
/// # Examples
/// ```
/// let mut words = vec!["pear", "fig", "plum"];
/// forkpool::parallel::sort_by_key(&mut words, |word| word.len());
/// assert_eq!(words, ["fig", "pear", "plum"]);
/// ```
pub fn sort_by_key<T, K, F>(items: &mut [T], key: F)
where
    T: Send,
    K: Ord,
    F: Fn(&T) -> K + Sync,
{
    sort_stably(items, &ByKey(key));
}

/// Sorts `items` in parallel and in place, and may reorder equal items, as [`slice::sort_unstable`] does.
///
/// It takes O(*n* log *n*) time on any input, and a few hundred bytes of memory for each thread. The order of
/// equal items depends on the input and the pool's size, but not on timing. In all else it is like [`sort`].
///
/// # Panics
/// [As `sort` does](sort#panics).
///
/// # Examples
/// ```
/// let mut values = vec![3, 1, 2];
/// forkpool::parallel::sort_unstable(&mut values);
/// assert_eq!(values, [1, 2, 3]);
/// ```
pub fn sort_unstable<T: Ord + Send>(items: &mut [T]) {
    sort_unstably(items, &Natural);
}

/// Like [`sort_unstable`], in the order that `compare` gives.
///
/// # Examples
/// ```
/// let mut values = vec![1, 3, 2];
/// forkpool::parallel::sort_unstable_by(&mut values, |a, b| b.cmp(a));
/// assert_eq!(values, [3, 2, 1]);
/// ```
pub fn sort_unstable_by<T, F>(items: &mut [T], compare: F)
where
    T: Send,
    F: Fn(&T, &T) -> Ordering + Sync,
{
    sort_unstably(items, &By(compare));
}

/// Like [`sort_unstable`], in the order of the items' keys. Each comparison calls `key` twice.
///
/// # Examples
/// ```
/// let mut values = vec![-3_i32, 1, 2];
/// forkpool::parallel::sort_unstable_by_key(&mut values, |x| x.abs());
/// assert_eq!(values, [1, 2, -3]);
/// ```
pub fn sort_unstable_by_key<T, K, F>(items: &mut [T], key: F)
where
    T: Send,
    K: Ord,
    F: Fn(&T) -> K + Sync,
{
    sort_unstably(items, &ByKey(key));
}
