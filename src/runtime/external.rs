//! An external worker: a thread from outside the pool that works in it for the length of one call.
//!
//! It has queues of its own, so it never waits for a place. The call is a region, so its waits run nobody
//! else's work. If a worker is idle it also borrows that worker's index, which keeps the pool from running
//! more threads than it was given.

use super::slot::Slot;
use super::{Registry, Worker};
use crate::context::{Context, Region};
use crate::lifecycle::{AttachUntil, Loan, Source, WorkerState};
use crate::unwind;

impl Registry {
    /// Runs `op` on this thread, which must be no worker, as a worker of this pool.
    #[inline(never)]
    pub(crate) fn run_as_external<R>(&self, op: impl FnOnce() -> R) -> R {
        let (mut op, mut outcome) = (Some(op), None);
        self.attach_caller(&mut || outcome = op.take().map(unwind::catch));
        unwind::resume(outcome.expect("the call has run"))
    }

    /// `call` must not unwind.
    fn attach_caller(&self, call: &mut dyn FnMut()) {
        let (_pass, lifecycle) = (self.enter(), &self.lifecycle);
        unwind::abort_on_unwind(|| {
            let mut locked = lifecycle.lock();
            let index = self.slots.claim_external(&mut locked.guarded);
            let mut loan = locked.borrow_slot();
            drop(locked);

            let state = WorkerState::new(index, AttachUntil::Return);
            Context::with_current(|outer| {
                let region = Region::of_loop(outer.region);
                let context = Context {
                    region: Some(&region),
                    pool: outer.pool.or(Some(lifecycle.stop_signal())),
                    ..*outer
                };
                lifecycle.as_own_thread(|| {
                    Worker::attend_in(lifecycle.source(), state, &context, |worker| {
                        worker.slot().call_start.set_to_now();
                        worker.loan.set(loan);
                        call();
                        loan = worker.loan.take();
                    });
                });
            });

            // The child of a `fork()` inside the call goes on as the plain thread that it was.
            if lifecycle.is_inherited() {
                return;
            }
            let mut locked = lifecycle.lock();
            self.slots.release_external(&mut locked.guarded, index);
            match loan {
                Some(loan) => locked.return_slot(loan),
                None => lifecycle.ask_for_lender(),
            }
            drop(locked);
            lifecycle.work_if_unstaffed();
        });
    }
}

impl Worker {
    #[inline]
    pub(super) fn is_external(&self) -> bool {
        self.state.mode() == AttachUntil::Return
    }

    /// The index that users see.
    #[inline]
    pub(crate) fn public_index(&self) -> Option<usize> {
        match self.is_external() {
            true => self.loan.get().map(|loan| loan.slot),
            false => Some(self.index()),
        }
    }

    /// The region whose jobs this worker may run while it waits in `region`. A call binds only its caller:
    /// the pool's own workers must go on running broadcasts and other callers' work.
    #[inline]
    pub(super) fn confinement<'a>(&self, region: Option<&'a Region<'a>>) -> Option<&'a Region<'a>> {
        match self.is_external() {
            true => region,
            false => region?.isolating(),
        }
    }

    /// For the end of a `join` or a scope, where a regular worker would now run the tasks that it has
    /// spawned. This one may not, and could block before anyone else does.
    #[inline]
    pub(super) fn return_loan_for_own_tasks(&self) {
        if self.loan.get().is_some() && !self.slot().deque.is_empty() {
            self.return_loan();
            self.registry.lifecycle.work_if_unstaffed();
        }
    }

    /// For a wait or a yield in `region` that has found nothing. Lets the lender run what this worker may
    /// not, and may be waiting for. Says whether it did.
    #[inline]
    pub(super) fn return_loan_for_others(&self, region: Option<&Region<'_>>) -> bool {
        let is_wanted = (self.loan.get()).is_some_and(|loan| self.is_lender_wanted(loan, region));
        if is_wanted {
            self.return_loan();
        }
        is_wanted
    }

    fn is_lender_wanted(&self, loan: Loan, region: Option<&Region<'_>>) -> bool {
        let registry = &self.registry;
        let has_other_work = |slot: &Slot| {
            !slot.deque.is_empty()
                || slot.publish.may_hide_work() && !slot.publish.may_work_for(region)
                || slot.regions.len() > 0 && !slot.regions.has_job_for(region)
        };
        let has_work =
            || !registry.injector.is_empty() || registry.slots.iter().any(has_other_work);
        registry.has_mail(loan.slot) || !registry.lifecycle.has_idle_worker() && has_work()
    }

    /// The call goes on without an index.
    #[cold]
    fn return_loan(&self) {
        if let Some(loan) = self.loan.take() {
            self.registry.lifecycle.lock().return_slot(loan);
        }
    }
}
