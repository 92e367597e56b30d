//! Serving calls from outside while an isolated worker waits for another pool.
//!
//! That pool's workers may be isolated too, and waiting for this one. The waiter must not run their
//! calls, so it has a spare do it. The spare takes no other work, which could leave it stuck as well.

#![allow(unsafe_code)]

use super::job::{Class, Job, Work};
use super::worker::Worker;

struct ServeCalls;

impl Work for ServeCalls {
    const CLASS: Class = Class::Scoped;

    fn run(self, worker: &Worker) {
        while let Some(call) = worker.registry.lanes.take_relayed() {
            call.run(worker);
        }
    }
}

impl Worker {
    #[cold]
    pub(super) fn relay_calls(&self) {
        let registry = &self.registry;
        // SAFETY: there is no context to keep.
        let post =
            |slot, job| unsafe { registry.slots.get_or_create(slot).mailbox.post(job, None) };
        if !registry.workers.run_on_spare(Job::owned(ServeCalls), post) {
            self.slot().counters.spares_refused.increment();
        }
    }
}
