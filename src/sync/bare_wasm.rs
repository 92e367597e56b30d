//! Waiting on `wasm32-unknown-unknown`, which has no clock.
//!
//! Time there is what is known to have passed: the waits that timed out, and a little for each reading. So it
//! runs slow, but whoever sleeps or polls for an instant gets there.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::time::Duration;

use super::atomic64::AtomicU64;

/// About what a reading takes.
const NANOS_PER_READING: u64 = 10;
/// No wait moves the time past this, which leaves centuries of readings before it could wrap.
const LATEST_NANOS: u64 = u64::MAX / 2;

/// Relaxed, since one variable's changes have one order anyway.
static NANOS: AtomicU64 = AtomicU64::new(0);

pub(crate) fn time_passed() -> Duration {
    Duration::from_nanos(NANOS.fetch_add(NANOS_PER_READING, Relaxed))
}

pub(super) fn wait_timeout<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    timeout: Duration,
) -> MutexGuard<'a, T> {
    let end = time_passed().saturating_add(timeout);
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
