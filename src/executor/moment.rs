//! The instants that the executors' queues sort by.

use std::time::Duration;

use crate::clock::Instant;

/// An instant in half the room, and cheap to compare: nanoseconds from an [`Epoch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(pub(crate) i64);

/// Where a pool counts [`Moment`]s from. Instants more than 292 years from it fall together.
#[derive(Clone, Copy)]
pub(crate) struct Epoch(pub(crate) Instant);

impl Epoch {
    #[inline]
    pub(crate) fn moment(self, time: Instant) -> Moment {
        let nanos = |span: Duration| span.as_nanos().try_into().unwrap_or(i64::MAX);
        Moment(match time >= self.0 {
            true => nanos(time - self.0),
            false => -nanos(self.0 - time),
        })
    }

    /// When to wake for `moment`. For one before the epoch, the epoch is late enough.
    #[inline]
    pub(crate) fn instant(self, moment: Moment) -> Instant {
        self.0 + Duration::from_nanos(moment.0.try_into().unwrap_or(0))
    }
}
