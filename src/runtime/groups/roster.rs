//! The groups that a pool has, and the pool's waits and statistics that cover them.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Poll, ready};
use std::time::Duration;
use std::{future, iter};

use super::arbiter::Arbiter;
use super::{Groups, Member, Membership, Priority};
use crate::clock::Deadline;
use crate::lifecycle::CLEAN_UP_TIME;
use crate::process::Process;
use crate::stats::{RunState, Stats};

pub(super) struct Roster<M> {
    /// By serial number. A group stays until its handles are gone and it has terminated.
    groups: BTreeMap<u64, Arc<M>>,
    last_serial: u64,
    /// The groups that wait only for their threads to end before they go.
    ending: Vec<Arc<M>>,
    /// The totals of the groups that are gone.
    departed: Stats,
    is_closed: bool,
}

impl<M> Roster<M> {
    pub(super) fn new() -> Self {
        Self {
            groups: BTreeMap::new(),
            last_serial: 0,
            ending: Vec::new(),
            departed: Stats::default(),
            is_closed: false,
        }
    }

    fn list(&self) -> Vec<Arc<M>> {
        self.groups.values().cloned().collect()
    }
}

impl<M: Member> Groups<M> {
    /// Makes `group` one of this pool's, unless the pool is shut down.
    pub(crate) fn add(&self, group: &Arc<M>, priority: Priority) -> bool {
        let owner = self.owner();
        let mut locked = owner.lifecycle().lock();
        let own = self.membership.get_or_init(|| Membership {
            arbiter: Arc::new(Arbiter::new(locked.state().limits().max)),
            priority: Priority::Normal,
            serial: 0,
            roster: None,
        });
        locked.start_reporting();
        drop(locked);
        let mut roster = self.roster.lock();
        roster.last_serial += 1;
        let serial = roster.last_serial;
        drop(roster);
        group.groups().membership.get_or_init(|| Membership {
            arbiter: Arc::clone(&own.arbiter),
            priority,
            serial,
            roster: Some(Arc::downgrade(&self.roster)),
        });
        group.lifecycle().lock().start_reporting();
        let mut roster = self.roster.lock();
        if !roster.is_closed {
            roster.groups.insert(serial, Arc::clone(group));
        }
        !roster.is_closed
    }

    /// Shuts down the owner, whose last handle is gone.
    pub(crate) fn release(&self) {
        let owner = self.owner();
        if !owner.lifecycle().is_inherited() {
            // The owner's lock orders this against the end of its last worker.
            self.is_released.store(true, Relaxed);
            owner.shut_down(RunState::ShuttingDown);
            self.depart();
        }
    }

    /// As [`Source::after_last_worker`](crate::lifecycle::Source::after_last_worker).
    pub(crate) fn after_last_worker(&self) {
        if let Some(arbiter) = self.arbiter() {
            arbiter.end_tick_of(self.owner().id());
            self.depart();
        }
    }

    /// Follows each of the two things that a group's departure takes: the end of its handles, and of its workers.
    ///
    /// A thread cannot join itself. So each group that departs lets go of those before it, and only the last stays.
    fn depart(&self) {
        let owner = self.owner();
        let roster = self.membership.get().and_then(|own| own.roster.as_ref());
        let Some(roster) = roster
            .and_then(Weak::upgrade)
            .filter(|_| self.has_departed())
        else {
            return;
        };
        // Only a thread that is about to end has time to wait.
        let mut timeout = match owner.lifecycle().is_own_thread() {
            true => CLEAN_UP_TIME,
            false => Duration::ZERO,
        };
        let mut locked = roster.lock();
        let is_other = |group: &&Arc<M>| !Arc::ptr_eq(group, &owner);
        let mut ending = Vec::from_iter(locked.ending.iter().take_while(is_other).cloned());
        if ending.len() == locked.ending.len() {
            locked.ending.push(Arc::clone(&owner));
        }
        ending.push(owner);
        drop(locked);
        for group in ending {
            // Each group gets the whole time-out, since they end one after the other.
            if !group
                .lifecycle()
                .await_termination(Deadline::after(timeout))
            {
                timeout = Duration::ZERO;
                continue;
            }
            let (totals, roster) = (group.own_stats(), &mut *roster.lock());
            roster.ending.retain(|other| !Arc::ptr_eq(other, &group));
            if roster.groups.remove(&group.groups().serial()).is_some() {
                roster.departed.add(&totals);
            }
        }
    }

    /// Lets no more groups be added, and returns those that there are.
    pub(super) fn close_roster(&self) -> Vec<Arc<M>> {
        let mut roster = self.roster.lock();
        roster.is_closed = true;
        roster.list()
    }

    /// The pool's groups, oldest first. In a forked child, where the lock may be held for good, there are none.
    pub(crate) fn list(&self) -> Vec<Arc<M>> {
        match self.owner().lifecycle().is_inherited() {
            true => Vec::new(),
            false => self.roster.lock().list(),
        }
    }

    /// Whether this is a group that has ended, and whose handles are gone.
    pub(crate) fn has_departed(&self) -> bool {
        self.owner().lifecycle().have_workers_left() && self.is_released.load(Relaxed)
    }

    fn all(&self, test: impl Fn(&M) -> bool) -> bool {
        test(&self.owner()) && self.list().iter().all(|group| test(group))
    }

    fn is_on_thread_of_group(&self) -> bool {
        self.list()
            .iter()
            .any(|group| group.lifecycle().is_own_thread())
    }

    pub(crate) fn stats(&self) -> Stats {
        let owner = self.owner();
        if owner.lifecycle().is_inherited() {
            return Stats::default();
        }
        let roster = self.roster.lock();
        let (groups, mut stats) = (roster.list(), roster.departed.clone());
        drop(roster);
        iter::once(&owner)
            .chain(&groups)
            .for_each(|member| stats.add(&member.own_stats()));
        if let Some(pool) = self.membership.get().filter(|own| own.roster.is_none()) {
            stats.largest = stats.largest.max(pool.arbiter.most_threads());
        }
        stats
    }

    /// A pool has terminated only when its groups have too.
    pub(crate) fn run_state(&self) -> RunState {
        let owner = self.owner();
        match owner.lifecycle().run_state() {
            RunState::Terminated
                if !self.all(|each| each.lifecycle().run_state() == RunState::Terminated) =>
            {
                owner.lifecycle().lock().state().run_state()
            }
            state => state,
        }
    }

    pub(crate) fn await_termination(&self, deadline: Deadline) -> bool {
        !self.is_on_thread_of_group()
            && self.all(|member| member.lifecycle().await_termination(deadline))
    }

    pub(crate) fn await_idle(&self, deadline: Deadline) -> bool {
        let activations = || {
            self.arbiter()
                .filter(|_| !self.list().is_empty())
                .map(|arbiter| arbiter.activations())
        };
        loop {
            let before = activations();
            let each_was_idle = !self.is_on_thread_of_group()
                && self.all(|member| member.lifecycle().await_idle(deadline));
            // Work may have moved on to a group that was idle earlier.
            if !each_was_idle || activations() == before {
                return each_was_idle;
            }
        }
    }

    /// Like `await_termination`, as a future. It also covers groups that are added later.
    pub(crate) fn terminated(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + use<M> {
        let owner = self.owner();
        let mut roster = (!owner.lifecycle().is_inherited()).then(|| Arc::clone(&self.roster));
        let (mut pending, process) = (vec![owner.lifecycle().terminated()], Process::current());
        future::poll_fn(move |context| {
            while let Some(next) = pending.last_mut() {
                ready!(Pin::new(next).poll(context));
                pending.pop();
                // The pool itself has terminated, so no more groups can come.
                if let Some(roster) = roster.take().filter(|_| process.is_current()) {
                    let groups = roster.lock().list();
                    pending.extend(groups.iter().map(|group| group.lifecycle().terminated()));
                }
            }
            Poll::Ready(())
        })
    }
}
