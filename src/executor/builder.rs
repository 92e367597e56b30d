//! Configuring a [`ThreadPoolExecutor`].

use std::num::NonZero;
use std::time::Duration;
use std::{fmt, thread};

use super::dispatcher::Dispatcher;
use super::intake::Intake;
use super::options::option_setters;
use super::queue::Room;
use super::{Queue, Rejection, Settings, ThreadPoolExecutor};
use crate::lifecycle::Config;
use crate::settings_error::{SettingsError, check_size};

/// Configures a [`ThreadPoolExecutor`].
///
/// By default the pool has a thread for each processor, an unbounded queue, a keep-alive of 60 seconds,
/// and the policy [`Rejection::Abort`]. A hook that panics costs neither a task nor a thread.
///
/// ```
/// use forkpool::{Queue, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder()
///     .core_threads(2)
///     .max_threads(16)
///     .grow_before_queueing(true)
///     .queue(Queue::bounded(1000))
///     .thread_name(|index| format!("handler-{index}"))
///     .build()?;
/// # Ok::<(), forkpool::SettingsError>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct ThreadPoolExecutorBuilder {
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    keep_alive: Option<Duration>,
    core_timeout: bool,
    grow_before_queueing: bool,
    queue: Queue,
    rejection: Rejection,
    pub(super) config: Config,
}

impl ThreadPoolExecutorBuilder {
    /// Sets [`Settings::core_threads`]. The default is the number of processors, or `max_threads` if that
    /// is less.
    pub fn core_threads(mut self, threads: usize) -> Self {
        self.core_threads = Some(threads);
        self
    }

    /// Sets [`Settings::max_threads`]. The default is the core size, and at least 1.
    ///
    /// The default queue is never full, so with it a maximum above the core size has no effect unless
    /// [`grow_before_queueing`](Self::grow_before_queueing) is on.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = Some(threads);
        self
    }

    /// Sets [`Settings::keep_alive`].
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.keep_alive = Some(keep_alive);
        self
    }

    /// Sets [`Settings::core_timeout`].
    pub fn core_timeout(mut self, on: bool) -> Self {
        self.core_timeout = on;
        self
    }

    /// Lets a task that finds no free worker start a thread, up to the maximum, before it would queue.
    pub fn grow_before_queueing(mut self, on: bool) -> Self {
        self.grow_before_queueing = on;
        self
    }

    /// Sets where tasks wait.
    pub fn queue(mut self, queue: Queue) -> Self {
        self.queue = queue;
        self
    }

    /// Sets what becomes of a task when the pool is full.
    pub fn rejection(mut self, policy: Rejection) -> Self {
        self.rejection = policy;
        self
    }

    option_setters!(ThreadPoolExecutor);

    /// Builds the pool. It has no workers until it has tasks.
    ///
    /// # Errors
    /// If the [settings](Settings) are not valid, or the queue's capacity is 0.
    pub fn build(self) -> Result<ThreadPoolExecutor, SettingsError> {
        let core_threads = self.core_threads.unwrap_or_else(|| {
            let processors = thread::available_parallelism().map_or(1, NonZero::get);
            processors.min(self.max_threads.unwrap_or(usize::MAX))
        });
        if self.max_threads.is_none() {
            check_size("core_threads", core_threads)?;
        }
        let settings = Settings {
            core_threads,
            max_threads: self.max_threads.unwrap_or(core_threads.max(1)),
            keep_alive: self.keep_alive.unwrap_or(Duration::from_secs(60)),
            core_timeout: self.core_timeout,
        }
        .check()?;
        if self.queue.room == Room::For(0) {
            return Err(SettingsError::ZeroCapacity);
        }
        let intake = Intake::new(&self.queue, settings);
        Ok(ThreadPoolExecutor {
            dispatcher: Dispatcher::new(self.config, "fp-exec", settings.limits(), intake),
            order: self.queue.order,
            rejection: self.rejection,
            grow_before_queueing: self.grow_before_queueing,
            built_with: settings,
            frozen: false,
            detached: false,
        })
    }
}

impl fmt::Debug for ThreadPoolExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolExecutorBuilder")
            .field("core_threads", &self.core_threads)
            .field("max_threads", &self.max_threads)
            .field("keep_alive", &self.keep_alive)
            .field("queue", &self.queue)
            .field("rejection", &self.rejection)
            .finish_non_exhaustive()
    }
}
