//! The unstable sort: the top levels of a quicksort, a level at a time, and std for the leaves.
//!
//! A [partition](super::partition) is rough, so two sorted halves may overlap a little. A merge in place mends
//! that. The result is therefore right whatever the pivots were.

use std::cmp::Reverse;

use super::overlap::{self, Overlap};
use super::{Order, partition, phase, presorted};

/// Several leaves for each thread even out the threads' speeds.
const LEAVES_PER_THREAD: usize = 4;

pub(super) fn sort<T: Send>(items: &mut [T], order: &impl Order<T>, threads: usize) {
    if !presorted::finish(items, order, threads) {
        // The limit leaves input that defeats the samples to std, which takes O(n log n) on any.
        let levels = 2 * (threads * LEAVES_PER_THREAD).ilog2();
        let share = items.len() / threads;
        sort_parts(vec![items], levels, threads, share, order);
    }
}

/// Sorts each part, after halving the long ones up to `levels` times. `share` is each thread's number of items.
fn sort_parts<T: Send>(
    mut parts: Vec<&mut [T]>,
    levels: u32,
    threads: usize,
    share: usize,
    order: &impl Order<T>,
) {
    parts.sort_by_key(|part| Reverse(part.len()));
    let longest_leaf = share / LEAVES_PER_THREAD * 3 / 2;
    let long = parts.partition_point(|part| part.len() > longest_leaf);
    if long == 0 || levels == 0 {
        return phase::run(parts, |leaf| order.std_sort_unstable(leaf));
    }
    let (long, leaves) = parts.split_at_mut(long);
    let middles = partition::halve_all(long, share, order);

    let mut next = Vec::from_iter(leaves.iter_mut().map(|leaf| &mut **leaf));
    for (part, &middle) in long.iter_mut().zip(&middles) {
        next.extend(<[_; 2]>::from(part.split_at_mut(middle)));
    }
    sort_parts(next, levels - 1, threads, share, order);

    let halves = long.iter_mut().zip(middles);
    let overlaps = halves.filter_map(|(part, middle)| Overlap::of(part, middle, order));
    overlap::merge_all(overlaps.collect(), order, threads);
}
