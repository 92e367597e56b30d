//! Configuring a [`ScheduledExecutor`].

use std::fmt;
use std::time::Duration;

use super::timers::Timers;
use super::{AfterShutdown, ScheduledExecutor};
use crate::executor::{Dispatcher, option_setters};
use crate::lifecycle::{Config, Limits};
use crate::settings_error::{SettingsError, check_size};

/// Configures a [`ScheduledExecutor`]. By default it has one thread, which stays.
///
/// ```
/// use forkpool::{AfterShutdown, ScheduledExecutor};
/// use std::time::Duration;
///
/// let timer = ScheduledExecutor::builder()
///     .max_threads(4)
///     .keep_alive(Duration::from_secs(10))
///     .delayed_after_shutdown(AfterShutdown::Cancel)
///     .build()?;
/// # Ok::<(), forkpool::SettingsError>(())
/// ```
#[must_use]
pub struct ScheduledExecutorBuilder {
    max_threads: usize,
    keep_alive: Option<Duration>,
    delayed: AfterShutdown,
    periodic: AfterShutdown,
    pub(super) config: Config,
}

impl Default for ScheduledExecutorBuilder {
    fn default() -> Self {
        Self {
            max_threads: 1,
            keep_alive: None,
            delayed: AfterShutdown::Run,
            periodic: AfterShutdown::Cancel,
            config: Config::default(),
        }
    }
}

impl ScheduledExecutorBuilder {
    /// Sets the most threads there may be, from 1 to 32,767. They start as tasks are scheduled.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = threads;
        self
    }

    /// Lets threads retire after being idle this long, which must not be zero. One stays for as long as
    /// any task is pending.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.keep_alive = Some(keep_alive);
        self
    }

    /// Sets what `shutdown` does to one-shot tasks that are not yet due. By default they run when due.
    pub fn delayed_after_shutdown(mut self, policy: AfterShutdown) -> Self {
        self.delayed = policy;
        self
    }

    /// Sets what `shutdown` does to periodic tasks. By default it cancels them.
    pub fn periodic_after_shutdown(mut self, policy: AfterShutdown) -> Self {
        self.periodic = policy;
        self
    }

    option_setters!(ScheduledExecutor);

    /// Builds the scheduler. It has no threads until it has tasks.
    ///
    /// # Errors
    /// If `max_threads` is out of range, or `keep_alive` is zero.
    pub fn build(self) -> Result<ScheduledExecutor, SettingsError> {
        check_size("max_threads", self.max_threads)?;
        if self.keep_alive == Some(Duration::ZERO) {
            return Err(SettingsError::ZeroKeepAlive);
        }
        let limits = Limits {
            keep: if self.keep_alive.is_some() {
                0
            } else {
                usize::MAX
            },
            max: self.max_threads,
            keep_alive: self.keep_alive.unwrap_or(Duration::MAX),
        };
        let timers = Timers::new(self.delayed, self.periodic);
        let dispatcher = Dispatcher::new(self.config, "fp-timer", limits, timers);
        Ok(ScheduledExecutor {
            dispatcher,
            detached: false,
        })
    }
}

impl fmt::Debug for ScheduledExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScheduledExecutorBuilder")
            .field("max_threads", &self.max_threads)
            .field("keep_alive", &self.keep_alive)
            .finish_non_exhaustive()
    }
}
