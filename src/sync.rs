//! The primitives that the crate synchronises with: std's, or loom's when the models run.

use std::sync::PoisonError;
use std::time::Duration;

#[cfg(loom)]
use loom as backend;
#[cfg(not(loom))]
use std as backend;

pub(crate) use backend::sync::{MutexGuard, atomic};
pub(crate) use backend::thread;

/// Declares thread-locals with constant initialisers, which is what makes an access one load.
macro_rules! per_thread {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)+) => {$(
        #[cfg(not(loom))]
        std::thread_local!($(#[$attribute])* static $name: $type = const { $value });
        #[cfg(loom)]
        loom::thread_local!(static $name: $type = $value);
    )+};
}
pub(crate) use per_thread;

/// A mutex without poisoning: no user code runs under the crate's locks.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(backend::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(backend::sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Condvar(backend::sync::Condvar);

impl Condvar {
    /// Waits for a notification or the time-out, if there is one. May also return for no reason.
    pub(crate) fn wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, T> {
        match timeout {
            None => self.0.wait(guard).unwrap_or_else(PoisonError::into_inner),
            Some(timeout) => {
                let woken = self.0.wait_timeout(guard, timeout);
                woken.unwrap_or_else(PoisonError::into_inner).0
            }
        }
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Blocks until this thread is unparked or the time-out, if there is one, has passed. May also
/// return for no reason.
pub(crate) fn park(timeout: Option<Duration>) {
    match timeout {
        #[cfg(not(loom))]
        Some(timeout) => thread::park_timeout(timeout),
        _ => thread::park(),
    }
}
