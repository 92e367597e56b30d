//! Sharing out one pool's parallelism among its members, and the clock that helps a stalled member on.
//!
//! Each member reports its load under its own lock, and gets its share in return. The other members whose shares have
//! changed are then told to ask again. So this lock is taken when a worker parks or wakes, and never for a job.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::shares::share_among;
use super::{Member, MemberId, Priority};
use crate::lifecycle::{Load, Terms};
use crate::sync::atomic::{Ordering::SeqCst, fence};
use crate::sync::{Condvar, Mutex};

/// A member has stalled when it has started no job for `QUIET_TICKS` whole ticks.
const TICK: Duration = Duration::from_millis(25);
const QUIET_TICKS: u8 = 2;

pub(super) struct Arbiter<M> {
    /// Locked after a member's own lock.
    state: Mutex<State<M>>,
    /// Ends the clock's tick early.
    sponsor_has_ended: Condvar,
}

/// A member that has a running worker.
struct Active<M> {
    member: Arc<M>,
    priority: Priority,
    load: Load,
    share: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clock {
    Stopped,
    /// The member that the thread belongs to.
    Running(MemberId),
    /// No thread could be had for the clock. Shares could stall a member for good, and are off until all are idle.
    Missing,
}

struct State<M> {
    parallelism: usize,
    active: Vec<Active<M>>,
    /// The members that must ask for new terms.
    outdated: Vec<Arc<M>>,
    clock: Clock,
    /// The busy members, and the shutdowns that are under way.
    busy: usize,
    /// How often a member has become busy.
    activations: u64,
    threads: usize,
    most_threads: usize,
    /// The members that shut down together, until none is busy.
    draining: Vec<Arc<M>>,
    draining_ids: BTreeSet<MemberId>,
}

impl<M: Member> State<M> {
    /// Works out the shares. `asking` learns its own without being told.
    fn divide(&mut self, asking: Option<&Arc<M>>) {
        (self.active).sort_by_key(|active| (Reverse(active.priority), active.load.running));
        let mut more_urgent = 0;
        for equals in self.active.chunk_by_mut(|a, b| a.priority == b.priority) {
            for own in 0..equals.len() {
                let running = equals.iter().map(|active| active.load.running);
                let share = match self.clock {
                    Clock::Missing => usize::MAX,
                    _ => share_among(self.parallelism.saturating_sub(more_urgent), running, own),
                };
                let member = &equals[own].member;
                set_outranked(&**member, more_urgent > 0);
                if share != equals[own].share
                    && !asking.is_some_and(|asking| Arc::ptr_eq(asking, member))
                {
                    self.outdated.push(Arc::clone(member));
                }
                equals[own].share = share;
            }
            more_urgent += equals
                .iter()
                .map(|active| active.load.running)
                .sum::<usize>();
        }
    }

    fn held_back(&self) -> impl Iterator<Item = &Arc<M>> {
        (self.active.iter().filter(|active| active.load.is_held_back)).map(|active| &active.member)
    }

    /// The member that must start the clock, if the clock is needed and does not run.
    fn needs_clock(&self) -> Option<&Arc<M>> {
        self.held_back()
            .next()
            .filter(|_| self.clock == Clock::Stopped)
    }

    fn count_idle(&mut self) {
        self.busy -= 1;
        if self.busy == 0 {
            self.outdated.append(&mut self.draining);
            self.draining_ids.clear();
        }
    }
}

fn set_outranked(member: &impl Member, is_outranked: bool) {
    if member.groups().is_outranked() != is_outranked {
        member.groups().is_outranked.store(is_outranked, Relaxed);
        if is_outranked {
            // Pairs with the fence in `notify`, between a worker's lowering of its flag and its look at this:
            // either the worker sees that it is outranked, or its flag is raised here.
            fence(SeqCst);
            member.raise_flags();
        }
    }
}

impl<M: Member> Arbiter<M> {
    pub(super) fn new(parallelism: usize) -> Self {
        let state = Mutex::new(State {
            parallelism,
            active: Vec::new(),
            outdated: Vec::new(),
            clock: Clock::Stopped,
            busy: 0,
            activations: 0,
            threads: 0,
            most_threads: 0,
            draining: Vec::new(),
            draining_ids: BTreeSet::new(),
        });
        let sponsor_has_ended = Condvar::default();
        Self {
            state,
            sponsor_has_ended,
        }
    }

    pub(super) fn report(
        &self,
        member: Arc<M>,
        priority: Priority,
        before: Load,
        load: Load,
    ) -> Terms {
        probe!(LOCKS);
        let state = &mut *self.state.lock();
        state.threads = state.threads + load.threads - before.threads;
        state.most_threads = state.most_threads.max(state.threads);
        if load.is_busy && !before.is_busy {
            (state.busy, state.activations) = (state.busy + 1, state.activations + 1);
        } else if before.is_busy && !load.is_busy {
            state.count_idle();
        }
        if load.is_held_back && !before.is_held_back {
            member.groups().note_job_start();
        }
        let is_own = |active: &Active<M>| Arc::ptr_eq(&active.member, &member);
        state.active.retain(|active| !is_own(active));
        if load.running > 0 {
            let (member, share) = (Arc::clone(&member), 0);
            state.active.push(Active {
                member,
                priority,
                load,
                share,
            });
        } else if state.active.is_empty() && state.clock == Clock::Missing {
            state.clock = Clock::Stopped;
        }
        state.divide(Some(&member));
        Terms {
            share: state
                .active
                .iter()
                .find(|active| is_own(active))
                .map(|active| active.share),
            is_draining: !state.draining.is_empty(),
            has_follow_up: !state.outdated.is_empty() || state.needs_clock().is_some(),
        }
    }

    /// Does what must not be done under any member's lock.
    pub(super) fn follow_up(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let (outdated, sponsor) = (mem::take(&mut state.outdated), state.needs_clock().cloned());
        if let Some(sponsor) = &sponsor {
            state.clock = Clock::Running(sponsor.id());
        }
        drop(state);
        outdated
            .iter()
            .for_each(|member| member.lifecycle().renew_terms());
        if let Some(sponsor) = sponsor {
            let (arbiter, member) = (Arc::clone(self), Arc::clone(&sponsor));
            if !(sponsor.lifecycle())
                .run_in_background("fp-group-clock", move || arbiter.keep_time(&member))
            {
                self.change(|state| state.clock = Clock::Missing);
                self.follow_up();
            }
        }
    }

    fn change(&self, change: impl FnOnce(&mut State<M>)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.divide(None);
    }

    /// The clock's thread. Its sponsor does not terminate before it, so it passes the clock on when the sponsor
    /// no longer needs it.
    fn keep_time(self: &Arc<Self>, sponsor: &Arc<M>) {
        let is_needed =
            |state: &State<M>| state.held_back().any(|member| Arc::ptr_eq(member, sponsor));
        let mut state = self.state.lock();
        while is_needed(&state) {
            drop(self.sponsor_has_ended.wait(state, Some(TICK)));
            self.tick();
            state = self.state.lock();
        }
        state.clock = Clock::Stopped;
        drop(state);
        self.follow_up();
    }

    pub(super) fn tick(&self) {
        let held_back = Vec::from_iter(self.state.lock().held_back().cloned());
        for member in held_back {
            let has_stalled = member.groups().quiet_ticks.fetch_add(1, Relaxed) >= QUIET_TICKS;
            if has_stalled {
                member.groups().note_job_start();
            }
            member.lifecycle().review_share(has_stalled);
        }
    }

    /// Ends the clock's tick at once, if the clock's thread is that member's.
    pub(super) fn end_tick_of(&self, member: MemberId) {
        if self.state.lock().clock == Clock::Running(member) {
            self.sponsor_has_ended.notify_all();
        }
    }

    /// Call `follow_up` afterwards.
    pub(super) fn set_parallelism(&self, parallelism: usize) {
        self.change(|state| state.parallelism = parallelism);
    }

    /// Runs `shut_down`, from which on the members' terms say that they drain, until none is busy.
    pub(super) fn drain(self: &Arc<Self>, members: &[Arc<M>], shut_down: impl FnOnce()) {
        self.change(|state| {
            state.busy += 1;
            let is_new = |member: &&Arc<M>| state.draining_ids.insert(member.id());
            state
                .draining
                .extend(members.iter().filter(is_new).cloned());
        });
        shut_down();
        self.change(State::count_idle);
        self.follow_up();
    }

    pub(super) fn is_draining(&self, member: MemberId) -> bool {
        self.state.lock().draining_ids.contains(&member)
    }

    /// If this is the same before and after each member was seen idle, all were idle at once.
    pub(super) fn activations(&self) -> u64 {
        self.state.lock().activations
    }

    pub(super) fn most_threads(&self) -> usize {
        self.state.lock().most_threads
    }
}
