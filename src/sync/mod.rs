//! The primitives that the crate synchronises with: std's, or loom's when the models run.
//!
//! The models need `test` as well as `loom`, so that a dependant's own `--cfg loom` changes nothing here.

#[cfg(all(test, loom))]
pub(crate) mod model;

use std::sync::PoisonError;

#[cfg(all(test, loom))]
use self::model as backend;
#[cfg(not(all(test, loom)))]
mod backend {
    pub(crate) use std::cell::Cell;
    pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
    pub(crate) use std::thread;

    pub(crate) use crossbeam_deque as deque;

    pub(crate) mod atomic {
        pub(crate) use std::sync::atomic::*;

        #[allow(unused_imports)]
        pub(crate) use crate::sync::atomic64::{AtomicI64, AtomicU64};
    }
}

/// 64-bit atomics on every target. The models don't see these, so they suit statistics and hints.
/// [`atomic`] has the same names, for what a protocol depends on.
#[allow(unused_imports)]
pub(crate) mod atomic64 {
    #[cfg(target_has_atomic = "64")]
    pub(crate) use std::sync::atomic::{AtomicI64, AtomicU64};

    #[cfg(not(target_has_atomic = "64"))]
    pub(crate) use portable_atomic::{AtomicI64, AtomicU64};
}

pub(crate) use self::backend::{Cell, Condvar, MutexGuard, OnceLock, atomic, deque, thread};

/// Whether the models are running. They cannot afford to spin.
pub(crate) const MODELLED: bool = cfg!(all(test, loom));

/// Declares thread-locals with constant initialisers, which is what makes an access one load.
macro_rules! per_thread {
    ($($(#[$attribute:meta])* $reach:vis static $name:ident: $type:ty = $value:expr;)+) => {$(
        #[cfg(not(all(test, loom)))]
        std::thread_local!($(#[$attribute])* $reach static $name: $type = const { $value });
        #[cfg(all(test, loom))]
        loom::thread_local!($reach static $name: $type = $value);
    )+};
}
pub(crate) use per_thread;

/// Declares a static, which each execution of a model gets afresh.
macro_rules! per_process {
    ($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(all(test, loom)))]
        $(#[$attribute])* static $name: $type = $value;
        #[cfg(all(test, loom))]
        loom::lazy_static!(static ref $name: $type = $value;);
    };
}
pub(crate) use per_process;

/// A mutex without poisoning: no user code runs under the crate's locks.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(backend::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(backend::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the lock is not to be had at once.
    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}
