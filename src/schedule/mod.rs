//! Delayed and periodic tasks: deadlines that feed the executor's workers.

mod builder;
mod periodic;
#[cfg(all(test, not(loom)))]
mod tests;
mod timers;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

pub use self::builder::ScheduledExecutorBuilder;
use self::periodic::later;
pub use self::periodic::{MissedRuns, Periodic};
use self::timers::Timers;
use crate::clock::{self, Instant};
use crate::executor::{Dispatcher, dispatcher_methods};
use crate::settings_error::{SettingsError, check_size};
use crate::stats::RunState;
use crate::task::{Executor, RejectReason, Rejected, Task, TaskHandle, Ticket};

/// Runs tasks after a delay, or periodically, as Java's `ScheduledThreadPoolExecutor` does.
///
/// Nothing starts early, and tasks that are due at the same time start in the order of their submission.
/// Time is monotonic, and a delay counts as a century at most. [`execute`](Executor::execute) and
/// [`submit`](Executor::submit) mean "due now", but a task that `shutdown_now` handed back keeps its time.
/// Cancelling a task drops its closure at once, in amortised constant time.
///
/// A long task holds up the others, so hand long work to another [`Executor`]. A task that joins a
/// one-shot task of its own scheduler runs it when it is due.
///
/// Dropping the scheduler cancels periodic tasks and those that are not yet due, and waits for the rest,
/// except on one of its own threads. But if [`shutdown`](Executor::shutdown) has kept tasks that were not yet due,
/// they still run, and the drop waits for nothing. [`detach`](Self::detach) follows both [`AfterShutdown`] settings,
/// and never waits.
///
/// ```
/// use forkpool::executors;
/// use std::time::Duration;
///
/// let timer = executors::scheduled(1);
/// let tick = Duration::from_millis(2);
/// let heartbeat = timer.schedule_at_fixed_rate(tick, tick, || println!("still here"))?;
/// assert_eq!(timer.schedule(5 * tick, || 42)?.join()?, 42);
/// heartbeat.cancel();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ScheduledExecutor {
    dispatcher: Arc<Dispatcher<Timers>>,
    detached: bool,
}

/// What [`shutdown`](Executor::shutdown) does to a kind of scheduled task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AfterShutdown {
    /// They go on, and hold up termination.
    Run,
    /// They are dropped, and their handles yield [`TaskError::ShutDown`](crate::TaskError::ShutDown). A
    /// run that is in progress finishes.
    Cancel,
}

impl ScheduledExecutor {
    /// Starts to configure a scheduler.
    pub fn builder() -> ScheduledExecutorBuilder {
        ScheduledExecutorBuilder::default()
    }

    /// Runs `f` once, after `delay`.
    ///
    /// # Errors
    /// If the scheduler is shut down, or has no thread and cannot start one.
    pub fn schedule<T: Send + 'static>(
        &self,
        delay: Duration,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.schedule_once(later(self.now(), delay), f)
    }

    /// Runs `f` once, at `due` or as soon as possible if that has passed.
    ///
    /// # Errors
    /// As for [`schedule`](Self::schedule).
    ///
    /// # Examples
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let (timer, due) = (forkpool::executors::scheduled(1), Instant::now() + Duration::from_millis(5));
    /// assert!(timer.schedule_at(due, Instant::now)?.join()? >= due);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn schedule_at<T: Send + 'static>(
        &self,
        due: std::time::Instant,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.schedule_once(clock::from_std(due), f)
    }

    fn schedule_once<T: Send + 'static>(
        &self,
        due: Instant,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let (task, handle) = Task::delayed(f, due);
        self.admit(task, due).map(|()| handle)
    }

    /// Runs `f` after `initial_delay` and then every `period`, until it is cancelled. It is short for
    /// [`schedule_periodic`](Self::schedule_periodic) with [`Periodic::fixed_rate`].
    ///
    /// # Errors
    /// As for `schedule_periodic`.
    pub fn schedule_at_fixed_rate(
        &self,
        initial_delay: Duration,
        period: Duration,
        f: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, Rejected> {
        self.schedule_periodic(Periodic::fixed_rate(initial_delay, period), endless(f))
    }

    /// Runs `f` after `initial_delay` and then `delay` after each run's end, until it is cancelled. It is
    /// short for [`schedule_periodic`](Self::schedule_periodic) with [`Periodic::fixed_delay`].
    ///
    /// # Errors
    /// As for `schedule_periodic`.
    ///
    /// # Examples
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let (timer, delay) = (forkpool::executors::scheduled(1), Duration::from_millis(2));
    /// let (log, runs) = std::sync::mpsc::channel();
    /// let polling = timer.schedule_with_fixed_delay(Duration::ZERO, delay, move || {
    ///     _ = log.send(Instant::now());
    /// })?;
    /// let (first, second) = (runs.recv()?, runs.recv()?);
    /// assert!(second - first >= delay);
    /// polling.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn schedule_with_fixed_delay(
        &self,
        initial_delay: Duration,
        delay: Duration,
        f: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, Rejected> {
        self.schedule_periodic(Periodic::fixed_delay(initial_delay, delay), endless(f))
    }

    /// Runs `f` again and again, until it breaks with a value for the handle or is cancelled.
    ///
    /// Runs never overlap. A run that panics is reported to the panic handler, and the series goes on
    /// unless [`Periodic::stop_on_panic`] says otherwise.
    ///
    /// # Errors
    /// As for [`schedule`](Self::schedule), and with [`RejectReason::ZeroPeriod`]. The task in that error
    /// runs `f` once.
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Periodic, executors};
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    ///
    /// let (timer, mut polls) = (executors::scheduled(1), 0);
    /// let timing = Periodic::fixed_delay(Duration::ZERO, Duration::from_millis(1));
    /// let ready = timer.schedule_periodic(timing, move || {
    ///     polls += 1;
    ///     if polls < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(polls) }
    /// })?;
    /// assert_eq!(ready.join()?, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn schedule_periodic<T: Send + 'static>(
        &self,
        timing: Periodic,
        mut f: impl FnMut() -> ControlFlow<T> + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        if timing.has_zero_period() {
            self.dispatcher.count_rejection();
            return Err(Rejected::new(
                Task::new(move || drop(f())),
                RejectReason::ZeroPeriod,
            ));
        }
        let (task, handle) = timing.task(self.now(), f);
        self.execute_task(task).map(|()| handle)
    }

    /// The most threads there may be, or 0 in a child that inherited the scheduler through `fork()`.
    pub fn max_threads(&self) -> usize {
        let locked = self.dispatcher.lock_if_ours();
        locked.map_or(0, |locked| locked.state().limits.max)
    }

    /// Changes the most threads there may be. Those beyond it leave after their current task.
    ///
    /// # Errors
    /// If `threads` is not from 1 to 32,767, or the scheduler was [inherited](SettingsError::Inherited).
    pub fn set_max_threads(&self, threads: usize) -> Result<(), SettingsError> {
        check_size("max_threads", threads)?;
        let pool = &self.dispatcher;
        let mut locked = pool.lock_if_ours().ok_or(SettingsError::Inherited)?;
        locked.resize(threads);
        pool.unlock(locked);
        Ok(())
    }

    /// Changes what shutdown does to one-shot tasks that are not yet due. After shutdown it acts at once.
    pub fn set_delayed_after_shutdown(&self, policy: AfterShutdown) {
        self.change_policy(|timers| timers.delayed = policy);
    }

    /// Changes what shutdown does to periodic tasks. After shutdown it acts at once.
    pub fn set_periodic_after_shutdown(&self, policy: AfterShutdown) {
        self.change_policy(|timers| timers.periodic = policy);
    }

    /// A future that is ready once the pool is terminated, as with
    /// [`ThreadPoolExecutor::terminated`](crate::ThreadPoolExecutor::terminated).
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + use<> {
        self.dispatcher.lifecycle.termination.future()
    }

    /// Shuts the scheduler down and lets go of it without waiting. The tasks that the [`AfterShutdown`]
    /// settings keep run in the background, for as long as the process lives.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let timer = forkpool::executors::scheduled(1);
    /// let later = timer.schedule(Duration::from_millis(5), || 42)?;
    /// timer.detach();
    /// assert_eq!(later.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(mut self) {
        self.detached = true;
    }

    fn change_policy(&self, change: impl FnOnce(&mut Timers)) {
        let state = self.dispatcher.lock_if_ours().map(|mut locked| {
            change(&mut locked.guarded.backlog);
            locked.state().run_state
        });
        if state.is_some_and(|state| state != RunState::Running) {
            self.shutdown();
        }
    }

    #[inline]
    fn now(&self) -> Instant {
        self.dispatcher.lifecycle.config.clock.now()
    }

    #[inline]
    fn admit(&self, task: Task, due: Instant) -> Result<(), Rejected> {
        timers::admit(&self.dispatcher, task, due)
            .inspect_err(|_| self.dispatcher.count_rejection())
    }
}

fn endless(mut f: impl FnMut()) -> impl FnMut() -> ControlFlow<()> {
    move || {
        f();
        ControlFlow::Continue(())
    }
}

impl Executor for ScheduledExecutor {
    fn execute_task(&self, task: Task) -> Result<(), Rejected> {
        let due = task.ticket().and_then(Ticket::due);
        self.admit(task, due.unwrap_or_else(|| self.now()))
    }

    fn shutdown(&self) {
        self.dispatcher
            .shutdown(|timers| timers.remove_unwanted(self.now()));
    }

    dispatcher_methods!();
}

impl Drop for ScheduledExecutor {
    fn drop(&mut self) {
        if self.detached {
            return self.shutdown();
        }
        let mut owes_delayed = false;
        self.dispatcher.shutdown(|timers| {
            (owes_delayed, timers.periodic) = (timers.owes_delayed, AfterShutdown::Cancel);
            if !owes_delayed {
                timers.delayed = AfterShutdown::Cancel;
            }
            timers.remove_unwanted(self.now())
        });
        if !owes_delayed {
            self.await_termination(Duration::MAX);
        }
    }
}

impl fmt::Debug for ScheduledExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScheduledExecutor")
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
