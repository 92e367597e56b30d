//! Jobs, and the means to wait for them. Nothing here knows of pools.
//!
//! A job is a unit of work with its type and lifetime erased. Small ones need no allocation.

#![allow(unsafe_code)]

pub(crate) mod forks;
pub(crate) mod frame;
pub(crate) mod latch;
pub(crate) mod scope_counter;

use std::mem::MaybeUninit;

/// How a job is tied to the code that made it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// The second half of a `join`, or an installed closure. Only one type of work has this class.
    Fork,
    /// A scope's task, or a job that runs others. Such a job settles the worker's credit by itself.
    Scoped,
    /// Keeps the place of a job in a first-in first-out queue. Only one type of work has this class.
    Token,
    /// Nobody waits for the job, so it may be dropped unrun.
    Detached,
}

/// What a job does, given the runner `C` that has taken it.
pub(crate) trait Work<C>: Send + Sized {
    const CLASS: Class;

    /// Must not unwind.
    fn run(self, runner: &C);

    /// Disposes of detached work that will not run. Must not unwind.
    fn discard(self) {
        crate::unwind::discard(self);
    }

    /// Whether this is detached work that has nothing left to do. Runs no user code.
    fn is_tombstone(&self) -> bool {
        false
    }
}

impl<C, W: Work<C>> Work<C> for Box<W> {
    const CLASS: Class = W::CLASS;

    fn run(self, runner: &C) {
        W::run(*self, runner);
    }

    fn discard(self) {
        W::discard(*self);
    }

    fn is_tombstone(&self) -> bool {
        W::is_tombstone(self)
    }
}

type Storage = MaybeUninit<[usize; 3]>;

struct Methods<C> {
    class: Class,
    run: unsafe fn(&Storage, &C),
    discard: unsafe fn(&Storage),
    is_tombstone: unsafe fn(&Storage) -> bool,
}

/// Dropping one leaks its work, so every job is run or discarded.
pub(crate) struct Job<C: 'static> {
    methods: &'static Methods<C>,
    storage: Storage,
}

impl<C> Job<C> {
    /// # Safety
    /// What `work` borrows must stay valid until the job has run.
    #[inline]
    pub(crate) unsafe fn new<W: Work<C>>(work: W) -> Self {
        if Self::fits::<W>() {
            Self::store(work)
        } else {
            Self::store(Box::new(work))
        }
    }

    #[inline]
    pub(crate) fn owned<W: Work<C> + 'static>(work: W) -> Self {
        // SAFETY: it borrows nothing.
        unsafe { Self::new(work) }
    }

    const fn fits<W>() -> bool {
        size_of::<W>() <= size_of::<Storage>() && align_of::<W>() <= align_of::<Storage>()
    }

    #[inline]
    fn store<W: Work<C>>(work: W) -> Self {
        assert!(Self::fits::<W>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large enough and aligned enough.
        unsafe { storage.as_mut_ptr().cast::<W>().write(work) };
        let methods = const {
            &Methods {
                class: W::CLASS,
                // SAFETY: called once, on the storage of a job that holds a `W`.
                run: |storage, runner| unsafe { storage.as_ptr().cast::<W>().read() }.run(runner),
                // SAFETY: as for `run`, and instead of it.
                discard: |storage| unsafe { storage.as_ptr().cast::<W>().read() }.discard(),
                // SAFETY: called on the storage of a job that holds a `W`.
                is_tombstone: |storage| unsafe { &*storage.as_ptr().cast::<W>() }.is_tombstone(),
            }
        };
        Self { methods, storage }
    }

    #[inline]
    pub(crate) fn class(&self) -> Class {
        self.methods.class
    }

    /// # Safety
    /// The job must have been made from a `W`, which must be small enough to be stored in place.
    #[inline]
    pub(crate) unsafe fn peek<W>(&self) -> &W {
        const { assert!(Self::fits::<W>()) };
        // SAFETY: the caller's promise.
        unsafe { &*self.storage.as_ptr().cast() }
    }

    /// Runs the job in `place`, if there is one, and leaves none. A move would cost each nested wait a copy's stack.
    #[inline(always)]
    pub(crate) fn run(place: &mut Option<Self>, runner: &C) {
        if let Some(job) = place {
            // SAFETY: the methods are those of the stored work, which does not unwind, and is then forgotten.
            unsafe { (job.methods.run)(&job.storage, runner) };
        }
        *place = None;
    }

    pub(crate) fn is_tombstone(&self) -> bool {
        // SAFETY: the methods are those of the stored work.
        unsafe { (self.methods.is_tombstone)(&self.storage) }
    }

    /// Disposes of a detached job instead of running it.
    pub(crate) fn discard(self) {
        debug_assert!(self.class() == Class::Detached);
        // SAFETY: as in `run`.
        unsafe { (self.methods.discard)(&self.storage) }
    }
}
