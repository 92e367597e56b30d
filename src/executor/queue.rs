//! The user's choice of queue.

use std::fmt;
use std::sync::Arc;

use crate::task::TaskInfo;

/// Where a [`ThreadPoolExecutor`](crate::ThreadPoolExecutor)'s tasks wait for a worker.
///
/// A capacity is exact, and memory is taken only as tasks arrive.
///
/// ```
/// use forkpool::{Executor, Queue, Task, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder().queue(Queue::priority().limited_to(1000)).build()?;
/// pool.execute_task(Task::new(|| println!("urgent")).prioritized(-1))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Queue {
    pub(super) room: Room,
    pub(super) order: Option<Arc<dyn QueueOrder>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    HandOff,
    For(usize),
}

impl Queue {
    /// First in, first out, and never full. The pool then grows beyond its core size, or beyond one
    /// thread, only with [`grow_before_queueing`](crate::ThreadPoolExecutorBuilder::grow_before_queueing).
    pub fn unbounded() -> Self {
        Self::bounded(usize::MAX)
    }

    /// First in, first out, with room for `capacity` tasks. Building a pool fails if that is 0.
    pub fn bounded(capacity: usize) -> Self {
        Self {
            room: Room::For(capacity),
            order: None,
        }
    }

    /// Holds nothing: it takes a task only if a worker is free for it.
    pub fn synchronous() -> Self {
        Self {
            room: Room::HandOff,
            order: None,
        }
    }

    /// Unbounded. The lowest [priority](crate::Task::prioritized) number leaves first, and equals leave
    /// in order of arrival.
    pub fn priority() -> Self {
        Self::ordered_by(TaskInfo::priority)
    }

    /// Unbounded, in an order of your own. A closure must name its argument's type: `|task: &TaskInfo|`.
    pub fn ordered_by(order: impl QueueOrder) -> Self {
        Self {
            order: Some(Arc::new(order)),
            ..Self::unbounded()
        }
    }

    /// The same order, with room for `capacity` tasks. It turns [`synchronous`](Self::synchronous) into
    /// [`bounded`](Self::bounded).
    pub fn limited_to(self, capacity: usize) -> Self {
        Self {
            room: Room::For(capacity),
            ..self
        }
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self::unbounded()
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut queue = f.debug_struct("Queue");
        match self.room {
            Room::HandOff => queue.field("capacity", &format_args!("synchronous")),
            Room::For(usize::MAX) => queue.field("capacity", &format_args!("unbounded")),
            Room::For(capacity) => queue.field("capacity", &capacity),
        };
        queue.field("ranked", &self.order.is_some()).finish()
    }
}

/// An order for queued tasks. Any `Fn(&TaskInfo) -> i64` is one.
///
/// ```
/// use forkpool::{Queue, QueueOrder, TaskInfo};
///
/// struct Cost(u32);
/// struct CheapestFirst;
///
/// impl QueueOrder for CheapestFirst {
///     fn rank(&self, task: &TaskInfo) -> i64 {
///         task.tag::<Cost>().map_or(i64::MAX, |cost| cost.0.into())
///     }
/// }
/// let queue = Queue::ordered_by(CheapestFirst);
/// ```
pub trait QueueOrder: Send + Sync + 'static {
    /// The lowest rank leaves first, and equals leave in order of arrival. It is called once for each
    /// submission, on the submitter's thread, with no lock held. It is not called for
    /// [`execute_first`](crate::ThreadPoolExecutor::execute_first).
    fn rank(&self, task: &TaskInfo) -> i64;
}

impl<F: Fn(&TaskInfo) -> i64 + Send + Sync + 'static> QueueOrder for F {
    fn rank(&self, task: &TaskInfo) -> i64 {
        self(task)
    }
}
