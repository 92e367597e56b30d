//! Partitioning slices with several threads each, roughly.
//!
//! Threads cannot share a pivot, which need not be `Sync`. So a slice is cut into chunks, and each chunk gets
//! a pivot of its own. The pivots are neighbours in the middle of a sample. Only the few items that lie between
//! the least and the greatest pivot can end up on the wrong side.

#![allow(unsafe_code)]

use std::{mem, ptr};

use super::prefetch::{self, Pointees};
use super::{Order, phase};

/// Items up to this size cost less to move than to find out whether they must be.
const SMALL_ITEM: usize = 16;
/// The items of which one word tells whether they are on the wrong side.
const WORD: usize = u64::BITS as usize;
/// So many items are compared before any of them is moved.
const BLOCK: usize = 8;
/// Each chunk needs a pivot from the sample, which must stay a small part of the items.
const SHORTEST_CHUNK: usize = 32;
const SAMPLES_PER_CHUNK: usize = 4;

/// Moves the lesser half of each part to its front, roughly, and returns where each front ends.
pub(super) fn halve_all<T: Send>(
    parts: &mut [&mut [T]],
    threads: usize,
    order: &impl Order<T>,
) -> Vec<usize> {
    let lengths = Vec::from_iter(parts.iter().map(|part| part.len()));
    let longest = longest_chunk(&lengths, threads);
    let chunk_length = |part: &[T]| part.len().div_ceil(part.len().div_ceil(longest));
    phase::run(&mut *parts, |part| {
        place_pivots(part, chunk_length(part), order);
    });
    let chunks = (parts.iter_mut()).flat_map(|part| part.chunks_mut(chunk_length(part)));
    let chunks = phase::map(Vec::from_iter(chunks), |chunk| partition(chunk, order));

    let (mut fronts, mut swaps) = (&chunks[..], Vec::new());
    let middles = Vec::from_iter(parts.iter_mut().map(|part| {
        let length = chunk_length(part);
        let own;
        (own, fronts) = fronts.split_at(part.len().div_ceil(length));
        plan_swaps(part, length, own, &mut swaps)
    }));
    phase::run(swaps, |[high, low]| high.swap_with_slice(low));
    middles
}

/// Partitions `part` exactly, on this thread. The pivot ends up in its place, between the halves.
pub(super) fn halve<'a, T>(part: &'a mut [T], order: &impl Order<T>) -> [&'a mut [T]; 2] {
    place_pivots(part, part.len(), order);
    let middle = partition(part, order);
    let (front, back) = part.split_at_mut(middle);
    [front, &mut back[1..]]
}

/// Like `halve`, from a small sample. `None` if the item before the pivot in the sample equals it.
pub(super) fn halve_if_distinct<'a, T>(
    part: &'a mut [T],
    order: &impl Order<T>,
) -> Option<[&'a mut [T]; 2]> {
    let median = part.len().isqrt() / 8;
    take_sample(part, 2 * median + 1);
    order.std_sort_unstable(&mut part[..=2 * median]);
    if !order.is_less(&part[median - 1], &part[median]) {
        return None;
    }
    part.swap(0, median);
    let middle = partition(part, order);
    let (front, back) = part.split_at_mut(middle);
    Some([front, &mut back[1..]])
}

/// The least length for chunks that leaves them no more than the threads, since one more would take a round of
/// its own. There are fewer parts than threads.
fn longest_chunk(parts: &[usize], threads: usize) -> usize {
    let chunks = |longest| {
        parts
            .iter()
            .map(|part| part.div_ceil(longest))
            .sum::<usize>()
    };
    let (mut low, mut high) = (SHORTEST_CHUNK, parts.iter().sum());
    while low < high {
        let middle = low.midpoint(high);
        match chunks(middle) <= threads {
            true => high = middle,
            false => low = middle + 1,
        }
    }
    low
}

/// Puts a pivot at the start of each chunk of `length` items.
fn place_pivots<T>(part: &mut [T], length: usize, order: &impl Order<T>) {
    let chunks = part.len().div_ceil(length);
    // One thread selects from the sample. A smaller one would leave more items between the pivots.
    let size = part.len().isqrt() + SAMPLES_PER_CHUNK * chunks;
    take_sample(part, size);
    let first = (size - chunks) / 2;
    order.std_select(&mut part[..size], first);
    if chunks > 1 {
        order.std_select(&mut part[first + 1..size], chunks - 2);
    }
    part[..first + chunks].rotate_right(chunks);
    for chunk in (1..chunks).rev() {
        part.swap(chunk, chunk * length);
    }
}

/// Moves so many items from all over `part` to its front.
fn take_sample<T>(part: &mut [T], size: usize) {
    let stride = part.len() / size;
    for index in 0..size {
        // An irregular offset, so that periodic input gives a fair sample.
        let fraction = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let offset = (u128::from(fraction) * stride as u128) >> 64;
        part.swap(index, index * stride + offset as usize);
    }
}

/// Partitions `chunk` around its first item, and returns the length of the front.
///
/// Most items that equal the pivot are shared between the sides, so that many equal keys cannot make one side large.
fn partition<T>(chunk: &mut [T], order: &impl Order<T>) -> usize {
    let (pivot, items) = chunk.split_first_mut().expect("no chunk is empty");
    let is_low = |item: &T| order.is_less(item, pivot);
    let pointees = Pointees::faster_for(items, is_low);
    let front = match size_of::<T>() > SMALL_ITEM {
        true => with_few_moves(items, pivot, pointees, order),
        false => {
            let half = items.len() / 2;
            let front = without_branches(&mut items[..half], 0, 0, pointees, is_low);
            without_branches(items, front, half, pointees, |x| !order.is_less(pivot, x))
        }
    };
    chunk.swap(0, front);
    front
}

/// Lomuto's scheme. It goes on from `start`, where the first `front` items are known to be low.
#[inline(always)]
fn without_branches<T>(
    items: &mut [T],
    mut front: usize,
    start: usize,
    pointees: Pointees,
    is_low: impl Fn(&T) -> bool,
) -> usize {
    assert!(front <= start);
    let mut index = start;
    while let Some(block) = items[index..].first_chunk::<BLOCK>() {
        prefetch::ahead_of(items, front);
        prefetch::ahead_of(items, index);
        pointees.before(items.iter().skip(index + 2 * BLOCK).take(BLOCK));
        // All comparisons come first. Some processors hold a load back until they know where earlier stores go.
        let (are_low, first) = (block.each_ref().map(&is_low), items.as_mut_ptr());
        for is_low in are_low {
            // SAFETY: `index` is in the block, and `front` is no greater.
            unsafe { ptr::swap(first.add(front), first.add(index)) };
            (front, index) = (front + usize::from(is_low), index + 1);
        }
    }
    for index in index..items.len() {
        let is_low = is_low(&items[index]);
        items.swap(front, index);
        front += usize::from(is_low);
    }
    front
}

/// Hoare's scheme. It finds the items to swap a word of them at a time, without a branch for each.
fn with_few_moves<T>(
    items: &mut [T],
    pivot: &T,
    pointees: Pointees,
    order: &impl Order<T>,
) -> usize {
    let (mut front, mut back) = (0, items.len());
    // The items that are on the wrong side, among the first and the last of those in between.
    let (mut highs, mut lows) = (0, 0);
    while let Some((first, rest)) = items[front..back].split_first_chunk_mut() {
        let Some(last) = rest.last_chunk_mut() else {
            break;
        };
        if highs == 0 {
            pointees.before(first.iter().rev());
            highs = bits_of(first, |item| !order.is_less(item, pivot));
        }
        if lows == 0 {
            pointees.before(last.iter().rev());
            lows = bits_of(last, |item| !order.is_less(pivot, item));
        }
        while highs != 0 && lows != 0 {
            mem::swap(
                &mut first[take_bit(&mut highs)],
                &mut last[take_bit(&mut lows)],
            );
        }
        front += WORD * usize::from(highs == 0);
        back -= WORD * usize::from(lows == 0);
    }
    let rest = &mut items[front..back];
    front + without_branches(rest, 0, 0, pointees, |item| order.is_less(item, pivot))
}

#[inline(always)]
fn bits_of<T>(items: &[T; WORD], test: impl Fn(&T) -> bool) -> u64 {
    (items.iter().rev()).fold(0, |bits, item| 2 * bits + u64::from(test(item)))
}

/// Clears the lowest bit that is set, and returns its position.
#[inline(always)]
fn take_bit(bits: &mut u64) -> usize {
    let position = bits.trailing_zeros() as usize;
    *bits &= *bits - 1;
    position % WORD
}

/// Adds the swaps that bring together the fronts of the chunks of `part`, and returns their total length.
fn plan_swaps<'a, T>(
    part: &'a mut [T],
    length: usize,
    fronts: &[usize],
    swaps: &mut Vec<[&'a mut [T]; 2]>,
) -> usize {
    let middle: usize = fronts.iter().sum();
    let (mut early_highs, mut late_lows) = (Vec::new(), Vec::new());
    for (index, (chunk, &front)) in part.chunks_mut(length).zip(fronts).enumerate() {
        let early = middle.saturating_sub(index * length).min(chunk.len());
        match early > front {
            true => early_highs.push(&mut chunk[front..early]),
            false => late_lows.push(&mut chunk[early..front]),
        }
    }
    while let (Some(highs), Some(lows)) = (early_highs.pop(), late_lows.pop()) {
        // About a quarter of the items are in `early_highs`, so this makes a swap for each chunk.
        let count = highs.len().min(lows.len()).min(length.div_ceil(4));
        let (highs, lows) = (highs.split_at_mut(count), lows.split_at_mut(count));
        swaps.push([highs.0, lows.0]);
        early_highs.extend((!highs.1.is_empty()).then_some(highs.1));
        late_lows.extend((!lows.1.is_empty()).then_some(lows.1));
    }
    middle
}

#[cfg(test)]
mod tests {
    use super::super::By;
    use super::*;

    /// A sort chooses by the clock, so only this is sure to prefetch. The items have padding.
    #[test]
    fn both_schemes_partition_items_whose_pointees_are_prefetched() {
        type Item = (Box<u32>, u8);
        type Scheme<'a> = &'a dyn Fn(&mut [Item]) -> usize;
        let (pivot, order) = ((Box::new(400), 0), By(|a: &Item, b: &Item| a.cmp(b)));
        let schemes: [Scheme<'_>; 2] = [
            &|items| with_few_moves(items, &pivot, Pointees::Prefetched, &order),
            &|items| without_branches(items, 0, 0, Pointees::Prefetched, |item| *item < pivot),
        ];
        for scheme in schemes {
            let mut items = Vec::from_iter((0..1000).map(|n| (Box::new(n * 37 % 1000), 1)));
            assert_eq!(scheme(&mut items), 400);
            items[..400].sort();
            items[400..].sort();
            assert!(items.iter().map(|item| *item.0).eq(0..1000));
        }
    }
}
