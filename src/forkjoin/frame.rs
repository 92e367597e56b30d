//! A closure that waits on its caller's stack until the caller takes it back or a thief runs it.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;

use super::job::{Class, Job, Work};
use super::join::FnContext;
use super::latch::Latch;
use super::worker::Worker;
use crate::context::ContextRef;
use crate::sync::atomic::AtomicPtr;
use crate::unwind::{self, Payload};

/// The part of a frame that does not depend on its closure. A `join` that nobody looks at writes only
/// the first two fields.
pub(super) struct Header {
    /// See [`forks`](super::forks).
    pub(super) link: AtomicPtr<Header>,
    run: unsafe fn(*const Header, FnContext),
    /// Written by whoever makes a job of the frame.
    latch: UnsafeCell<MaybeUninit<Latch>>,
    /// Scratch space for whoever publishes the frame.
    pub(super) newer: UnsafeCell<MaybeUninit<*const Header>>,
}

impl Header {
    /// # Safety
    /// `this` must come from [`Frame::header`], and be made a job only once, with no other access to
    /// its latch meanwhile. The frame and `context` must stay until the latch is set, or until the
    /// frame's owner has taken the job back.
    #[inline]
    pub(super) unsafe fn into_job(this: *const Self, context: ContextRef, origin: Origin) -> Job {
        // SAFETY: the caller's promises.
        unsafe {
            (*this).latch.get().write(MaybeUninit::new(Latch::new()));
            Job::new(Fork {
                header: this,
                context,
                origin,
            })
        }
    }

    /// # Safety
    /// `into_job` must have happened before.
    #[inline]
    pub(super) unsafe fn latch(&self) -> &Latch {
        // SAFETY: `into_job` has written it.
        unsafe { (*self.latch.get()).assume_init_ref() }
    }
}

/// The closure until it starts, and its outcome once a job has run it.
union Stage<F, R> {
    closure: ManuallyDrop<F>,
    outcome: ManuallyDrop<Result<R, Payload>>,
}

/// It has no destructor: its owner always takes the closure or the outcome.
#[repr(C)]
pub(super) struct Frame<F, R> {
    header: Header,
    stage: UnsafeCell<Stage<F, R>>,
}

impl<F: FnOnce(FnContext) -> R + Send, R: Send> Frame<F, R> {
    #[inline(always)]
    pub(super) fn new(closure: F, link: *mut Header) -> Self {
        let header = Header {
            link: AtomicPtr::new(link),
            run: Self::run,
            latch: UnsafeCell::new(MaybeUninit::uninit()),
            newer: UnsafeCell::new(MaybeUninit::uninit()),
        };
        let closure = ManuallyDrop::new(closure);
        let stage = UnsafeCell::new(Stage { closure });
        Self { header, stage }
    }

    /// Points to the whole frame, so that `run` may cast it back.
    #[inline(always)]
    pub(super) fn header(&self) -> *const Header {
        ptr::from_ref(self).cast()
    }

    /// # Safety
    /// The caller must have the sole right to run the frame, and use it once.
    #[inline(always)]
    pub(super) unsafe fn take_closure(&self) -> F {
        // SAFETY: nobody has run the frame, so the closure is still there.
        unsafe { ManuallyDrop::take(&mut (*self.stage.get()).closure) }
    }

    /// # Safety
    /// The frame's latch must have been seen set. Only once.
    #[inline]
    pub(super) unsafe fn take_outcome(&self) -> Result<R, Payload> {
        // SAFETY: `run` stored it before the latch was set.
        unsafe { ManuallyDrop::take(&mut (*self.stage.get()).outcome) }
    }

    /// # Safety
    /// `header` must belong to a live frame of this type, which the caller alone may run.
    unsafe fn run(header: *const Header, context: FnContext) {
        // SAFETY: the header comes first in a frame, and the owner leaves the stage alone meanwhile.
        unsafe {
            let frame = &*header.cast::<Self>();
            let outcome = ManuallyDrop::new(unwind::catch(|| frame.take_closure()(context)));
            frame.stage.get().write(Stage { outcome });
        }
    }
}

/// The thread that a frame belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Origin(usize);

impl Origin {
    pub(super) const OUTSIDE: Self = Self(usize::MAX);

    pub(super) fn slot(index: usize) -> Self {
        Self(index)
    }
}

/// A frame as a job.
pub(super) struct Fork {
    header: *const Header,
    context: ContextRef,
    origin: Origin,
}

// SAFETY: a frame's closure and result are `Send`, and only the holder of the job touches them.
unsafe impl Send for Fork {}

impl Work for Fork {
    const CLASS: Class = Class::Fork;

    fn run(self, worker: &Worker) {
        let migrated = FnContext::new(self.origin != Origin::slot(worker.index()));
        // SAFETY: `into_job` was promised that the frame and the context stay until the latch is set,
        // and holding the job is the right to run the frame.
        unsafe {
            self.context
                .get()
                .adopt(|| ((*self.header).run)(self.header, migrated));
            Latch::set((*self.header).latch.get().cast());
        }
    }
}

impl Job {
    #[inline]
    pub(super) fn is_fork_of(&self, header: *const Header) -> bool {
        // SAFETY: only `Fork` has this class.
        self.class() == Class::Fork && unsafe { self.peek::<Fork>() }.header == header
    }
}
