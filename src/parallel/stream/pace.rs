//! Sizing a stream's batches by time.

use crate::parallel::ticks::Ticks;

/// Long enough to pay for moving a batch's items and the stream's state between cores.
const BATCH_TIME: Ticks = Ticks::micros(20);
/// How often a full batch reads the clock, in case its items have turned slow.
const CHECKS: usize = 8;

/// Times one batch.
pub(super) struct Pace {
    start: Ticks,
    stride: usize,
    next_check: usize,
}

impl Pace {
    pub(super) fn start(batch: usize) -> Self {
        Self {
            start: Ticks::now(),
            stride: batch.div_ceil(CHECKS).max(4),
            next_check: 1,
        }
    }

    /// Whether the rest of the batch should go back to the other threads, after `mapped` items.
    #[inline]
    pub(super) fn is_overdue(&mut self, mapped: usize) -> bool {
        mapped == self.next_check && {
            self.next_check += self.stride;
            Ticks::now() - self.start > BATCH_TIME + BATCH_TIME
        }
    }

    /// The size of the next batch.
    pub(super) fn end(self, mapped: usize, largest: usize) -> usize {
        let took = (Ticks::now() - self.start).0.max(1);
        let batch = mapped as u64 * BATCH_TIME.0 / took;
        batch.clamp(1, largest as u64) as usize
    }
}
