//! What each kind of loop tells the engine, and how one batch runs.

use super::remainder::Remainder;
use crate::parallel::Source;
use crate::parallel::ticks::Ticks;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

/// What a loop does with its items. The items that one thread runs in a row are a piece.
pub(crate) trait Body<Item>: Sync {
    /// What a piece carries from batch to batch. It stays on its thread.
    type State;
    type Output: Send;

    const ORDER: Order = Order::Any;
    const COMBINING: Combining = Combining::Cheap;
    /// If set, `run` gets a batch in parts, none of which crosses a multiple of this position.
    const BLOCK: Option<u64> = None;

    /// For a piece whose first item is at `position`.
    fn start(&self, position: u64) -> Self::State;

    /// Each batch of a piece begins where the one before ended. `items` yields as many as the batch's
    /// length, unless the source lies.
    fn run(
        &self,
        state: Self::State,
        items: impl Iterator<Item = Item>,
        batch: Batch<'_>,
    ) -> Self::State;

    fn finish(&self, state: Self::State) -> Self::Output;

    /// `left` is of earlier items than `right`. They are neighbours, unless the loop was cut off.
    fn combine(&self, left: Self::Output, right: Self::Output) -> Self::Output;
}

/// In which order a shared loop starts its items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Any,
    /// Roughly ascending, for a loop that may be cut off.
    FromFront,
}

/// What it costs to combine two outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combining {
    /// They are dropped instead, and the loop returns `None` or any one of them.
    Needless,
    /// Each piece is combined as it ends.
    Cheap,
    /// The cost may grow with the pieces. They are kept until their thread leaves, so that small ones meet each other
    /// before they meet a large one.
    Costly,
}

/// Some positions in a row. Those of a loop's batches never overlap, even if the source lies.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) position: u64,
    pub(crate) length: usize,
}

impl Span {
    /// About half the length, which must be at least 2. It ends at a round position, so that two threads share no
    /// cache line or [block](Body::BLOCK) there.
    pub(super) fn round_half(self) -> usize {
        const ROUNDEST: usize = 1024;
        let unit = 1 << (self.length / 4).clamp(1, ROUNDEST).ilog2();
        let up = self.length / 2 + unit / 2;
        up - (self.position.wrapping_add(up as u64) % unit as u64) as usize
    }

    /// Saturates only in a loop that is too long to end.
    #[inline]
    pub(super) fn end(self) -> u64 {
        self.position.saturating_add(self.length as u64)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(crate) span: Span,
    cutoff: &'a Cutoff,
}

impl Batch<'_> {
    /// Whether no earlier batch has cut the loop off, and no batch has panicked.
    #[inline]
    pub(crate) fn is_wanted(self) -> bool {
        self.cutoff.wants(self.span.position)
    }

    /// Skips all later batches.
    #[inline]
    pub(crate) fn cut_off(self) {
        self.cutoff.skip_from(self.span.end());
    }
}

/// The first position that is no longer wanted. Relaxed, since it only saves work: an item that runs
/// needlessly has its result dropped.
pub(super) struct Cutoff(AtomicU64);

impl Cutoff {
    #[inline]
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(u64::MAX))
    }

    #[inline]
    pub(super) fn skip_from(&self, position: u64) {
        self.0.fetch_min(position, Relaxed);
    }

    #[inline]
    pub(super) fn wants(&self, position: u64) -> bool {
        position < self.0.load(Relaxed)
    }
}

/// Runs a batch in the piece's `state`, which it makes if there is none. `ready` gets the time at which the
/// source had made its iterator.
///
/// Never inlined, so that the user's loop is compiled once, knowing that nothing aliases `items`.
#[inline(never)]
pub(super) fn run_batch<P: Source<Part = P>, B: Body<P::Item>>(
    body: &B,
    state: &mut Option<B::State>,
    items: P,
    span: Span,
    cutoff: &Cutoff,
    mut ready: Option<&mut Ticks>,
) {
    let mut left = Remainder::new(items, span);
    loop {
        let in_block = B::BLOCK.map(|block| block - left.position() % block);
        let (part, rest) = match in_block {
            Some(count) => left.split(count as usize),
            None => (left, None),
        };
        let (span, items) = (part.span(), part.into_items().into_iter());
        if let Some(ready) = ready.take() {
            *ready = Ticks::now();
        }
        let so_far = state.take().unwrap_or_else(|| body.start(span.position));
        *state = Some(body.run(so_far, items, Batch { span, cutoff }));
        let Some(rest) = rest else { return };
        left = rest;
    }
}
