//! `join`: two closures, in parallel if a worker is free.

#![allow(unsafe_code)]

use std::panic;

use super::global;
use crate::job::forks::{self, Forks, Path};
use crate::job::frame::{FnContext, Frame, Header, Start};
use crate::runtime::{self, Half, Worker};
use crate::unwind::{self, Payload, resume};
use crate::{process, trace};

/// Runs `a` and `b`, in parallel if a worker is free, and returns both results.
///
/// The calling worker runs `a`, and then `b` unless another worker has taken it. While nobody is idle,
/// that costs a few plain loads and stores. Yet `b` is never stuck behind a slow `a`: a free worker gets it
/// even if `a` blocks. Outside a pool, both run in the global pool while the caller waits, unless
/// [`caller_joins`](crate::ThreadPoolBuilder::caller_joins) is on.
///
/// A fork still takes nanoseconds, and the compiler cannot vectorise across one. So a recursion whose leaves
/// are only a few instructions should end in plain code. The loops in [`parallel`](crate::parallel) see to
/// that by themselves.
///
/// While it waits for `b`, a worker runs other tasks. If you hold a lock, see [`isolate`](crate::isolate).
///
/// # Panics
/// Both closures always run. If one panics, the panic goes on once the other has ended. If both do, it
/// is `a`'s that goes on.
///
/// # Examples
/// ```
/// fn sum(values: &[u64]) -> u64 {
///     if values.len() <= 1024 {
///         return values.iter().sum();
///     }
///     let (left, right) = values.split_at(values.len() / 2);
///     let (left, right) = forkpool::join(|| sum(left), || sum(right));
///     left + right
/// }
/// assert_eq!(sum(&vec![2; 10_000]), 20_000);
/// ```
///
/// Where half of all calls are tiny leaves, test for a leaf in a wrapper that is inlined. A leaf then costs no call:
///
/// ```
/// #[inline(always)]
/// fn fib(n: u32) -> u64 {
///     if n < 2 { n.into() } else { fib_in_parallel(n) }
/// }
///
/// fn fib_in_parallel(n: u32) -> u64 {
///     let (a, b) = forkpool::join(move || fib(n - 1), move || fib(n - 2));
///     a + b
/// }
/// assert_eq!(fib(20), 6765);
/// ```
#[inline(always)]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_context(move |_| a(), move |_| b())
}

/// Like [`join`], and tells each closure whether it has moved to another thread. An algorithm can take
/// that as a sign of idle workers, and split further.
///
/// ```
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(1).build()?;
/// let moved = pool.install(|| forkpool::join_context(|a| a.migrated(), |b| b.migrated()));
/// assert_eq!(moved, (false, false));
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
#[inline(always)]
pub fn join_context<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let span = trace::carry();
    let b = move |context| span.in_scope(|| b(context));
    fork_and_join(a, b)
}

/// Apart from `join_context`, since the optimiser then inlines more of a recursive caller: a tree sum gains a fifth.
#[inline(always)]
fn fork_and_join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let forks = Forks::current();
    let frame = Frame::new(b, forks.newest());
    // SAFETY: the frame stays in place, and every way out of this function pops it, once, and then
    // takes either its closure, if it is `Half::Pending`, or its outcome.
    unsafe {
        if forks.push(frame.header()) == Path::Slow && !share(frame.header()) {
            return join_from_outside(a, frame.take_closure());
        }
        let a = match catch_first(a) {
            Ok(a) => a,
            Err(payload) => finish_after_panic(&frame, payload),
        };
        if forks.pop(frame.header()) == Path::Slow && recover(frame.header()) == Half::Done {
            return unwind::holding(a, || resume(frame.take_outcome()));
        }
        unwind::holding(a, || frame.take_closure()(FnContext::new(Start::Home)))
    }
}

/// Calls through a pointer, which the optimiser resolves only after it has inlined `catch_unwind`. With a
/// direct call it makes that the recursive function, and every result goes through memory.
#[inline(always)]
fn catch_first<A: FnOnce(FnContext) -> R, R>(a: A) -> Result<R, Payload> {
    let call: fn(A) -> R = |a| a(FnContext::new(Start::Home));
    let call = &call;
    unwind::catch(move || call(a))
}

/// Answers the demand that a new frame met. On a thread that is no worker, pops the frame instead and
/// returns `false`.
///
/// # Safety
/// `frame` must have just been pushed.
#[cold]
#[inline(never)]
unsafe fn share(frame: *const Header) -> bool {
    let answer = |worker: &Worker| unwind::abort_on_unwind(|| worker.answer());
    let is_worker = Worker::with_current(|worker| worker.map(answer)).is_some();
    if !is_worker {
        // SAFETY: it is the newest frame, and no other thread looks at this one's list.
        unsafe { Forks::current().pop(frame) };
    }
    is_worker
}

/// Takes a frame back, or waits for whoever has taken it.
///
/// # Safety
/// `frame` must have just been popped, on the slow path.
#[cold]
#[inline(never)]
unsafe fn recover(frame: *const Header) -> Half {
    Worker::with_current(|worker| {
        // With an empty list and no demand, the forks that follow stay private.
        if Forks::current().is_linked() || Forks::current().is_asked() {
            unwind::abort_on_unwind(|| worker.map(Worker::answer));
        }
        // SAFETY: the frame is on the caller's stack. After `answer`, no rescue of it is under way.
        let is_private = unsafe { forks::is_private(frame) };
        if !is_private {
            Forks::current().count_joined();
        }
        // Only `fork()` takes a worker away in mid-join. The second half is the parent's to run.
        let worker = worker.expect(process::INHERITED);
        if is_private {
            return Half::Pending;
        }
        // SAFETY: the frame has been published.
        unwind::abort_on_unwind(|| unsafe { runtime::take_back_or_wait(worker, frame) })
    })
}

/// # Safety
/// `frame` must have been pushed, and not yet popped.
#[cold]
#[inline(never)]
unsafe fn finish_after_panic<B, RB>(frame: &Frame<B, RB>, payload: Payload) -> !
where
    B: FnOnce(FnContext) -> RB + Send,
    RB: Send,
{
    // SAFETY: the same steps as at the end of `fork_and_join`.
    let outcome = unsafe {
        if Forks::current().pop(frame.header()) == Path::Slow
            && recover(frame.header()) == Half::Done
        {
            frame.take_outcome()
        } else {
            unwind::catch(|| frame.take_closure()(FnContext::new(Start::Home)))
        }
    };
    unwind::discard(outcome);
    panic::resume_unwind(payload)
}

#[cold]
#[inline(never)]
fn join_from_outside<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    type Erased<'a> = &'a mut (dyn FnMut(FnContext) + Send);

    /// Not generic, or `join` would instantiate itself without end.
    fn join_in_global_pool(a: Erased<'_>, b: Erased<'_>) {
        // Under `caller_joins` too: rayon's splitter takes this as the sign to cut enough pieces for all workers.
        let moved = || FnContext::new(Start::Migrated);
        global::registry().install(|| join(|| a(moved()), || b(moved())));
    }

    let (mut a, mut b, mut result_a, mut result_b) = (Some(a), Some(b), None, None);
    let outcome = unwind::catch(|| {
        join_in_global_pool(
            &mut |context| result_a = a.take().map(|a| a(context)),
            &mut |context| result_b = b.take().map(|b| b(context)),
        );
    });
    if let Err(payload) = outcome {
        unwind::discard(result_a);
        unwind::discard(result_b);
        panic::resume_unwind(payload);
    }
    result_a.zip(result_b).expect("join has run both halves")
}
