//! Time from the system's clock. `estimated.rs` takes this file's place where there is none.

/// The only instant that the crate may take a reading of: std's panics where there is no clock.
pub(crate) use std::time::Instant;

/// Whether two readings tell how long the code between them took.
pub(crate) const CAN_TIME_WORK: bool = true;

/// For an instant that a user has passed.
#[inline]
pub(crate) fn from_std(time: std::time::Instant) -> Instant {
    time
}
