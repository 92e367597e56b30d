//! Submissions that wait: for room, or for a worker to take the task.

use std::task::Waker;
use std::time::Duration;

use super::ThreadPoolExecutor;
use super::admission::{Manner, Request};
use super::intake::Transfer;
use super::storage::End;
use crate::stats::RunState;
use crate::task::{Applicant, Entrance, Fate, Line, RejectReason, Rejected, Task, Ticket};
use crate::task::{block_on, waiting_methods, with_spare};

/// An executor, with the request of one task.
struct Application<'a> {
    pool: &'a ThreadPoolExecutor,
    request: Request,
}

impl Entrance for Application<'_> {
    fn offer(&self, task: Task) -> Result<(), Rejected> {
        self.pool.admit(task, self.request)
    }

    fn with_line<R>(&self, change: impl FnOnce(&mut Line) -> R) -> Option<R> {
        let mut locked = self.pool.dispatcher.lock_if_ours()?;
        let result = change(&mut locked.guarded.backlog.line);
        self.pool.dispatcher.unlock(locked);
        Some(result)
    }

    fn workers_if_own(&self) -> Option<usize> {
        let pool = &self.pool.dispatcher;
        let locked = pool.is_own_worker().then(|| pool.lock_if_ours())??;
        Some(locked.state().threads())
    }

    fn accept_expired(&self, task: Task) {
        let lifecycle = &self.pool.dispatcher.lifecycle;
        lifecycle.lock().guarded.submitted += 1;
        task.attach(&lifecycle.source);
    }

    fn count_rejection(&self) {
        self.pool.dispatcher.count_rejection();
    }
}

impl ThreadPoolExecutor {
    fn applicant(&self, task: Task) -> Applicant<Application<'_>> {
        self.applicant_in(Manner::Ordinary, task)
    }

    fn applicant_in(&self, manner: Manner, task: Task) -> Applicant<Application<'_>> {
        let (pool, request) = (self, self.request(&task, End::Back, manner));
        Applicant::new(Application { pool, request }, task)
    }

    waiting_methods!(
        "let pool = forkpool::ThreadPoolExecutor::builder().core_threads(1).queue(forkpool::Queue::bounded(1)).build()?;"
    );

    /// Submits a task, and returns once a worker has taken it, after those ahead of it in the queue. It
    /// also returns if the task is cancelled first, or reaches its deadline. The rejection policy plays no part.
    ///
    /// # Errors
    /// As for [`execute_waiting`](Self::execute_waiting), and if the task is displaced from the queue.
    /// The task has then left the pool.
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, executors};
    ///
    /// let pool = executors::single();
    /// pool.execute(|| {})?;
    /// pool.transfer(|| {})?;
    /// assert_eq!(pool.stats().queued, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn transfer(&self, task: impl Into<Task>) -> Result<(), Rejected> {
        self.transfer_timeout(task, Duration::MAX)
    }

    /// Like [`transfer`](Self::transfer), but waits for `timeout` at most. With zero, it succeeds only if
    /// there is a worker for the task right now.
    ///
    /// # Errors
    /// As for `transfer`, and with [`RejectReason::Full`] if the time runs out.
    ///
    /// # Examples
    /// ```
    /// use forkpool::{Executor, RejectReason, executors};
    /// use std::time::Duration;
    ///
    /// let pool = executors::single();
    /// let busy = pool.submit(|| forkpool::sleep(Duration::MAX))?;
    /// let rejected = pool.transfer_timeout(|| {}, Duration::from_millis(1)).unwrap_err();
    /// assert_eq!((rejected.reason(), pool.stats().queued), (RejectReason::Full, 0));
    /// busy.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn transfer_timeout(
        &self,
        task: impl Into<Task>,
        timeout: Duration,
    ) -> Result<(), Rejected> {
        let (task, ticket) = task.into().ticketed();
        let expiry = ticket.deadline();
        let mut applicant = self.applicant_in(Manner::Transfer, task);
        let deadline = applicant.patience(timeout);
        let Some(mut locked) = self.dispatcher.lock_if_ours() else {
            return self.counted(applicant.wait(deadline));
        };
        // Enlisted first, so that the task comes back here however soon it is put out.
        let transfer = Transfer {
            ticket: ticket.clone(),
            waker: None,
            returned: None,
        };
        locked.guarded.backlog.transfers.push(transfer);
        drop(locked);
        let admitted = applicant.wait(deadline);
        if admitted.is_ok() && ticket.is_listed() {
            let poll = |waker: &Waker| self.is_decided(&ticket, waker).then_some(());
            let decided = with_spare(deadline, || block_on(deadline.min(expiry), poll));
            if decided.is_none() && expiry.has_passed() {
                ticket.time_out();
            }
        }
        self.counted(self.end_transfer(&ticket).and(admitted))
    }

    fn is_decided(&self, ticket: &Ticket, waker: &Waker) -> bool {
        let mut locked = self.dispatcher.lifecycle.lock();
        let transfers = &mut locked.guarded.backlog.transfers;
        if let Some(transfer) = transfers
            .iter_mut()
            .find(|transfer| transfer.ticket == *ticket)
        {
            transfer.waker = Some(waker.clone());
        }
        !ticket.is_listed() || locked.state().run_state != RunState::Running
    }

    /// Takes the task back, unless a worker has it.
    fn end_transfer(&self, ticket: &Ticket) -> Result<(), Rejected> {
        let pool = &self.dispatcher;
        let mut locked = pool.lifecycle.lock();
        let closed = locked.state().run_state != RunState::Running;
        let intake = &mut locked.guarded.backlog;
        let position = intake
            .transfers
            .iter()
            .position(|transfer| transfer.ticket == *ticket);
        let mut returned =
            position.and_then(|position| intake.transfers.swap_remove(position).returned);
        if returned.is_none() && ticket.is_listed() {
            let reason = if closed {
                RejectReason::ShutDown
            } else {
                RejectReason::Full
            };
            let task = intake
                .queue
                .remove(Fate::Discarded, |task| ticket.is_for(task))
                .pop();
            returned = task.map(|task| (task, reason));
        }
        pool.unlock(locked);
        if closed {
            pool.lifecycle.reconsider();
        }
        returned.map_or(Ok(()), |(task, reason)| Err(Rejected::new(task, reason)))
    }

    fn counted(&self, answer: Result<(), Rejected>) -> Result<(), Rejected> {
        answer.inspect_err(|_| self.dispatcher.count_rejection())
    }
}
