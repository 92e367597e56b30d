//! How private forks become jobs: published by their owner on demand, or rescued by an idle worker.

#![allow(unsafe_code)]

use std::thread;
use std::time::Duration;

use super::{Fork, Publishing, Slot, Worker};
use crate::clock::Instant;
use crate::context::{ContextRef, Region};
use crate::job::forks::Forks;
use crate::job::frame::Header;
use crate::sync::MutexGuard;
use crate::sys::barrier::{self, Fence, Registration};

/// A worker with so many queued jobs keeps further forks private, however many others are idle.
const MOST_PUBLIC_FORKS: usize = 16;
const FORKS_BEFORE_REGISTERING: u32 = 64;
/// How long a worker runs between two yields to a more urgent group.
const BETWEEN_YIELDS: Duration = Duration::from_micros(20);

/// What the owner does with its flag when it has published.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    Raise,
    /// Only if there was something to publish: announcing that is what wakes a worker to ask again.
    MayLower,
}

/// # Safety
/// `header` must come from [`Forks::drain`] on the list of the slot's owner, which is in `context`.
#[inline(never)]
unsafe fn push_locked(slot: &Slot, header: *const Header, context: ContextRef) {
    // SAFETY: a `join` runs inside its context and region, and returns only once it has taken its job back or seen
    // the latch set.
    unsafe {
        let job = Fork::job(header, context, Some(slot.index));
        slot.regions.push(context.get().region, job);
    }
}

impl Worker {
    /// Publishes the forks of the workers that were asked and have not answered, if a waiter in `region` may run them.
    /// One fence serves them all.
    pub(crate) fn rescue(&self, region: Option<&Region<'_>>) {
        if self.victims().any(|victim| victim.private.is_asked()) {
            self.rescue_in(self.registry.rescuing.lock(), region);
        }
    }

    /// Like `rescue`, unless another worker is at it. Searchers that queued for their turn would wake one by one.
    pub(super) fn try_rescue(&self, region: Option<&Region<'_>>) {
        if let Some(turn) = self.registry.rescuing.try_lock() {
            self.rescue_in(turn, region);
        }
    }

    /// With one rescuer at a time, each rescue that has begun did so before this rescuer's fence.
    fn rescue_in(&self, turn: MutexGuard<'_, ()>, region: Option<&Region<'_>>) {
        probe!(LOCKS);
        let counters = &self.slot().counters;
        let asked = self.victims().map(|victim| &victim.private);
        let Some(needed) = asked.filter_map(|forks| forks.begin_rescue(region)).max() else {
            return;
        };
        let (issued, rescues) = (barrier::issue(needed), counters.rescues.get());
        counters.barriers.add(u64::from(issued == Fence::Barrier));
        for victim in self.victims() {
            victim.private.finish_rescue(issued, |forks, context| {
                // SAFETY: `finish_rescue` lets its caller drain the owner's list.
                let push = |header| unsafe { push_locked(victim, header, context) };
                // SAFETY: as above.
                let rescued = unsafe { forks.drain() }.map(push).count();
                counters.rescues.add(u64::from(rescued > 0));
            });
        }
        drop(turn);
        // A region's waiters need no wake-up, since they do not sleep while one of its workers hides work.
        if counters.rescues.get() > rescues {
            self.registry.announce(None);
        }
    }

    /// Answers a raised flag, and waits for a rescue that is under way.
    #[inline(always)]
    pub(crate) fn answer(&self) {
        self.publish(Flag::MayLower);
        if self.registry.groups.is_outranked() {
            // The next fork must come here again.
            self.open();
            self.yield_if_due();
        }
    }

    /// Lets the threads of more urgent groups have the core. That costs little while they are blocked.
    #[inline(always)]
    pub(crate) fn yield_to_urgent_groups(&self) {
        if self.registry.groups.is_outranked() {
            self.yield_if_due();
        }
    }

    #[cold]
    #[inline(never)]
    fn yield_if_due(&self) {
        if (self.last_yield.get()).is_none_or(|last| last.elapsed() >= BETWEEN_YIELDS) {
            thread::yield_now();
            self.last_yield.set(Some(Instant::now()));
        }
    }

    /// Publishes, and raises the worker's own flag, so that nobody has to ask or rescue.
    #[inline(never)]
    pub(super) fn open(&self) {
        // Announcing can start a thread, and so run foreign code that forks.
        while !Forks::current().is_open() {
            self.publish(Flag::Raise);
        }
    }

    /// Leaves no fork private.
    #[inline]
    pub(crate) fn flush(&self) {
        if Forks::current().is_linked() {
            self.open();
        }
    }

    /// Takes no lock while it pushes, and empties the list first, since a push can run foreign code. Rescued forks that
    /// nobody has taken go in the deque first, so that it has all of the worker's jobs in their order.
    #[inline(always)]
    fn publish(&self, flag: Flag) {
        let (slot, forks, context) = (self.slot(), Forks::current(), ContextRef::current());
        let was_hidden = slot.private.begin_publishing();
        let mut has_forks = forks.has_private();
        // SAFETY: this is the owner, whose private forks were made in its current context, and others keep out.
        // The frames stay as long as their jobs, as in `push_locked`.
        let region = unsafe {
            let (private, region) = (forks.drain(), context.get().region);
            forks.clear();
            if was_hidden && self.uses_deque_for(region) {
                has_forks |= (slot.regions.move_rescued(|job| self.push_deque(job))).is_some();
            }
            for header in private {
                match self.uses_deque_for(region) {
                    true => self.push_deque(Fork::job(header, context, Some(slot.index))),
                    false => push_locked(slot, header, context),
                }
            }
            region
        };
        slot.private.end_publishing();
        if has_forks {
            if flag == Flag::MayLower {
                self.hide_unless_wanted();
            }
            self.registry.announce(region);
        }
    }

    /// While more workers are idle than there are jobs for, the next fork is wanted too.
    #[inline(never)]
    fn hide_unless_wanted(&self) {
        let (registry, slot) = (&self.registry, self.slot());
        let Some(fence) = self.fence_for_rescues() else {
            return;
        };
        let is_wanted = slot.queued() < registry.lifecycle.idle_workers().min(MOST_PUBLIC_FORKS);
        let must_stay_open =
            is_wanted || self.is_using_deque.get() || registry.groups.is_outranked();
        if !must_stay_open && Forks::current().is_open() {
            // SAFETY: the flag is up, and the worker opens before it leaves its context or its slot.
            unsafe { slot.private.hide(fence) };
        }
    }

    /// `None` until it is known whether there is a barrier: a worker that hides its forks does not look again.
    #[inline]
    fn fence_for_rescues(&self) -> Option<Fence> {
        match (self.registry.settings.publishing, barrier::registration()) {
            (Publishing::Eager, _) | (_, Registration::Refused) => Some(Fence::EachSide),
            (_, Registration::Done) => Some(Fence::Barrier),
            (_, Registration::UnderWay) => None,
            (_, Registration::Untried) => {
                self.register_barrier_when_due();
                None
            }
        }
    }

    /// A process cannot exit while it registers, so a process that hardly forks never does.
    #[cold]
    fn register_barrier_when_due(&self) {
        let forks = self.forks_without_barrier.get() + 1;
        self.forks_without_barrier.set(forks);
        let lifecycle = &self.registry.lifecycle;
        let is_due = forks >= FORKS_BEFORE_REGISTERING && barrier::claim_registration();
        if is_due && !lifecycle.run_in_background("forkpool-setup", barrier::register) {
            barrier::register();
        }
    }
}
