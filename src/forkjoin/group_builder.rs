//! From a group's options, and its pool's, to a group.

use std::sync::Arc;

use super::config::SHORT_KEEP_ALIVE;
use super::group::Group;
use super::pool::ThreadPool;
use crate::lifecycle::{Config, Limits, Spawner};
use crate::runtime::{Priority, Registry, Settings};
use crate::settings_error::{SettingsError, check_size};
use crate::task::Places;

/// The options of a [`Group`], from [`ThreadPool::group`].
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct GroupBuilder<'a> {
    pool: &'a ThreadPool,
    name: Option<String>,
    priority: Priority,
    max_workers: Option<usize>,
    max_queued: Option<usize>,
}

impl ThreadPool {
    /// Begins a [`Group`]: a class of work that shares this pool's cores with the others, by priority.
    ///
    /// ```
    /// use forkpool::{Priority, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().num_threads(2).build()?;
    /// let urgent = pool.group().priority(Priority::High).build()?;
    /// assert_eq!(urgent.join(|| 1, || 2), (1, 2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn group(&self) -> GroupBuilder<'_> {
        GroupBuilder {
            pool: self,
            name: None,
            priority: Priority::default(),
            max_workers: None,
            max_queued: None,
        }
    }
}

impl GroupBuilder<'_> {
    /// Names the group in [dumps](crate::Executor::dump) and trace events. Its threads are named `{name}-{index}` and
    /// its spares `{name}-spare-{index}`, of which Linux's tools show 15 bytes. Otherwise they get the
    /// pool's [`thread_name`](crate::ThreadPoolBuilder::thread_name), or else `fp-group-{index}`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Who goes first when the pool has too few workers for all. The default is [`Priority::Normal`].
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// The most workers that the group has, spares aside. It never has more than the pool's
    /// [`num_threads`](crate::ThreadPoolBuilder::num_threads), which is the default.
    pub fn max_workers(mut self, max_workers: usize) -> Self {
        self.max_workers = Some(max_workers);
        self
    }

    /// The most tasks from [`execute`](crate::Executor::execute) and [`submit`](crate::Executor::submit) that
    /// may wait to start. Further ones are given back, as [`Full`](crate::RejectReason::Full). A task that is
    /// cancelled or past its deadline keeps no other out. By default there is no bound. To wait for room, see
    /// [`Group::execute_waiting`].
    ///
    /// ```
    /// use forkpool::{Executor, RejectReason, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().num_threads(1).build()?;
    /// let group = pool.group().max_queued(1).build()?;
    /// // The only worker is busy with this, so nothing leaves the queue.
    /// group.install(|| {
    ///     assert!(group.execute(|| {}).is_ok());
    ///     assert_eq!(group.execute(|| {}).unwrap_err().reason(), RejectReason::Full);
    /// });
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_queued(mut self, max_queued: usize) -> Self {
        self.max_queued = Some(max_queued);
        self
    }

    /// Makes the group. It starts no thread yet.
    ///
    /// # Errors
    /// If `max_workers` is not from 1 to 32,767, `max_queued` is 0, or the name has a NUL byte.
    /// Or if the pool is shut down, was
    /// inherited through `fork()`, or has a [`spawn_handler`](crate::ThreadPoolBuilder::spawn_handler).
    pub fn build(self) -> Result<Group, SettingsError> {
        let pool = &self.pool.registry;
        let max_workers = self.max_workers.unwrap_or(pool.num_threads);
        check_size("max_workers", max_workers)?;
        if self.max_queued == Some(0) {
            return Err(SettingsError::ZeroMaxQueued);
        }
        if self.name.as_ref().is_some_and(|name| name.contains('\0')) {
            return Err(SettingsError::NulInName);
        }
        if pool.lifecycle.is_inherited() {
            return Err(SettingsError::Inherited);
        }
        if let Spawner::Builder = pool.lifecycle.config.spawner {
            return Err(SettingsError::ForeignThreads);
        }

        let slots = max_workers.min(pool.num_threads);
        let mut config = Config {
            pool: Some(Arc::clone(&pool.lifecycle.termination)),
            name: self.name.clone(),
            slots,
            spares: pool.lifecycle.config.spares,
            threads: pool.lifecycle.config.threads.clone(),
            starter: pool.lifecycle.config.starter.share(),
            ..Config::default()
        };
        let pool_names = config.threads.name.take();
        config.threads.name = Some(Arc::new(move |index| match (&self.name, index < slots) {
            (Some(name), true) => Some(format!("{name}-{index}")),
            (Some(name), false) => Some(format!("{name}-spare-{index}")),
            (None, true) => pool_names.as_ref()?(index),
            (None, false) => None,
        }));
        let limits = Limits {
            keep: 0,
            max: slots,
            keep_alive: SHORT_KEEP_ALIVE.min(pool.lifecycle.lock().state().limits.keep_alive),
        };
        let settings = Settings {
            // A guest would run the group's work on a thread that is not the group's.
            caller_joins: false,
            ..pool.settings
        };
        let build = |part| {
            let mut group = Registry::around(part, config, limits, settings);
            group.queue_bound = (self.max_queued).map(|most| Box::new(Places::new(most)) as _);
            group
        };
        let registry = (pool.groups.add(self.priority, build)).ok_or(SettingsError::ShutDown)?;
        let workers = Arc::new(ThreadPool { registry });
        Ok(Group { workers })
    }
}
