//! Submissions that wait for room, for threads and futures alike, on executors and groups alike.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::line::{Line, Turn};
use super::wait::with_spare;
use super::{Alarm, RejectReason, Rejected, Task, Ticket, block_on};
use crate::clock::Deadline;

/// The way into a pool whose queue may be full.
pub(crate) trait Entrance {
    /// One attempt, without a rejection policy and without counting a refusal.
    fn offer(&self, task: Task) -> Result<(), Rejected>;

    /// Changes the line under its lock, and then wakes [whoever is next](Line::next_to_wake). `None` if there is no
    /// line, as in a forked child.
    fn with_line<R>(&self, change: impl FnOnce(&mut Line) -> R) -> Option<R>;

    /// How many threads could make room, if the caller is one of them.
    fn workers_if_own(&self) -> Option<usize>;

    /// Counts a task as submitted, and attaches it, which counts its fate. Its closure is gone, so it needs no place.
    fn accept_expired(&self, task: Task);

    fn count_rejection(&self);
}

/// One submission. Whether it ends well or is given up, the next in line gets its chance.
pub(crate) struct Applicant<E: Entrance> {
    entrance: E,
    task: Option<Task>,
    /// Read once, since a task that its handle has timed out no longer tells.
    task_deadline: Deadline,
    /// Drawn at the first refusal and kept, so that losing a race does not cost the place in line.
    turn: Option<Turn>,
    /// When to try again even without a wake-up.
    retry_at: Deadline,
    /// Whether the line counts the caller as a worker that waits for the others.
    is_stalled: bool,
}

type Answer = Result<(), Rejected>;

impl<E: Entrance> Applicant<E> {
    pub(crate) fn new(entrance: E, task: Task) -> Self {
        Self {
            entrance,
            task_deadline: (task.expiring()).map_or(Deadline::Never, Ticket::deadline),
            task: Some(task),
            turn: None,
            retry_at: Deadline::Never,
            is_stalled: false,
        }
    }

    /// Waits for room for `timeout` at most, and counts a refusal.
    pub(crate) fn submit(mut self, timeout: Duration) -> Answer {
        let deadline = self.patience(timeout);
        let answer = self.wait(deadline);
        answer.inspect_err(|_| self.entrance.count_rejection())
    }

    pub(crate) async fn submit_async(mut self) -> Answer {
        let mut alarm = None;
        let answer = poll_fn(|context| {
            let Some(answer) = self.poll(context.waker()) else {
                alarm = Alarm::set(self.retry_at, context.waker());
                return Poll::Pending;
            };
            Poll::Ready(answer)
        });
        let answer = answer.await;
        answer.inspect_err(|_| self.entrance.count_rejection())
    }

    /// How long the caller may wait. If every worker waited for the others, none would ever go on.
    pub(crate) fn patience(&mut self, timeout: Duration) -> Deadline {
        let deadline = Deadline::after(timeout);
        let is_endless = deadline == Deadline::Never;
        let Some(workers) = is_endless.then(|| self.entrance.workers_if_own()).flatten() else {
            return deadline;
        };
        self.entrance.with_line(|line| {
            self.is_stalled = line.stalled + 1 < workers;
            line.stalled += usize::from(self.is_stalled);
        });
        match self.is_stalled {
            true => deadline,
            false => Deadline::after(Duration::ZERO),
        }
    }

    pub(crate) fn wait(&mut self, deadline: Deadline) -> Answer {
        let answer = (self.apply()).or_else(|| with_spare(deadline, || self.sleep(deadline)));
        self.leave_line();
        answer.unwrap_or_else(|| Err(Rejected::new(self.take_task(), RejectReason::Full)))
    }

    /// `None` once the deadline has passed.
    fn sleep(&mut self, deadline: Deadline) -> Option<Answer> {
        let mut answer = None;
        while answer.is_none() && !deadline.has_passed() {
            let retry_at = self.retry_at;
            block_on(deadline.min(retry_at), |waker| {
                answer = self.poll(waker);
                (answer.is_some() || self.retry_at != retry_at).then_some(())
            });
        }
        answer
    }

    fn poll(&mut self, waker: &Waker) -> Option<Answer> {
        self.apply().or_else(|| {
            let mut waker = Some(waker.clone());
            let wakes_at = self.entrance.with_line(|line| {
                let turn = *self.turn.get_or_insert_with(|| line.draw_turn());
                line.enlist(turn, &mut waker)
            });
            self.retry_at = wakes_at.unwrap_or(Deadline::Never).min(self.task_deadline);
            // A shutdown since the refusal has woken only those who were in line.
            self.apply()
        })
    }

    /// `None` if the pool is full, and the task is still wanted.
    fn apply(&mut self) -> Option<Answer> {
        let task = self.take_task();
        let task = match self.entrance.offer(task) {
            Err(rejected) if rejected.reason() == RejectReason::Full => rejected.into_task(),
            answer => return Some(answer),
        };
        if !self.task_deadline.has_passed() {
            self.task = Some(task);
            return None;
        }
        task.ticket().inspect(|ticket| ticket.time_out());
        self.entrance.accept_expired(task);
        Some(Ok(()))
    }

    fn take_task(&mut self) -> Task {
        (self.task.take()).expect("an applicant keeps its task until it has an answer")
    }

    fn leave_line(&mut self) {
        if let Some(turn) = self.turn.take() {
            self.entrance.with_line(|line| line.leave(turn));
        }
    }
}

impl<E: Entrance> Drop for Applicant<E> {
    fn drop(&mut self) {
        if self.is_stalled {
            self.entrance.with_line(|line| line.stalled -= 1);
        }
        self.leave_line();
    }
}

/// The submissions that wait for room, for a type with a method `applicant(&self, Task)`. `$pool` is code for the
/// examples, which makes a pool with one worker and room for one task.
macro_rules! waiting_methods {
    ($pool:literal) => {
        /// Submits a task, and waits for room if the queue is full. It is never discarded, or run by the caller.
        /// A fork-join worker that has to wait gets a spare, as in [`blocking`](crate::blocking).
        ///
        /// The wait also ends at the task's [deadline](crate::Task::deadline). The task then counts as submitted,
        /// and its handle yields [`TimedOut`](crate::TaskError::TimedOut).
        ///
        /// # Errors
        /// After a shutdown, before or during the wait, or if a thread that is needed cannot be started. Also
        /// if the queue is full and the caller is the last of its threads that is not waiting in this way, since room would
        /// never come.
        ///
        /// # Examples
        /// ```
        #[doc = $pool]
        /// for n in 0..100 {
        ///     pool.execute_waiting(move || println!("{n}"))?;
        /// }
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        pub fn execute_waiting(
            &self,
            task: impl Into<$crate::task::Task>,
        ) -> Result<(), $crate::task::Rejected> {
            self.execute_timeout(task, std::time::Duration::MAX)
        }

        /// Like [`execute_waiting`](Self::execute_waiting), but waits for `timeout` at most, and gets no spare.
        ///
        /// # Errors
        /// As for `execute_waiting`, and with [`Full`](crate::RejectReason::Full) if the time runs out.
        ///
        /// # Examples
        /// ```
        /// use forkpool::RejectReason;
        /// use std::time::Duration;
        ///
        #[doc = $pool]
        /// let busy = pool.submit_waiting(|| forkpool::sleep(Duration::MAX))?;
        /// pool.execute_waiting(|| {})?;
        /// let rejected = pool.execute_timeout(|| {}, Duration::from_millis(1)).unwrap_err();
        /// assert_eq!(rejected.reason(), RejectReason::Full);
        /// busy.cancel();
        /// pool.execute_timeout(rejected.into_task(), Duration::from_secs(60))?;
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        pub fn execute_timeout(
            &self,
            task: impl Into<$crate::task::Task>,
            timeout: std::time::Duration,
        ) -> Result<(), $crate::task::Rejected> {
            self.applicant(task.into()).submit(timeout)
        }

        /// Like [`execute_waiting`](Self::execute_waiting), for async code on any runtime. The future borrows
        /// `self`, and queues nothing until it is polled. Dropping it before it is ready drops the task.
        ///
        /// # Errors
        /// After a shutdown, before or during the wait, or if a thread that is needed cannot be started.
        pub fn execute_async(
            &self,
            task: impl Into<$crate::task::Task>,
        ) -> impl Future<Output = Result<(), $crate::task::Rejected>> + Send {
            // Converted at once, so that the future is `Send` whatever the task is made from.
            let task = task.into();
            async move { self.applicant(task).submit_async().await }
        }

        /// Like [`execute_waiting`](Self::execute_waiting), but returns a handle to the result of `f`.
        ///
        /// # Errors
        /// As for `execute_waiting`. The task in the error has no handle any more.
        pub fn submit_waiting<T: Send + 'static>(
            &self,
            f: impl FnOnce() -> T + Send + 'static,
        ) -> Result<$crate::task::TaskHandle<T>, $crate::task::Rejected> {
            self.submit_timeout(f, std::time::Duration::MAX)
        }

        /// Like [`execute_timeout`](Self::execute_timeout), but returns a handle to the result of `f`. The time-out
        /// is for the wait for room, not for the task.
        ///
        /// # Errors
        /// As for `execute_timeout`. The task in the error has no handle any more.
        pub fn submit_timeout<T: Send + 'static>(
            &self,
            f: impl FnOnce() -> T + Send + 'static,
            timeout: std::time::Duration,
        ) -> Result<$crate::task::TaskHandle<T>, $crate::task::Rejected> {
            let (task, handle) = $crate::task::Task::with_handle(f);
            self.execute_timeout(task, timeout).map(|()| handle)
        }

        /// Like [`execute_async`](Self::execute_async), but yields a handle to the result of `f`. Nothing is
        /// queued until the future is polled.
        ///
        /// # Errors
        /// As for `execute_async`. The task in the error has no handle any more.
        ///
        /// # Examples
        /// ```
        #[doc = $pool]
        /// tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        ///     let answer = pool.submit_async(|| 42).await?;
        ///     assert_eq!(answer.await?, 42);
        ///     Ok::<(), Box<dyn std::error::Error>>(())
        /// })?;
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        pub fn submit_async<T: Send + 'static>(
            &self,
            f: impl FnOnce() -> T + Send + 'static,
        ) -> impl Future<Output = Result<$crate::task::TaskHandle<T>, $crate::task::Rejected>> + Send {
            let (task, handle) = $crate::task::Task::with_handle(f);
            let admitted = self.execute_async(task);
            async move { admitted.await.map(|()| handle) }
        }
    };
}
pub(crate) use waiting_methods;
