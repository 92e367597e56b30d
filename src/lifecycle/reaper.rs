//! Knowing when a pool's threads have really ended, destructors and all.
//!
//! Each thread holds a [`Token`] in its first thread-local, which is destroyed last. Dropping the token joins
//! the threads that ended before, and leaves this thread's handle for the next. So a waiter sleeps until all
//! tokens are gone, and then has only the last few threads to join, which may still be in the destructors of
//! pthread keys, or of a spawner's thread-locals.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::Deadline;
use crate::process::Process;
use crate::sync::thread::JoinHandle;
use crate::sync::{Condvar, MODELLED, Mutex, per_thread};
use crate::sys::thread_end::join_within;

#[derive(Default)]
pub(super) struct Reaper {
    threads: Mutex<Threads>,
    all_ended: Condvar,
}

struct Threads {
    /// Whoever takes handles out counts here too, until it has put back those that it did not join.
    tokens: usize,
    /// The threads whose tokens are gone.
    ending: Vec<JoinHandle<()>>,
    process: Process,
}

impl Default for Threads {
    fn default() -> Self {
        Self {
            tokens: 0,
            ending: Vec::new(),
            process: Process::current(),
        }
    }
}

impl Drop for Threads {
    /// In a forked child a handle may name one of the child's own threads, which dropping it would detach.
    fn drop(&mut self) {
        if !self.process.is_current() {
            mem::forget(mem::take(&mut self.ending));
        }
    }
}

/// Holds up [`Reaper::reap`]. A new thread shares it with the caller that stores the thread's handle.
pub(super) struct Token {
    reaper: Arc<Reaper>,
    handle: Mutex<Option<JoinHandle<()>>>,
    process: Process,
}

per_thread! {
    static TOKEN: Cell<Option<Arc<Token>>> = Cell::new(None);
}

impl Reaper {
    pub(super) fn token(self: &Arc<Self>) -> Arc<Token> {
        self.threads.lock().tokens += 1;
        Arc::new(Token {
            reaper: Arc::clone(self),
            handle: Mutex::default(),
            process: Process::current(),
        })
    }

    /// Waits until every thread has ended, and says whether they have.
    pub(super) fn reap(&self, deadline: Deadline) -> bool {
        let mut threads = self.threads.lock();
        while threads.tokens > 0 {
            if deadline.has_passed() {
                return false;
            }
            threads = self.all_ended.wait(threads, deadline.timeout());
        }
        if threads.ending.is_empty() {
            return true;
        }
        threads.tokens += 1;
        drop(threads);
        self.join_and_check_in(deadline, None)
    }

    /// Joins the ending threads, says whether none outlasted the deadline, and gives back the caller's token.
    fn join_and_check_in(&self, deadline: Deadline, own: Option<JoinHandle<()>>) -> bool {
        let ending = mem::take(&mut self.threads.lock().ending);
        let join = |handle| join_within(handle, deadline.timeout()).err();
        let left = Vec::from_iter(ending.into_iter().filter_map(join));
        let (all_joined, mut threads) = (left.is_empty(), self.threads.lock());
        threads.ending.extend(left.into_iter().chain(own));
        threads.tokens -= 1;
        if threads.tokens == 0 {
            self.all_ended.notify_all();
        }
        all_joined
    }
}

impl Token {
    pub(super) fn set_handle(&self, handle: JoinHandle<()>) {
        *self.handle.lock() = Some(handle);
    }

    /// Runs the `body` of the token's thread, and keeps the token until that thread ends.
    pub(super) fn hold_during(self: Arc<Self>, body: impl FnOnce()) {
        // loom cannot lock in a thread-local's destructor.
        if !MODELLED {
            TOKEN.with(|token| token.set(Some(Arc::clone(&self))));
        }
        body();
    }
}

impl Drop for Token {
    /// Joins only threads that are gone, since another thread's destructors may be waiting for this thread's.
    fn drop(&mut self) {
        if self.process.is_current() {
            let own = self.handle.lock().take();
            (self.reaper).join_and_check_in(Deadline::after(Duration::ZERO), own);
        }
    }
}
