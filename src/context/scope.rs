//! The cancellation of a scope, as its tasks see it.
//!
//! Scopes nest as deeply as a recursion does. So all that lie inside one another share a signal, and until
//! one of them is cancelled, a check looks at that alone.

use std::iter;

use super::{Signal, Stoppable};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};

pub(crate) struct ScopeFlag<'a> {
    cancelled: AtomicBool,
    outer: Option<&'a ScopeFlag<'a>>,
    /// Raised whenever the outermost scope, or any inside it, is cancelled.
    pub(crate) signal: &'a Signal,
}

impl<'a> ScopeFlag<'a> {
    /// `signal` must be that of `outer`, if there is one.
    #[inline]
    pub(crate) fn inside(outer: Option<&'a Self>, signal: &'a Signal) -> Self {
        let cancelled = AtomicBool::new(false);
        Self {
            cancelled,
            outer,
            signal,
        }
    }

    pub(crate) fn cancel(&self) {
        // Pairs with `is_cancelled`. The signal is not enough, since another scope may have raised it.
        self.cancelled.store(true, Release);
        self.signal.raise();
    }

    /// Whether this very scope is cancelled. One inside it still runs its tasks, whose caller counts on them.
    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Acquire)
    }

    /// Whether this scope, or one around it, is cancelled.
    #[inline]
    pub(super) fn is_inside_cancelled(&self) -> bool {
        let mut outwards = iter::successors(Some(self), |scope| scope.outer);
        self.signal.is_raised() && outwards.any(Self::is_cancelled)
    }
}
