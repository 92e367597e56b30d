//! The unstable sort: a quicksort, with std for the last levels.
//!
//! Parts that are longer than a thread's share are halved a level at a time, by several threads each. Such a
//! [partition](super::partition) is rough, so two sorted halves may [overlap](super::overlap) a little. A merge
//! in place mends that. The result is therefore right whatever the pivots were.

use std::cmp::Reverse;

use super::overlap::{self, Overlap};
use super::{Order, partition, phase, presorted};

/// Several leaves for each thread even out the threads' speeds.
const LEAVES_PER_THREAD: usize = 4;
/// A slice up to this long is left to std.
const SHORT: usize = 256;

/// How one sort is shared.
#[derive(Clone, Copy)]
struct Plan {
    threads: usize,
    /// Each thread's number of items.
    share: usize,
}

pub(super) fn sort<T: Send>(items: &mut [T], order: &impl Order<T>, threads: usize) {
    if !presorted::finish(items, order, threads) {
        let share = items.len() / threads;
        sort_parts(
            vec![items],
            levels_for(threads),
            Plan { threads, share },
            order,
        );
    }
}

/// The most halvings that are spent on getting so many pieces. Input that defeats the samples is then left to
/// std, which takes O(n log n) on any.
fn levels_for(pieces: usize) -> u32 {
    2 * pieces.ilog2() + 2
}

fn sort_parts<T: Send>(mut parts: Vec<&mut [T]>, levels: u32, plan: Plan, order: &impl Order<T>) {
    parts.sort_by_key(|part| Reverse(part.len()));
    let long = parts.partition_point(|part| part.len() > plan.share * 3 / 2);
    if long == 0 || levels == 0 {
        return sort_separately(parts, plan, order);
    }
    let (long, short) = parts.split_at_mut(long);
    let middles = partition::halve_all(long, plan.threads, order);

    let mut next = Vec::from_iter(short.iter_mut().map(|part| &mut **part));
    for (part, &middle) in long.iter_mut().zip(&middles) {
        next.extend(<[_; 2]>::from(part.split_at_mut(middle)));
    }
    sort_parts(next, levels - 1, plan, order);

    let halves = long.iter_mut().zip(middles);
    let overlaps = phase::map(halves, |(part, middle)| Overlap::of(part, middle, order));
    overlap::merge_all(
        overlaps.into_iter().flatten().collect(),
        order,
        plan.threads,
    );
}

/// One thread cuts each part into leaves, and then any thread sorts any leaf, the longest first.
fn sort_separately<T: Send>(parts: Vec<&mut [T]>, plan: Plan, order: &impl Order<T>) {
    let longest = plan.share / LEAVES_PER_THREAD * 3 / 2;
    let leaves = phase::map(parts, |part| {
        let mut leaves = Vec::new();
        cut(
            part,
            longest,
            levels_for(LEAVES_PER_THREAD),
            order,
            &mut leaves,
        );
        leaves
    });
    let mut leaves = Vec::from_iter(leaves.into_iter().flatten());
    leaves.sort_by_key(|leaf| Reverse(leaf.len()));
    phase::run(leaves, |leaf| {
        sort_leaf(leaf, levels_for(leaf.len() / SHORT + 1), order)
    });
}

/// std is better at short slices and at equal keys, and takes O(n log n) on any input.
fn sort_leaf<T>(items: &mut [T], levels: u32, order: &impl Order<T>) {
    if items.len() > SHORT && levels > 0 {
        if let Some(halves) = partition::halve_if_distinct(items, order) {
            return (halves.into_iter()).for_each(|half| sort_leaf(half, levels - 1, order));
        }
    }
    order.std_sort_unstable(items);
}

fn cut<'a, T>(
    part: &'a mut [T],
    longest: usize,
    levels: u32,
    order: &impl Order<T>,
    leaves: &mut Vec<&'a mut [T]>,
) {
    if part.len() <= longest || levels == 0 {
        return leaves.push(part);
    }
    for half in partition::halve(part, order) {
        cut(half, longest, levels - 1, order, leaves);
    }
}
