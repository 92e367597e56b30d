//! From shutdown to termination, and waiting for a pool to reach a state.

use super::state::Ending;
use super::termination::Terminated;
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
        let may_fork = self.lifecycle().config.drain == Drain::Together
            && state.ending == Ending::NotYet
            && !state.all_idle();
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
            Pending::At(due) => due <= self.lifecycle().clock().now(),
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
        locked.update(|state| state.ending = Ending::LastHook);
        drop(locked);
        if let Some(hook) = &self.config.on_terminated {
            self.as_own_thread(|| self.config.panics.contain(hook));
        }
        self.config.starter.release();
        event!(self, "pool terminated");
        let mut locked = self.lock();
        locked.update(|state| state.ending = Ending::Done);
        locked.wake_observers();
        drop(locked);
        self.termination.workers_have_left();
        self.source().after_last_worker();
    }

    /// Whether the pool has ended, although its threads may not have.
    pub(crate) fn have_workers_left(&self) -> bool {
        self.lock().state().ending == Ending::Done
    }

    pub(crate) fn run_state(&self) -> RunState {
        if self.is_inherited() {
            return RunState::Terminated;
        }
        let locked = self.lock();
        let (state, done) = (
            locked.state().run_state,
            locked.state().ending == Ending::Done,
        );
        drop(locked);
        let now = Deadline::after(std::time::Duration::ZERO);
        if done && self.await_termination(now) {
            RunState::Terminated
        } else {
            state
        }
    }

    /// Returns `false` at once on the pool's own threads, which would wait for themselves.
    pub(crate) fn await_termination(&self, deadline: Deadline) -> bool {
        self.is_inherited()
            || self.await_state(deadline, |locked| locked.state().ending == Ending::Done)
                && self.reaper.reap(deadline)
    }

    /// Like `await_termination`, as a future that does not keep the pool alive.
    pub(crate) fn terminated(&self) -> Terminated {
        self.termination.future()
    }

    /// Waits until no job waits or runs. Returns `false` at once on the pool's own threads.
    pub(crate) fn await_idle(&self, deadline: Deadline) -> bool {
        self.is_inherited()
            || self.await_state(deadline, |locked| {
                locked.state().all_idle() && !locked.has_job()
            })
    }

    fn await_state(&self, deadline: Deadline, reached: impl Fn(&Locked<'_, S>) -> bool) -> bool {
        if self.is_own_thread() {
            return false;
        }
        let mut locked = self.lock();
        while !reached(&locked) {
            if deadline.has_passed() {
                return false;
            }
            locked = locked.await_change(deadline);
        }
        true
    }
}
