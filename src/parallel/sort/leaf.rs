//! One thread's stable sort of a slice that fits in its cache.

use std::ptr;

use super::Order;

/// From this size on, moving an item at every level costs more than reaching it through a reference.
const LARGE_ITEM: usize = 32;

pub(super) fn sort<T>(items: &mut [T], order: &impl Order<T>) {
    if size_of::<T>() < LARGE_ITEM {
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
