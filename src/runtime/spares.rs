//! Spare workers in the place of a worker that blocks, or that may not run what another pool needs from its own.

#![allow(unsafe_code)]

use super::{Borrow, Caller, Job, Worker};
use crate::job::{Class, Work};
use crate::park::Parker;
use crate::unwind::OnDrop;

/// Has a spare run one caller's jobs. The spare takes no other job meanwhile, which could leave it stuck as well.
struct ServeCalls(Caller);

impl Work<Worker> for ServeCalls {
    const CLASS: Class = Class::Scoped;

    fn run(self, worker: &Worker) {
        worker.registry.lifecycle.as_visitor(worker.index(), || {
            while let Some(call) = worker.registry.injector.take_claimed(self.0) {
                worker.run(call);
            }
        });
    }
}

impl Worker {
    /// Runs `f`, while a spare may work in this worker's place.
    pub(crate) fn blocking<R>(&self, f: impl FnOnce() -> R) -> R {
        let _borrow = Borrow::new();
        self.flush_before_idle();
        let set_blocking = |is_blocking| {
            self.is_blocking.set(is_blocking);
            (self.registry.lifecycle).set_blocked(self.index(), is_blocking);
        };
        // One spare is enough, however deeply the calls nest.
        let _blocking = (!self.is_blocking.get()).then(|| {
            set_blocking(true);
            OnDrop(|| set_blocking(false))
        });
        self.registry.lifecycle.work_if_unstaffed();
        f()
    }

    /// Gets a spare for each caller that has none, since a call may block. At the cap, `parker` is woken to try again.
    pub(super) fn relay_calls(&self, parker: &Parker) {
        let registry = &self.registry;
        // SAFETY: there is no region to keep.
        let post =
            |slot, job| unsafe { registry.slots.get_or_create(slot).mailbox.post(job, None) };
        while let Some(caller) = registry.injector.claim_caller() {
            if !(registry.lifecycle).run_on_spare(Job::owned(ServeCalls(caller)), post, parker) {
                return registry.injector.release_caller(caller);
            }
        }
    }
}
