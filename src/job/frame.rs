//! A closure that waits on its caller's stack until the caller takes it back or a thief runs it.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;

use super::latch::Latch;
use crate::context::ContextRef;
use crate::sync::atomic::AtomicPtr;
use crate::unwind::{self, Payload};

/// Tells a closure of [`join_context`](crate::join_context) how it came to run.
#[derive(Debug)]
pub struct FnContext {
    start: Start,
    not_send: PhantomData<*mut ()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// On the thread that called `join`.
    Home,
    Migrated,
}

impl FnContext {
    #[inline(always)]
    pub(crate) fn new(start: Start) -> Self {
        let not_send = PhantomData;
        Self { start, not_send }
    }

    /// Whether the closure runs on another thread than the one that called `join_context`.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.start == Start::Migrated
    }
}

/// The part of a frame that does not depend on its closure. A `join` that nobody looks at writes only
/// the first two fields.
#[repr(C)]
pub(crate) struct Header {
    /// See [`forks`](super::forks).
    pub(super) link: AtomicPtr<Header>,
    run: unsafe fn(*const Header, FnContext),
    /// Written by whoever makes a job of the frame.
    latch: UnsafeCell<MaybeUninit<Latch>>,
    /// Used by whoever publishes the frame.
    pub(super) scratch: UnsafeCell<MaybeUninit<Scratch>>,
}

#[derive(Clone, Copy)]
pub(super) union Scratch {
    /// The next frame to publish, while the list is being drained.
    pub(super) newer: *const Header,
    /// From then on, the context that the job runs in.
    context: ContextRef,
}

impl Header {
    /// Readies the frame to be run as a job.
    ///
    /// # Safety
    /// Only once, and with no other access to the latch or the scratch space meanwhile.
    #[inline]
    pub(crate) unsafe fn prepare(&self, context: ContextRef) {
        // SAFETY: the caller's promise.
        unsafe {
            (*self.latch.get()).write(Latch::new());
            (*self.scratch.get()).write(Scratch { context });
        }
    }

    /// # Safety
    /// `prepare` must have happened before.
    #[inline]
    pub(crate) unsafe fn latch(&self) -> &Latch {
        // SAFETY: `prepare` has written it.
        unsafe { (*self.latch.get()).assume_init_ref() }
    }

    /// # Safety
    /// As for `latch`.
    #[inline]
    pub(crate) unsafe fn context(&self) -> ContextRef {
        // SAFETY: `prepare` has written it.
        unsafe { (*self.scratch.get()).assume_init().context }
    }

    /// Runs the closure, and leaves its outcome in the frame.
    ///
    /// # Safety
    /// `this` must come from [`Frame::header`] of a live frame, which the caller alone may run.
    #[inline]
    pub(crate) unsafe fn run(this: *const Self, context: FnContext) {
        // SAFETY: the caller's promise.
        unsafe { ((*this).run)(this, context) }
    }

    /// # Safety
    /// The frame must have been prepared and run. It may be gone before this returns.
    #[inline]
    pub(crate) unsafe fn finish(this: *const Self) {
        // SAFETY: the caller's promise.
        unsafe { Latch::set((*this).latch.get().cast()) }
    }
}

/// The closure until it starts, and its outcome once a job has run it.
union Stage<F, R> {
    closure: ManuallyDrop<F>,
    outcome: ManuallyDrop<Result<R, Payload>>,
}

/// It has no destructor: its owner always takes the closure or the outcome.
#[repr(C)]
pub(crate) struct Frame<F, R> {
    header: Header,
    stage: UnsafeCell<Stage<F, R>>,
}

impl<F: FnOnce(FnContext) -> R + Send, R: Send> Frame<F, R> {
    #[inline(always)]
    pub(crate) fn new(closure: F, link: *mut Header) -> Self {
        let header = Header {
            link: AtomicPtr::new(link),
            run: Self::run,
            latch: UnsafeCell::new(MaybeUninit::uninit()),
            scratch: UnsafeCell::new(MaybeUninit::uninit()),
        };
        let closure = ManuallyDrop::new(closure);
        let stage = UnsafeCell::new(Stage { closure });
        Self { header, stage }
    }

    /// Points to the whole frame, so that `run` may cast it back.
    #[inline(always)]
    pub(crate) fn header(&self) -> *const Header {
        ptr::from_ref(self).cast()
    }

    /// # Safety
    /// The caller must have the sole right to run the frame, and use it once.
    #[inline(always)]
    pub(crate) unsafe fn take_closure(&self) -> F {
        // SAFETY: nobody has run the frame, so the closure is still there.
        unsafe { ManuallyDrop::take(&mut (*self.stage.get()).closure) }
    }

    /// # Safety
    /// The frame's latch must have been seen set. Only once.
    #[inline]
    pub(crate) unsafe fn take_outcome(&self) -> Result<R, Payload> {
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
