//! A snapshot of a pool, for finding out why it is stuck.

use std::fmt;

use crate::lifecycle::{Lifecycle, Source};
use crate::runtime::Priority;
use crate::stats::{RunState, WorkerDump};

/// What a pool or a group is doing, from [`Executor::dump`](crate::Executor::dump). `Display` prints a line for it,
/// and for each of its workers and groups. [Running a service](crate::service#reading-a-dump) says how to read them.
///
/// The parts are read one after another, while the pool goes on. The text is for people, and may change
/// between versions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dump {
    /// Whether this is a group, and not a pool.
    pub is_group: bool,
    /// A group's [name](crate::GroupBuilder::name).
    pub name: Option<String>,
    /// [`Normal`](Priority::Normal) for a pool.
    pub priority: Priority,
    /// How far it is on its way to termination.
    pub run_state: RunState,
    /// The most workers that it may have, spares aside.
    pub max_workers: usize,
    /// How many of those may start a job, which is fewer while other groups have work. It is set anew when an idle
    /// group gets work.
    pub share: usize,
    /// As [`Stats::queued`](crate::Stats::queued), without its groups.
    pub queued: usize,
    /// The bound on its queue, if there is one.
    pub max_queued: Option<usize>,
    /// Submitters that wait for room in that queue.
    pub waiting_for_room: usize,
    /// Whether its blocked workers need all the [spares](crate::ThreadPoolBuilder::max_spare_threads) that it may have.
    pub is_at_spare_cap: bool,
    /// Its live workers, spares included, by index.
    pub workers: Vec<WorkerDump>,
    /// A fork-join pool's groups, most urgent first.
    pub groups: Vec<Dump>,
}

impl Dump {
    pub(crate) fn empty(run_state: RunState, queued: usize) -> Self {
        Self {
            is_group: false,
            name: None,
            priority: Priority::Normal,
            run_state,
            max_workers: 0,
            share: 0,
            queued,
            max_queued: None,
            waiting_for_room: 0,
            is_at_spare_cap: false,
            workers: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// What every kind of pool has. `complete` adds the rest, except in a forked child, which can take no lock.
    pub(crate) fn of<S: Source>(
        lifecycle: &Lifecycle<S>,
        complete: impl FnOnce(&mut Self),
    ) -> Self {
        let mut dump = Self::empty(lifecycle.run_state(), 0);
        dump.is_group = lifecycle.config.pool.is_some();
        dump.name = lifecycle.config.name.clone();
        if !lifecycle.is_inherited() {
            let locked = lifecycle.lock();
            dump.max_workers = locked.state().limits.max;
            dump.share = locked.state().share.min(dump.max_workers);
            dump.is_at_spare_cap = locked.state().is_at_spare_cap();
            dump.workers = lifecycle.dump_workers(&locked);
            drop(locked);
            complete(&mut dump);
        }
        dump
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "group {name:?}")?,
            None => f.write_str(if self.is_group { "group" } else { "pool" })?,
        }
        let Self {
            priority,
            share,
            max_workers,
            queued,
            ..
        } = self;
        write!(
            f,
            ": priority {priority:?}, share {share} of {max_workers}, queued {queued}"
        )?;
        (self.max_queued.iter()).try_for_each(|most| write!(f, " of {most}"))?;
        if self.waiting_for_room > 0 {
            write!(f, ", {} in line for room", self.waiting_for_room)?;
        }
        if self.is_at_spare_cap {
            f.write_str(", the cap on spares is reached")?;
        }
        if self.run_state != RunState::Running {
            write!(f, ", {:?}", self.run_state)?;
        }
        for WorkerDump {
            index,
            status,
            tag,
            elapsed,
        } in &self.workers
        {
            write!(
                f,
                "\n  worker {index}: {}",
                format!("{status:?}").to_lowercase()
            )?;
            tag.iter().try_for_each(|tag| write!(f, " in {tag:?}"))?;
            (elapsed.iter()).try_for_each(|time| write!(f, ", started {time:.1?} ago"))?;
        }
        (self.groups.iter()).try_for_each(|group| write!(f, "\n{group}"))
    }
}
