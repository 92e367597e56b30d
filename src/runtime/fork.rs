//! A frame as a job, and how a `join` gets its published frame back.

#![allow(unsafe_code)]

use super::{Borrow, Job, Limit, Worker, adopt};
use crate::context::{Context, ContextRef};
use crate::job::frame::{FnContext, Header, Queue, Start};
use crate::job::{Class, Work};

/// The thread that a frame belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin(usize);

impl Origin {
    pub(crate) const OUTSIDE: Self = Self(usize::MAX);

    pub(super) fn slot(index: usize) -> Self {
        Self(index)
    }
}

/// The second half of a `join`, or an installed closure.
#[derive(Clone, Copy)]
pub(crate) struct Fork {
    pub(crate) header: *const Header,
    pub(crate) context: ContextRef,
    pub(crate) origin: Origin,
}

// SAFETY: a frame's closure and result are `Send`, and only the holder of the job touches them.
unsafe impl Send for Fork {}

impl Fork {
    /// # Safety
    /// The header must be that of a frame which is made a job only once. The frame and the context must
    /// stay until the frame's latch is set, or until its owner has taken the job back.
    #[inline]
    pub(crate) unsafe fn into_job(self, queue: Queue) -> Job {
        // SAFETY: the caller's promises.
        unsafe {
            (*self.header).prepare(queue);
            Job::new(self)
        }
    }
}

impl Work<Worker> for Fork {
    const CLASS: Class = Class::Fork;

    fn run(self, worker: &Worker) {
        let is_home = self.origin == Origin::slot(worker.index());
        let context = FnContext::new(if is_home {
            Start::Home
        } else {
            Start::Migrated
        });
        // SAFETY: `into_job` was promised that the frame and the context stay until the latch is set,
        // and holding the job is the right to run the frame.
        unsafe {
            adopt(self.context.get(), || Header::run(self.header, context));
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
/// `frame` must be this worker's, alive, and published in the current context.
#[inline]
pub(crate) unsafe fn take_back_or_wait(worker: &Worker, frame: *const Header) -> Half {
    // SAFETY: the caller's promise.
    let (latch, queue) = unsafe { ((*frame).latch(), (*frame).queue()) };
    while !latch.is_set() {
        let mut newest = match queue {
            Queue::Locked { above } => pop_above(worker, above),
            _ => worker.pop_deque(),
        };
        match &newest {
            Some(job) if is_fork_of(job, frame) => return Half::Pending,
            Some(_) => run_on_top(worker, &mut newest),
            None => worker.wait_for_thieves(latch, Limit::by_stack()),
        }
    }
    Half::Done
}

/// The newest job, for the owner of a frame that was queued under the lock when the deque stood at `above`.
#[inline(never)]
fn pop_above(worker: &Worker, above: isize) -> Option<Job> {
    Context::with_current(|&Context { region, .. }| {
        let has_newer = region.is_none() && worker.slot().bottom() > above;
        (has_newer.then(|| worker.pop_deque()).flatten())
            .or_else(|| worker.slot().regions.pop_of(region))
    })
}

/// Takes the job by reference: a copy just after `pop` has written it would stall every `join`.
#[inline(never)]
fn run_on_top(worker: &Worker, job: &mut Option<Job>) {
    let _borrow = Borrow::new();
    worker.run_in_place(job);
    worker.credit.settle();
    worker.flush();
}
