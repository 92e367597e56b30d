//! Waking a future at a deadline, on any async runtime.
//!
//! The process has one alarm thread, which lives only while an [`Alarm`] is set.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::task::Waker;
use std::{mem, ptr};

use super::wake;
use crate::clock::Deadline;
use crate::process::Process;
use crate::sync::atomic::AtomicPtr;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Condvar, Mutex, per_process, thread};

/// Wakes a waker at a deadline, unless the alarm is dropped first. Dropping it drops the waker, which is user code.
pub(crate) struct Alarm {
    alarms: &'static Alarms,
    key: Key,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    deadline: Deadline,
    serial: u64,
}

struct Alarms {
    state: Mutex<State>,
    /// Notified when an alarm becomes the first, and when the last is dropped.
    changed: Condvar,
    process: Process,
}

#[derive(Default)]
struct State {
    wakers: BTreeMap<Key, Waker>,
    serial: u64,
    /// Whether the alarm thread runs or is being started. The thread clears this only if `wakers` is empty.
    has_thread: bool,
}

per_process! {
    /// Null, or a leaked box. Not a `OnceLock`: a forked child needs its own, since the lock may be held for good.
    static ALARMS: AtomicPtr<Alarms> = AtomicPtr::new(ptr::null_mut());
}

impl Alarm {
    /// `None` for a deadline that never comes.
    #[inline]
    pub(crate) fn set(deadline: Deadline, waker: &Waker) -> Option<Self> {
        (deadline != Deadline::Never).then(|| Alarms::current().add(deadline, waker.clone()))
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if self.alarms.process.is_current() {
            let mut state = self.alarms.state.lock();
            let waker = state.wakers.remove(&self.key);
            let was_last = waker.is_some() && state.wakers.is_empty();
            drop(state);
            if was_last {
                self.alarms.changed.notify_one();
            }
        }
    }
}

impl Alarms {
    fn current() -> &'static Self {
        loop {
            // Pairs with the exchange below.
            let known = ALARMS.load(Acquire);
            // SAFETY: a published box is never freed.
            let alarms = unsafe { known.as_ref() };
            if let Some(alarms) = alarms.filter(|alarms| alarms.process.is_current()) {
                return alarms;
            }
            let new = Box::into_raw(Box::new(Self {
                state: Mutex::default(),
                changed: Condvar::default(),
                process: Process::current(),
            }));
            if (ALARMS.compare_exchange(known, new, Release, Relaxed)).is_err() {
                // SAFETY: the box was not published, so this is its only pointer.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    fn add(&'static self, deadline: Deadline, waker: Waker) -> Alarm {
        let mut state = self.state.lock();
        state.serial += 1;
        let serial = state.serial;
        let key = Key { deadline, serial };
        let is_first = (state.wakers.keys().next()).is_none_or(|&first| key < first);
        state.wakers.insert(key, waker);
        let has_thread = mem::replace(&mut state.has_thread, true);
        drop(state);
        if !has_thread {
            self.start_thread();
        } else if is_first {
            self.changed.notify_one();
        }
        Alarm { alarms: self, key }
    }

    /// If the system refuses, the alarms go off early. Their futures then set them again, and so try again.
    fn start_thread(&'static self) {
        let options = thread::Builder::new().name("fp-deadlines".to_owned());
        if options.spawn(|| self.serve()).is_err() {
            let mut state = self.state.lock();
            state.has_thread = false;
            let wakers = mem::take(&mut state.wakers);
            drop(state);
            wakers.into_values().for_each(wake);
        }
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        while let Some(first) = state.wakers.first_entry() {
            let deadline = first.key().deadline;
            if deadline.has_passed() {
                let waker = first.remove();
                drop(state);
                wake(waker);
                state = self.state.lock();
            } else {
                state = crate::clock::wait(&self.changed, state, deadline.timeout());
            }
        }
        state.has_thread = false;
    }
}
