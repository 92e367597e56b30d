//! A pool that shares its cores with others: it reports its load, and is told its share.

use super::lock::Wake;
use super::slot_state::Count;
use super::{Lifecycle, Locked, Pending, Source};
use crate::stats::RunState;
use crate::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    /// Workers that are neither parked nor blocked.
    pub(crate) running: usize,
    pub(crate) threads: usize,
    pub(crate) max_workers: usize,
    /// Whether some thread is not idle, or a pool that is shut down has work left.
    pub(crate) is_busy: bool,
    /// Whether the share has refused a worker to a job.
    pub(crate) is_held_back: bool,
}

/// The answer to a report.
#[derive(Default)]
pub(crate) struct Terms {
    /// How many workers may run. `None` leaves that as it is.
    pub(crate) share: Option<usize>,
    /// What is left to do outside the pool's lock.
    pub(crate) follow_up: Option<Box<dyn FnOnce()>>,
}

impl<S: Source> Lifecycle<S> {
    /// Checks whether the share still holds work back. If the pool has stalled, one more worker may start a job.
    pub(crate) fn review_share(&self, has_stalled: bool) {
        let mut locked = self.lock();
        locked.update(|state| {
            if std::mem::take(&mut state.is_held_back) && has_stalled {
                // Until the next report.
                (state.share, state.has_grant) = (state.count(Count::Running) + 1, true);
            }
        });
        locked.look_again();
        locked.report();
    }

    /// Whether a further job would find no worker within the share. Only a hint.
    #[inline]
    pub(crate) fn is_share_full(&self) -> bool {
        self.idle.is_share_full.load(Relaxed) && self.idle_workers() == 0
    }

    /// Whether more workers run than the share allows. Only a hint.
    #[inline]
    pub(crate) fn is_beyond_share(&self) -> bool {
        self.idle.is_beyond_share.load(Relaxed)
    }
}

impl<S: Source> Locked<'_, S> {
    /// From now on the source hears of each change in the load.
    pub(crate) fn start_reporting(&mut self) {
        self.update(|state| _ = state.reported.get_or_insert_default());
    }

    /// Keeps a pool that has not been shut down yet from ending, or lets it end.
    pub(crate) fn hold_open(&mut self, holds: bool) {
        let may_hold = self.state().is_held_open || self.state().run_state == RunState::Running;
        self.update(|state| state.is_held_open = holds && may_hold);
    }

    fn load(&self) -> Load {
        let state = self.state();
        let has_work_left =
            || state.run_state != RunState::Running && self.pending() != Pending::Nothing;
        Load {
            running: state.count(Count::Running),
            threads: state.confirmed(),
            max_workers: state.limits.max,
            is_busy: state.present() > state.idle() || has_work_left(),
            is_held_back: state.is_held_back,
        }
    }

    /// Called once for each hold of the lock, so that the source sees no state that lasted only within the hold.
    #[inline(never)]
    pub(super) fn report_changes(&mut self) {
        while (self.state().reported).is_some_and(|reported| reported != self.load()) {
            self.report();
        }
    }

    /// Asks the source for new terms, even if the load is the same.
    pub(crate) fn report(&mut self) {
        let (Some(before), now) = (self.state().reported, self.load()) else {
            return;
        };
        let terms = self.lifecycle().source().report_load(before, now);
        let old_share = self.state().share;
        let share = match terms.share {
            // A share that leaves room for every regular worker does not limit the spares either.
            Some(share) if share >= now.max_workers => usize::MAX,
            share => share.unwrap_or(old_share),
        };
        self.update(|state| {
            (state.reported, state.share) = (Some(now), share);
            state.is_held_back &= !state.has_room();
        });
        if share > old_share {
            self.look_again();
        }
        if let Some(follow_up) = terms.follow_up {
            self.on_unlock(Wake::FollowUp(follow_up));
        }
    }
}
