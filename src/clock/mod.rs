//! Monotonic time: deadlines that cannot overflow, and a clock that tests can move by hand.

#[cfg_attr(
    all(target_family = "wasm", target_os = "unknown"),
    path = "estimated.rs"
)]
mod source;

use std::sync::PoisonError;
use std::time::Duration;

pub(crate) use self::source::{CAN_TIME_WORK, Instant, from_std};
use crate::sync::{Condvar, MutexGuard};
use crate::sys::timer_slack;

/// Waits for a notification or the time-out, if there is one. May also return for no reason.
pub(crate) fn wait<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
) -> MutexGuard<'a, T> {
    let Some(timeout) = timeout else {
        return condvar.wait(guard).unwrap_or_else(PoisonError::into_inner);
    };
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    return source::wait_timeout(condvar, guard, timeout);
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    (condvar.wait_timeout(guard, timeout))
        .map_or_else(|error| error.into_inner().0, |woken| woken.0)
}

/// When a wait gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) fn now() -> Self {
        Self::At(Instant::now())
    }

    /// `timeout` from now, on the real clock.
    pub(crate) fn after(timeout: Duration) -> Self {
        Self::from(Instant::now(), timeout)
    }

    pub(crate) fn from(start: Instant, timeout: Duration) -> Self {
        start.checked_add(timeout).map_or(Self::Never, Self::At)
    }

    #[inline]
    pub(crate) fn has_passed(self) -> bool {
        Clock::Real.has_reached(self)
    }

    /// The time-out for a wait that should end at this deadline.
    pub(crate) fn timeout(self) -> Option<Duration> {
        match self {
            Self::At(end) => Some(end.saturating_duration_since(Instant::now())),
            Self::Never => None,
        }
    }
}

/// The clock behind a pool's keep-alive and timers.
#[derive(Debug, Default)]
pub(crate) enum Clock {
    #[default]
    Real,
    /// Stands still between calls of `Lifecycle::advance_clock`.
    #[cfg(test)]
    Manual(std::sync::Mutex<Instant>),
}

impl Clock {
    #[inline]
    pub(crate) fn now(&self) -> Instant {
        match self {
            Self::Real => Instant::now(),
            #[cfg(test)]
            Self::Manual(now) => *now.lock().unwrap(),
        }
    }

    #[inline]
    pub(crate) fn has_reached(&self, deadline: Deadline) -> bool {
        matches!(deadline, Deadline::At(end) if end <= self.now())
    }

    /// How long this thread should ask to sleep, in real time, for this clock to reach `deadline`. The
    /// system adds up to the thread's timer slack, so the sleep may fall short.
    pub(crate) fn timeout(&self, deadline: Deadline) -> Option<Duration> {
        match self {
            Self::Real => deadline.timeout().map(timer_slack::allow_for),
            #[cfg(test)]
            Self::Manual(_) => None,
        }
    }
}
