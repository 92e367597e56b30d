//! What a pool observes of its tasks: the user's hooks, and the figures that every kind of pool keeps alike.

mod activity;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_utils::CachePadded;

pub(crate) use self::activity::Activity;
use crate::clock::Instant;
use crate::stats::Stats;
use crate::sync::Mutex;
use crate::sync::atomic64::AtomicU64;
use crate::task_info::TaskInfo;

type BeforeHook = Arc<dyn Fn(&TaskInfo) + Send + Sync>;
type AfterHook = Arc<dyn Fn(&TaskInfo, Option<&(dyn Any + Send)>) + Send + Sync>;

/// What a builder asks to have observed.
#[derive(Clone, Default)]
pub(crate) struct MonitorOptions {
    pub(crate) before: Option<BeforeHook>,
    pub(crate) after: Option<AfterHook>,
    pub(crate) measures_time: bool,
}

pub(crate) struct Monitor {
    pub(crate) options: MonitorOptions,
    totals: CachePadded<Totals>,
    /// By slot.
    activities: Mutex<Vec<Arc<Activity>>>,
}

#[derive(Default)]
struct Totals {
    cancelled: AtomicU64,
    timed_out: AtomicU64,
    /// Not a count of nanoseconds, which a long queue would overflow within days.
    queue_wait: Mutex<Duration>,
}

impl Monitor {
    pub(crate) fn new(options: MonitorOptions) -> Self {
        let (totals, activities) = Default::default();
        Self {
            options,
            totals,
            activities,
        }
    }

    pub(crate) fn count_cancelled(&self) {
        self.totals.cancelled.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_timed_out(&self) {
        self.totals.timed_out.fetch_add(1, Relaxed);
    }

    /// A task starts that has been ready since `start`.
    pub(crate) fn add_queue_wait(&self, start: Instant) {
        let time = start.elapsed();
        let mut total = self.totals.queue_wait.lock();
        *total = total.saturating_add(time);
    }

    pub(crate) fn activity(&self, slot: usize) -> Arc<Activity> {
        let mut activities = self.activities.lock();
        let len = activities.len().max(slot + 1);
        activities.resize_with(len, Arc::default);
        Arc::clone(&activities[slot])
    }

    /// The monitor's share of a pool's statistics.
    pub(crate) fn stats(&self) -> Stats {
        let mut stats = Stats {
            cancelled: self.totals.cancelled.load(Relaxed),
            timed_out: self.totals.timed_out.load(Relaxed),
            ..Stats::default()
        };
        if self.options.measures_time {
            stats.queue_wait = *self.totals.queue_wait.lock();
            stats.busy_time = (self.activities.lock().iter().map(|each| each.busy_time())).sum();
        }
        stats
    }
}
