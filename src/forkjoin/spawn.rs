//! `spawn`: tasks that nobody waits for.

use super::global;
use crate::clock::Instant;
use crate::context::Stoppable;
use crate::job::{Class, Work};
use crate::runtime::{self, Job, Registry, SpawnOrder, Worker};
use crate::task::Host;
use crate::trace;
use crate::unwind::PanicSink;

/// Runs `task` in the current pool, or in the global pool if called outside one, and does not wait.
///
/// A worker runs its own spawned tasks newest first, unless the pool's [`SpawnOrder`] says otherwise.
/// Others take them oldest first. A panic goes to the pool's
/// [panic handler](crate::ThreadPoolBuilder::panic_handler). Without one it aborts the process, as on rayon, since
/// nobody would learn that the task's work is missing. [`execute`](crate::Executor::execute) prints it instead.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// forkpool::spawn(move || sender.send(6 * 7).unwrap());
/// assert_eq!(receiver.recv(), Ok(42));
/// ```
pub fn spawn<F>(task: F)
where
    F: FnOnce() + Send + 'static,
{
    global::with_current_registry(|registry| registry.spawn(registry.settings.spawn_order, task));
}

/// Like [`spawn`], but the tasks that one thread spawns this way start oldest first.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// forkpool::spawn_fifo(move || sender.send(6 * 7).unwrap());
/// assert_eq!(receiver.recv(), Ok(42));
/// ```
pub fn spawn_fifo<F>(task: F)
where
    F: FnOnce() + Send + 'static,
{
    global::with_current_registry(|registry| registry.spawn(SpawnOrder::Fifo, task));
}

pub(super) struct Spawned<F>(pub(super) F);

impl<F: FnOnce() + Send> Work<Worker> for Spawned<F> {
    const CLASS: Class = Class::Detached;

    #[inline]
    fn run(self, worker: &Worker) {
        let registry = &worker.registry;
        if registry.lifecycle.stop.is_raised() {
            return self.discard();
        }
        let report = |panics: &PanicSink, payload| {
            registry.lifecycle.abort_if_inherited();
            panics.report_or_abort(payload);
        };
        let run = || Host::of(&registry.lifecycle).run_reporting(self.0, report);
        runtime::adopt(&registry.root_context(), run);
        worker.slot().counters.spawned.add(1);
    }
}

impl Registry {
    #[inline]
    pub(super) fn spawn(&self, order: SpawnOrder, task: impl FnOnce() + Send + 'static) {
        let span = trace::carry();
        let task = move || span.in_scope(task);
        if self.lifecycle.monitor.options.measures_time {
            self.queue_measured(order, Box::new(task));
        } else {
            self.queue(order, task);
        }
    }

    /// It takes a box, so that there is one copy of it for all closures.
    #[cold]
    fn queue_measured(&self, order: SpawnOrder, task: Box<dyn FnOnce() + Send>) {
        let queued_at = Instant::now();
        self.queue(order, move || {
            global::with_current_registry(|own| own.lifecycle.monitor.add_queue_wait(queued_at));
            task();
        });
    }

    #[inline]
    fn queue(&self, order: SpawnOrder, task: impl FnOnce() + Send + 'static) {
        Worker::with_current_in(self, |worker| match worker {
            Some(worker) => worker.push(order, Job::owned(Spawned(task))),
            None => {
                let _pass = self.enter();
                self.inject(Job::owned(Spawned(task)));
            }
        });
        self.lifecycle.work_if_unstaffed();
    }
}
