//! Where a worker looks for its next job, and in which order.
//!
//! The order is rayon-core's: the worker's own jobs, its mail, other workers' jobs, and then those from outside.
//! Only a submitted task, or a group's share, changes that order, and only between jobs.

use super::{Job, Slot, Submitter, Worker};
use crate::context::Region;
use crate::lifecycle::Look;

/// Between jobs, mail, outside work and stealing may each go first once in so many jobs.
const ROUND: u64 = 64;
/// How far apart those turns lie, so that none can use up another.
const TURN: u64 = ROUND / 4;
/// Only the last look goes to all, so that a search costs the same in a pool of any size.
const VICTIMS_PER_LOOK: usize = 16;

/// A worker that has not answered after so many looks, which take some microseconds, is inside a long leaf.
const LOOKS_BEFORE_RESCUE: u32 = 18;

/// Which jobs a worker may take.
#[derive(Clone, Copy)]
pub(super) struct Policy<'a> {
    /// Only the jobs of this region, and the broadcasts that its isolation admits.
    pub(super) region: Option<&'a Region<'a>>,
    pub(super) reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Broadcasts,
    /// All but submitted tasks.
    Jobs,
    /// All but the helpers that wait among the tasks.
    JobsAndTasks,
    Everything,
}

impl Policy<'_> {
    const BETWEEN_JOBS: Self = Self {
        region: None,
        reach: Reach::Everything,
    };

    /// Whether producers can count on such a worker.
    #[inline]
    pub(super) fn takes_any_job(self) -> bool {
        self.region.is_none() && self.reach != Reach::Broadcasts
    }

    #[inline]
    pub(super) fn takes_tasks(self) -> bool {
        self.region.is_none() && matches!(self.reach, Reach::JobsAndTasks | Reach::Everything)
    }
}

impl Worker {
    #[inline(always)]
    pub(super) fn find_between_jobs(&self, look: Look) -> Option<Job> {
        let has_turn = self.slot().counters.started.get() % TURN == 0;
        if look != Look::Mail && (has_turn || self.slot().mailbox.has_mail()) {
            if let job @ Some(_) = self.find_out_of_order() {
                return job;
            }
        }
        self.find(Policy::BETWEEN_JOBS, look)
    }

    /// What must not wait for local work that may never end.
    #[inline(never)]
    fn find_out_of_order(&self) -> Option<Job> {
        let (registry, slot) = (&self.registry, self.slot());
        // On a pool of its own, a group would have a further worker for these jobs.
        let is_short_of_workers = registry.lifecycle.is_share_full();
        let has_turns = is_short_of_workers || !registry.injector.tasks.is_empty();
        // A spare's mail is another pool's call.
        let is_spare = slot.index >= registry.num_threads;
        match slot.counters.started.get() % ROUND {
            turn if turn == 0 && has_turns || is_spare && slot.mailbox.has_mail() => {
                slot.mailbox.take(None)
            }
            turn if turn == TURN && has_turns => self.take_outside(Policy::BETWEEN_JOBS),
            turn if turn == 2 * TURN && is_short_of_workers => {
                self.rescue(None);
                self.steal(None, usize::MAX).or_else(|| slot.steal(None))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn find(&self, policy: Policy<'_>, look: Look) -> Option<Job> {
        if look == Look::Mail || policy.reach == Reach::Broadcasts {
            return self.slot().mailbox.take(policy.region);
        }
        (self.pop(policy.region)).or_else(|| self.find_elsewhere(policy, look))
    }

    fn find_elsewhere(&self, policy: Policy<'_>, look: Look) -> Option<Job> {
        let (injector, region) = (&self.registry.injector, policy.region);
        if let job @ Some(_) = self.slot().mailbox.take(region) {
            return job;
        }
        // A thief would only leave the owner idle, while tasks wait.
        if policy.takes_tasks() && !injector.tasks.is_empty() {
            if let job @ Some(_) = self.take_outside(policy) {
                return job;
            }
        }
        let looks = self.looks_since_job.get();
        self.looks_since_job.set(looks.wrapping_add(1));
        if look == Look::Last {
            self.rescue(region);
        } else if looks == LOOKS_BEFORE_RESCUE && self.sees_private_fork(region) {
            self.try_rescue(region);
        }
        // A look at the injector would take a cache line from its producer, for each job of a flood.
        let has_outside = || match region {
            Some(region) => injector.has_call_in(region),
            None => injector.has_jobs(),
        };
        if !self.last_came_from_outside.take() && !has_outside() {
            return match look {
                Look::Last => self.steal(region, usize::MAX),
                _ => (self.backoff.may_steal()).then(|| self.steal(region, VICTIMS_PER_LOOK))?,
            };
        }
        // On rayon-core every fork goes before a job from outside, which might block until that fork has run.
        let expects_fork = self.sees_private_fork(region);
        let stolen = self.steal(region, usize::MAX);
        if stolen.is_some() || expects_fork {
            return stolen;
        }
        let job = match region {
            Some(region) => injector.take_call_in(region),
            None if policy.takes_tasks() => self.take_outside(policy),
            None => injector.take_job(),
        };
        self.last_came_from_outside.set(job.is_some());
        job
    }

    /// The oldest job from outside, or task, for a policy that takes tasks.
    #[inline]
    fn take_outside(&self, policy: Policy<'_>) -> Option<Job> {
        let admits = |from| policy.reach == Reach::Everything || from != Submitter::Loop;
        self.registry.injector.take_any(&self.contention, admits)
    }

    /// Tries so many victims, from the one that last had a job, and asks those that have none for their forks.
    #[inline]
    fn steal(&self, region: Option<&Region<'_>>, victims: usize) -> Option<Job> {
        // A plain loop, since the adapters' calls would be a large part of the cost of a short job.
        for victim in (self.registry.slots.searchable_from(self.next_victim.get())).take(victims) {
            self.next_victim.set(victim.index);
            if victim.index == self.index() {
                continue;
            }
            probe!(STEAL_ATTEMPTS);
            if victim.has_jobs_for(region) {
                if let job @ Some(_) = self.backoff.steal(victim, region) {
                    self.slot().counters.steals.add(1);
                    return job;
                }
            }
            victim.private.ask(region);
        }
        None
    }

    fn sees_private_fork(&self, region: Option<&Region<'_>>) -> bool {
        self.victims().any(|victim| {
            let has_rescued = || region.is_none() && victim.regions.len() > 0;
            victim.private.has_fork_for(region, has_rescued)
        })
    }

    pub(super) fn victims(&self) -> impl Iterator<Item = &Slot> + Clone {
        (self.registry.slots.searchable()).filter(|slot| slot.index != self.index())
    }

    /// The last look of a waiter that is about to sleep, for what no searcher would wake it for.
    pub(super) fn may_find(&self, policy: Policy<'_>) -> bool {
        let (registry, region) = (&self.registry, policy.region);
        // Private forks first, since a rescue turns them into queued jobs.
        let has_job = |slot: &Slot| {
            slot.private.may_hide_work_for(region) || slot.regions.has_job_for(region)
        };
        let has_work =
            |region| registry.injector.has_call_in(region) || registry.slots.iter().any(has_job);
        self.slot().mailbox.has_mail_for(region)
            || policy.reach != Reach::Broadcasts && region.is_some_and(has_work)
    }
}
