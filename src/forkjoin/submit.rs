//! The fork-join pool as an [`Executor`]: tasks that have handles, and shutdown.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::group::Group;
use super::pool::ThreadPool;
use crate::clock::Deadline;
use crate::context::Stoppable;
use crate::job::{Class, Work};
use crate::monitor::Monitor;
use crate::runtime::{self, Barred, Job, Registry, Worker};
use crate::stats::{RunState, Stats};
use crate::task::{Applicant, Entrance, Executor, Fate, Home, Host, Line, Places, Ran};
use crate::task::{RejectReason, Rejected, Task, Ticket, waiting_methods};

struct Submitted(Task);

impl Work<Worker> for Submitted {
    const CLASS: Class = Class::Detached;

    #[inline]
    fn run(self, worker: &Worker) {
        let registry = &worker.registry;
        registry.free_room(self.0.ticket());
        if registry.lifecycle.stop_signal().is_raised() {
            return self.discard();
        }
        let run = || self.0.run_on(&Host::of(&registry.lifecycle));
        match runtime::adopt(&registry.root_context(), run) {
            Ran::Skipped => _ = registry.tombstones.fetch_sub(1, Relaxed),
            Ran::Late => {}
            // There is no timer here, so a periodic task ends after one run.
            Ran::Completed | Ran::Again(..) => worker.slot().counters.completed.increment(),
        }
    }

    fn discard(self) {
        self.0.abandon(Fate::ShutDown);
    }

    fn is_tombstone(&self) -> bool {
        self.0.ticket().is_some_and(|ticket| !ticket.is_unstarted())
    }
}

impl Registry {
    fn submit(&self, task: Task) -> Result<(), Rejected> {
        if task.is_inherited() {
            return Err(Rejected::new(task, RejectReason::Inherited));
        }
        let task = task.stamped(self.lifecycle.monitor());
        Worker::with_current_in(self, |worker| {
            if let Some(worker) = worker {
                return self.admit(task, Some(worker));
            }
            let _pass = match self.try_enter() {
                Ok(pass) => pass,
                Err(Barred::ShutDown) => return Err(Rejected::new(task, RejectReason::ShutDown)),
                Err(Barred::Inherited) => return Err(Rejected::new(task, RejectReason::Inherited)),
            };
            if let Err(cause) = self.lifecycle.ensure_staffed() {
                return Err(Rejected::no_thread(task, Some(cause)));
            }
            self.admit(task, None)
        })
    }

    /// If there is room, queues the task's job, unless the task has been cancelled.
    #[inline]
    fn admit(&self, task: Task, submitter: Option<&Worker>) -> Result<(), Rejected> {
        let (home, count) = (self.lifecycle.weak_source(), || {
            _ = self.submitted.fetch_add(1, Relaxed)
        });
        let queue = |task| self.queue_task(Job::owned(Submitted(task)), submitter);
        // After `shutdown_now` tasks are dropped with their places, so nobody may wait for one.
        if let Some(places) = self
            .places()
            .filter(|_| !self.lifecycle.stop_signal().is_raised())
        {
            return places.admit(task, home, count, queue);
        }
        count();
        if task.attach(home) {
            queue(task);
        }
        Ok(())
    }

    #[inline]
    fn places(&self) -> Option<&Places> {
        self.queue_bound.get()?.as_any().downcast_ref()
    }

    /// For a task that starts or is cancelled.
    #[inline]
    fn free_room(&self, ticket: Option<&Ticket>) {
        self.places().inspect(|places| places.release(ticket));
    }
}

impl Entrance for &Registry {
    #[inline]
    fn offer(&self, task: Task) -> Result<(), Rejected> {
        (self.submit(task)).map(|()| self.lifecycle.work_if_unstaffed())
    }

    fn with_line<R>(&self, change: impl FnOnce(&mut Line) -> R) -> Option<R> {
        let places = self.places().filter(|_| !self.lifecycle.is_inherited())?;
        Some(places.with_line(change))
    }

    fn workers_if_own(&self) -> Option<usize> {
        let config = self.lifecycle.config();
        Worker::with_current_in(self, |worker| worker.map(|_| config.slots + config.spares))
    }

    fn accept_expired(&self, task: Task) {
        self.submitted.fetch_add(1, Relaxed);
        task.attach(self.lifecycle.weak_source());
    }

    fn count_rejection(&self) {
        self.rejected.fetch_add(1, Relaxed);
    }
}

impl Group {
    fn applicant(&self, task: Task) -> Applicant<&Registry> {
        Applicant::new(&self.workers.registry, task)
    }

    waiting_methods!(
        "let pool = forkpool::ThreadPool::builder().build()?.group().max_workers(1).max_queued(1).build()?;"
    );
}

impl Home for Registry {
    fn withdraw(&self, ticket: &Ticket) {
        self.free_room(Some(ticket));
        self.tombstones.fetch_add(1, Relaxed);
    }

    fn monitor(&self) -> &Monitor {
        self.lifecycle.monitor()
    }

    fn joined(&self, ticket: &Ticket) {
        Worker::with_current_in(self, |worker| {
            let Some(worker) = worker.filter(|_| !self.lifecycle.stop_signal().is_raised()) else {
                return;
            };
            if ticket.run_inline(&Host::of(&self.lifecycle)) {
                worker.slot().counters.completed.increment();
            }
        });
    }
}

impl Executor for ThreadPool {
    fn execute_task(&self, task: Task) -> Result<(), Rejected> {
        let registry = &*self.registry;
        (registry.offer(task)).inspect_err(|_| registry.count_rejection())
    }

    fn stats(&self) -> Stats {
        self.registry.groups.stats()
    }

    fn run_state(&self) -> RunState {
        self.registry.groups.run_state()
    }

    /// Refuses work from outside. The pool's own tasks may still fork and submit, until none is left. This,
    /// `shutdown_now` and the two waits cover the pool's [groups](crate::Group#shutdown).
    fn shutdown(&self) {
        self.registry.groups.shut_down(RunState::ShuttingDown);
    }

    /// Drops the spawned and submitted tasks that have not started, and so returns none. The halves of a
    /// `join` and scoped tasks still run, since their callers wait for them.
    fn shutdown_now(&self) -> Vec<Task> {
        self.registry.groups.shut_down(RunState::Stopping);
        Vec::new()
    }

    fn await_termination(&self, timeout: Duration) -> bool {
        self.registry
            .groups
            .await_termination(Deadline::after(timeout))
    }

    fn await_idle(&self, timeout: Duration) -> bool {
        self.registry.groups.await_idle(Deadline::after(timeout))
    }
}
