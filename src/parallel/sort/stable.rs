//! The stable sort. It passes over memory three times, however many threads there are:
//!
//! 1. [Leaves](super::leaf) that fit in a core's cache are sorted.
//! 2. The leaves are [cut into buckets](super::buckets) of that size, and each bucket is gathered in a buffer.
//! 3. Each bucket's runs are [merged](super::merge) back into the slice.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr;

use super::buckets::{self, Bucket};
use super::merge::Runs;
use super::{Order, leaf, phase, presorted};

/// The size of a leaf or a bucket. With as much scratch space it fits in a core's own cache.
const CACHED_BYTES: usize = 512 << 10;
/// A bucket has a run from each leaf. Leaves grow so that those runs hold about the square of this.
const ROOT_OF_RUN: usize = 8;

pub(super) fn sort<T: Send>(items: &mut [T], order: &impl Order<T>, threads: usize) {
    if presorted::finish(items, order, threads) {
        return;
    }
    let length = items.len();
    let cached = (CACHED_BYTES / size_of::<T>()).max(ROOT_OF_RUN * length.isqrt());
    let leaf = length.div_ceil(length.div_ceil(cached).next_multiple_of(threads));
    phase::run(items.chunks_mut(leaf), |items| leaf::sort(items, order));

    // Halving ends between the half and the whole of this. Each thread should get two buckets or more.
    let largest = (cached * 3 / 2).min(length / threads * 3 / 4);
    let buckets = buckets::cut(items.chunks_mut(leaf).collect(), largest, order);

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
    (front, *slice) = std::mem::take(slice).split_at_mut(length);
    front
}
