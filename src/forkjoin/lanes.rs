//! Where the jobs of regions wait.
//!
//! A Chase-Lev deque only gives up the job at its end, whatever that is. So jobs that a waiter must be
//! able to pick out never enter one: they go in a lane for their region and the worker that made them.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ptr;

use super::frame::Header;
use super::job::Job;
use crate::clock::Deadline;
use crate::context::Region;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;

/// The slots of workers that must be roused for a region's new jobs.
pub(super) type Sleepers = Vec<usize>;

/// A region that is kept open by the lane's jobs, or by the sleeper's wait.
#[derive(Clone, Copy, PartialEq, Eq)]
struct RegionRef(*const Region<'static>);

// SAFETY: it stands for a `&Region`, and `Region` is `Sync`.
unsafe impl Send for RegionRef {}

impl RegionRef {
    fn to(region: &Region<'_>) -> Self {
        Self(ptr::from_ref(region).cast())
    }

    fn get(&self) -> &Region<'_> {
        // SAFETY: one is stored only in a lane, which is removed with its last job, or in a sleeper,
        // which is removed before its wait ends.
        unsafe { &*self.0 }
    }
}

/// A region that calls from outside. Only an address: the region may have ended, and another be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Caller(usize);

/// Never empty.
struct Lane {
    region: RegionRef,
    /// `None` for calls: jobs that come from outside the pool, or are waited for there.
    maker: Option<usize>,
    jobs: VecDeque<Job>,
}

impl Lane {
    fn caller(&self) -> Option<Caller> {
        self.maker.is_none().then(|| Caller(self.region.0.addr()))
    }

    /// Whether its jobs are calls from outside that a waiter in `host` must serve.
    fn is_guest_of(&self, host: Option<&Region<'_>>) -> bool {
        self.maker.is_none() && self.region.get().goes_before(host)
    }
}

/// A waiter that cannot take just any work.
pub(super) struct Waiter<'a> {
    /// The region whose jobs it can run, if any.
    pub(super) within: Option<&'a Region<'a>>,
    /// The region that it waits in.
    pub(super) host: Option<&'a Region<'a>>,
    /// Whether it [relays](super::relay) the calls from outside that it cannot run.
    pub(super) relays: bool,
    pub(super) slot: usize,
}

/// A [`Waiter`] that is parked, or about to be.
struct Sleeper {
    within: Option<RegionRef>,
    host: Option<RegionRef>,
    relays: bool,
    slot: usize,
}

impl Sleeper {
    fn can_run(&self, lane: &Lane) -> bool {
        let encloses = |region: RegionRef| region.get().encloses(lane.region.get());
        self.within.is_some_and(encloses)
            || lane.is_guest_of(self.host.as_ref().map(RegionRef::get))
    }

    fn must_relay(&self, lane: &Lane) -> bool {
        self.relays && lane.maker.is_none()
    }
}

#[derive(Default)]
struct Table {
    lanes: Vec<Lane>,
    sleepers: Vec<Sleeper>,
    /// The callers that a spare is serving, or on its way to.
    relayed: Vec<Caller>,
    /// The buffer of the last lane to empty, so that a stream of single jobs does not allocate.
    unused: VecDeque<Job>,
}

#[derive(Default)]
pub(super) struct Lanes {
    table: Mutex<Table>,
    /// The number of jobs. A producer's `notify` orders it against the last look.
    len: AtomicUsize,
}

impl Table {
    fn own(&self, region: &Region<'_>, maker: Option<usize>) -> Option<usize> {
        let region = RegionRef::to(region);
        self.lanes
            .iter()
            .rposition(|lane| lane.region == region && lane.maker == maker)
    }

    fn first_within(&self, region: Option<&Region<'_>>) -> Option<usize> {
        let within = |lane: &Lane| region.is_none_or(|region| region.encloses(lane.region.get()));
        self.lanes.iter().position(within)
    }
}

impl Lanes {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Queues a job, and adds the workers that wait for such jobs to `sleepers`.
    ///
    /// # Safety
    /// `region` must stay until the job has been taken.
    pub(super) unsafe fn push(
        &self,
        region: &Region<'_>,
        maker: Option<usize>,
        job: Job,
        sleepers: &mut Sleepers,
    ) {
        let table = &mut *self.table.lock();
        let lane = table.own(region, maker).unwrap_or_else(|| {
            let (region, jobs) = (RegionRef::to(region), std::mem::take(&mut table.unused));
            table.lanes.push(Lane {
                region,
                maker,
                jobs,
            });
            table.lanes.len() - 1
        });
        table.lanes[lane].jobs.push_back(job);
        self.len.store(self.len() + 1, Relaxed);
        table.sleepers.retain(|sleeper| {
            let lane = &table.lanes[lane];
            let wanted = sleeper.can_run(lane) || sleeper.must_relay(lane);
            sleepers.extend(wanted.then_some(sleeper.slot));
            !wanted
        });
    }

    /// The newest job that `slot` made in `region`.
    pub(super) fn pop(&self, region: &Region<'_>, slot: usize) -> Option<Job> {
        self.take(|table| table.own(region, Some(slot)), VecDeque::pop_back)
    }

    /// The oldest job within `region`, or within any.
    #[inline]
    pub(super) fn steal(&self, region: Option<&Region<'_>>) -> Option<Job> {
        self.take(|table| table.first_within(region), VecDeque::pop_front)
    }

    /// A call from outside that a waiter in `host` must serve. The latest leaves the fewest others.
    pub(super) fn take_guest(&self, host: Option<&Region<'_>>) -> Option<Job> {
        let latest = |table: &Table| table.lanes.iter().rposition(|lane| lane.is_guest_of(host));
        self.take(latest, VecDeque::pop_front)
    }

    /// The callers that have no spare yet. Each must now get one, or be released.
    pub(super) fn claim_callers(&self) -> Vec<Caller> {
        let table = &mut *self.table.lock();
        let callers = table.lanes.iter().filter_map(Lane::caller);
        let claimed = Vec::from_iter(callers.filter(|caller| !table.relayed.contains(caller)));
        table.relayed.extend(&claimed);
        claimed
    }

    pub(super) fn release_caller(&self, caller: Caller) {
        self.table.lock().relayed.retain(|&other| other != caller);
    }

    /// The caller's next call, while a sleeper must relay it. With none, the caller is released: a waiter
    /// that is awake claims it again before it sleeps.
    pub(super) fn take_relayed(&self, caller: Caller) -> Option<Job> {
        let table = &mut *self.table.lock();
        let is_callers = |lane: &Lane| lane.caller() == Some(caller);
        let lane = table.lanes.iter().position(is_callers);
        match lane.filter(|_| table.sleepers.iter().any(|sleeper| sleeper.relays)) {
            Some(lane) => self.take_from(table, lane, VecDeque::pop_front),
            None => {
                table.relayed.retain(|&other| other != caller);
                None
            }
        }
    }

    /// Removes the job of a frame that `slot` published, unless it has been stolen.
    pub(super) fn take_back(&self, region: &Region<'_>, slot: usize, frame: *const Header) -> bool {
        let remove = |jobs: &mut VecDeque<Job>| {
            jobs.remove(jobs.iter().rposition(|job| job.is_fork_of(frame))?)
        };
        self.take(|table| table.own(region, Some(slot)), remove)
            .is_some()
    }

    #[inline]
    fn take(
        &self,
        choose: impl FnOnce(&Table) -> Option<usize>,
        remove: impl FnOnce(&mut VecDeque<Job>) -> Option<Job>,
    ) -> Option<Job> {
        if self.len() == 0 {
            return None;
        }
        let table = &mut *self.table.lock();
        let lane = choose(table)?;
        self.take_from(table, lane, remove)
    }

    #[inline]
    fn take_from(
        &self,
        table: &mut Table,
        lane: usize,
        remove: impl FnOnce(&mut VecDeque<Job>) -> Option<Job>,
    ) -> Option<Job> {
        let job = remove(&mut table.lanes[lane].jobs)?;
        self.len.store(self.len() - 1, Relaxed);
        if table.lanes[lane].jobs.is_empty() {
            table.unused = table.lanes.remove(lane).jobs;
            table.unused.shrink_to(64);
        }
        Some(job)
    }

    pub(super) fn has_own(&self, region: &Region<'_>, slot: usize) -> bool {
        self.table.lock().own(region, Some(slot)).is_some()
    }

    /// Runs `park` as a sleeper, unless there is a job that the waiter can run. Its closure tells
    /// whether one has been pushed since. If there is a call to relay, `relay` runs first, and gives the
    /// deadline.
    pub(super) fn sleep(
        &self,
        waiter: &Waiter<'_>,
        relay: impl FnOnce() -> Deadline,
        park: impl FnOnce(Deadline, &dyn Fn() -> bool),
    ) {
        let slot = waiter.slot;
        let sleeper = Sleeper {
            within: waiter.within.map(RegionRef::to),
            host: waiter.host.map(RegionRef::to),
            relays: waiter.relays,
            slot,
        };
        let mut table = self.table.lock();
        if table.lanes.iter().any(|lane| sleeper.can_run(lane)) {
            return;
        }
        let must_relay = table.lanes.iter().any(|lane| sleeper.must_relay(lane));
        table.sleepers.push(sleeper);
        drop(table);
        let deadline = if must_relay { relay() } else { Deadline::Never };
        park(deadline, &|| {
            self.table
                .lock()
                .sleepers
                .iter()
                .all(|sleeper| sleeper.slot != slot)
        });
        self.table
            .lock()
            .sleepers
            .retain(|sleeper| sleeper.slot != slot);
    }
}
