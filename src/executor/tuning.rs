//! Changing an executor's size while it runs.

use std::iter;
use std::time::Duration;

use super::{Settings, ThreadPoolExecutor};
use crate::settings_error::SettingsError;
use crate::stats::RunState;

impl ThreadPoolExecutor {
    /// The settings that are in force.
    pub fn settings(&self) -> Settings {
        let locked = self.dispatcher.lock_if_ours();
        locked.map_or(self.built_with, |locked| locked.guarded.backlog.settings)
    }

    /// Changes several settings in one step. `change` is called again if another thread changed them
    /// meanwhile.
    ///
    /// Raising the core size starts threads for the tasks that are queued. Threads beyond a lowered
    /// maximum leave as soon as they have no task in hand. Idle threads begin a fresh keep-alive wait.
    ///
    /// # Errors
    /// If the result is not [valid](Settings), or the pool is [frozen](SettingsError::Frozen) or
    /// [inherited](SettingsError::Inherited). Nothing changes then.
    ///
    /// # Examples
    /// ```
    /// let pool = forkpool::executors::fixed(2);
    /// pool.reconfigure(|settings| {
    ///     settings.core_threads *= 4;
    ///     settings.max_threads *= 4;
    /// })?;
    /// assert_eq!(pool.settings().core_threads, 8);
    /// # Ok::<(), forkpool::SettingsError>(())
    /// ```
    pub fn reconfigure(&self, mut change: impl FnMut(&mut Settings)) -> Result<(), SettingsError> {
        if self.frozen {
            return Err(SettingsError::Frozen);
        }
        let pool = &self.dispatcher;
        let (mut locked, old, new) = loop {
            let old = self.settings();
            let mut new = old;
            change(&mut new);
            let locked = pool.lock_if_ours().ok_or(SettingsError::Inherited)?;
            if locked.guarded.backlog.settings == old {
                break (locked, old, new.check()?);
            }
        };
        if new == old {
            return Ok(());
        }
        locked.guarded.backlog.settings = new;
        locked.set_limits(new.limits());
        let wanted = (new.core_threads.saturating_sub(old.core_threads))
            .min(new.core_threads.saturating_sub(locked.state().threads()))
            .min(locked.guarded.backlog.queue.len());
        pool.unlock(locked);
        iter::repeat_with(|| self.prestart_core_thread())
            .take(wanted)
            .all(|started| started);
        Ok(())
    }

    /// Changes [`Settings::core_threads`].
    ///
    /// # Errors
    /// As for [`reconfigure`](Self::reconfigure).
    pub fn set_core_threads(&self, threads: usize) -> Result<(), SettingsError> {
        self.reconfigure(|settings| settings.core_threads = threads)
    }

    /// Changes [`Settings::max_threads`].
    ///
    /// # Errors
    /// As for [`reconfigure`](Self::reconfigure).
    pub fn set_max_threads(&self, threads: usize) -> Result<(), SettingsError> {
        self.reconfigure(|settings| settings.max_threads = threads)
    }

    /// Changes [`Settings::keep_alive`].
    ///
    /// # Errors
    /// As for [`reconfigure`](Self::reconfigure).
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), SettingsError> {
        self.reconfigure(|settings| settings.keep_alive = keep_alive)
    }

    /// Changes [`Settings::core_timeout`].
    ///
    /// # Errors
    /// As for [`reconfigure`](Self::reconfigure).
    pub fn set_core_timeout(&self, on: bool) -> Result<(), SettingsError> {
        self.reconfigure(|settings| settings.core_timeout = on)
    }

    /// Starts a thread ahead of need, if there are fewer than the core size, and says whether it did. A
    /// pool that is shut down starts one only while tasks are queued.
    pub fn prestart_core_thread(&self) -> bool {
        let (pool, lifecycle) = (&self.dispatcher, &self.dispatcher.lifecycle);
        let Some(mut locked) = pool.lock_if_ours() else {
            return false;
        };
        let intake = &locked.guarded.backlog;
        let wanted = locked.state().threads() < intake.settings.core_threads
            && (locked.state().run_state == RunState::Running || intake.queue.len() > 0)
            && !lifecycle.is_in_factory();
        let reservation = wanted.then(|| locked.reserve()).flatten();
        // No waker may run before the launch: if it submitted, it would wait for that.
        drop(locked);
        let started =
            reservation.is_some_and(|reservation| lifecycle.launch(reservation, None).is_ok());
        pool.unlock(lifecycle.lock());
        started
    }

    /// Starts the threads that are missing from the core size, and returns how many it started.
    ///
    /// ```
    /// let pool = forkpool::executors::fixed(3);
    /// assert_eq!(pool.prestart_all_core_threads(), 3);
    /// ```
    pub fn prestart_all_core_threads(&self) -> usize {
        // Bounded, since threads with a short keep-alive can retire as fast as they are started.
        (0..self.settings().core_threads)
            .take_while(|_| self.prestart_core_thread())
            .count()
    }
}
