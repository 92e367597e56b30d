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
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::unwind::{self, Payload};

/// How many helpers each participant calls as it starts. More than one makes the calls a tree.
const FAN_OUT: usize = 8;

/// What a helper does. It may leave at any time, as long as the caller will do what is left.
type Help<'a> = dyn Fn(&Crew<'_>) -> End + Sync + 'a;

/// Why a participant has left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::parallel) enum End {
    NoItemsLeft,
    LeftEarly,
}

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
    /// Whether a job is queued that takes over from the helpers which have left early.
    has_successor: AtomicBool,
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
    unsafe fn visit(self, hold: Hold, visit: fn(&Crew<'_>)) {
        // SAFETY: `Crew::run` keeps the crew, and all that it borrows, until the hold is gone.
        visit(unsafe { &*self.0 });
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
            has_successor: AtomicBool::new(false),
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
        self.help_as_called();
    }

    /// A helper that leaves early queues a successor, since every other participant may be inside a slow item. The
    /// successor starts only between jobs: a waiter would take it at once, whatever its group's share.
    fn help_as_called(&self) {
        let end = self.run_help();
        self.called.fetch_sub(1, Relaxed);
        // Pairs with the swap in `take_over`, so that a successor which is still queued sees the lower count.
        if end == End::LeftEarly
            && !self.has_successor.swap(true, AcqRel)
            && !self.queue_between_jobs(|crew| crew.take_over())
        {
            self.has_successor.store(false, Relaxed);
        }
    }

    fn take_over(&self) {
        self.has_successor.swap(false, AcqRel);
        if self.count_helper() {
            self.help_as_called();
        }
    }

    fn run_help(&self) -> End {
        let mut end = End::NoItemsLeft;
        self.take_part(|| self.pool.as_helper(|| end = (self.help)(self)));
        end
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

    /// Says whether one more helper is wanted, and if so counts it as called.
    fn count_helper(&self) -> bool {
        let add = |called| (called < self.wanted.load(Relaxed)).then_some(called + 1);
        self.called.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    #[inline(never)]
    fn queue_helper(&self) -> bool {
        if !self.count_helper() {
            return false;
        }
        self.queued.fetch_add(1, Relaxed);
        // SAFETY: only participants have a `&Crew`, and each has a hold, which keeps the loop until `post`
        // returns. A helper in the region has a hold of its own, on this loop.
        unwind::abort_on_unwind(|| unsafe {
            match self.pool.queue() {
                HelperQueue::Region => {
                    let crew = CrewRef(std::ptr::from_ref(self).cast());
                    let hold = Hold::try_new(Arc::clone(&self.header));
                    let hold = hold.expect("this participant has a hold");
                    self.pool.post(move || crew.visit(hold, |crew| crew.help()));
                }
                HelperQueue::Injector => self.pool.post(self.unless_ended(|crew| crew.help())),
            }
        });
        true
    }

    /// Queues one helper that may block, since no wait will start it on top of another job. It does not count
    /// against `wanted`. Says whether the pool took it.
    pub(in crate::parallel) fn call_helper_between_jobs(&self) -> bool {
        self.queue_between_jobs(|crew| _ = crew.run_help())
    }

    #[inline(never)]
    fn queue_between_jobs(&self, visit: fn(&Crew<'_>)) -> bool {
        unwind::abort_on_unwind(|| self.pool.post_between_jobs(self.unless_ended(visit)))
    }

    /// A job that may outlive the loop, and then does nothing.
    fn unless_ended(&self, visit: fn(&Crew<'_>)) -> impl FnOnce() + Send + 'static {
        let crew = CrewRef(std::ptr::from_ref(self).cast());
        let header = Arc::clone(&self.header);
        move || {
            if let Some(hold) = Hold::try_new(header) {
                // SAFETY: the hold is on this loop.
                unsafe { crew.visit(hold, visit) };
            }
        }
    }
}
