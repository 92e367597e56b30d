//! The groups that a pool has, and the pool's waits and statistics that cover them.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Poll, ready};
use std::{future, iter};

use super::arbiter::Arbiter;
use super::{Groups, Member, MemberId, Membership, Priority};
use crate::clock::Deadline;
use crate::process::Process;
use crate::stats::{RunState, Stats};
use crate::sync::Mutex;

pub(super) struct Roster<M> {
    /// A group stays until its handles are gone and it has terminated.
    groups: BTreeMap<MemberId, Entry<M>>,
    /// The groups that wait only for their threads to end before they go.
    ending: Vec<Arc<M>>,
    /// The totals of the groups that are gone.
    departed: Stats,
    is_closed: bool,
}

struct Entry<M> {
    group: Arc<M>,
    has_handle: bool,
}

impl<M> Roster<M> {
    pub(super) fn new() -> Self {
        Self {
            groups: BTreeMap::new(),
            ending: Vec::new(),
            departed: Stats::default(),
            is_closed: false,
        }
    }

    fn list(&self) -> Vec<Arc<M>> {
        self.groups
            .values()
            .map(|entry| Arc::clone(&entry.group))
            .collect()
    }
}

/// Lets go of the groups that have terminated. The list is short, since each call follows the end of a group.
fn prune<M: Member>(roster: &Mutex<Roster<M>>) {
    let ending = roster.lock().ending.clone();
    for group in
        (ending.iter()).filter(|group| group.lifecycle().run_state() == RunState::Terminated)
    {
        let (totals, roster) = (group.own_stats(), &mut *roster.lock());
        roster.ending.retain(|other| !Arc::ptr_eq(other, group));
        if roster.groups.remove(&group.id()).is_some() {
            roster.departed.add(&totals);
        }
    }
}

impl<M: Member> Groups<M> {
    /// Makes `group` one of this pool's, unless the pool is shut down.
    pub(crate) fn add(&self, group: &Arc<M>, priority: Priority) -> bool {
        prune(&self.roster);
        let arbiter = self.enrol(
            |parallelism| Arc::new(Arbiter::new(parallelism)),
            Priority::Normal,
            Weak::new(),
        );
        (group.groups()).enrol(
            |_| Arc::clone(arbiter),
            priority,
            Arc::downgrade(&self.roster),
        );
        let mut roster = self.roster.lock();
        if !roster.is_closed {
            let (key, group, has_handle) = (group.id(), Arc::clone(group), true);
            roster.groups.insert(key, Entry { group, has_handle });
        }
        !roster.is_closed
    }

    /// Has the owner report to an arbiter, unless it does already.
    fn enrol(
        &self,
        arbiter: impl FnOnce(usize) -> Arc<Arbiter<M>>,
        priority: Priority,
        roster: Weak<Mutex<Roster<M>>>,
    ) -> &Arc<Arbiter<M>> {
        let owner = self.owner();
        let mut locked = owner.lifecycle().lock();
        let membership = self.membership.get_or_init(|| {
            let arbiter = arbiter(locked.state().limits().max);
            Membership {
                arbiter,
                priority,
                roster,
            }
        });
        locked.start_reporting();
        &membership.arbiter
    }

    /// Shuts down the owner, whose last handle is gone.
    pub(crate) fn release(&self) {
        let owner = self.owner();
        if !owner.lifecycle().is_inherited() {
            owner.shut_down(RunState::ShuttingDown);
            self.depart(|entry| entry.has_handle = false);
        }
    }

    /// As [`Source::after_last_worker`](crate::lifecycle::Source::after_last_worker).
    pub(crate) fn after_last_worker(&self) {
        self.arbiter()
            .inspect(|arbiter| arbiter.end_tick_of(self.owner().id()));
        self.depart(|_| ());
    }

    /// Follows each of the two things that a group's departure takes: the end of its handles, and of its workers.
    fn depart(&self, change: impl FnOnce(&mut Entry<M>)) {
        let Some(roster) = self
            .membership
            .get()
            .and_then(|membership| membership.roster.upgrade())
        else {
            return;
        };
        let owner = self.owner();
        let is_released = roster
            .lock()
            .groups
            .get_mut(&owner.id())
            .is_some_and(|entry| {
                change(entry);
                !entry.has_handle
            });
        if is_released && owner.lifecycle().have_workers_left() {
            roster.lock().ending.push(owner);
            prune(&roster);
        }
    }

    /// Lets no more groups be added, and returns those that there are.
    pub(super) fn close_roster(&self) -> Vec<Arc<M>> {
        let mut roster = self.roster.lock();
        roster.is_closed = true;
        roster.list()
    }

    /// The pool's groups. In a forked child, where the lock may be held for good, there are none.
    pub(crate) fn list(&self) -> Vec<Arc<M>> {
        match self.owner().lifecycle().is_inherited() {
            true => Vec::new(),
            false => self.roster.lock().list(),
        }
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
        if let Some(pool) = self
            .membership
            .get()
            .filter(|own| own.roster.ptr_eq(&Weak::new()))
        {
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
