//! Java's thread pool: core and extra threads, a queue between them, and a policy for the overflow.

mod admission;
mod backpressure;
mod builder;
mod dispatcher;
mod intake;
mod moment;
mod options;
mod queue;
mod ranked;
mod rejection;
mod settings;
mod storage;
mod task_queue;
mod tuning;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

pub use self::builder::ThreadPoolExecutorBuilder;
pub(crate) use self::dispatcher::{Backlog, Dispatcher, Ready, dispatcher_methods};
use self::intake::Intake;
pub(crate) use self::moment::Moment;
pub(crate) use self::options::option_setters;
pub use self::queue::{Queue, QueueOrder};
pub(crate) use self::ranked::Ranked;
pub use self::rejection::{Rejection, RejectionHandler};
pub use self::settings::Settings;
use self::storage::End;
pub(crate) use self::task_queue::{TaskQueue, is_tombstone};
use crate::task::{Executor, Rejected, Task, TaskInfo};
use crate::unwind;

/// A pool that grows and shrinks with its load, as Java's `ThreadPoolExecutor` does.
///
/// A new task goes to the first of these that will have it:
///
/// 1. a new thread, if there are fewer than the core size;
/// 2. the [`Queue`];
/// 3. a new thread, if there are fewer than the maximum;
/// 4. the [`Rejection`] policy.
///
/// While there are more threads than the core size, one that has been idle for the keep-alive time
/// retires. A [`join`](crate::join) inside a task uses the global fork-join pool.
///
/// Dropping the executor shuts it down and waits for its tasks, except on one of its own threads.
/// [`detach`](Self::detach) does not wait.
///
/// ```
/// use forkpool::{Executor, Queue, Rejection, ThreadPoolExecutor};
/// use std::time::Duration;
///
/// let pool = ThreadPoolExecutor::builder()
///     .core_threads(2)
///     .max_threads(8)
///     .keep_alive(Duration::from_secs(30))
///     .queue(Queue::bounded(100))
///     .rejection(Rejection::CallerRuns)
///     .build()?;
/// pool.execute(|| println!("fire and forget"))?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
#[doc = include_str!("java.md")]
pub struct ThreadPoolExecutor {
    dispatcher: Arc<Dispatcher<Intake>>,
    order: Option<Arc<dyn QueueOrder>>,
    rejection: Rejection,
    grow_before_queueing: bool,
    /// What a forked child reports, since it cannot take the lock.
    built_with: Settings,
    frozen: bool,
    detached: bool,
}

impl ThreadPoolExecutor {
    /// Starts to configure a pool.
    pub fn builder() -> ThreadPoolExecutorBuilder {
        ThreadPoolExecutorBuilder::default()
    }

    pub(crate) fn frozen(mut self) -> Self {
        self.frozen = true;
        self
    }

    /// Like [`execute_task`](Executor::execute_task), but if the task has to queue, it goes to the front.
    ///
    /// # Errors
    /// If the pool does not accept the task. The error holds it.
    ///
    /// # Examples
    /// ```
    /// forkpool::executors::single().execute_first(|| println!("next, please"))?;
    /// # Ok::<(), forkpool::Rejected>(())
    /// ```
    pub fn execute_first(&self, task: impl Into<Task>) -> Result<(), Rejected> {
        self.admit_or_reject(task.into(), End::Front)
    }

    /// The tasks that are queued, in the order in which workers would take them. [Tag](Task::tagged) tasks
    /// to tell them apart.
    ///
    /// ```
    /// use forkpool::{Executor, Task, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::single();
    /// let busy = pool.submit(|| forkpool::sleep(Duration::MAX))?;
    /// pool.execute_task(Task::new(|| {}).tagged("report"))?;
    /// assert_eq!(pool.queued_tasks()[0].tag::<&str>(), Some(&"report"));
    /// busy.cancel();
    /// # Ok::<(), forkpool::Rejected>(())
    /// ```
    pub fn queued_tasks(&self) -> Vec<TaskInfo> {
        let locked = self.dispatcher.lock_if_ours();
        locked.map_or_else(Vec::new, |locked| locked.guarded.backlog.snapshot())
    }

    /// A future that is ready once the pool is [terminated](crate::RunState::Terminated), for async code on any
    /// runtime. It starts no shutdown, and may outlive the pool. On one of the pool's own threads, blocking on
    /// it never ends.
    ///
    /// When the workers have left, a short-lived thread may be started to see their threads end.
    ///
    /// ```
    /// use forkpool::Executor;
    ///
    /// let pool = forkpool::executors::fixed(2);
    /// pool.shutdown();
    /// tokio::runtime::Builder::new_current_thread().build()?.block_on(pool.terminated());
    /// assert_eq!(pool.run_state(), forkpool::RunState::Terminated);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + use<> {
        self.dispatcher.lifecycle.termination.future()
    }

    /// Shuts the pool down and lets go of it without waiting. Its tasks finish in the background, for as
    /// long as the process lives.
    ///
    /// ```
    /// use forkpool::{Executor, executors};
    ///
    /// let (pool, (sender, receiver)) = (executors::single(), std::sync::mpsc::channel());
    /// let echo = pool.submit(move || receiver.recv())?;
    /// // Dropping the pool here would wait for ever.
    /// pool.detach();
    /// sender.send(42)?;
    /// assert_eq!(echo.join()?, Ok(42));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(mut self) {
        self.detached = true;
    }
}

impl Executor for ThreadPoolExecutor {
    #[inline(always)]
    fn execute_task(&self, task: Task) -> Result<(), Rejected> {
        self.admit_or_reject(task, End::Back)
    }

    fn shutdown(&self) {
        self.dispatcher.shutdown(|_| Vec::new());
    }

    dispatcher_methods!();
}

impl Drop for ThreadPoolExecutor {
    fn drop(&mut self) {
        self.shutdown();
        if !self.detached {
            self.await_termination(Duration::MAX);
        }
        unwind::discard(self.order.take());
        unwind::discard(mem::take(&mut self.rejection));
    }
}

impl fmt::Debug for ThreadPoolExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolExecutor")
            .field("settings", &self.settings())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
