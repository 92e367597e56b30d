//! Changing a thread's context, which its private forks must not outlast.
//!
//! Contexts and frames live on the stack, so calls must end in the reverse order of their starts. A
//! coroutine can break that from safe code. It is noticed here, before anything is freed.

#![allow(unsafe_code)]

use std::cell::Cell;

use super::Worker;
use crate::context::{Context, ContextRef};
use crate::job::forks::Forks;
use crate::sync::per_thread;
use crate::unwind;

per_thread! {
    static BORROWS: Cell<u32> = Cell::new(0);
}

/// Runs `f` with `context` as the thread's.
#[inline(always)]
pub(crate) fn enter<R>(context: &Context<'_>, f: impl FnOnce() -> R) -> R {
    let _entered = Entered::new(context);
    f()
}

/// Like `enter`, but free if the thread's context already says the same.
#[inline(always)]
pub(crate) fn adopt<R>(context: &Context<'_>, f: impl FnOnce() -> R) -> R {
    let _entered = (!context.is_current()).then(|| Entered::new(context));
    f()
}

struct Entered<'a> {
    context: &'a Context<'a>,
    outer: ContextRef,
    open_calls: OpenCalls,
}

impl<'a> Entered<'a> {
    #[inline(always)]
    fn new(context: &'a Context<'a>) -> Self {
        let open_calls = OpenCalls::after_publishing();
        // SAFETY: the guard borrows the context, and replaces it when it is dropped.
        let outer = unsafe { ContextRef::to(context).make_current() };
        Self {
            context,
            outer,
            open_calls,
        }
    }
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let open_calls = OpenCalls::after_publishing();
        if ContextRef::current() != ContextRef::to(self.context) || open_calls != self.open_calls {
            abort_out_of_order();
        }
        // SAFETY: the outer context's own guard aborts if it is dropped before this one.
        unsafe { self.outer.make_current() };
    }
}

/// The calls on this thread that have lent a context to other code, and have not returned.
#[derive(PartialEq, Eq)]
struct OpenCalls {
    borrows: u32,
    joins: u32,
}

impl OpenCalls {
    /// Private forks, and a rescuer's record of their owner, refer to the current context. So the worker opens first.
    #[inline(always)]
    fn after_publishing() -> Self {
        // Out of line, so that the callers stay small enough to be inlined into each task.
        #[cold]
        fn publish() {
            Worker::with_current(|worker| worker.map(Worker::open));
        }
        if !Forks::current().is_open() {
            publish();
        }
        Self {
            borrows: BORROWS.with(Cell::get),
            joins: Forks::current().unjoined(),
        }
    }
}

/// Whether the thread is inside any call of the crate that other threads may refer to.
pub(super) fn has_open_calls() -> bool {
    let OpenCalls { borrows, joins } = OpenCalls::after_publishing();
    borrows > 0 || joins > 0 || ContextRef::current() != ContextRef::EMPTY
}

/// Keeps the thread's context, and its worker, from ending while user code runs.
pub(crate) struct Borrow(ContextRef);

impl Borrow {
    #[inline]
    pub(crate) fn new() -> Self {
        BORROWS.with(|borrows| borrows.set(borrows.get() + 1));
        Self(ContextRef::current())
    }

    #[inline]
    pub(crate) fn context(&self) -> &Context<'_> {
        // SAFETY: the process aborts if the context is left while this is counted.
        unsafe { self.0.get() }
    }
}

impl Drop for Borrow {
    #[inline]
    fn drop(&mut self) {
        let borrows = BORROWS.with(|borrows| borrows.replace(borrows.get().wrapping_sub(1)));
        if ContextRef::current() != self.0 || borrows == 0 {
            abort_out_of_order();
        }
    }
}

#[cold]
pub(super) fn abort_out_of_order() -> ! {
    unwind::abort(
        "a coroutine was suspended inside `isolate`, a scope or a task, and the calls ended out of order",
    )
}
