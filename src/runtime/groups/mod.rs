//! A pool and its groups. Each is a pool of its own, with its own queues and threads, and they share the cores.
//!
//! So a group's work stays in it, and its waiters see no other. Nothing here knows of jobs.

mod arbiter;
mod shares;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{iter, ptr};

use self::arbiter::Arbiter;
pub use self::shares::Priority;
use crate::clock::Deadline;
use crate::context::Signal;
use crate::lifecycle::Source;
use crate::stats::{RunState, Stats};
use crate::sync::Mutex;

/// A pool or a group.
pub(crate) trait Member: Source {
    fn groups(&self) -> &Groups<Self>;

    /// Shuts down this member alone.
    fn shut_down(&self, state: RunState);

    /// The statistics of this member alone.
    fn own_stats(&self) -> Stats;

    /// Sends each worker down the slow path at its next fork.
    fn raise_flags(&self);
}

/// A pool's groups. Locked after a member's own lock.
struct Roster<M> {
    pool: Weak<M>,
    /// By serial number. A group stays until its handles and its workers are gone.
    groups: BTreeMap<u64, Arc<M>>,
    last_serial: u64,
    /// The totals of the groups that are gone.
    departed: Stats,
    is_closed: bool,
}

/// One member's part. Its atomics are relaxed.
pub(crate) struct Groups<M> {
    pub(crate) owner: Weak<M>,
    pub(crate) arbiter: Arc<Arbiter<M>>,
    roster: Arc<Mutex<Roster<M>>>,
    pub(crate) priority: Priority,
    /// Numbers a pool's groups in the order of their creation, from 1.
    serial: u64,
    /// Whether either the handles or the workers are gone.
    is_departing: AtomicBool,
    /// Whether a more urgent member has a running worker.
    is_outranked: AtomicBool,
    /// How often the arbiter's clock has ticked since a worker last started a job.
    quiet_ticks: AtomicU8,
}

impl<M: Member> Groups<M> {
    /// The part of a pool that has no groups yet.
    pub(crate) fn new(pool: Weak<M>) -> Self {
        let roster = Arc::new(Mutex::new(Roster {
            pool: pool.clone(),
            groups: BTreeMap::new(),
            last_serial: 0,
            departed: Stats::default(),
            is_closed: false,
        }));
        Self::with(pool, Arbiter::new(), roster)
    }

    fn with(owner: Weak<M>, arbiter: Arc<Arbiter<M>>, roster: Arc<Mutex<Roster<M>>>) -> Self {
        Self {
            owner,
            arbiter,
            roster,
            priority: Priority::Normal,
            serial: 0,
            is_departing: AtomicBool::new(false),
            is_outranked: AtomicBool::new(false),
            quiet_ticks: AtomicU8::new(0),
        }
    }

    /// Adds a group to this pool, unless the pool is shut down. `build` runs under a lock, and makes the group
    /// around its part.
    pub(crate) fn add(&self, priority: Priority, build: impl FnOnce(Self) -> M) -> Option<Arc<M>> {
        self.owner().lifecycle().lock().start_reporting();
        let mut roster = Some(self.roster.lock()).filter(|roster| !roster.is_closed)?;
        roster.last_serial += 1;
        let serial = roster.last_serial;
        let group = Arc::new_cyclic(|group| {
            let mut part = Self::with(group.clone(), self.arbiter.clone(), self.roster.clone());
            (part.priority, part.serial) = (priority, serial);
            build(part)
        });
        roster.groups.insert(serial, Arc::clone(&group));
        Some(group)
    }

    fn owner(&self) -> Arc<M> {
        self.owner.upgrade().expect("a member owns its part")
    }

    fn is_pool(&self) -> bool {
        self.serial == 0
    }

    /// A pool's groups, oldest first. The pool must not be inherited, since the lock may then be held for good.
    pub(crate) fn list(&self) -> Vec<Arc<M>> {
        match self.is_pool() {
            true => self.roster.lock().groups.values().cloned().collect(),
            false => Vec::new(),
        }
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

    /// Called twice: when the member's last handle is gone, and when its last worker is.
    pub(crate) fn depart(&self) {
        if self.is_departing.swap(true, Relaxed) && !self.is_pool() {
            let owner = self.owner();
            let (totals, mut roster) = (owner.own_stats(), self.roster.lock());
            roster.departed.add(&totals);
            roster.groups.remove(&self.serial);
        }
    }

    /// Shuts down a pool together with its groups, or one group by itself.
    ///
    /// A task that was accepted may still call any member. So each is held open, until none is busy.
    pub(crate) fn shut_down(&self, state: RunState) {
        let owner = self.owner();
        if owner.lifecycle().is_inherited() {
            return;
        }
        self.roster.lock().is_closed |= self.is_pool();
        let members = Vec::from_iter(iter::once(owner).chain(self.list()));
        if let [alone] = &members[..] {
            alone.lifecycle().lock().hold_open(false);
            return alone.shut_down(state);
        }
        (self.arbiter).drain(&members, |member| member.shut_down(state));
    }

    /// Whether this member, which is shut down, takes work from code that runs in the pool with the signal `stop`.
    pub(crate) fn admits(&self, stop: &Signal) -> bool {
        let is_caller = |member: &Arc<M>| ptr::eq(&member.lifecycle().stop, stop);
        let pool = self.roster.lock().pool.upgrade();
        (pool.iter().any(is_caller) || self.roster.lock().groups.values().any(is_caller))
            && self.owner().lifecycle().lock().state().is_held_open
    }

    pub(crate) fn stats(&self) -> Stats {
        let owner = self.owner();
        if owner.lifecycle().is_inherited() {
            return Stats::default();
        } else if !self.is_pool() {
            return owner.own_stats();
        }
        let roster = self.roster.lock();
        let groups = Vec::from_iter(roster.groups.values().cloned());
        let mut stats = roster.departed.clone();
        drop(roster);
        (groups.iter().chain([&owner])).for_each(|member| stats.add(&member.own_stats()));
        stats.largest = stats.largest.max(self.arbiter.most_threads());
        stats
    }

    pub(crate) fn await_idle(&self, deadline: Deadline) -> bool {
        let is_idle = |member: &Arc<M>| member.lifecycle().await_idle(deadline);
        if !self.is_pool() || self.owner().lifecycle().is_inherited() {
            return is_idle(&self.owner());
        }
        let pass = || is_idle(&self.owner()) && self.list().iter().all(is_idle);
        loop {
            // Work may move on to a member that was idle earlier. The second pass sees such work if it is still queued,
            // and the count if a worker has woken for it.
            let (before, were_idle) = (self.arbiter.activations(), pass() && pass());
            let is_idle = were_idle && self.arbiter.activations() == before;
            if is_idle || !were_idle || deadline.has_passed() {
                return is_idle;
            }
        }
    }
}
