//! How many items run in one go. A batch that has begun cannot be shared or stopped, so it is kept short.

use crate::parallel::ticks::Ticks;

/// A batch is at most so many times as long as the one before, whose items may have been the cheap ones.
const GROWTH: usize = 16;

/// How long a batch should take: a hundred times what starting one costs, which includes moving the state.
#[inline]
pub(super) const fn batch_time<State>() -> Ticks {
    Ticks(Ticks::micros(6).0 + 2 * size_of::<State>() as u64)
}

/// The number of items for the next batch. Never 0.
#[derive(Clone, Copy)]
pub(super) struct Pace(usize);

impl Pace {
    pub(super) const START: Self = Self(1);

    /// The pace that fills `target`, given that `count` items have just taken `time`.
    #[inline]
    pub(super) fn after(count: usize, time: Ticks, target: Ticks) -> Self {
        if time.0 <= target.0 / GROWTH as u64 {
            return Self(count.saturating_mul(GROWTH));
        }
        let fitting = (count as u64).saturating_mul(target.0) / time.0;
        Self(usize::try_from(fitting).unwrap_or(usize::MAX).max(1))
    }

    #[inline]
    pub(super) fn items(self) -> usize {
        self.0
    }
}
