//! The fork-join pool as an [`Executor`], and a group's submissions that wait for room.

use std::time::Duration;

use super::group::Group;
use super::pool::ThreadPool;
use crate::clock::Deadline;
use crate::runtime::Registry;
use crate::stats::{RunState, Stats};
use crate::task::{Applicant, Dump, Entrance, Executor, Receiver, Rejected, Task, waiting_methods};

impl Group {
    fn applicant(&self, task: Task) -> Applicant<&Registry> {
        Applicant::new(&self.workers.registry, task)
    }

    waiting_methods!(
        "let pool = forkpool::ThreadPool::builder().build()?.group().max_workers(1).max_queued(1).build()?;"
    );
}

impl Executor for ThreadPool {
    #[inline]
    fn execute(
        self: <&Self as Receiver>::Ref,
        f: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected>
    where
        Self: Sized,
    {
        (self.registry.try_execute(f)).or_else(|f| self.execute_task(Task::new(f)))
    }

    fn execute_task(&self, task: Task) -> Result<(), Rejected> {
        let registry = &*self.registry;
        (registry.offer(task)).inspect_err(|_| registry.count_rejection())
    }

    fn stats(&self) -> Stats {
        self.registry.groups.stats()
    }

    fn dump(&self) -> Dump {
        self.registry.dump()
    }

    fn run_state(&self) -> RunState {
        self.registry.lifecycle.run_state()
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
        (self.registry.lifecycle).await_termination(Deadline::after(timeout))
    }

    fn await_idle(&self, timeout: Duration) -> bool {
        self.registry.groups.await_idle(Deadline::after(timeout))
    }
}
