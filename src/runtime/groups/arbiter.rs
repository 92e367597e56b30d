//! Sharing out one pool's parallelism among its members, and the clock that helps a stalled member on.
//!
//! Each member reports its load under its own lock, and gets its share in return. The other members whose shares have
//! changed are then told to ask again. So this lock is taken when a worker parks or wakes, and never for a job.

use std::cmp::Reverse;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Member;
use super::shares::share_among;

use crate::lifecycle::{Load, Terms};
use crate::park::Sleepers;
use crate::sync::Mutex;
use crate::sync::atomic::{Ordering::SeqCst, fence};

/// A member has stalled when it has started no job for `QUIET_TICKS` whole ticks.
const TICK: Duration = Duration::from_millis(25);
const QUIET_TICKS: u8 = 2;

pub(crate) struct Arbiter<M> {
    /// Locked after a member's own lock.
    state: Mutex<State<M>>,
    /// The clock's thread, to be woken when no member is busy.
    sleepers: Sleepers,
}

/// A member that has a running worker.
struct Active<M> {
    member: Arc<M>,
    load: Load,
    share: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clock {
    Stopped,
    Running,
    /// No thread could be had for the clock. Shares could stall a member for good, and are off until all are idle.
    Missing,
}

struct State<M> {
    parallelism: usize,
    active: Vec<Active<M>>,
    clock: Clock,
    /// The busy members, and the shutdowns that are under way.
    busy: usize,
    /// How often a member has got a running worker, after it had none.
    activations: u64,
    threads: usize,
    most_threads: usize,
    /// The members that are held open until none is busy.
    draining: Vec<Arc<M>>,
}

impl<M: Member> State<M> {
    /// Works out the shares, and returns the members whose shares have changed.
    fn divide(&mut self) -> Vec<Arc<M>> {
        let priority = |active: &Active<M>| active.member.groups().priority;
        (self.active).sort_by_key(|active| (Reverse(priority(active)), active.load.running));
        let (mut more_urgent, mut changed) = (0, Vec::new());
        for equals in self.active.chunk_by_mut(|a, b| priority(a) == priority(b)) {
            let running = |active: &Active<M>| active.load.running;
            let workers = self.parallelism.saturating_sub(more_urgent);
            for own in 0..equals.len() {
                let share = match self.clock {
                    Clock::Missing => usize::MAX,
                    _ => share_among(workers, equals.iter().map(running), own),
                };
                set_outranked(&*equals[own].member, more_urgent > 0);
                if share != mem::replace(&mut equals[own].share, share) {
                    changed.push(Arc::clone(&equals[own].member));
                }
            }
            more_urgent += equals.iter().map(running).sum::<usize>();
        }
        changed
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
    pub(super) fn new() -> Arc<Self> {
        let state = Mutex::new(State {
            parallelism: 0,
            active: Vec::new(),
            clock: Clock::Stopped,
            busy: 0,
            activations: 0,
            threads: 0,
            most_threads: 0,
            draining: Vec::new(),
        });
        let sleepers = Sleepers::default();
        Arc::new(Self { state, sleepers })
    }

    /// As [`Source::report_load`](crate::lifecycle::Source::report_load).
    pub(crate) fn report(self: &Arc<Self>, member: Arc<M>, before: Load, load: Load) -> Terms {
        probe!(LOCKS);
        let state = &mut *self.state.lock();
        if member.groups().is_pool() {
            state.parallelism = load.max_workers;
        }
        state.threads = state.threads + load.threads - before.threads;
        state.most_threads = state.most_threads.max(state.threads);
        state.busy = state.busy + usize::from(load.is_busy) - usize::from(before.is_busy);
        state.activations += u64::from(load.running > 0 && before.running == 0);
        if load.is_held_back && !before.is_held_back {
            member.groups().note_job_start();
        }
        let is_own = |other: &Arc<M>| Arc::ptr_eq(other, &member);
        state.active.retain(|active| !is_own(&active.member));
        if load.running > 0 {
            let (member, share) = (Arc::clone(&member), 0);
            state.active.push(Active {
                member,
                load,
                share,
            });
        } else if state.active.is_empty() && state.clock == Clock::Missing {
            state.clock = Clock::Stopped;
        }
        let mut outdated = state.divide();
        outdated.retain(|other| !is_own(other));
        let own = state.active.iter().find(|active| is_own(&active.member));
        let share = own.map(|own| own.share);

        let needs_clock = load.is_held_back && state.clock == Clock::Stopped;
        if needs_clock {
            state.clock = Clock::Running;
        }
        let has_gone_idle = before.is_busy && state.busy == 0;
        let has_follow_up = !outdated.is_empty() || needs_clock || has_gone_idle;
        let arbiter = Arc::clone(self);
        let follow_up = move || {
            (outdated.iter()).for_each(|other| other.lifecycle().lock().report());
            if needs_clock {
                arbiter.start_clock(&member);
            } else if has_gone_idle {
                arbiter.release_if_idle();
            }
        };
        let follow_up = has_follow_up.then(|| Box::new(follow_up) as _);
        Terms { share, follow_up }
    }

    fn start_clock(self: Arc<Self>, member: &M) {
        let arbiter = Arc::clone(&self);
        if !(member.lifecycle()).run_in_background("fp-group-clock", move || arbiter.keep_time()) {
            self.state.lock().clock = Clock::Missing;
            member.lifecycle().lock().report();
        }
    }

    /// The clock's thread. Its pool does not terminate before it, so a tick ends early once no member is busy.
    fn keep_time(&self) {
        loop {
            (self.sleepers).sleep_if(Some(TICK), || self.state.lock().busy > 0);
            self.tick();
            let mut state = self.state.lock();
            if !state.active.iter().any(|active| active.load.is_held_back) {
                return state.clock = Clock::Stopped;
            }
        }
    }

    /// The time-out of the clock. To a model it is an event.
    pub(crate) fn tick(&self) {
        let held_back =
            |active: &Active<M>| active.load.is_held_back.then(|| active.member.clone());
        let members = Vec::from_iter(self.state.lock().active.iter().filter_map(held_back));
        for member in members {
            let has_stalled = member.groups().quiet_ticks.fetch_add(1, Relaxed) >= QUIET_TICKS;
            if has_stalled {
                member.groups().note_job_start();
            }
            member.lifecycle().review_share(has_stalled);
        }
    }

    /// Holds `members` open from before `shut_down` runs until none is busy.
    pub(super) fn drain(&self, members: &[Arc<M>], shut_down: impl FnMut(&Arc<M>)) {
        self.state.lock().busy += 1;
        (members.iter()).for_each(|member| member.lifecycle().lock().hold_open(true));
        members.iter().for_each(shut_down);
        let mut state = self.state.lock();
        state.busy -= 1;
        // An earlier shutdown's members are among these, or have ended.
        let _earlier = mem::replace(&mut state.draining, members.to_vec());
        drop(state);
        self.release_if_idle();
    }

    fn release_if_idle(&self) {
        let mut state = self.state.lock();
        let drained = (state.busy == 0).then(|| mem::take(&mut state.draining));
        drop(state);
        self.sleepers.wake_all();
        for member in drained.into_iter().flatten() {
            member.lifecycle().lock().hold_open(false);
            member.lifecycle().reconsider();
        }
    }

    pub(super) fn activations(&self) -> u64 {
        self.state.lock().activations
    }

    pub(super) fn most_threads(&self) -> usize {
        self.state.lock().most_threads
    }
}
