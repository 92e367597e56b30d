//! From shutdown to termination, and waiting for a pool to reach a state.

use super::state::Ending;
use super::{Drain, Lifecycle, Locked, Pending, Source};
use crate::clock::Deadline;
use crate::stats::RunState;

impl<S: Source> Locked<'_, S> {
    /// Advances the state to `ShuttingDown` or `Stopping`. Once the source has dealt with its queue and
    /// unlocked, it calls [`after_shutdown`](Lifecycle::after_shutdown).
    pub(crate) fn shut_down(&mut self, run_state: RunState) {
        self.update(|state| state.run_state = state.run_state.max(run_state));
    }

    /// Says whether the pool is shut down and has no work left, and if so sends the idle workers home.
    pub(super) fn close_if_drained(&mut self) -> bool {
        let state = self.state();
        let may_fork =
            S::DRAIN == Drain::Together && state.ending == Ending::NotYet && !state.all_idle();
        let drained = state.run_state != RunState::Running
            && !may_fork
            && !state.is_held_open
            && self.pending() == Pending::Nothing;
        if drained {
            self.update(|state| state.ending = state.ending.max(Ending::Closed));
            self.unpark_idle();
        }
        drained
    }

    fn has_job(&self) -> bool {
        match self.pending() {
            Pending::Nothing | Pending::Expected => false,
            Pending::At(due) => due <= self.lifecycle().config.clock.now(),
            Pending::Ready(_) | Pending::Promised => true,
        }
    }
}

impl<S: Source> Lifecycle<S> {
    pub(crate) fn after_shutdown(&self) {
        let state = self.lock().state().run_state;
        event!(self, ?state, "pool shut down");
        if state == RunState::Stopping {
            self.stop.raise();
        }
        self.reconsider();
    }

    /// Checks whether the pool has become idle or can end. For whoever removes work other than by
    /// running it. May run the termination hook.
    pub(crate) fn reconsider(&self) {
        let mut locked = self.lock();
        locked.wake_observers();
        let closed = locked.close_if_drained();
        if !closed || locked.state().present() > 0 || locked.state().ending != Ending::Closed {
            return;
        }
        locked.update(|state| state.ending = Ending::Left);
        drop(locked);
        if let Some(hook) = &self.config.on_terminated {
            self.as_own_thread(|| self.panics.contain(hook));
        }
        self.config.starter.release();
        event!(self, "pool terminated");
        self.source().after_last_worker();
        self.termination.workers_have_left();
    }

    /// A pool has terminated only when its groups have too.
    pub(crate) fn run_state(&self) -> RunState {
        match self.await_termination(Deadline::now()) {
            true => RunState::Terminated,
            false => self.lock().state().run_state,
        }
    }

    /// Returns `false` at once on the threads of the pool and its groups, which would wait for themselves.
    pub(crate) fn await_termination(&self, deadline: Deadline) -> bool {
        self.is_inherited() || !self.is_own_thread() && self.termination.reaper.reap(deadline)
    }

    /// Waits until no job waits or runs. Returns `false` at once where `await_termination` does.
    pub(crate) fn await_idle(&self, deadline: Deadline) -> bool {
        let idle = || Some(self.lock()).filter(|pool| pool.state().all_idle() && !pool.has_job());
        self.is_inherited()
            || !self.is_own_thread() && self.observers.wait_for(deadline, idle).is_some()
    }
}
