//! The loop behind `filter_map` and `flat_map`: each piece fills a vector, and those are joined at the end.

#![allow(unsafe_code)]

use std::{mem, ptr};

use super::engine::{self, Batch, Body};
use super::{Source, for_each};

/// The vectors are joined by a loop over blocks of this size, so that all its items cost the same.
const BLOCK_BYTES: usize = 16 << 10;

/// Turns a batch of items into any number of results.
pub(super) trait Producer<Item>: Sync {
    type Result: Send;

    /// `items` has `length` items, unless the source lies.
    fn extend(
        &self,
        results: &mut Vec<Self::Result>,
        items: impl Iterator<Item = Item>,
        length: usize,
    );
}

/// The results for all items, in the source's order.
#[inline]
#[track_caller]
pub(super) fn gather<S: Source, P: Producer<S::Item>>(source: S, producer: P) -> Vec<P::Result> {
    engine::run(source, Gather(producer)).map_or_else(Vec::new, Parts::join)
}

struct Gather<P>(P);

/// Vectors in order. A loop that was not shared has only the first.
struct Parts<R> {
    first: Vec<R>,
    later: Vec<Vec<R>>,
}

impl<Item, P: Producer<Item>> Body<Item> for Gather<P> {
    type State = Vec<P::Result>;
    type Output = Parts<P::Result>;

    fn start(&self, _: u64) -> Self::State {
        Vec::new()
    }

    #[inline]
    fn run(
        &self,
        mut results: Self::State,
        items: impl Iterator<Item = Item>,
        batch: Batch<'_>,
    ) -> Self::State {
        self.0.extend(&mut results, items, batch.span.length);
        results
    }

    fn finish(&self, first: Self::State) -> Self::Output {
        let later = Vec::new();
        Parts { first, later }
    }

    fn combine(&self, mut left: Self::Output, mut right: Self::Output) -> Self::Output {
        left.later.push(right.first);
        left.later.append(&mut right.later);
        left
    }
}

impl<R: Send> Parts<R> {
    #[inline]
    fn join(mut self) -> Vec<R> {
        if !self.later.is_empty() {
            append_all(&mut self.first, &mut self.later);
        }
        // A producer may have made room for results that never came.
        self.first.shrink_to(self.first.len().saturating_mul(2));
        self.first
    }
}

/// Moves the items of `parts` to the end of `all`, in parallel.
fn append_all<R: Send>(all: &mut Vec<R>, parts: &mut [Vec<R>]) {
    let added = (parts.iter()).fold(0, |sum: usize, part| sum.saturating_add(part.len()));
    all.reserve_exact(added);
    let (length, block) = (
        all.len() + added,
        BLOCK_BYTES.div_ceil(size_of::<R>().max(1)),
    );
    let (mut free, mut moves) = (all.spare_capacity_mut(), Vec::new());
    for part in parts {
        let count = part.len();
        // SAFETY: a vector may always be shorter. Its items now belong to `moves`.
        unsafe { part.set_len(0) };
        for from in part.spare_capacity_mut()[..count].chunks_mut(block) {
            let to;
            (to, free) = mem::take(&mut free).split_at_mut(from.len());
            moves.push((from, to));
        }
    }
    for_each(&mut moves, |(from, to)| {
        // SAFETY: the slices have one length, and are borrowed exclusively.
        unsafe { ptr::copy_nonoverlapping(from.as_ptr(), to.as_mut_ptr(), from.len()) };
    });
    // SAFETY: the `added` places after the old items were all filled, with items that nothing else owns.
    unsafe { all.set_len(length) };
}
