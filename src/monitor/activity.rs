//! What one worker is doing, for dumps and for the busy time.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::clock::Instant;
use crate::park::Parker;
use crate::process::Process;
use crate::stats::{WorkerDump, WorkerStatus};
use crate::sync::{Mutex, per_thread};
use crate::task_info::TaskInfo;
use crate::unwind::OnDrop;

/// One slot's record. Only the slot's thread writes it. The flags guard no data, and so are relaxed.
#[derive(Default)]
pub(crate) struct Activity {
    process: Process,
    is_in_job: CachePadded<AtomicBool>,
    is_blocked: AtomicBool,
    /// The clock is read under this lock, so that the busy time never falls.
    details: Mutex<Details>,
}

#[derive(Default)]
struct Details {
    parker: Option<Parker>,
    /// Without the job that is running.
    busy_time: Duration,
    job_start: Option<Instant>,
    task: Label,
}

/// The innermost task whose tag is a text. Dropping such a tag runs no user code.
#[derive(Default)]
struct Label {
    info: TaskInfo,
    start: Option<Instant>,
}

per_thread! {
    static CURRENT: RefCell<Option<Arc<Activity>>> = RefCell::new(None);
}

impl Activity {
    /// Makes this the thread's record while `work` runs, which must not unwind.
    pub(crate) fn attend(self: &Arc<Self>, work: impl FnOnce()) {
        self.details.lock().parker = Some(Parker::current());
        let outer = CURRENT.try_with(|current| current.replace(Some(Arc::clone(self))));
        work();
        _ = CURRENT.try_with(|current| current.replace(outer.ok().flatten()));
    }

    fn current() -> Option<Arc<Self>> {
        let own = CURRENT.try_with(|current| current.borrow().clone());
        // In a forked child the lock may be held for good.
        own.ok()?.filter(|own| own.process.is_current())
    }

    /// Ends the job before, if any, and notes whether another starts.
    #[inline]
    pub(crate) fn set_in_job(&self, is_in_job: bool, measures_time: bool) {
        self.is_in_job.store(is_in_job, Relaxed);
        if measures_time {
            let (mut details, now) = (self.details.lock(), Instant::now());
            let start = mem::replace(&mut details.job_start, is_in_job.then_some(now));
            details.busy_time += start.map_or(Duration::ZERO, |start| now - start);
        }
    }

    pub(super) fn busy_time(&self) -> Duration {
        let details = self.details.lock();
        details.busy_time + (details.job_start).map_or(Duration::ZERO, |start| start.elapsed())
    }

    /// Shows a task's tag for this thread, until the result is called.
    #[cold]
    pub(crate) fn show(info: TaskInfo) -> Option<impl FnOnce()> {
        let own = Self::current()?;
        let mut details = own.details.lock();
        let start = details.job_start.map(|_| Instant::now());
        let outer = mem::replace(&mut details.task, Label { info, start });
        drop(details);
        Some(move || own.details.lock().task = outer)
    }

    /// Shows this thread as blocked while `f` runs.
    pub(crate) fn while_blocked<R>(f: impl FnOnce() -> R) -> R {
        let own = Self::current().filter(|own| !own.is_blocked.swap(true, Relaxed));
        let _unblock = own.map(|own| OnDrop(move || own.is_blocked.store(false, Relaxed)));
        f()
    }

    /// `status` is what the lifecycle knows, if it does.
    pub(crate) fn dump(&self, index: usize, status: Option<WorkerStatus>) -> WorkerDump {
        let details = self.details.lock();
        let is_parked = details.parker.as_ref().is_some_and(Parker::is_parked);
        let status = match status {
            Some(known) => known,
            None if !self.is_in_job.load(Relaxed) => WorkerStatus::Idle,
            None if self.is_blocked.load(Relaxed) => WorkerStatus::Blocked,
            None if is_parked => WorkerStatus::Waiting,
            None => WorkerStatus::Running,
        };
        WorkerDump {
            index,
            status,
            tag: details.task.info.text().map(str::to_owned),
            elapsed: (details.task.start.or(details.job_start)).map(|start| start.elapsed()),
        }
    }
}
