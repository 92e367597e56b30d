//! A pool and its groups. Each is a pool of its own, with its own queues and threads, and they share the cores.
//!
//! So a group's work stays in it, and its waiters see no other. Nothing here knows of jobs.

mod arbiter;
mod roster;
mod shares;

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{iter, ptr};

use self::arbiter::Arbiter;
use self::roster::Roster;
pub use self::shares::Priority;
use crate::context::Signal;
use crate::lifecycle::{Load, Source, Terms};
use crate::stats::{RunState, Stats};
use crate::sync::{Mutex, OnceLock};

/// A pool or a group.
pub(crate) trait Member: Source {
    fn groups(&self) -> &Groups<Self>;

    /// Shuts down this member alone.
    fn shut_down(&self, state: RunState);

    /// The statistics of this member alone.
    fn own_stats(&self) -> Stats;

    /// Sends each worker down the slow path at its next fork.
    fn raise_flags(&self);

    fn id(&self) -> MemberId {
        MemberId::of(self.lifecycle().stop_signal())
    }
}

/// Tells members apart by the address of their stop signal, which their tasks' contexts hold too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MemberId(usize);

impl MemberId {
    pub(crate) fn of(stop: &Signal) -> Self {
        Self(ptr::from_ref(stop).addr())
    }
}

struct Membership<M> {
    arbiter: Arc<Arbiter<M>>,
    priority: Priority,
    /// Numbers a pool's groups in the order of their creation.
    serial: u64,
    /// The pool's, in a group.
    roster: Option<Weak<Mutex<Roster<M>>>>,
}

/// One member's part. Its atomics are relaxed.
pub(crate) struct Groups<M> {
    owner: Weak<M>,
    /// Set in a group, and in a pool from its first group on.
    membership: OnceLock<Membership<M>>,
    /// A pool's groups. Empty in a group.
    roster: Arc<Mutex<Roster<M>>>,
    /// Whether the last handle is gone.
    is_released: AtomicBool,
    /// Whether a more urgent member has a running worker.
    is_outranked: AtomicBool,
    /// How often the arbiter's clock has ticked since a worker last started a job.
    quiet_ticks: AtomicU8,
}

impl<M: Member> Groups<M> {
    pub(crate) fn new(owner: Weak<M>) -> Self {
        Self {
            owner,
            membership: OnceLock::new(),
            roster: Arc::new(Mutex::new(Roster::new())),
            is_released: AtomicBool::new(false),
            is_outranked: AtomicBool::new(false),
            quiet_ticks: AtomicU8::new(0),
        }
    }

    fn owner(&self) -> Arc<M> {
        self.owner.upgrade().expect("a member owns its part")
    }

    fn arbiter(&self) -> Option<&Arc<Arbiter<M>>> {
        Some(&self.membership.get()?.arbiter)
    }

    fn serial(&self) -> u64 {
        self.membership.get().map_or(0, |own| own.serial)
    }

    pub(crate) fn priority(&self) -> Priority {
        (self.membership.get()).map_or(Priority::Normal, |membership| membership.priority)
    }

    #[inline(always)]
    pub(crate) fn is_outranked(&self) -> bool {
        self.is_outranked.load(Relaxed)
    }

    #[inline]
    pub(crate) fn note_job_start(&self) {
        if self.quiet_ticks.load(Relaxed) > 0 {
            self.quiet_ticks.store(0, Relaxed);
        }
    }

    /// As [`Source::report_load`].
    pub(crate) fn report_load(&self, before: Load, now: Load) -> Terms {
        let Membership {
            arbiter, priority, ..
        } = self.membership.get().expect("only members report");
        arbiter.report(self.owner(), *priority, before, now)
    }

    /// As [`Source::follow_up`].
    pub(crate) fn follow_up(&self) {
        self.arbiter().inspect(|arbiter| arbiter.follow_up());
    }

    /// The time-out of the arbiter's clock, as an event for a model.
    #[cfg(all(test, loom))]
    pub(crate) fn tick(&self) {
        self.arbiter().inspect(|arbiter| arbiter.tick());
    }

    /// Changes how many workers may run at once, in a pool and its groups together.
    pub(crate) fn set_parallelism(&self, parallelism: usize) {
        let owner = self.owner();
        let mut locked = owner.lifecycle().lock();
        locked.resize(parallelism);
        self.arbiter()
            .inspect(|arbiter| arbiter.set_parallelism(parallelism));
        drop(locked);
        self.follow_up();
        owner.lifecycle().work_if_unstaffed();
    }

    /// Shuts down a pool together with its groups, or one group by itself.
    ///
    /// A task that was accepted may still call any member. So each is held open, until none is busy.
    pub(crate) fn shut_down(&self, state: RunState) {
        let owner = self.owner();
        if owner.lifecycle().is_inherited() {
            return;
        }
        let groups = self.close_roster();
        let Some(arbiter) = self.arbiter().filter(|_| !groups.is_empty()) else {
            owner.lifecycle().lock().stop_holding_open();
            return owner.shut_down(state);
        };
        let members = Vec::from_iter(iter::once(owner).chain(groups));
        arbiter.drain(&members, || {
            (members.iter()).for_each(|member| member.lifecycle().lock().hold_open());
            members.iter().for_each(|member| member.shut_down(state));
        });
    }

    /// Whether this member, which is shut down, takes work from code that runs in `caller`.
    pub(crate) fn admits(&self, caller: MemberId) -> bool {
        self.arbiter()
            .is_some_and(|arbiter| arbiter.is_draining(caller))
            && self.owner().lifecycle().lock().is_held_open()
    }
}
