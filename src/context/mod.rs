//! What running code passes on to the work that it forks: its isolation and its cancellation.
//!
//! A [`Context`] lives on the stack of whoever entered it. Forked work refers to it by pointer,
//! which is sound because `join`, `scope`, `install` and `broadcast` outlast the work they fork.

#![allow(unsafe_code)]

mod cancel;

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{iter, ptr};

pub use cancel::{Cancelled, is_cancelled, sleep};
pub(crate) use cancel::{Signal, Stoppable};

use crate::sync::per_thread;

/// Work that is kept apart: a wait inside a region runs only work from inside it.
pub(crate) struct Region<'a> {
    outer: Option<&'a Region<'a>>,
    outermost: Option<&'a Region<'a>>,
    cause: Cause,
    /// Counts up with each region that a deep stack opens. 0 for the others.
    serial: u64,
}

/// Why a region was opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Isolate,
    DeepStack,
}

impl Region<'_> {
    /// Runs `f` in a new region, inside the current one.
    pub(crate) fn open<R>(cause: Cause, f: impl FnOnce() -> R) -> R {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = match cause {
            Cause::Isolate => 0,
            Cause::DeepStack => NEXT_SERIAL.fetch_add(1, Relaxed),
        };
        Context::with_current(|context| {
            let outer = context.region;
            let outermost = outer.map(Region::outermost);
            let region = Region {
                outer,
                outermost,
                cause,
                serial,
            };
            let region = Some(&region);
            Context { region, ..*context }.enter(f)
        })
    }

    pub(crate) fn outermost(&self) -> &Region<'_> {
        self.outermost.unwrap_or(self)
    }

    /// The innermost region around this one, or this one itself, that the user asked for.
    pub(crate) fn isolation(&self) -> Option<&Region<'_>> {
        self.outwards()
            .find(|region| region.cause == Cause::Isolate)
    }

    /// Whether a waiter in `host` runs this region's calls from other pools. Their callers serve
    /// nothing else either, so two pools would otherwise wait for each other for ever.
    ///
    /// Every deep waiter serves the newest region, so that one can always go on. None serves an older
    /// one, so a stack holds one job at most from each. `isolate` is never crossed outwards.
    pub(crate) fn goes_before(&self, host: Option<&Region<'_>>) -> bool {
        let is_newer = self.serial > host.map_or(0, |host| host.serial);
        match (self.isolation(), host.and_then(Region::isolation)) {
            (None, None) => is_newer,
            (Some(_), None) => true,
            (None, Some(_)) => false,
            (Some(own), Some(hosts)) if ptr::addr_eq(own, hosts) => is_newer,
            (Some(own), Some(hosts)) => hosts.encloses(own),
        }
    }

    /// This region and those around it, innermost first.
    fn outwards(&self) -> impl Iterator<Item = &Region<'_>> {
        iter::successors(Some(self), |region| region.outer)
    }

    pub(crate) fn encloses(&self, inner: &Region<'_>) -> bool {
        inner.outwards().any(|region| ptr::addr_eq(region, self))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Context<'a> {
    pub(crate) region: Option<&'a Region<'a>>,
    /// Raised by the running task's handle.
    pub(crate) task: Option<&'a dyn Stoppable>,
    /// Raised by `shutdown_now` on the running task's pool.
    pub(crate) pool: Option<&'a Signal>,
}

/// Told of each change of this thread's context, before it happens. Must not unwind.
pub(crate) type Observer = fn(next: ContextRef);

const EMPTY: &Context<'static> = &Context {
    region: None,
    task: None,
    pool: None,
};

per_thread! {
    static CURRENT: Cell<ContextRef> = Cell::new(ContextRef::EMPTY);
    static OBSERVER: Cell<Option<Observer>> = Cell::new(None);
}

impl Context<'_> {
    /// Runs `f` with this as the thread's context.
    #[inline]
    pub(crate) fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        let _restore = Restore(switch(ContextRef::to(self)));
        f()
    }

    /// Like `enter`, but free if the thread's context already says the same.
    #[inline]
    pub(crate) fn adopt<R>(&self, f: impl FnOnce() -> R) -> R {
        fn same<A: ?Sized, B: ?Sized>(a: Option<&A>, b: Option<&B>) -> bool {
            a.map_or(0, |a| ptr::from_ref(a).addr()) == b.map_or(0, |b| ptr::from_ref(b).addr())
        }
        let same = Context::with_current(|now| {
            same(now.region, self.region) && same(now.task, self.task) && same(now.pool, self.pool)
        });
        let _restore = (!same).then(|| Restore(switch(ContextRef::to(self))));
        f()
    }

    #[inline]
    pub(crate) fn with_current<R>(f: impl FnOnce(&Context<'_>) -> R) -> R {
        // SAFETY: the current context is `EMPTY`, or is borrowed by an `enter` further up this
        // stack, which replaces it before the borrow ends.
        f(unsafe { ContextRef::current().get() })
    }
}

struct Restore(ContextRef);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        switch(self.0);
    }
}

fn switch(next: ContextRef) -> ContextRef {
    if let Some(observer) = OBSERVER.with(Cell::get) {
        observer(next);
    }
    CURRENT.with(|current| current.replace(next))
}

/// Sets this thread's observer, and returns the one before.
pub(crate) fn observe(observer: Option<Observer>) -> Option<Observer> {
    OBSERVER.with(|current| current.replace(observer))
}

/// A [`Context`] whose lifetime the holder keeps track of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ContextRef(*const Context<'static>);

// SAFETY: it stands for a `&Context`, and `Context` is `Sync`.
unsafe impl Send for ContextRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for ContextRef {}

impl ContextRef {
    pub(crate) const EMPTY: Self = Self(EMPTY);

    #[inline]
    pub(crate) fn to(context: &Context<'_>) -> Self {
        Self(ptr::from_ref(context).cast())
    }

    /// Valid until the caller returns.
    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.with(Cell::get)
    }

    /// # Safety
    /// The context must be alive for `'a`.
    #[inline]
    pub(crate) unsafe fn get<'a>(self) -> &'a Context<'a> {
        // SAFETY: the caller's promise.
        unsafe { &*self.0 }
    }
}
