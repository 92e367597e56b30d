//! What other workers know of a slot's private forks, and how they ask for them or rescue them.
//!
//! A rescue publishes the forks on their owner's behalf. That is sound because the owner cannot finish a `join`
//! without seeing its raised flag, and queueing at the lock that the rescuer holds.

#![allow(unsafe_code)]

use std::ops::RangeBounds;

use crate::context::region::admits;
use crate::context::{ContextRef, Region};
use crate::job::forks::{Demand, Forks};
use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Cell, Mutex};
use crate::sys::barrier::Fence;

/// The flag is up, and no fork is private. The owner publishes each fork itself, and others keep out.
const OPEN: u8 = 0;
/// Like `OPEN`, but the owner has yet to queue the forks that it had hidden.
const PUBLISHING: u8 = 1;
/// The flag is up, and a rescuer has queued the forks. If the barrier was refused, they wait for their owner instead.
const RESCUED: u8 = 2;
/// The flag is down.
const HIDDEN: u8 = 3;
/// The flag is up, but the owner may not have seen it.
const ASKED: u8 = 4;
/// Asked, before the fence that the current rescuer is about to issue.
const FENCING: u8 = 5;

/// A thread that keeps its forks private.
#[derive(Clone, Copy)]
struct Owner {
    forks: *const Forks,
    /// The owner opens before it changes its context, so all of its private forks were made in this one.
    context: ContextRef,
    fence: Fence,
}

/// It starts as `OPEN`.
#[derive(Default)]
pub(crate) struct PrivateForks {
    /// Only the owner leaves `OPEN` and `PUBLISHING`. Every other change is made under the lock.
    state: AtomicU8,
    lock: Mutex<()>,
    owner: Cell<Option<Owner>>,
}

// SAFETY: the owner writes its record only while the state is `OPEN`, and others read it only under the lock while
// the state is `HIDDEN` or beyond. The owner ends that under the lock before its list or its context goes away.
unsafe impl Sync for PrivateForks {}
// SAFETY: as for `Sync`.
unsafe impl Send for PrivateForks {}

impl PrivateForks {
    #[inline]
    fn state(&self) -> u8 {
        // Pairs with `set_state`: the owner sees a rescue, and others see the owner's record and lowered flag.
        self.state.load(Acquire)
    }

    #[inline]
    fn set_state(&self, state: u8) {
        self.state.store(state, Release);
    }

    /// Lowers the owner's flag.
    ///
    /// # Safety
    /// Owner only, while it is open. The owner must open again before it leaves its context or its slot.
    #[inline]
    pub(crate) unsafe fn hide(&self, fence: Fence) {
        let (forks, context) = (Forks::current(), ContextRef::current());
        self.owner.set(Some(Owner {
            forks,
            context,
            fence,
        }));
        forks.set_demand(match fence {
            Fence::Barrier => Demand::Down,
            Fence::EachSide => Demand::DownIfFenced,
        });
        self.set_state(HIDDEN);
    }

    /// Owner only. Raises the flag, waits for a rescue that is under way, and keeps others out from then on.
    /// Says whether the forks had been hidden.
    #[inline]
    pub(crate) fn begin_publishing(&self) -> bool {
        let was_hidden = self.state() != OPEN;
        if was_hidden {
            self.shut_out_rescuers();
        }
        Forks::current().set_demand(Demand::Up);
        was_hidden
    }

    #[cold]
    fn shut_out_rescuers(&self) {
        let _lock = self.lock.lock();
        self.set_state(PUBLISHING);
    }

    /// Owner only, once the forks are queued.
    #[inline]
    pub(crate) fn end_publishing(&self) {
        if self.state.load(Relaxed) == PUBLISHING {
            self.set_state(OPEN);
        }
    }

    /// Whether the owner may have forks that it has to be asked for, or that can be rescued. If not, the
    /// forks that were rescued can be seen in the slot's queues, unless the owner is moving them and will announce them.
    #[inline]
    pub(crate) fn may_hide_work(&self) -> bool {
        self.state() >= HIDDEN
    }

    /// Runs `visit` under the lock, if the owner is in one of the `states` and hides work that `region` admits.
    #[inline]
    fn visit<R>(
        &self,
        states: impl RangeBounds<u8>,
        region: Option<&Region<'_>>,
        visit: impl FnOnce(&Forks, Owner) -> R,
    ) -> Option<R> {
        let _lock = states.contains(&self.state()).then(|| self.lock.lock())?;
        let owner = states.contains(&self.state()).then(|| self.owner.get())??;
        // SAFETY: no caller accepts a state below `HIDDEN`, and the owner opens under this lock before either goes away.
        let (forks, context) = unsafe { (&*owner.forks, owner.context.get()) };
        admits(region, context.region).then(|| visit(forks, owner))
    }

    /// Like `may_hide_work`, for work that a waiter in `region` may run.
    pub(crate) fn may_hide_work_for(&self, region: Option<&Region<'_>>) -> bool {
        self.visit(HIDDEN.., region, |_, _| ()).is_some()
    }

    /// Whether a fork that a waiter in `region` may run is private just now, or on its way to the deque. If not, a
    /// steal sees the earlier forks. The looks go in the order in which a fork moves.
    #[inline]
    pub(crate) fn has_fork_for(
        &self,
        region: Option<&Region<'_>>,
        has_rescued: impl FnOnce() -> bool,
    ) -> bool {
        self.visit(HIDDEN.., region, |forks, _| forks.is_linked()) == Some(true)
            || has_rescued()
            || self.state() == PUBLISHING
    }

    /// Raises the owner's flag, if a waiter in `region` may run its forks.
    #[inline]
    pub(crate) fn ask(&self, region: Option<&Region<'_>>) {
        self.visit(HIDDEN..=HIDDEN, region, |forks, _| {
            forks.set_demand(Demand::Asked);
            self.set_state(ASKED);
        });
    }

    #[inline]
    pub(crate) fn is_asked(&self) -> bool {
        self.state() >= ASKED
    }

    /// For the pool's one rescuer, if the owner was asked and has not answered: the fence that must come next.
    pub(crate) fn begin_rescue(&self, region: Option<&Region<'_>>) -> Option<Fence> {
        self.visit(ASKED..=ASKED, region, |_, owner| {
            self.set_state(FENCING);
            owner.fence
        })
    }

    /// Follows `begin_rescue` and the fence that was `issued`. While `publish` runs, the owner's list may be drained:
    /// the flag has been up since before the fence, so a pop has either shown in the head, or waits for the lock.
    pub(crate) fn finish_rescue(&self, issued: Fence, publish: impl FnOnce(&Forks, ContextRef)) {
        self.visit(FENCING.., None, |forks, owner| {
            if issued >= owner.fence {
                publish(forks, owner.context);
            }
            self.set_state(RESCUED);
        });
    }
}
