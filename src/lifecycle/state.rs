//! The state of a pool's slots, and what follows from it: plain data, changed only under the pool's lock.

use std::ops::Range;

use super::slot_state::{COUNTS, Count, Role, SlotState, Status, Taker};
use super::timer_leader::TimerLeader;
use super::{Growth, Limits, Load};
use crate::park::Parker;
use crate::stats::RunState;

/// The regular workers, or the spares.
#[derive(Default)]
struct WorkerSet {
    slots: Range<usize>,
    counts: [usize; COUNTS],
    /// The newest is woken first, so that the others age out.
    idle: Vec<usize>,
}

impl WorkerSet {
    fn count(&self, count: Count) -> usize {
        self.counts[count as usize]
    }

    fn has_vacancy(&self) -> bool {
        self.count(Count::Occupied) < self.slots.len()
    }
}

/// How far termination has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    NotYet,
    /// The work is done, and workers are leaving.
    Closed,
    /// All have left. The termination hook may be running.
    Left,
}

pub(crate) struct PoolState {
    slots: Vec<SlotState>,
    /// For each slot, the parker of the thread that last parked there.
    pub(super) parkers: Vec<Option<Parker>>,
    regular: WorkerSet,
    spare: WorkerSet,
    /// The waiters that can be woken for a job, oldest first.
    helping: Vec<usize>,
    growth: Growth,
    pub(crate) limits: Limits,
    /// How many workers may run, in a pool that shares its cores with others.
    pub(crate) share: usize,
    /// The share has refused a worker to a job. Until there is room, producers need not try again.
    pub(super) is_held_back: bool,
    /// One worker beyond the share may start one job.
    pub(super) has_grant: bool,
    /// Keeps a pool that is shut down from ending, while the pools that share its cores may still call it.
    pub(crate) is_held_open: bool,
    /// What the source was last told, if it shares its cores.
    pub(super) reported: Option<Load>,
    /// A copy of the idle word's wakeable bits, since searchers keep that word's cache line busy.
    pub(super) wakeable_bits: u64,
    pub(super) largest: usize,
    pub(super) parks: u64,
    pub(super) spares_refused: u64,
    /// The idle worker that sleeps until the first timer.
    pub(crate) leader: Option<TimerLeader>,
    /// Never `Terminated`: that also takes the threads' end, which the reaper knows of.
    pub(crate) run_state: RunState,
    pub(super) ending: Ending,
}

impl PoolState {
    pub(super) fn new(slots: usize, spares: usize, growth: Growth, limits: Limits) -> Self {
        let set = |slots| WorkerSet {
            slots,
            ..WorkerSet::default()
        };
        Self {
            slots: Vec::new(),
            parkers: Vec::new(),
            regular: set(0..slots),
            spare: set(slots..slots + spares),
            // So that a `join` which has to wait allocates nothing.
            helping: Vec::with_capacity(slots),
            growth,
            limits,
            share: usize::MAX,
            is_held_back: false,
            has_grant: false,
            is_held_open: false,
            reported: None,
            wakeable_bits: 0,
            largest: 0,
            parks: 0,
            spares_refused: 0,
            leader: None,
            run_state: RunState::Running,
            ending: Ending::NotYet,
        }
    }

    /// The only way to change a slot. The counts and lists follow.
    pub(super) fn change(&mut self, slot: usize, change: impl FnOnce(&mut SlotState)) {
        let mut new = self.slot(slot);
        change(&mut new);
        if self.slots.len() <= slot {
            self.slots.resize(slot + 1, SlotState::default());
            self.parkers.resize(slot + 1, None);
        }
        new.is_asleep &= new.is_idle();
        let (old, blocked) = (self.slots[slot], self.count(Count::Blocked));
        self.slots[slot] = new;
        let set = match self.is_spare(slot) {
            true => &mut self.spare,
            false => &mut self.regular,
        };
        for (total, (old, new)) in
            (set.counts.iter_mut()).zip(old.counts().into_iter().zip(new.counts()))
        {
            *total = *total + usize::from(new) - usize::from(old);
        }
        relist(&mut set.idle, slot, old.is_idle(), new.is_idle());
        relist(&mut self.helping, slot, old.is_helping(), new.is_helping());
        // Only an idle worker has a timer's duty.
        if let Some(leader) = self.leader.as_mut().filter(|_| !new.is_idle()) {
            leader.backup.take_if(|backup| *backup == slot);
            self.leader.take_if(|leader| leader.slot == slot);
        }
        let is_refused = self.count(Count::Blocked) > blocked.max(self.spare.slots.len());
        self.spares_refused += u64::from(is_refused);
        self.is_held_back &= !self.has_room();
    }

    pub(super) fn slot(&self, slot: usize) -> SlotState {
        self.slots.get(slot).copied().unwrap_or_default()
    }

    /// The slots that have ever been used.
    pub(super) fn used(&self) -> Range<usize> {
        0..self.slots.len()
    }

    pub(super) fn is_spare(&self, slot: usize) -> bool {
        self.spare.slots.contains(&slot)
    }

    pub(super) fn count(&self, count: Count) -> usize {
        self.regular.count(count) + self.spare.count(count)
    }

    /// Workers, those whose thread is being created included.
    pub(crate) fn threads(&self) -> usize {
        self.count(Count::Live) + self.count(Count::Adopted)
    }

    /// Workers whose thread is known to exist.
    pub(crate) fn confirmed(&self) -> usize {
        self.threads() - self.count(Count::Starting)
    }

    /// Workers that are parked between jobs.
    pub(crate) fn idle(&self) -> usize {
        self.regular.idle.len() + self.spare.idle.len()
    }

    pub(super) fn spares(&self) -> usize {
        self.spare.count(Count::Live)
    }

    /// Whether some worker will come to a new job. Spares take none unless they are due.
    pub(crate) fn is_staffed(&self) -> bool {
        self.threads() > self.spares() || self.spares_due().min(self.spares()) > 0
    }

    pub(super) fn all_idle(&self) -> bool {
        self.idle() == self.count(Count::Live)
    }

    /// The threads that hold a slot, other than adopted ones.
    pub(super) fn present(&self) -> usize {
        self.count(Count::Occupied) - self.count(Count::Adopted)
    }

    /// One for each blocked worker. While a worker is blocked or waits for another pool, also as many as leave
    /// one worker free to run what no waiter may.
    fn spares_due(&self) -> usize {
        let blocked = self.count(Count::Blocked);
        match blocked + self.count(Count::Calling) {
            0 => 0,
            _ => blocked + (self.count(Count::Waiting) + 1).saturating_sub(self.limits.max),
        }
    }

    /// The spares that stand in for a worker just now.
    fn spares_engaged(&self) -> usize {
        self.spares() - self.spare.idle.len() - self.spare.count(Count::Visiting)
    }

    /// Whether one more worker that blocked would get no spare.
    pub(crate) fn is_at_spare_cap(&self) -> bool {
        self.spares_due() + self.spare.count(Count::Visiting) >= self.spare.slots.len().max(1)
    }

    fn wants_spare(&self) -> bool {
        self.spares_engaged() < self.spares_due()
    }

    /// Whether the share allows one more worker to run.
    pub(super) fn has_room(&self) -> bool {
        self.count(Count::Running) < self.share
    }

    pub(super) fn is_beyond_share(&self) -> bool {
        self.count(Count::Running) > self.share
    }

    fn too_many_regulars(&self) -> bool {
        // A thread that may never come, or will not stay, is no reason to leave.
        let passing = self.regular.count(Count::Starting) + self.regular.count(Count::Visiting);
        self.regular.count(Count::Live) > self.limits.max + passing
    }

    /// Whether some worker should start no more jobs.
    pub(super) fn has_surplus(&self) -> bool {
        self.too_many_regulars()
            || self.spares_engaged() > self.spares_due()
            || self.is_beyond_share()
    }

    /// Whether the limits have no place for this awake worker, whatever the share.
    pub(super) fn is_beyond_limits(&self, slot: usize) -> bool {
        match self.is_spare(slot) {
            true => self.spares_engaged() > self.spares_due(),
            false => self.too_many_regulars(),
        }
    }

    /// Whether keep-alive applies to this worker.
    pub(super) fn may_retire(&self, slot: usize) -> bool {
        self.is_spare(slot) || self.regular.count(Count::Live) > self.limits.keep
    }

    /// The parked worker that is next in line to search. A waiter comes after an idle worker, since a job on top of
    /// its wait delays the wait's end, and before a spare, whose index is out of range.
    pub(super) fn next_parked(&self, taker: Taker) -> Option<usize> {
        let idle = self.regular.idle.last().filter(|_| self.has_room());
        let helping = self.helping.last().filter(|_| taker == Taker::Any);
        let spare = (self.spare.idle.last()).filter(|_| self.has_room() && self.wants_spare());
        idle.or(helping).or(spare).copied()
    }

    /// The slot of an idle spare, or else a vacant one, however many spares are due.
    pub(super) fn free_spare(&self) -> Option<usize> {
        let idle = self.spare.idle.last().copied();
        (idle.or_else(|| self.first_vacant(&self.spare))).filter(|_| self.ending <= Ending::Closed)
    }

    /// The regular slot that a guest may take: that of a sleeping worker, or else one with no thread.
    pub(super) fn free_regular(&self) -> Option<usize> {
        let asleep = (self.regular.idle.iter()).rfind(|&&slot| self.slots[slot].is_asleep);
        let vacant = || self.next_vacant().filter(|&slot| !self.is_spare(slot));
        asleep.copied().or_else(vacant).filter(|_| self.has_room())
    }

    /// Whether a regular worker is about to search for the first time, or to fall asleep.
    pub(super) fn expects_free_regular(&self) -> bool {
        let is_settling = |&slot: &usize| !self.slots[slot].is_asleep;
        self.regular.count(Count::Fresh) > 0 || self.regular.idle.iter().any(is_settling)
    }

    /// The set in which the limits allow one more thread.
    fn short_set(&self) -> Option<&WorkerSet> {
        if self.ending > Ending::Closed {
            None
        } else if self.regular.count(Count::Live) < self.limits.max && self.regular.has_vacancy() {
            Some(&self.regular)
        } else {
            Some(&self.spare).filter(|spare| self.wants_spare() && spare.has_vacancy())
        }
    }

    fn first_vacant(&self, set: &WorkerSet) -> Option<usize> {
        (set.slots.clone()).find(|&slot| self.slot(slot).status == Status::Vacant)
    }

    /// The lowest slot that the limits allow a new thread in.
    pub(super) fn next_vacant(&self) -> Option<usize> {
        self.first_vacant(self.short_set()?)
    }

    /// Not once the pool has closed: an exit hook that spawns would call for successors without end.
    fn grows_on_demand(&self) -> bool {
        self.growth == Growth::OnDemand && self.ending == Ending::NotYet
    }

    /// Whether a worker that is between jobs could be woken or started, if the share allowed it.
    pub(super) fn has_free_worker(&self) -> bool {
        !self.regular.idle.is_empty()
            || !self.spare.idle.is_empty() && self.wants_spare()
            || self.grows_on_demand() && self.short_set().is_some()
    }

    /// Whether a producer has a reason to take the lock. The first whom the share refuses does, to say so.
    pub(super) fn can_wake(&self, taker: Taker) -> bool {
        taker == Taker::Any && !self.helping.is_empty()
            || !self.is_held_back && self.has_free_worker()
    }

    /// About how many workers could be woken or started for a fork.
    pub(super) fn wakeable(&self) -> usize {
        let most = (self.limits.max).min(self.regular.slots.len() - self.count(Count::Adopted));
        let missing = most.saturating_sub(self.regular.count(Count::Live));
        let free = self.regular.idle.len() + missing * usize::from(self.grows_on_demand());
        self.helping.len() + free.min(self.share.saturating_sub(self.count(Count::Running)))
    }

    pub(super) fn set_status(&mut self, slot: usize, status: Status) {
        self.change(slot, |slot| slot.status = status);
    }

    /// The slot has got a thread of its own.
    pub(super) fn confirm(&mut self, slot: usize, role: Role) {
        self.assign(slot, role);
        self.largest = self.largest.max(self.confirmed());
    }

    pub(super) fn vacate(&mut self, slot: usize) {
        self.change(slot, |slot| *slot = SlotState::default());
    }

    /// The idle worker that parked last, or else such a spare.
    pub(super) fn newest_idle(&self) -> Option<usize> {
        (self.regular.idle.last().or(self.spare.idle.last())).copied()
    }

    /// Gives the slot to a thread that exists, and is awake.
    pub(super) fn assign(&mut self, slot: usize, role: Role) {
        self.change(slot, |slot| {
            (slot.status, slot.role) = (Status::Awake, role)
        });
    }
}

fn relist(list: &mut Vec<usize>, slot: usize, was_listed: bool, is_listed: bool) {
    if is_listed && !was_listed {
        list.push(slot);
    } else if was_listed && !is_listed {
        let position = list.iter().rposition(|&other| other == slot);
        list.remove(position.expect("the list follows the slots"));
    }
}
