//! loom's primitives, and stand-ins for those that it lacks. None gives more ordering than the real one.

pub(crate) mod atomic;
pub(crate) mod deque;
mod mutex;
pub(crate) mod thread;

use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) use loom::cell::Cell;
pub(crate) use loom::sync::{Condvar, MutexGuard};

pub(crate) use self::mutex::Mutex;

/// std's would hand its value over unseen by loom.
pub(crate) struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: atomic::AtomicBool,
    setting: Mutex<()>,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> OnceLock<T> {
    pub(crate) fn new() -> Self {
        Self {
            value: std::sync::OnceLock::new(),
            is_set: atomic::AtomicBool::new(false),
            setting: Mutex::new(()),
        }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.is_set.load(Acquire).then(|| self.value.get())?
    }

    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _setting = self.setting.lock();
            self.get().unwrap_or_else(|| {
                let value = self.value.get_or_init(make);
                self.is_set.store(true, Release);
                value
            })
        })
    }
}
