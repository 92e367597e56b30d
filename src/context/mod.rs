//! What running code passes on to the work that it forks: its isolation and its cancellation.
//!
//! A [`Context`] lives on the stack of whoever entered it. Forked work refers to it by pointer,
//! which is sound because `join`, `scope`, `install` and `broadcast` outlast the work they fork.

#![allow(unsafe_code)]

mod cancel;
pub(crate) mod region;
mod scope;

use std::cell::Cell;
use std::ptr;

pub use cancel::{Cancelled, is_cancelled, sleep};
pub(crate) use cancel::{Cause, Signal, Stoppable, Watchers};
pub(crate) use region::{Region, RegionRef};
pub(crate) use scope::ScopeFlag;

use crate::sync::per_thread;

#[derive(Clone, Copy, Default)]
pub(crate) struct Context<'a> {
    pub(crate) region: Option<&'a Region<'a>>,
    /// The innermost token, or else the running task if it has a cell.
    pub(crate) cause: Option<&'a Cause<'a>>,
    /// The scope of the innermost scoped task, within the running task.
    pub(crate) scope: Option<&'a ScopeFlag<'a>>,
    /// Raised by `shutdown_now` on the running task's pool.
    pub(crate) pool: Option<&'a Signal>,
}

/// A static, so that it has one address.
static EMPTY: Context<'static> = Context {
    region: None,
    cause: None,
    scope: None,
    pool: None,
};

per_thread! {
    static CURRENT: Cell<ContextRef> = Cell::new(ContextRef::EMPTY);
}

impl Context<'_> {
    /// Whether entering this would change nothing.
    #[inline]
    pub(crate) fn is_current(&self) -> bool {
        fn address<T>(part: Option<&T>) -> usize {
            part.map_or(0, |part| ptr::from_ref(part).addr())
        }
        Context::with_current(|now| {
            address(now.scope) == address(self.scope)
                && address(now.cause) == address(self.cause)
                && address(now.region) == address(self.region)
                && address(now.pool) == address(self.pool)
        })
    }

    /// If `f` runs user code, it must hold a [`Borrow`](crate::runtime::Borrow) or enter a context.
    #[inline(always)]
    pub(crate) fn with_current<R>(f: impl FnOnce(&Context<'_>) -> R) -> R {
        // SAFETY: `make_current` was promised that the context is replaced before it ends.
        f(unsafe { ContextRef::current().get() })
    }
}

/// A [`Context`] whose lifetime the holder keeps track of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ContextRef(*const Context<'static>);

// SAFETY: it stands for a `&Context`, and `Context` is `Sync`.
unsafe impl Send for ContextRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for ContextRef {}

impl ContextRef {
    pub(crate) const EMPTY: Self = Self(&raw const EMPTY);

    #[inline]
    pub(crate) fn to(context: &Context<'_>) -> Self {
        Self(ptr::from_ref(context).cast())
    }

    /// Valid until the caller returns.
    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.with(Cell::get)
    }

    /// Makes this the thread's context, and returns the one before.
    ///
    /// # Safety
    /// The context must stay until it is replaced.
    #[inline]
    pub(crate) unsafe fn make_current(self) -> Self {
        CURRENT.with(|current| current.replace(self))
    }

    /// # Safety
    /// The context must be alive for `'a`.
    #[inline]
    pub(crate) unsafe fn get<'a>(self) -> &'a Context<'a> {
        // SAFETY: the caller's promise.
        unsafe { &*self.0 }
    }
}
