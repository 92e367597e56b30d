//! A fork-join pool or group as the home of submitted tasks.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use super::{Dump, Entrance, Fate, Home, Host, Line, Places, Ran};
use super::{RejectReason, Rejected, Task, Ticket};
use crate::context::Stoppable;
use crate::job::{Class, Work};
use crate::monitor::Monitor;
use crate::runtime::{self, Job, Member, Registry, Submitter, Worker};
use crate::trace;

struct Submitted(Task);

impl Work<Worker> for Submitted {
    const CLASS: Class = Class::Detached;

    #[inline]
    fn run(self, worker: &Worker) {
        let registry = &worker.registry;
        registry.free_room(self.0.ticket());
        if registry.lifecycle.stop.is_raised() {
            return self.discard();
        }
        let run = || self.0.run_on(&Host::of(&registry.lifecycle));
        match runtime::adopt(&registry.root_context(), run) {
            Ran::Skipped => _ = registry.tombstones.fetch_sub(1, Relaxed),
            Ran::Late => {}
            // There is no timer here, so a periodic task ends after one run.
            Ran::Completed | Ran::Again(..) => worker.slot().counters.completed.add(1),
        }
    }

    fn discard(self) {
        self.0.abandon(Fate::ShutDown);
    }

    fn is_tombstone(&self) -> bool {
        self.0.ticket().is_some_and(|ticket| !ticket.is_unstarted())
    }
}

/// A closure from `execute`, which needs no allocation if it is small.
struct Executed<F>(F);

impl<F: FnOnce() + Send> Work<Worker> for Executed<F> {
    const CLASS: Class = Class::Detached;

    #[inline]
    fn run(self, worker: &Worker) {
        let registry = &worker.registry;
        if registry.lifecycle.stop.is_raised() {
            return self.discard();
        }
        let run = || Host::of(&registry.lifecycle).run_plain(self.0);
        runtime::adopt(&registry.root_context(), run);
        worker.slot().counters.completed.add(1);
    }
}

#[inline]
fn submitter_for(worker: Option<&Worker>) -> Submitter {
    worker.map_or(Submitter::Outside, Worker::as_submitter)
}

impl Registry {
    /// Queues `f` as a task, or gives it back if that may take a whole [`Task`]: to be refused, counted or timed.
    #[inline]
    pub(crate) fn try_execute<F: FnOnce() + Send + 'static>(&self, f: F) -> Result<(), F> {
        if self.queue_bound.is_some() || self.lifecycle.monitor.options.measures_time {
            return Err(f);
        }
        Worker::with_current_in(self, |worker| {
            let pass = worker
                .is_none()
                .then(|| self.try_enter().ok_or(()))
                .transpose();
            if pass.is_err() || self.lifecycle.may_lack_workers() {
                return Err(f);
            }
            let span = trace::carry();
            self.queue_task(
                Job::owned(Executed(move || span.in_scope(f))),
                submitter_for(worker),
            );
            self.lifecycle.work_if_unstaffed();
            Ok(())
        })
    }

    fn submit(&self, task: Task) -> Result<(), Rejected> {
        if task.is_inherited() {
            return Err(Rejected::new(task, RejectReason::Inherited));
        }
        let task = task.stamped(&self.lifecycle.monitor);
        Worker::with_current_in(self, |worker| {
            if let Some(worker) = worker {
                return self.admit(task, Some(worker));
            }
            let Some(_pass) = self.try_enter() else {
                let reason = match self.lifecycle.is_inherited() {
                    true => RejectReason::Inherited,
                    false => RejectReason::ShutDown,
                };
                return Err(Rejected::new(task, reason));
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
        let home = &self.lifecycle.source;
        let accept = |task: Option<Task>| match task {
            Some(task) => self.queue_task(Job::owned(Submitted(task)), submitter_for(submitter)),
            None => _ = self.unqueued.fetch_add(1, Relaxed),
        };
        // After `shutdown_now` tasks are dropped with their places, so nobody may wait for one.
        let is_stopping = || self.lifecycle.stop.is_raised();
        if let Some(places) = self.places().filter(|_| !is_stopping()) {
            return places.admit(task, home, accept);
        }
        accept(task.attach(home).then_some(task));
        Ok(())
    }

    pub(crate) fn dump(&self) -> Dump {
        Dump::of(&self.lifecycle, |dump| {
            dump.priority = self.groups.priority;
            dump.queued = self.own_stats().queued;
            self.places().inspect(|places| places.describe(dump));
            dump.groups = Vec::from_iter(self.groups.list().iter().map(|group| group.dump()));
            (dump.groups).sort_by_cached_key(|group| (Reverse(group.priority), group.name.clone()));
        })
    }

    #[inline]
    fn places(&self) -> Option<&Places> {
        self.queue_bound.as_ref()?.as_any().downcast_ref()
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
        let answer = self.submit(task);
        // Also after a refusal: other callers may have counted on the thread that failed to start.
        if !self.lifecycle.is_inherited() {
            self.lifecycle.work_if_unstaffed();
        }
        answer
    }

    fn with_line<R>(&self, change: impl FnOnce(&mut Line) -> R) -> Option<R> {
        let places = self.places().filter(|_| !self.lifecycle.is_inherited())?;
        Some(places.with_line(change))
    }

    fn workers_if_own(&self) -> Option<usize> {
        let config = &self.lifecycle.config;
        Worker::with_current_in(self, |worker| worker.map(|_| config.slots + config.spares))
    }

    fn accept_expired(&self, task: Task) {
        self.unqueued.fetch_add(1, Relaxed);
        task.attach(&self.lifecycle.source);
    }

    fn count_rejection(&self) {
        self.rejected.fetch_add(1, Relaxed);
    }
}

impl Home for Registry {
    fn withdraw(&self, ticket: &Ticket) {
        self.free_room(Some(ticket));
        self.tombstones.fetch_add(1, Relaxed);
    }

    fn monitor(&self) -> &Monitor {
        &self.lifecycle.monitor
    }

    fn joined(&self, ticket: &Ticket) {
        Worker::with_current_in(self, |worker| {
            let Some(worker) = worker.filter(|_| !self.lifecycle.stop.is_raised()) else {
                return;
            };
            if ticket.run_inline(&Host::of(&self.lifecycle)) {
                worker.slot().counters.completed.add(1);
            }
        });
    }
}
