//! Waiting for a task, and cancelling it.

use std::fmt;
use std::future::Future;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::cell::{Outcome, Promise};
use super::wait::{OnCancel, with_spare};
use super::{Alarm, TaskError, Ticket};
use crate::clock::{Deadline, Instant};
use crate::lifecycle::may_be_worker;
use crate::spin::spin;

/// How often a thread that waits for a handle yields before it parks.
const YIELDS: u32 = 32;

/// The result of a submitted or scheduled task, once there is one.
///
/// A handle always resolves: to the task's value, or to a [`TaskError`] that says why there is none.
/// [`join`](Self::join) it from a thread, or `.await` it on any async runtime. Dropping it detaches the
/// task, which still runs; a panic that nobody has read then goes to the pool's panic handler. In a
/// child process, a handle that was inherited through `fork()` yields [`TaskError::ShutDown`].
///
/// ```
/// use forkpool::{Executor, executors};
///
/// let pool = executors::fixed(2);
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
///
/// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
/// assert_eq!(runtime.block_on(pool.submit(|| "awaited")?)?, "awaited");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T> {
    cell: Arc<dyn Promise<T>>,
    cancels_on_drop: bool,
}

/// What a call of `cancel` achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cancellation {
    /// The task was waiting, and will not run. Its closure has been dropped, and its place is free.
    Prevented,
    /// The task is running, and has been [asked to stop](crate::is_cancelled). Its result will be dropped.
    Requested,
    /// The task had already ended, or been cancelled.
    TooLate,
}

impl<T> TaskHandle<T> {
    pub(super) fn new(cell: Arc<dyn Promise<T>>) -> Self {
        Self {
            cell,
            cancels_on_drop: false,
        }
    }

    /// Waits for the task's result.
    ///
    /// On a worker of the task's own pool, a task that has not started is run right here, so that a task
    /// can wait for its children however few threads there are. A periodic task never is. A fork-join
    /// worker that has to wait gets a spare, as in [`blocking`](crate::blocking), and runs only broadcasts.
    ///
    /// A submitted task's own closure may join any other task. In a forked half, a loop's item or a `spawn`, join
    /// only tasks that you have submitted there, or that fork inside [`isolate`](crate::isolate). Such work can run
    /// on top of a task that waits, and if it joins that task, neither can go on.
    ///
    /// # Errors
    /// If the task panicked, was cancelled, timed out, or was dropped without running.
    ///
    /// # Panics
    /// If the handle has already yielded its result through `poll`.
    pub fn join(mut self) -> Result<T, TaskError> {
        if may_be_worker() && !self.is_finished() {
            self.ticket().run_if_own_worker(OnCancel::KeepWaiting);
        }
        let outcome = self.wait(Deadline::Never, OnCancel::KeepWaiting);
        Ok(outcome.expect("only a deadline ends a wait early")?)
    }

    /// Waits for the task's result, for `timeout` at most. It never runs the task itself.
    ///
    /// # Errors
    /// The handle, if the time ran out. The task is left as it is.
    ///
    /// # Panics
    /// As for [`join`](Self::join).
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::single();
    /// let slow = pool.submit(|| forkpool::sleep(Duration::MAX))?;
    /// let slow = slow.join_timeout(Duration::from_millis(1)).expect_err("it is still asleep");
    /// slow.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn join_timeout(self, timeout: Duration) -> Result<Result<T, TaskError>, Self> {
        self.join_by(Deadline::after(timeout), OnCancel::KeepWaiting)
    }

    /// Waits for the task's result, or until the code that waits [is cancelled](crate::is_cancelled).
    ///
    /// It never runs the task itself, since it could not return meanwhile. So some thread of the task's pool must
    /// stay free: if all of an executor's threads wait like this for its tasks, they deadlock. A fork-join worker
    /// gets a spare, if its pool [can have one](crate::ThreadPoolBuilder::max_spare_threads).
    ///
    /// # Errors
    /// The handle, if the waiter was cancelled and there is no result yet. The task is left as it is.
    ///
    /// # Panics
    /// As for [`join`](Self::join).
    ///
    /// # Examples
    /// ```
    /// use forkpool::{CancelToken, Executor, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::single();
    /// let slow = pool.submit(|| forkpool::sleep(Duration::MAX))?;
    /// let request = CancelToken::new().with_timeout(Duration::from_millis(1));
    /// let slow = request.run(|| slow.join_unless_cancelled()).expect_err("it is still asleep");
    /// slow.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn join_unless_cancelled(self) -> Result<Result<T, TaskError>, Self> {
        self.join_by(Deadline::Never, OnCancel::Return)
    }

    pub(super) fn join_by(
        mut self,
        deadline: Deadline,
        on_cancel: OnCancel,
    ) -> Result<Result<T, TaskError>, Self> {
        match self.wait(deadline, on_cancel) {
            Some(outcome) => Ok(outcome.map_err(TaskError::from)),
            None => Err(self),
        }
    }

    /// Cancels the task, or a periodic task's series. Unless it is [too late](Cancellation::TooLate), the
    /// handle resolves to [`TaskError::Cancelled`] at once, even if the task is still running.
    pub fn cancel(&self) -> Cancellation {
        self.ticket().cancel()
    }

    /// Makes dropping the handle [cancel](Self::cancel) the task, instead of detaching it. So the work stops
    /// when a future that awaits it is dropped.
    ///
    /// ```
    /// use forkpool::{Executor, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::single();
    /// let endless = pool.submit(|| forkpool::sleep(Duration::MAX))?.cancel_on_drop();
    /// let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    /// let answer = runtime.block_on(async { tokio::time::timeout(Duration::from_millis(5), endless).await });
    /// assert!(answer.is_err() && pool.await_idle(Duration::from_secs(60)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// A way to cancel the task from elsewhere while this handle is being waited on.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.ticket())
    }

    /// Whether the task has ended, or will never start. A task that was cancelled while running has not
    /// finished until its closure returns, nor has one past its [deadline](crate::Task::deadline) that is still queued.
    pub fn is_finished(&self) -> bool {
        self.cell.is_over()
    }

    /// The time until a scheduled task's next run, which is zero if that is overdue. `None` while it
    /// runs, once it has ended, and for a task that was not scheduled.
    pub fn time_left(&self) -> Option<Duration> {
        Some(
            self.ticket()
                .due()?
                .saturating_duration_since(Instant::now()),
        )
    }

    pub(crate) fn ticket(&self) -> Ticket {
        Arc::clone(&self.cell).ticket()
    }

    pub(super) fn subscribe(&self, waker: &Waker) -> bool {
        self.cell.subscribe(waker, None)
    }

    pub(super) fn take(&mut self) -> Option<Outcome<T>> {
        self.cell.take()
    }

    pub(super) fn deadline(&self) -> Deadline {
        self.cell.deadline()
    }

    /// Times the task out if it is late. Without an outcome, returns when to poll again, for which `alarm` is asked.
    fn poll_with(
        &mut self,
        waker: &Waker,
        alarm: fn(Deadline, &Waker) -> Option<Alarm>,
    ) -> Result<Outcome<T>, Deadline> {
        while !self.is_finished() {
            let deadline = self.deadline();
            let mut expiry = deadline;
            if deadline.has_passed() {
                self.ticket().time_out();
                expiry = Deadline::Never;
            }
            if self.cell.subscribe(waker, alarm(expiry, waker)) {
                break;
            }
            // A deadline that was set just before the subscription has woken nobody.
            if self.deadline() == deadline {
                return Err(expiry);
            }
        }
        Ok(self.take().expect("the task has resolved"))
    }

    fn wait(&mut self, deadline: Deadline, on_cancel: OnCancel) -> Option<Outcome<T>> {
        spin(YIELDS, |_| {
            (self.is_finished() || deadline.has_passed()).then_some(())
        });
        self.take()
            .or_else(|| with_spare(deadline, || self.sleep(deadline, on_cancel)))
    }

    fn sleep(&mut self, deadline: Deadline, on_cancel: OnCancel) -> Option<Outcome<T>> {
        let mut polled = Err(Deadline::Never);
        while let Err(expiry) = polled {
            let has_news = on_cancel.block_on(deadline.min(expiry), |waker| {
                polled = self.poll_with(waker, |_, _| None);
                (polled.as_ref().err() != Some(&expiry)).then_some(())
            });
            if has_news.is_none() && (deadline.has_passed() || on_cancel.ends_wait()) {
                break;
            }
        }
        polled.ok()
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    /// # Panics
    /// If the handle has already yielded its result.
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = self.poll_with(context.waker(), Alarm::set);
        outcome.map_or(Poll::Pending, |outcome| {
            Poll::Ready(outcome.map_err(TaskError::from))
        })
    }
}

impl<T> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        if self.cancels_on_drop && !self.is_finished() {
            self.cancel();
        }
        self.cell.release();
    }
}

// No user code runs while a cell is half changed, so a panic cannot leave it so.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}

/// Cancels one task. It comes from [`TaskHandle::canceller`], and can be cloned and sent anywhere.
///
/// ```
/// use forkpool::{Executor, TaskError, executors};
/// use std::time::Duration;
///
/// let (pool, timer) = (executors::single(), executors::scheduled(1));
/// let endless = pool.submit(|| forkpool::sleep(Duration::MAX))?;
/// let canceller = endless.canceller();
/// timer.schedule(Duration::from_millis(5), move || canceller.cancel())?;
/// assert!(matches!(endless.join(), Err(TaskError::Cancelled)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Canceller(Ticket);

impl Canceller {
    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancellation {
        self.0.cancel()
    }
}

impl UnwindSafe for Canceller {}
impl RefUnwindSafe for Canceller {}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}
