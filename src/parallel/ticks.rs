//! A rough clock for sizing a loop's batches, where the cost of a reading matters more than its precision.

use std::ops::{Add, Sub};

/// A span of time, or a reading: the span since some moment. Only one thread's readings can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticks(pub(crate) u64);

impl Ticks {
    pub(crate) const ZERO: Self = Self(0);

    /// About so many microseconds.
    pub(crate) const fn micros(micros: u64) -> Self {
        Self(micros * counter::PER_MICROSECOND)
    }

    #[inline(always)]
    pub(crate) fn now() -> Self {
        #[cfg(test)]
        if let Some(now) = manual::reading() {
            return now;
        }
        Self(counter::read())
    }
}

impl Add for Ticks {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Saturates, since the counter can step back when a thread moves to another core.
impl Sub for Ticks {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// The time-stamp counter costs a third of `Instant::now`, and a short loop takes five readings.
#[cfg(all(target_arch = "x86_64", not(miri)))]
mod counter {
    #![allow(unsafe_code)]

    /// The counter runs at the processor's nominal frequency, which is within a factor of two of this.
    pub(super) const PER_MICROSECOND: u64 = 3000;

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
mod counter {
    use crate::clock::Instant;

    pub(super) const PER_MICROSECOND: u64 = 1000;

    thread_local!(static FIRST_READING: Instant = Instant::now());

    #[inline]
    pub(super) fn read() -> u64 {
        // It takes five centuries to overflow.
        FIRST_READING.with(|first| first.elapsed().as_nanos() as u64)
    }
}

/// Lets a test say how long its items take.
#[cfg(test)]
mod manual {
    use std::cell::Cell;

    use super::Ticks;
    use crate::sync::MODELLED;

    thread_local!(static NOW: Cell<Option<Ticks>> = const { Cell::new(None) });

    /// No time passes in a model.
    pub(super) fn reading() -> Option<Ticks> {
        NOW.get().or(MODELLED.then_some(Ticks::ZERO))
    }

    #[cfg(not(loom))]
    impl Ticks {
        /// Moves this thread's clock on by `self`. From the first call on, nothing else moves that clock.
        pub(crate) fn pass(self) {
            NOW.set(Some(Self::now() + self));
        }
    }
}
