//! Knowing when a pool's threads have really ended, destructors and all.
//!
//! Each thread holds a [`Token`] in its first thread-local, which is destroyed last. Dropping the token joins
//! the threads that ended before, and leaves this thread's handle for the next. So a waiter sleeps until all
//! tokens are gone, and then has only the last few threads to join, which may still be in the destructors of
//! pthread keys, or of a spawner's thread-locals. To its pool's reaper, a whole group is like one thread.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::Deadline;
use crate::park::Sleepers;
use crate::process::Process;
use crate::sync::thread::JoinHandle;
use crate::sync::{MODELLED, Mutex, per_thread};
use crate::sys::thread_end::join_within;

/// How long a clean-up waits for threads that are ending. Only a handler or a destructor can take longer.
pub(crate) const CLEAN_UP_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Reaper {
    threads: Mutex<Threads>,
    waiters: Sleepers,
}

#[derive(Default)]
struct Threads {
    /// Whoever takes entries out of `ending` counts here too, until it has put back those that it did not join.
    tokens: usize,
    ending: Vec<Joinable>,
    /// A group's token in its pool's reaper, until the group's own tokens are gone.
    in_pool: Option<Arc<Token>>,
    process: Process,
}

/// What a token leaves to be joined.
pub(super) enum Joinable {
    Thread(JoinHandle<()>),
    Group(Arc<Reaper>),
}

impl Drop for Threads {
    /// In a forked child a handle may name one of the child's own threads, which dropping it would detach.
    fn drop(&mut self) {
        if !self.process.is_current() {
            mem::forget(mem::take(&mut self.ending));
        }
    }
}

/// Holds up [`Reaper::reap`]. A new thread shares its token with the caller that stores the thread's handle.
pub(super) struct Token {
    reaper: Arc<Reaper>,
    ending: Mutex<Option<Joinable>>,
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
            ending: Mutex::default(),
            process: Process::current(),
        })
    }

    /// Makes this reaper, which has a token, hold up `pool` as well.
    pub(super) fn join_pool(self: &Arc<Self>, pool: &Arc<Self>) {
        let token = pool.token();
        token.leave(Joinable::Group(Arc::clone(self)));
        self.threads.lock().in_pool = Some(token);
    }

    /// Waits until every thread has ended, and says whether they have.
    pub(super) fn reap(&self, deadline: Deadline) -> bool {
        let unheld = || Some(self.threads.lock()).filter(|threads| threads.tokens == 0);
        let Some(mut threads) = self.waiters.wait_for(deadline, unheld) else {
            return false;
        };
        if threads.ending.is_empty() {
            return true;
        }
        threads.tokens += 1;
        drop(threads);
        self.join_and_check_in(deadline, None)
    }

    /// Joins the ending threads, says whether none outlasted the deadline, and gives back the caller's token.
    fn join_and_check_in(&self, deadline: Deadline, own: Option<Joinable>) -> bool {
        // A caller that is ending itself waits only for groups.
        let for_threads = own.as_ref().map_or(deadline, |_| Deadline::now());
        let join = |ending| match ending {
            Joinable::Thread(handle) => {
                join_within(handle, for_threads.timeout()).map(Joinable::Thread)
            }
            Joinable::Group(group) => (!group.reap(deadline)).then_some(Joinable::Group(group)),
        };
        let ending = mem::replace(&mut self.threads.lock().ending, Vec::from_iter(own));
        let left = Vec::from_iter(ending.into_iter().filter_map(join));
        let (all_joined, mut threads) = (left.is_empty(), self.threads.lock());
        threads.ending.extend(left);
        threads.tokens -= 1;
        if threads.tokens == 0 {
            let _in_pool = threads.in_pool.take();
            drop(threads);
            self.waiters.wake_all();
        }
        all_joined
    }
}

impl Token {
    pub(super) fn leave(&self, ending: Joinable) {
        *self.ending.lock() = Some(ending);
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
    /// A thread joins only threads that are gone, since another thread's destructors may be waiting for its own. A
    /// group's last thread waits a while for the group before it, or a burst of dropped groups would keep its stacks.
    fn drop(&mut self) {
        if self.process.is_current() {
            let own = self.ending.lock().take();
            // On Windows no thread can end while this thread is in a destructor.
            let is_thread_ending = !cfg!(windows) && TOKEN.try_with(|_| ()).is_err();
            let deadline = match own {
                Some(Joinable::Group(_)) if is_thread_ending => Deadline::after(CLEAN_UP_TIME),
                _ => Deadline::now(),
            };
            self.reaper.join_and_check_in(deadline, own);
        }
    }
}
