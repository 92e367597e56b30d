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

#[derive(Default)]
pub(crate) struct Monitor {
    pub(crate) options: MonitorOptions,
    pub(crate) cancelled: CachePadded<AtomicU64>,
    pub(crate) timed_out: CachePadded<AtomicU64>,
    /// Not a count of nanoseconds, which a long queue would overflow within days.
    queue_wait: CachePadded<Mutex<Duration>>,
    /// By slot.
    activities: Mutex<Vec<Arc<Activity>>>,
}

impl Monitor {
    /// A task starts that has been ready since `start`.
    pub(crate) fn add_queue_wait(&self, start: Instant) {
        let time = start.elapsed();
        let mut total = self.queue_wait.lock();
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
            cancelled: self.cancelled.load(Relaxed),
            timed_out: self.timed_out.load(Relaxed),
            ..Stats::default()
        };
        if self.options.measures_time {
            stats.queue_wait = *self.queue_wait.lock();
            stats.busy_time = (self.activities.lock().iter().map(|each| each.busy_time())).sum();
        }
        stats
    }
}
