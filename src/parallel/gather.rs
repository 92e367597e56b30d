//! The loop behind `filter_map` and `flat_map`: each piece fills a vector, and those are joined at the end.

#![allow(unsafe_code)]

use std::{mem, ptr};

use super::engine::{self, Batch, Body, Span};
use super::{Source, for_each};

/// The vectors are joined by a loop over blocks of this size, so that all its items cost the same.
const BLOCK_BYTES: usize = 16 << 10;

/// So few results say too little about the rate at which more will come.
const FEW_RESULTS: usize = 256;
/// A vector gets room for at most so many times the results that it has.
const MOST_GROWTH: usize = 16;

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
    let length = source.length();
    engine::run(source, Gather { producer, length }).map_or_else(Vec::new, Parts::join)
}

struct Gather<P> {
    producer: P,
    /// That of the whole source.
    length: usize,
}

/// The results of the items from `start` on.
struct Piece<R> {
    results: Vec<R>,
    start: u64,
}

impl<R> Piece<R> {
    /// If the batch at `span` may not fit, makes room for what all items up to `end` should give at the rate so
    /// far. That saves most of the copies that doubling would make, and the first piece can take in the others.
    #[inline]
    fn reserve_ahead(&mut self, span: Span, end: usize) {
        let count = self.results.len();
        if count < FEW_RESULTS {
            return;
        }
        let rate = count as f32 / (span.position - self.start) as f32;
        let room_for =
            |items: usize| ((items as f32 * rate * 1.1) as usize).saturating_add(span.length);
        if self.results.capacity() - count < room_for(span.length) {
            let wanted = room_for(end.saturating_sub(span.position as usize));
            // It is only a guess, so the producer may well do without.
            _ = self
                .results
                .try_reserve(wanted.min(count.saturating_mul(MOST_GROWTH)));
        }
    }
}

/// Vectors in order. A loop that was not shared has only the first.
struct Parts<R> {
    first: Vec<R>,
    later: Vec<Vec<R>>,
}

impl<Item, P: Producer<Item>> Body<Item> for Gather<P> {
    type State = Piece<P::Result>;
    type Output = Parts<P::Result>;

    fn start(&self, start: u64) -> Self::State {
        let results = Vec::new();
        Piece { results, start }
    }

    #[inline]
    fn run(
        &self,
        mut piece: Self::State,
        items: impl Iterator<Item = Item>,
        batch: Batch<'_>,
    ) -> Self::State {
        piece.reserve_ahead(batch.span, self.length);
        (self.producer).extend(&mut piece.results, items, batch.span.length);
        piece
    }

    fn finish(&self, piece: Self::State) -> Self::Output {
        let (first, later) = (piece.results, Vec::new());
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
        // Room may have been made for results that never came.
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
