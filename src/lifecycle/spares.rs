//! Spare workers, which make up for workers that cannot take jobs for a while.

use super::slot_state::{Role, SlotState, Status};
use super::{Lifecycle, Source};
use crate::park::Parker;

impl<S: Source> Lifecycle<S> {
    /// While the worker of `slot` is blocked, a spare may work in its place.
    pub(crate) fn set_blocked(&self, slot: usize, is_blocked: bool) {
        if !self.is_inherited() {
            self.change_demand_for_spares(slot, |slot| slot.is_blocked = is_blocked);
        }
    }

    /// Runs `work` on a spare that stands in for no worker meanwhile.
    pub(crate) fn as_visitor(&self, slot: usize, work: impl FnOnce()) {
        let mut outer = Role::Worker;
        self.change_demand_for_spares(slot, |slot| {
            outer = std::mem::replace(&mut slot.role, Role::Visitor)
        });
        work();
        self.change_demand_for_spares(slot, |slot| slot.role = outer);
    }

    fn change_demand_for_spares(&self, slot: usize, change: impl FnOnce(&mut SlotState)) {
        let mut locked = self.lock();
        locked.update(|state| state.change(slot, change));
        locked.look_again();
    }

    /// Has a spare run `job`, and says whether one could be had. For a spare that is parked, `post` must queue the
    /// job as [its mail](Source::has_mail), under the lock. At the cap, `parker` is woken once a spare may be free.
    pub(crate) fn run_on_spare(
        &self,
        job: S::Job,
        post: impl FnOnce(usize, S::Job),
        parker: &Parker,
    ) -> bool {
        let mut locked = self.lock();
        match locked.state().free_spare() {
            Some(slot) if locked.state().slot(slot).status == Status::Vacant => {
                let reservation = locked.reserve_slot(slot);
                drop(locked);
                if self.launch(reservation, Some(job)).is_ok() {
                    return true;
                }
                locked = self.lock();
            }
            Some(slot) => {
                post(slot, job);
                locked.unpark(slot);
                return true;
            }
            None => self.observers.add(parker),
        }
        locked.update(|state| state.spares_refused += 1);
        false
    }
}
