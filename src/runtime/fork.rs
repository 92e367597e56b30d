//! A frame as a job, and how a `join` gets its published frame back.

#![allow(unsafe_code)]

use super::enter::abort_out_of_order;
use super::{Borrow, Job, Limit, Worker, adopt};
use crate::context::{Context, ContextRef};
use crate::job::frame::{FnContext, Header, Start};
use crate::job::{Class, Work};

/// The second half of a `join`, or an installed closure.
#[derive(Clone, Copy)]
pub(crate) struct Fork {
    header: *const Header,
    /// The index of the worker that the frame belongs to. An installed closure has none.
    home: Option<usize>,
}

// SAFETY: a frame's closure and result are `Send`, and only the holder of the job touches them.
unsafe impl Send for Fork {}

impl Fork {
    /// # Safety
    /// The header must be that of a frame which is made a job only once. The frame and the context must
    /// stay until the frame's latch is set, or until its owner has taken the job back.
    #[inline]
    pub(crate) unsafe fn job(
        header: *const Header,
        context: ContextRef,
        home: Option<usize>,
    ) -> Job {
        // SAFETY: the caller's promises.
        unsafe {
            (*header).prepare(context);
            Job::new(Self { header, home })
        }
    }
}

impl Work<Worker> for Fork {
    const CLASS: Class = Class::Fork;

    fn run(self, worker: &Worker) {
        let context = FnContext::new(match self.home == Some(worker.index()) {
            true => Start::Home,
            false => Start::Migrated,
        });
        // SAFETY: `job` was promised that the frame and the context stay until the latch is set,
        // and holding the job is the right to run the frame.
        unsafe {
            let outer = (*self.header).context().get();
            adopt(outer, || Header::run(self.header, context));
            Header::finish(self.header);
        }
    }
}

#[inline]
fn is_fork_of(job: &Job, header: *const Header) -> bool {
    // SAFETY: only `Fork` has this class.
    job.class() == Class::Fork && unsafe { job.peek::<Fork>() }.header == header
}

/// What has become of the second half of a `join`.
#[derive(PartialEq, Eq)]
pub(crate) enum Half {
    /// The half is the owner's to run.
    Pending,
    /// The half has run as a job, and left its outcome in the frame.
    Done,
}

/// Whatever the first half spawned lies on top of the frame's job, and runs first.
///
/// # Safety
/// `frame` must be this worker's, alive, and published.
#[inline]
pub(crate) unsafe fn take_back_or_wait(worker: &Worker, frame: *const Header) -> Half {
    // SAFETY: the caller's promise.
    let (latch, context) = unsafe { ((*frame).latch(), (*frame).context()) };
    // Otherwise this `join` could cancel out another coroutine's in the count that guards a context.
    if context != ContextRef::current() {
        abort_out_of_order();
    }
    while !latch.is_set() {
        let mut newest = match Context::with_current(|own| worker.uses_deque_for(own.region)) {
            true => worker.pop_deque(),
            false => Context::with_current(|own| worker.slot().regions.pop_of(own.region)),
        };
        match &newest {
            Some(job) if is_fork_of(job, frame) => return Half::Pending,
            Some(_) => run_on_top(worker, &mut newest),
            None => worker.wait_for_thieves(latch, Limit::by_stack()),
        }
    }
    Half::Done
}

/// Takes the job by reference: a copy just after `pop` has written it would stall every `join`.
#[inline(never)]
fn run_on_top(worker: &Worker, job: &mut Option<Job>) {
    let _borrow = Borrow::new();
    worker.run_in_place(job);
    worker.credit.settle();
    worker.flush();
}
