//! Where a worker looks for its next job, and in which order.

use std::cell::Cell;

use super::injector::Filter;
use super::mailbox::Wanted;
use super::slot::Slot;
use super::{Job, Mark, Worker};
use crate::context::Region;
use crate::context::region::admits;
use crate::lifecycle::Look;

/// After this many local jobs, work from outside goes first once.
const TURN: u32 = 1024;
/// Between jobs that happens this much sooner than in a wait, where it delays the waiter.
const TOP_LEVEL_WEIGHT: u32 = 16;

/// Only the last look goes to all, so that a search costs the same in a pool of any size.
const VICTIMS_PER_LOOK: usize = 16;

/// Which jobs a worker may take.
#[derive(Clone, Copy)]
pub(super) struct WaitPolicy<'a> {
    /// Inside `isolate`, only those of this region.
    pub(super) region: Option<&'a Region<'a>>,
    /// While many jobs are nested on its stack, only those that came after this, and awaited broadcasts.
    pub(super) since: Option<Mark>,
    /// Only broadcasts.
    pub(super) mail_only: bool,
}

impl WaitPolicy<'_> {
    pub(super) const ANY: Self = Self {
        region: None,
        since: None,
        mail_only: false,
    };

    /// Whether producers can count on such a worker.
    #[inline]
    pub(super) fn takes_any_job(&self) -> bool {
        self.region.is_none() && self.steals()
    }

    #[inline]
    fn steals(&self) -> bool {
        self.since.is_none() && !self.mail_only
    }

    #[inline]
    fn mail(&self) -> Wanted<'_> {
        Wanted {
            region: self.region.and_then(Region::isolating),
            awaited_only: self.since.is_some(),
        }
    }

    fn calls(&self) -> impl Filter {
        |caller, region: Option<&Region<'_>>| {
            let is_new = self.since.is_none_or(|mark| caller >= mark.caller);
            !self.mail_only && is_new && admits(self.region, region)
        }
    }
}

/// What spreads a worker's attention: over time, and over victims.
pub(super) struct Turns {
    since_outside: Cell<u32>,
    random: Cell<u32>,
    /// Where the last look ended, if it found nothing.
    next_victim: Cell<Option<usize>>,
}

impl Turns {
    pub(super) fn new(index: usize) -> Self {
        Self {
            since_outside: Cell::new(0),
            random: Cell::new(index as u32),
            next_victim: Cell::new(None),
        }
    }

    /// A linear congruential step. Its high bits pick the number.
    fn below(&self, bound: usize) -> usize {
        let random = (self.random.get().wrapping_mul(1_664_525)).wrapping_add(1_013_904_223);
        self.random.set(random);
        ((u64::from(random) * bound as u64) >> 32) as usize
    }

    fn first_victim(&self, count: usize) -> usize {
        if count <= VICTIMS_PER_LOOK {
            return self.below(count);
        }
        let first = (self.next_victim.get()).unwrap_or_else(|| self.below(count));
        self.next_victim
            .set(Some((first + VICTIMS_PER_LOOK) % count));
        first
    }

    #[inline]
    pub(super) fn count_top_level_job(&self) {
        self.since_outside
            .set(self.since_outside.get() + TOP_LEVEL_WEIGHT);
    }

    /// Counts a look, and says whether it is the turn of work from outside.
    #[inline]
    pub(super) fn is_outside_due(&self) -> bool {
        self.since_outside
            .set(self.since_outside.get().saturating_add(1));
        self.since_outside.get() >= TURN
    }
}

impl Worker {
    /// The search order: the worker's own jobs, its mail, other workers' jobs, and those from outside.
    #[inline(always)]
    pub(super) fn find(&self, policy: &WaitPolicy<'_>, look: Look) -> Option<Job> {
        match look {
            Look::Anywhere => {}
            Look::Last => self.registry.rescue(self.slot(), self.victims(policy)),
            Look::Mail => return self.slot().mailbox.take(policy.mail()),
        }
        if self.turns.is_outside_due() {
            if let Some(job) = self.give_outside_a_turn(policy) {
                return Some(job);
            }
        }
        self.find_local(policy)
            .or_else(|| self.find_elsewhere(policy, look))
    }

    #[inline(always)]
    pub(super) fn find_local(&self, policy: &WaitPolicy<'_>) -> Option<Job> {
        let mailbox = &self.slot().mailbox;
        let mail = || mailbox.take(policy.mail());
        // A spare's mail is a call, which must not wait behind what an earlier job left in the deque.
        if policy.mail_only || mailbox.has_mail() && self.index() >= self.registry.num_threads {
            if let job @ Some(_) = mail() {
                return job;
            }
        }
        let own = match policy.since {
            _ if policy.mail_only => None,
            Some(mark) => self.pop_since(mark, policy.region),
            None => self.pop(policy.region),
        };
        own.or_else(mail)
    }

    fn find_elsewhere(&self, policy: &WaitPolicy<'_>, look: Look) -> Option<Job> {
        self.steal(policy, look).or_else(|| {
            self.turns.since_outside.set(0);
            self.take_injected(policy)
        })
    }

    #[cold]
    pub(super) fn give_outside_a_turn(&self, policy: &WaitPolicy<'_>) -> Option<Job> {
        self.turns.since_outside.set(0);
        (self.slot().mailbox.take(policy.mail())).or_else(|| self.take_injected(policy))
    }

    #[inline]
    fn steal(&self, policy: &WaitPolicy<'_>, look: Look) -> Option<Job> {
        if !policy.steals() || !self.backoff.may_steal() {
            return None;
        }
        let limit = if look == Look::Last {
            usize::MAX
        } else {
            VICTIMS_PER_LOOK
        };
        let slots = (self.registry.slots).some(limit, |count| self.turns.first_victim(count));
        // A plain loop, since the adapters' calls would be a large part of the cost of a short job.
        for victim in slots {
            // Not at the last look, or call after call could shield a task that an earlier one spawned.
            if victim.index == self.index()
                || look != Look::Last && victim.call_start.has_head_start()
            {
                continue;
            }
            probe!(STEAL_ATTEMPTS);
            if victim.has_jobs_for(policy.region) {
                if let job @ Some(_) = self.backoff.time(|| victim.steal(policy.region)) {
                    self.turns.next_victim.set(None);
                    self.slot().counters.steals.increment();
                    self.state.expect_work();
                    return job;
                }
            }
            if victim.publish.may_work_for(policy.region) {
                victim.publish.ask();
            }
        }
        None
    }

    #[inline]
    fn take_injected(&self, policy: &WaitPolicy<'_>) -> Option<Job> {
        if policy.takes_any_job() {
            self.registry.injector.take(&self.contention)
        } else {
            self.registry.injector.take_call(policy.calls())
        }
    }

    /// The slots whose private forks such a worker might run.
    fn victims<'a>(&'a self, policy: &'a WaitPolicy<'a>) -> impl Iterator<Item = &'a Slot> + Clone {
        let is_victim = |slot: &&Slot| policy.steals() && slot.publish.may_work_for(policy.region);
        self.registry.slots.searchable().filter(is_victim)
    }

    /// Whether a worker in the waiter's region may have private forks, which nobody would wake it for.
    /// Ask this before `may_find`, since a rescue turns them into queued jobs.
    pub(super) fn may_rescue_for_region(&self, policy: &WaitPolicy<'_>) -> bool {
        policy.region.is_some()
            && self
                .victims(policy)
                .any(|slot| slot.publish.may_hide_work())
    }

    /// The last look of a worker that is about to sleep, for what no searcher would wake it for.
    pub(super) fn may_find(&self, policy: &WaitPolicy<'_>) -> bool {
        let registry = &self.registry;
        let in_region =
            || (registry.slots.iter()).any(|slot| slot.regions.has_job_for(policy.region));
        self.slot().mailbox.has(policy.mail())
            || !policy.takes_any_job()
                && (registry.injector.has_call(policy.calls()) || policy.steals() && in_region())
    }
}
