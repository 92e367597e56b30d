//! What every kind of pool can do.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Dump, InvokeError, Rejected, Task, TaskError, TaskHandle, invoke};
use crate::clock::Deadline;
use crate::stats::{RunState, Stats};

mod receiver {
    /// Names `&T` only if `T` is sized. A generic method with a plain `&self` would be chosen for a
    /// `&dyn Executor` and then be refused. With this receiver it is passed over for that of `&T`.
    pub trait Receiver {
        type Ref;
    }

    impl<T> Receiver for &T {
        type Ref = Self;
    }
}
pub(crate) use receiver::Receiver;

/// Any pool: [`ThreadPoolExecutor`](crate::ThreadPoolExecutor),
/// [`ScheduledExecutor`](crate::ScheduledExecutor) or the work-stealing [`ThreadPool`](crate::ThreadPool).
///
/// Every method can be called on a pool, on a generic `E: Executor`, and on a `dyn Executor` behind `&`,
/// `Box` or `Arc`. To that end the generic methods spell their receiver `<&Self as Receiver>::Ref`, which
/// is just `&self`.
///
/// `Ok` from a submission means that the pool or its [`Rejection`](crate::Rejection) policy took the
/// task. The policy may have dropped it, so that its handle yields [`TaskError::Discarded`], or run it
/// before the call returned.
///
/// Dropping a `ThreadPoolExecutor` waits for its tasks, and dropping a `ThreadPool` does not. For a
/// [`ScheduledExecutor`](crate::ScheduledExecutor) it depends on whether `shutdown` has kept delayed tasks.
///
/// ```
/// use forkpool::{Executor, executors};
///
/// fn length(pool: &dyn Executor, text: &'static str) -> Result<usize, Box<dyn std::error::Error>> {
///     Ok(pool.submit(|| text.len())?.join()?)
/// }
/// assert_eq!(length(&executors::cached(), "four")?, 4);
/// assert_eq!(length(&executors::scheduled(1), "four")?, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Implementing
///
/// Implement only the required methods, and `dump`: `&`, `Box`, `Arc` and `dyn` do not forward an override of the
/// generic ones. Methods that are added later will have defaults. Build a [`Stats`] from its `default`. A
/// task that you run with [`Task::run`] is cancelled only by its handle, not by your `shutdown_now`.
///
/// ```
/// use forkpool::{Executor, Rejected, RunState, Stats, Task, executors};
/// use std::time::Duration;
///
/// /// Gives every task the same priority.
/// struct Prioritized<E>(E, i64);
///
/// impl<E: Executor> Executor for Prioritized<E> {
///     fn execute_task(&self, task: Task) -> Result<(), Rejected> {
///         self.0.execute_task(task.prioritized(self.1))
///     }
///     fn stats(&self) -> Stats { self.0.stats() }
///     fn dump(&self) -> forkpool::Dump { self.0.dump() }
///     fn run_state(&self) -> RunState { self.0.run_state() }
///     fn shutdown(&self) { self.0.shutdown() }
///     fn shutdown_now(&self) -> Vec<Task> { self.0.shutdown_now() }
///     fn await_termination(&self, timeout: Duration) -> bool { self.0.await_termination(timeout) }
///     fn await_idle(&self, timeout: Duration) -> bool { self.0.await_idle(timeout) }
/// }
/// assert_eq!(Prioritized(executors::single(), -1).submit(|| 42)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Executor: Send + Sync {
    /// Submits a task that was made beforehand, or that a pool gave back.
    ///
    /// # Errors
    /// If the pool does not accept the task. The error holds it.
    fn execute_task(&self, task: Task) -> Result<(), Rejected>;

    /// A snapshot of the pool's counters.
    ///
    /// [`await_idle`](Self::await_idle) has an example.
    fn stats(&self) -> Stats;

    /// A snapshot of what each worker and group is doing. It waits for no task, so it answers however stuck the
    /// pool is. The default, for your own implementations, has only the state and the length of the queue.
    ///
    /// ```
    /// use forkpool::{Executor, Task, WorkerStatus, executors};
    /// use std::sync::Arc;
    ///
    /// let pool = Arc::new(executors::single());
    /// let own = Arc::clone(&pool);
    /// let (task, dump) = Task::with_handle(move || own.dump());
    /// pool.execute_task(task.tagged("report"))?;
    /// let dump = dump.join()?;
    /// assert_eq!(dump.workers[0].status, WorkerStatus::Running);
    /// assert!(dump.to_string().ends_with(r#"worker 0: running in "report""#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn dump(&self) -> Dump {
        Dump::empty(self.run_state(), self.stats().queued)
    }

    /// How far the pool is on its way to termination.
    fn run_state(&self) -> RunState;

    /// Refuses new tasks from now on, and lets those that were accepted run. It does not wait for them.
    ///
    /// A scheduler [cancels periodic tasks](crate::ScheduledExecutorBuilder::periodic_after_shutdown) by
    /// default. A work-stealing pool still takes work from its own tasks.
    ///
    /// ```
    /// use forkpool::{Executor, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::fixed(2);
    /// let accepted = pool.submit(|| 42)?;
    /// pool.shutdown();
    /// assert!(pool.execute(|| {}).is_err());
    /// assert!(pool.await_termination(Duration::from_secs(60)));
    /// assert_eq!(accepted.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn shutdown(&self);

    /// Refuses new tasks, [asks](crate::is_cancelled) the running ones to stop, and returns those that
    /// have not started, in order. It does not wait. A work-stealing pool drops them instead.
    ///
    /// The tasks can be run or submitted elsewhere. Dropping one resolves its handle with
    /// [`TaskError::ShutDown`].
    ///
    /// ```
    /// use forkpool::{Executor, Task, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::single();
    /// let running = pool.submit(|| forkpool::sleep(Duration::MAX))?;
    /// let queued = pool.submit(|| 42)?;
    /// let unstarted = pool.shutdown_now();
    /// assert_eq!(unstarted.len(), 1);
    /// assert!(running.join()?.is_err());
    /// unstarted.into_iter().for_each(Task::run);
    /// assert_eq!(queued.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn shutdown_now(&self) -> Vec<Task>;

    /// Waits until the pool is [terminated](RunState::Terminated), and says whether it is. It starts no
    /// shutdown. On one of the pool's own threads it returns `false` at once.
    ///
    /// [`shutdown`](Self::shutdown) has an example.
    fn await_termination(&self, timeout: Duration) -> bool;

    /// Waits until no task is running or ready to run, and says whether that came about in time. On one
    /// of the pool's own threads it returns `false` at once.
    ///
    /// ```
    /// use forkpool::{Executor, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::fixed(2);
    /// for _ in 0..10 {
    ///     pool.execute(|| {})?;
    /// }
    /// assert!(pool.await_idle(Duration::from_secs(60)));
    /// let stats = pool.stats();
    /// assert_eq!((stats.completed, stats.queued, stats.active), (10, 0, 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn await_idle(&self, timeout: Duration) -> bool;

    /// Runs `f` on the pool. If it panics, the panic goes to the pool's panic handler.
    ///
    /// # Errors
    /// If the pool does not accept the task. The error holds it.
    fn execute(
        self: <&Self as Receiver>::Ref,
        f: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected>
    where
        Self: Sized,
    {
        self.execute_task(Task::new(f))
    }

    /// Runs `f` on the pool, and returns a handle to its result.
    ///
    /// # Errors
    /// If the pool does not accept the task. The error holds it, but it has no handle any more. To keep
    /// one across a retry, use [`Task::with_handle`] and [`execute_task`](Self::execute_task).
    fn submit<T: Send + 'static>(
        self: <&Self as Receiver>::Ref,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected>
    where
        Self: Sized,
    {
        let (task, handle) = Task::with_handle(f);
        self.execute_task(task).map(|()| handle)
    }

    /// Runs every task, and returns their results in the order given. One failure does not affect the rest.
    ///
    /// Once the caller [is cancelled](crate::is_cancelled), the tasks that have not finished are cancelled too.
    ///
    /// # Errors
    /// If a task is not accepted. Those before it are cancelled.
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, executors};
    ///
    /// let squares = executors::fixed(2).invoke_all((1..=3).map(|n| move || n * n))?;
    /// assert_eq!(squares.into_iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn invoke_all<T: Send + 'static>(
        self: <&Self as Receiver>::Ref,
        tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
    ) -> Result<Vec<Result<T, TaskError>>, Rejected>
    where
        Self: Sized,
    {
        invoke::all(self, tasks, Deadline::Never)
    }

    /// Like [`invoke_all`](Self::invoke_all), but cancels the tasks that have not finished after
    /// `timeout`. Those yield [`TaskError::Cancelled`]. With a time-out of zero, none is submitted.
    ///
    /// # Errors
    /// If a task is not accepted. Those before it are cancelled.
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, TaskError, executors};
    /// use std::time::Duration;
    ///
    /// let endless = || forkpool::sleep(Duration::MAX);
    /// let results = executors::fixed(2).invoke_all_timeout([endless; 2], Duration::from_millis(5))?;
    /// assert!(matches!(results[..], [Err(TaskError::Cancelled), Err(TaskError::Cancelled)]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn invoke_all_timeout<T: Send + 'static>(
        self: <&Self as Receiver>::Ref,
        tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, TaskError>>, Rejected>
    where
        Self: Sized,
    {
        invoke::all(self, tasks, Deadline::after(timeout))
    }

    /// Returns the value of the first task to return `Ok`, and cancels the rest. It looks between
    /// submissions, so later tasks may never be submitted.
    ///
    /// # Errors
    /// If every task fails, if one is not accepted, or if there are none. Once the caller
    /// [is cancelled](crate::is_cancelled), so are the tasks, and the error is [`TaskError::Cancelled`].
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, executors};
    ///
    /// let attempts = ["x", "17", "y"].map(|text| move || text.parse::<u32>());
    /// assert_eq!(executors::cached().invoke_any(attempts)?, 17);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn invoke_any<T: Send + 'static, E: Send + 'static>(
        self: <&Self as Receiver>::Ref,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
    ) -> Result<T, InvokeError<E>>
    where
        Self: Sized,
    {
        invoke::any(self, tasks, Deadline::Never)
    }

    /// Like [`invoke_any`](Self::invoke_any), but gives up after `timeout`.
    ///
    /// # Errors
    /// As for `invoke_any`, and if no task succeeds in time.
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, InvokeError, executors};
    /// use std::time::Duration;
    ///
    /// let endless = || forkpool::sleep(Duration::MAX);
    /// let first = executors::fixed(2).invoke_any_timeout([endless; 2], Duration::from_millis(5));
    /// assert!(matches!(first, Err(InvokeError::TimedOut)));
    /// ```
    fn invoke_any_timeout<T: Send + 'static, E: Send + 'static>(
        self: <&Self as Receiver>::Ref,
        tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
        timeout: Duration,
    ) -> Result<T, InvokeError<E>>
    where
        Self: Sized,
    {
        invoke::any(self, tasks, Deadline::after(timeout))
    }
}

impl fmt::Debug for dyn Executor + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("run_state", &self.run_state())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

/// The methods of an [`Executor`] that stands for another, which `$inner` finds from `$this`.
macro_rules! forwarding_methods {
    (|$this:ident| $inner:expr) => {
        #[inline]
        fn execute_task(&$this, task: Task) -> Result<(), Rejected> {
            $inner.execute_task(task)
        }
        fn stats(&$this) -> Stats {
            $inner.stats()
        }
        fn dump(&$this) -> Dump {
            $inner.dump()
        }
        fn run_state(&$this) -> RunState {
            $inner.run_state()
        }
        fn shutdown(&$this) {
            $inner.shutdown();
        }
        fn shutdown_now(&$this) -> Vec<Task> {
            $inner.shutdown_now()
        }
        fn await_termination(&$this, timeout: Duration) -> bool {
            $inner.await_termination(timeout)
        }
        fn await_idle(&$this, timeout: Duration) -> bool {
            $inner.await_idle(timeout)
        }
    };
}
pub(crate) use forwarding_methods;

impl<P: Executor + ?Sized> Executor for &P {
    forwarding_methods!(|self| **self);
}

impl<P: Executor + ?Sized> Executor for Box<P> {
    forwarding_methods!(|self| **self);
}

impl<P: Executor + ?Sized> Executor for Arc<P> {
    forwarding_methods!(|self| **self);
}
