//! A caller from outside that takes an idle worker's place for the length of one call.
//!
//! The guest is that worker in every way, with its index, its queues and its mail. The worker's own thread sleeps on.

use super::slot_state::{Role, SlotState};
use super::{AttachUntil, Lifecycle, Source, Taker, WorkerState};
use crate::clock::Deadline;
use crate::park::Parker;

impl<S: Source> Lifecycle<S> {
    /// Runs `call`, which must not unwind, as one of the pool's workers. Says whether any was idle.
    pub(crate) fn run_as_guest(&self, call: impl FnOnce(&S::Local)) -> bool {
        let mut locked = self.lock();
        let slot = loop {
            if let Some(slot) = locked.state().free_regular() {
                break slot;
            }
            // A searcher still uses its queues, but parks at once when it sees this.
            self.idle.set_slot_wanted(true);
            if self.idle.searchers(Taker::BetweenJobs) == 0
                && !locked.state().expects_free_regular()
            {
                return false;
            }
            locked = locked.await_change(Deadline::Never);
        };
        let displaced = locked.state().slot(slot);
        locked.update(|pool| pool.assign(slot, Role::Guest));
        let parker = locked.update(|pool| pool.parkers[slot].take());
        drop(locked);
        let worker = WorkerState::new(slot, AttachUntil::Return);
        self.as_own_thread(|| self.source().attend(worker, call));
        // The child of a `fork()` inside the call goes on as the plain thread that it was.
        if !self.is_inherited() {
            self.put_back(slot, displaced, parker);
            self.work_if_unstaffed();
        }
        true
    }

    /// Gives `slot` back to its worker, and gets a worker to whatever the guest has left behind.
    fn put_back(&self, slot: usize, state: SlotState, parker: Option<Parker>) {
        let mut locked = self.lock();
        locked.update(|pool| {
            pool.change(slot, |slot| *slot = state);
            pool.parkers[slot] = parker;
        });
        if self.source().has_mail(slot) {
            locked.notify_slot(slot);
        } else if locked.state().is_beyond_limits(slot) {
            locked.unpark(slot);
        }
        locked.wake_observers();
        locked.look_again();
    }
}
