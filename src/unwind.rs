//! Containing the panics of user code, and reporting those that have no caller to go to.

use std::any::Any;
use std::io::{self, Write};
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::sync::atomic64::AtomicU64;

pub(crate) type Payload = Box<dyn Any + Send>;
pub(crate) type PanicHandler = Arc<dyn Fn(Payload) + Send + Sync>;

/// Runs `f` and catches its panic. Unwind safety is the user's concern, as with a thread: the panic
/// is always passed on or reported.
#[inline(always)]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Payload> {
    panic::catch_unwind(AssertUnwindSafe(f))
}

/// Passes on the outcome of a `catch`.
#[inline]
pub(crate) fn resume<R>(outcome: Result<R, Payload>) -> R {
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs the crate's own code where an unwind would lose a job, or free a stack that other threads use.
///
/// Tasks never get here, since each is caught. But a deque shares crossbeam's garbage collector with the
/// whole process, and so can run any other crate's deferred destructor.
#[inline(always)]
pub(crate) fn abort_on_unwind<R>(f: impl FnOnce() -> R) -> R {
    let guard = unwind_guard();
    let result = f();
    mem::forget(guard);
    result
}

/// [`abort_on_unwind`] as a guard, for the caller to forget.
#[inline(always)]
pub(crate) fn unwind_guard() -> OnDrop<impl FnMut()> {
    OnDrop(|| abort("a panic from outside any task unwound through the scheduler"))
}

/// Calls the closure when it is dropped, so also in an unwind.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    #[inline]
    fn drop(&mut self) {
        self.0();
    }
}

#[cold]
#[inline(never)]
pub(crate) fn abort(reason: &str) -> ! {
    warn(format_args!("{reason}; aborting"));
    std::process::abort()
}

/// Drops a value of the user's without unwinding, even if its destructor panics.
pub(crate) fn discard<T>(value: T) {
    if let Err(payload) = catch(|| drop(value)) {
        // Each payload's destructor could throw another, so the chain is cut by a leak.
        if let Err(endless) = catch(|| drop(payload)) {
            mem::forget(endless);
        }
    }
}

/// A waker is user code, and its panic must not reach a worker.
pub(crate) fn wake(waker: Waker) {
    discard(catch(|| waker.wake()));
}

/// Runs `f` while holding a value of the user's. If `f` panics, the value is discarded first: a
/// destructor that panicked during the unwinding would abort the process.
#[inline(always)]
pub(crate) fn holding<T, R>(value: T, f: impl FnOnce() -> R) -> (T, R) {
    if !mem::needs_drop::<T>() {
        return (value, f());
    }
    match catch(f) {
        Ok(result) => (value, result),
        Err(payload) => {
            discard(value);
            panic::resume_unwind(payload)
        }
    }
}

/// The text of a panic, if it has one.
pub(crate) fn message(payload: &(dyn Any + Send)) -> &str {
    let literal = payload.downcast_ref::<&str>().copied();
    literal
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("(no message)")
}

/// Prints a line on stderr. Unlike `eprintln!`, it does not panic if stderr is closed.
pub(crate) fn warn(text: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "forkpool: {text}");
}

/// Where a pool's panics go when no caller receives them.
#[derive(Default)]
pub(crate) struct PanicSink {
    handler: Option<PanicHandler>,
    count: AtomicU64,
}

impl PanicSink {
    pub(crate) fn new(handler: Option<PanicHandler>) -> Self {
        let count = AtomicU64::new(0);
        Self { handler, count }
    }

    /// Runs `f`. A panic is counted and reported.
    #[inline]
    pub(crate) fn contain(&self, f: impl FnOnce()) {
        if let Err(payload) = catch(f) {
            self.record();
            self.report(payload);
        }
    }

    /// Counts a panic, whoever gets its payload.
    pub(crate) fn record(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    pub(crate) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Gives a payload to the handler, or prints it. Never unwinds.
    #[cold]
    pub(crate) fn report(&self, payload: Payload) {
        if let Err(payload) = self.hand_over(payload) {
            warn(format_args!("unhandled panic: {}", message(&*payload)));
            discard(payload);
        }
    }

    /// Like `report`, for a panic that must not go unnoticed.
    #[cold]
    pub(crate) fn report_or_abort(&self, payload: Payload) {
        if let Err(payload) = self.hand_over(payload) {
            let message = message(&*payload);
            abort(&format!("unhandled panic in a spawned task: {message}"));
        }
    }

    /// Fails with the payload if there is no handler, and with the handler's own if that panics.
    fn hand_over(&self, payload: Payload) -> Result<(), Payload> {
        match &self.handler {
            Some(handler) => catch(|| handler(payload)),
            None => Err(payload),
        }
    }
}

impl Drop for PanicSink {
    fn drop(&mut self) {
        discard(self.handler.take());
    }
}
