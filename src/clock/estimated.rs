//! Time on `wasm32-unknown-unknown`, which has no clock.
//!
//! Time there is what is known to have passed: the waits that timed out, and a little for each reading. So it
//! runs slow, but whoever sleeps or polls for an instant gets there.

use std::ops::{Add, Sub};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sync::atomic64::AtomicU64;

/// About what a reading takes.
const NANOS_PER_READING: u64 = 10;
/// No wait moves the time past this, which leaves centuries of readings before it could wrap.
const LATEST_NANOS: u64 = u64::MAX / 2;

/// Relaxed, since one variable's changes have one order anyway.
static NANOS: AtomicU64 = AtomicU64::new(0);

pub(crate) const CAN_TIME_WORK: bool = false;

/// The part of std's `Instant` that the crate uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(Duration);

/// A program can name std's instants here, but has no way to get one.
pub(crate) fn from_std(_: std::time::Instant) -> Instant {
    unreachable!("this target has no clock")
}

impl Instant {
    pub(crate) fn now() -> Self {
        Self(Duration::from_nanos(
            NANOS.fetch_add(NANOS_PER_READING, Relaxed),
        ))
    }

    pub(crate) fn elapsed(self) -> Duration {
        Self::now() - self
    }

    pub(crate) fn checked_add(self, span: Duration) -> Option<Self> {
        self.0.checked_add(span).map(Self)
    }

    pub(crate) fn saturating_duration_since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0 + span)
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }
}

pub(super) fn wait_timeout<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    timeout: Duration,
) -> MutexGuard<'a, T> {
    let end = Instant::now().0.saturating_add(timeout);
    // Without shared memory the only thread cannot sleep, and nothing could happen while it did.
    if cfg!(target_feature = "atomics") {
        let outcome;
        (guard, outcome) =
            (condvar.wait_timeout(guard, timeout)).unwrap_or_else(PoisonError::into_inner);
        if !outcome.timed_out() {
            return guard;
        }
    }
    // Not an addition, so that waits which overlap count once.
    NANOS.fetch_max(end.as_nanos().min(LATEST_NANOS.into()) as u64, Relaxed);
    guard
}
