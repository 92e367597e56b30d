//! The threads that take part in a shared loop: how helpers are called, and how the caller outlasts them.
//!
//! The loop lies on its caller's stack, and only the owner of a [`Hold`] may touch it. The caller returns once
//! all holds are gone. A helper in a region's queue has its hold from the start, since the caller takes such
//! jobs itself while it waits. A helper in the injector gets one only as it starts, if any is left. So the
//! caller never waits for a helper to be scheduled.

#![allow(unsafe_code)]

use std::panic;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::abort_if_forked;
use crate::job::latch::Latch;
use crate::parallel::scheduler::{self, HelperQueue, LoopPool};
use crate::process::Process;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};
use crate::unwind::{self, Payload};

/// How many helpers each participant calls as it starts. More than one makes the calls a tree.
const FAN_OUT: usize = 8;

/// What a helper does. It may leave at any time, as long as the caller will do what is left.
type Help<'a> = dyn Fn(&Crew<'_>) + Sync + 'a;

pub(in crate::parallel) struct Crew<'a> {
    pool: &'a LoopPool<'a>,
    help: &'a Help<'a>,
    header: Arc<Header>,
    process: Process,
    /// How many helpers the work is enough for.
    wanted: AtomicUsize,
    /// The helpers that are queued or running. Never more than `wanted`.
    called: AtomicUsize,
    queued: AtomicUsize,
    first_panic: Mutex<Option<Payload>>,
}

/// The part of a loop that may outlive it.
struct Header {
    holds: AtomicUsize,
    /// On the caller's stack. A helper that gives up the last hold sets it.
    released: *const Latch,
}

// SAFETY: the pointer stands for a `&Latch`, and `Latch` is `Sync`.
unsafe impl Send for Header {}
// SAFETY: as for `Send`.
unsafe impl Sync for Header {}

/// Keeps the loop from ending.
struct Hold(Arc<Header>);

impl Hold {
    /// `None` if the loop has ended.
    fn try_new(header: Arc<Header>) -> Option<Self> {
        // The job's queue has ordered the loop's set-up before this.
        let add = |holds| (holds > 0).then_some(holds + 1);
        let added = header.holds.fetch_update(Relaxed, Relaxed, add);
        added.ok().map(|_| Self(header))
    }
}

impl Header {
    /// Says whether the hold was the last.
    fn release(&self) -> bool {
        // Pairs with the other releases, so that the last one, and through it the caller, sees all the work.
        self.holds.fetch_sub(1, AcqRel) == 1
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if self.0.release() {
            // SAFETY: the caller's release was not the last, so it waits for the latch. The count never rises from
            // 0, so nobody else sets it.
            unsafe { Latch::set(self.0.released) };
        }
    }
}

/// A crew that may be gone.
#[derive(Clone, Copy)]
struct CrewRef(*const Crew<'static>);

// SAFETY: it stands for a `&Crew`, and `Crew` is `Sync`.
unsafe impl Send for CrewRef where for<'a> Crew<'a>: Sync {}

impl CrewRef {
    /// # Safety
    /// `hold` must be on this crew's loop.
    unsafe fn help(self, hold: Hold) {
        // SAFETY: `Crew::run` keeps the crew, and all that it borrows, until the hold is gone.
        unsafe { &*self.0 }.help();
        drop(hold);
    }

    /// # Safety
    /// As for `help`.
    unsafe fn help_uncounted(self, hold: Hold) {
        // SAFETY: as in `help`.
        unsafe { &*self.0 }.run_help();
        drop(hold);
    }
}

impl Crew<'_> {
    /// Runs `lead`, which may call helpers to run `help`. Returns, or passes on the first panic, once they
    /// have all left.
    pub(in crate::parallel) fn run(
        pool: &LoopPool<'_>,
        wanted: usize,
        help: &Help<'_>,
        lead: &mut dyn FnMut(&Crew<'_>),
    ) {
        let released = Latch::new();
        let crew = CachePadded::new(Crew {
            pool,
            help,
            header: Arc::new(Header {
                holds: AtomicUsize::new(1),
                released: &released,
            }),
            process: Process::current(),
            wanted: AtomicUsize::new(wanted),
            called: AtomicUsize::new(0),
            queued: AtomicUsize::new(0),
            first_panic: Mutex::new(None),
        });
        unwind::abort_on_unwind(|| {
            crew.take_part(|| lead(&crew));
            if !crew.header.release() {
                scheduler::wait_for_helpers(&released);
            }
        });
        let first_panic = crew.first_panic.lock().take();
        if let Some(payload) = first_panic {
            panic::resume_unwind(payload);
        }
    }

    fn help(&self) {
        self.queued.fetch_sub(1, Relaxed);
        self.run_help();
        self.called.fetch_sub(1, Relaxed);
    }

    fn run_help(&self) {
        self.take_part(|| self.pool.as_helper(|| (self.help)(self)));
    }

    /// Never unwinds.
    fn take_part(&self, work: impl FnOnce()) {
        let outcome = unwind::catch(work);
        self.abort_if_forked();
        if let Err(payload) = outcome {
            let mut first = self.first_panic.lock();
            if first.is_none() {
                *first = Some(payload);
            } else {
                drop(first);
                unwind::discard(payload);
            }
        }
    }

    #[inline]
    pub(in crate::parallel) fn abort_if_forked(&self) {
        abort_if_forked(self.process);
    }

    /// Whether the caller should leave its items to the helpers. An outside caller is slow at items that fork, and
    /// the idle worker that serves them keeps taking the other workers' forks.
    #[inline]
    pub(super) fn is_better_without_caller(&self) -> bool {
        self.pool.was_called() && self.called.load(Relaxed) > self.queued.load(Relaxed)
    }

    /// For a loop that has turned out longer than expected.
    #[inline]
    pub(in crate::parallel) fn want(&self, helpers: usize) {
        if self.wanted.load(Relaxed) < helpers {
            self.wanted.store(helpers, Relaxed);
        }
    }

    /// For a participant that has just found its first batch. One helper is queued even if the group's share is
    /// full, since a place may come free while every participant is in a slow item.
    pub(in crate::parallel) fn call_helpers(&self) {
        let mut goes_on = self.pool.has_room() && self.queue_helper();
        for _ in 1..FAN_OUT {
            goes_on = goes_on && self.call_helper();
        }
    }

    /// For a participant between batches. Makes up for helpers that have left, or could not be called.
    #[inline]
    pub(in crate::parallel) fn call_missing_helper(&self) {
        if self.called.load(Relaxed) < self.wanted.load(Relaxed) && self.queued.load(Relaxed) == 0 {
            self.call_helper();
        }
    }

    /// Queues one helper, unless enough are queued or running, or the pool takes none now.
    pub(in crate::parallel) fn call_helper(&self) -> bool {
        self.pool.takes_helpers() && self.queue_helper()
    }

    #[inline(never)]
    fn queue_helper(&self) -> bool {
        let add = |called| (called < self.wanted.load(Relaxed)).then_some(called + 1);
        if self.called.fetch_update(Relaxed, Relaxed, add).is_err() {
            return false;
        }
        self.queued.fetch_add(1, Relaxed);
        let crew = CrewRef(std::ptr::from_ref(self).cast());
        let header = Arc::clone(&self.header);
        // SAFETY: only participants have a `&Crew`, and each has a hold, which keeps the loop until `post`
        // returns. A helper in the region has a hold of its own. Both kinds of hold are on this loop.
        unwind::abort_on_unwind(|| unsafe {
            match self.pool.queue() {
                HelperQueue::Region => {
                    let hold = Hold::try_new(header).expect("this participant has a hold");
                    self.pool.post(move || crew.help(hold));
                }
                HelperQueue::Injector => self.pool.post(move || {
                    if let Some(hold) = Hold::try_new(header) {
                        crew.help(hold);
                    }
                }),
            }
        });
        true
    }

    /// Queues one helper that may block, since no wait will start it on top of another job. It does not count
    /// against `wanted`. Says whether the pool took it.
    #[inline(never)]
    pub(in crate::parallel) fn call_helper_between_jobs(&self) -> bool {
        let crew = CrewRef(std::ptr::from_ref(self).cast());
        let header = Arc::clone(&self.header);
        let helper = move || {
            if let Some(hold) = Hold::try_new(header) {
                // SAFETY: the hold is on this loop.
                unsafe { crew.help_uncounted(hold) };
            }
        };
        unwind::abort_on_unwind(|| self.pool.post_between_jobs(helper))
    }
}
