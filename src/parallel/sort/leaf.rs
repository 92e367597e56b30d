//! One thread's stable sort of a leaf.

use std::ptr;

use super::{CACHED_BYTES, Order};

/// From this size on, moving an item at every level costs more than reaching it through a reference.
const LARGE_ITEM: usize = 32;
/// From this size on, that holds even if each reference misses the cache.
const HUGE_ITEM: usize = 256;

pub(super) fn sort<T>(items: &mut [T], order: &impl Order<T>) {
    let is_near = size_of_val(items) <= 4 * CACHED_BYTES;
    if size_of::<T>() < if is_near { LARGE_ITEM } else { HUGE_ITEM } {
        return order.std_sort(items);
    }
    let mut references = Vec::from_iter(items.iter());
    order.std_sort_references(&mut references);
    let index = |item| (ptr::from_ref::<T>(item).addr() - items.as_ptr().addr()) / size_of::<T>();
    let sources = references.into_iter().map(index).collect();
    permute(items, sources);
}

/// Brings the item at `sources[index]` to each `index`, a cycle at a time.
fn permute<T>(items: &mut [T], mut sources: Vec<usize>) {
    for start in 0..items.len() {
        let mut index = start;
        while sources[index] != start {
            let source = std::mem::replace(&mut sources[index], index);
            items.swap(index, source);
            index = source;
        }
        sources[index] = index;
    }
}
