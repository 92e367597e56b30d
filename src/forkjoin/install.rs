//! Running a closure on one of a pool's workers, from wherever the caller is.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use crate::context::{Context, ContextRef, Region};
use crate::job::frame::{Frame, Header};
use crate::runtime::{self, Borrow, Caller, Fork, Limit, Pass, Registry, Wait, Worker};
use crate::sys::stack;
use crate::trace;
use crate::unwind;

/// Whether a task or a region runs in `context`. Other pools may depend on such a caller.
#[inline]
pub(super) fn is_inside_work(context: &Context<'_>) -> bool {
    context.pool.is_some() || context.region.is_some()
}

/// Near the end of a worker's stack, a region for the jobs of one wait, which then starts no others.
#[inline(never)]
pub(super) fn region_if_stack_is_short<'a>(outer: &Context<'a>) -> Option<Box<Region<'a>>> {
    stack::is_short().then(|| Box::new(Region::for_own_wait(outer.region)))
}

thread_local! {
    /// The pool that this thread last handed a call to. Only a hint, for loops.
    pub(crate) static LAST_CALLED: Cell<*const Registry> = const { Cell::new(ptr::null()) };
}

impl Registry {
    #[inline]
    pub(super) fn install<R: Send>(&self, op: impl FnOnce() -> R + Send) -> R {
        Worker::with_current(|worker| match worker {
            Some(worker) if worker.is_in(self) => op(),
            None if self.settings.caller_joins => self.run_as_guest(op),
            _ => self.hand_over(op),
        })
    }

    /// Runs `op` on this thread, in an idle worker's place. With none idle, or too little stack, it hands `op` over.
    #[inline(never)]
    fn run_as_guest<R: Send>(&self, op: impl FnOnce() -> R + Send) -> R {
        let (mut op, mut outcome) = (Some(op), None);
        self.try_as_guest(&mut || outcome = op.take().map(unwind::catch));
        match op {
            Some(op) => self.hand_over(op),
            None => unwind::resume(outcome.expect("the guest has run the call")),
        }
    }

    /// `call` must not unwind.
    fn try_as_guest(&self, call: &mut dyn FnMut()) {
        // A thread that was given the nominal size has a little less.
        if stack::size() >= self.nominal_stack / 4 * 3 {
            let (_pass, borrow) = (self.enter(), Borrow::new());
            let context = self.context_for(borrow.context());
            unwind::abort_on_unwind(|| {
                self.lifecycle
                    .run_as_guest(|_| runtime::enter(&context, call))
            });
        }
    }

    /// Has a worker run `op`. The caller must be no current worker of this pool.
    #[inline(never)]
    pub(crate) fn hand_over<R: Send>(&self, op: impl FnOnce() -> R + Send) -> R {
        let span = trace::carry();
        let pass = self.enter_unless_set_aside();
        let frame = Frame::new(|_| span.in_scope(op), ptr::null_mut());
        // SAFETY: the frame is new, and its outcome is taken once it has run.
        unwind::resume(unsafe {
            self.run_frame(frame.header(), pass);
            frame.take_outcome()
        })
    }

    /// `None` on a thread that is a worker of this pool, but stands in for another pool's just now.
    #[inline(never)]
    fn enter_unless_set_aside(&self) -> Option<Pass<'_>> {
        LAST_CALLED.set(self);
        Worker::with_set_aside_in(self, |own| own.is_none()).then(|| self.enter())
    }

    /// Returns when a worker has run the frame. Never unwinds.
    ///
    /// # Safety
    /// `header` must be that of a live frame, which has not been made a job before.
    #[inline(always)]
    unsafe fn run_frame(&self, header: *const Header, pass: Option<Pass<'_>>) {
        // SAFETY: each of the two calls below that can run user code holds a `Borrow` of this context.
        let outer = unsafe { ContextRef::current().get() };
        let own_region = region_if_stack_is_short(outer);
        let mut context = self.context_for(outer);
        context.region = own_region.as_deref().or(context.region);
        // SAFETY: this waits for the frame's latch while the context lasts.
        unsafe {
            self.queue_frame(header, &context, pass);
            let (pool, latch, limit) = (self, (*header).latch(), Limit::to(own_region.as_deref()));
            Wait::Jobs { pool, latch, limit }.run();
        }
    }

    /// # Safety
    /// As for [`Fork::job`].
    #[inline(never)]
    unsafe fn queue_frame(
        &self,
        header: *const Header,
        context: &Context<'_>,
        _pass: Option<Pass<'_>>,
    ) {
        let _borrow = Borrow::new();
        // SAFETY: the caller's promise. The region lasts as long as the context.
        let queue = |own: Option<&Worker>| unsafe {
            let job = Fork::job(header, ContextRef::to(context), None);
            if let Some(own) = own {
                return own.as_current(|| own.run(job));
            }
            Worker::with_current(|worker| worker.map(Worker::flush));
            match Context::with_current(is_inside_work) {
                true => self.inject_call(Caller::at(header), context.region, job),
                false => self.inject(job),
            }
            self.lifecycle.work_if_unstaffed();
        };
        unwind::abort_on_unwind(|| Worker::with_set_aside_in(self, queue));
    }
}
