//! The search that a worker makes before it parks.

use super::idle::IdleState;
use super::{Drain, Lifecycle, Look, Pending, Source, Taker, WorkerState};

use crate::sync::atomic::Ordering::Relaxed;

/// About so many searchers look everywhere in each round, and the others only at their mail. More would
/// only take cache lines from the workers that have jobs.
const ACTIVE_SEARCHERS: usize = 4;
/// The most workers that one searcher wakes when it finds a job. More than one makes the wake-ups a tree.
const FAN_OUT: usize = 3;

impl<S: Source> Lifecycle<S> {
    /// Polls for a while, as a searcher that producers count on. The worker stays a searcher until it
    /// [stops](Self::stop_searching) or parks.
    #[inline]
    pub(crate) fn search<T>(
        &self,
        worker: &WorkerState,
        taker: Taker,
        mut poll: impl FnMut(Look) -> Option<T>,
    ) -> Option<T> {
        let rounds_between_looks = || match self.config.slots {
            ..=ACTIVE_SEARCHERS => 0,
            _ => self.idle.searchers(Taker::Any) / (ACTIVE_SEARCHERS + 1),
        };
        let mut rounds_to_skip = 0;
        if self.start_searching(worker, taker) {
            // Nobody woke the worker for a job, and most often it has just looked.
            rounds_to_skip = rounds_between_looks();
        }
        let mut quiet_rounds = 0;
        let round = |yields| {
            let found = if rounds_to_skip > 0 {
                rounds_to_skip -= 1;
                poll(Look::Mail)
            } else {
                rounds_to_skip = rounds_between_looks();
                poll(Look::Anywhere)
            };
            quiet_rounds += u32::from(yields > 0 && self.is_quiet());
            let is_in_vain = quiet_rounds > worker.quiet_yields.get();
            let gives_up =
                taker == Taker::BetweenJobs && (is_in_vain || self.idle.is_slot_wanted());
            (found.is_some() || gives_up).then_some(found)
        };
        worker.spin(taker, round).flatten().or_else(|| {
            let is_last = self.idle.searchers(Taker::Any) == 1;
            is_last.then(|| poll(Look::Last))?
        })
    }

    /// Whether no worker runs a job that may fork. Only a hint.
    fn is_quiet(&self) -> bool {
        S::DRAIN != Drain::Together
            || self.idle.running.load(Relaxed) <= self.idle.searchers(Taker::BetweenJobs)
    }

    /// Counts the worker as a searcher, and says whether it was none before.
    #[inline]
    pub(super) fn start_searching(&self, worker: &WorkerState, taker: Taker) -> bool {
        let is_new = !worker.is_searching();
        if is_new {
            worker.searching_as.set(Some(taker));
            self.idle.add_searcher(taker);
        }
        is_new
    }

    /// Ends a search, if one is under way, and wakes successors if more work waits.
    #[inline]
    pub(crate) fn stop_searching(&self, source: &S, worker: &WorkerState) {
        if (worker.searching_as.take()).is_some_and(|taker| self.idle.remove_searcher(taker)) {
            self.wake_successors(source);
        }
    }

    #[inline(never)]
    fn wake_successors(&self, source: &S) {
        if self.idle.is_slot_wanted() {
            self.lock().wake_observers();
        }
        IdleState::before_look();
        for taker in Taker::ALL {
            let searchers = self.idle.searchers(taker);
            let enough = searchers + FAN_OUT;
            let has_more = || match taker {
                Taker::BetweenJobs => source.queued_tasks() > searchers,
                Taker::Any => {
                    matches!(source.pending(None, enough), Pending::Ready(jobs) if jobs > searchers)
                }
            };
            if self.idle.can_wake(taker) && has_more() {
                let mut locked = self.lock();
                let wanted = locked.searchers_wanted(taker, enough).min(enough);
                locked.wake_searchers(taker, wanted);
            }
        }
    }

    /// About how many workers would take a fork if there were one.
    #[inline]
    pub(crate) fn idle_workers(&self) -> usize {
        self.idle.searchers(Taker::Any) + self.idle.wakeable.load(Relaxed)
    }
}
