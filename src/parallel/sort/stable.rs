//! The stable sort. It passes over memory three times, however many threads there are:
//!
//! 1. [Leaves](super::leaf) are sorted, each by one thread.
//! 2. The leaves are [cut into buckets](super::buckets) that fit in a core's cache, and each is gathered in a buffer.
//! 3. Each bucket's runs are [merged](super::merge) back into the slice.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::buckets::{self, Bucket};
use super::merge::Runs;
use super::{CACHED_BYTES, Order, leaf, phase, presorted};
use crate::parallel::ticks::Ticks;

/// A bucket has a run from each leaf. Cutting costs little only if those runs are about this long, or longer.
const SHORTEST_RUN: usize = 64;
/// A slow comparison usually follows pointers, and those of a bucket lead all over the heap. What so many items
/// point to stays in the cache and in the TLB from one round of merges to the next.
const SLOW_BUCKET: usize = 2048;
/// Comparisons are slow if so many take this long on items in the cache.
const TIMED_COMPARISONS: usize = 512;
const SLOW: Ticks = Ticks::micros(1);

/// The lengths that a sort aims for.
struct Lengths {
    leaf: usize,
    /// Halving ends between the half and the whole of this.
    largest_bucket: usize,
}

impl Lengths {
    fn of<T>(items: &[T], order: &impl Order<T>, threads: usize) -> Self {
        let length = items.len();
        let cached = (CACHED_BYTES / size_of::<T>()).max(SHORTEST_RUN.isqrt() * length.isqrt());
        let bucket = match length > 2 * cached && is_slow(items, order) {
            true => cached.min(SLOW_BUCKET.max(SHORTEST_RUN * threads)),
            false => cached,
        };
        let leaves = length.div_ceil(cached).min(bucket / SHORTEST_RUN).max(1);
        Self {
            leaf: length.div_ceil(leaves.next_multiple_of(threads)),
            // Each thread should get two buckets or more.
            largest_bucket: (bucket * 3 / 2).min(length / threads * 3 / 4),
        }
    }
}

/// The answer changes only the speed, since a stable sort has one result.
fn is_slow<T>(items: &[T], order: &impl Order<T>) -> bool {
    let time = |_| {
        let start = Ticks::now();
        let pairs = black_box(items).windows(2).take(TIMED_COMPARISONS);
        black_box(
            pairs
                .filter(|pair| order.is_less(&pair[0], &pair[1]))
                .count(),
        );
        Ticks::now() - start
    };
    // The first try fills the cache, and an interrupt may spoil another.
    (0..3).map(time).all(|took| took > SLOW)
}

pub(super) fn sort<T: Send>(items: &mut [T], order: &impl Order<T>, threads: usize) {
    if presorted::finish(items, order, threads) {
        return;
    }
    let length = items.len();
    let Lengths {
        leaf,
        largest_bucket,
    } = Lengths::of(items, order, threads);
    phase::run(items.chunks_mut(leaf), |items| leaf::sort(items, order));
    let buckets = buckets::cut(items.chunks_mut(leaf).collect(), largest_bucket, order);

    // Only now, when std has freed its own buffers.
    let mut buffer = Box::new_uninit_slice(length);
    let mut room = &mut buffer[..];
    let jobs = buckets.into_iter().map(|bucket| {
        let own = take_front(&mut room, bucket.len());
        (bucket, own)
    });
    let run_lengths = phase::map(jobs, |(bucket, room)| gather(bucket, room));

    // SAFETY: the layouts are the same, and every place is filled again before this function ends.
    let mut homes = unsafe { &mut *(ptr::from_mut(items) as *mut [MaybeUninit<T>]) };
    let mut gathered = &mut buffer[..];
    // All are made before any comparison, so that a panic drops them all.
    let buckets = Vec::from_iter(run_lengths.into_iter().map(|run_lengths| {
        let length = run_lengths.iter().sum();
        let (gathered, home) = (
            take_front(&mut gathered, length),
            take_front(&mut homes, length),
        );
        // SAFETY: the buffer has a copy of each item, made after its last comparison. Each `Runs` is dropped.
        unsafe { Runs::new(gathered, home, run_lengths) }
    }));
    phase::run(buckets, |runs| runs.merge(order));
}

/// Copies the bits of a bucket's runs to `room`, and returns their lengths. The slice still owns the items.
fn gather<T>(bucket: Bucket<'_, T>, mut room: &mut [MaybeUninit<T>]) -> Vec<usize> {
    let copy = |run: &&mut [T]| {
        let room = take_front(&mut room, run.len());
        // SAFETY: `room` is as long as the run, and borrowed apart from it.
        unsafe { ptr::copy_nonoverlapping(run.as_ptr(), room.as_mut_ptr().cast(), run.len()) };
        run.len()
    };
    bucket.runs.iter().map(copy).collect()
}

fn take_front<'a, T>(slice: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    let front;
    (front, *slice) = mem::take(slice).split_at_mut(length);
    front
}
