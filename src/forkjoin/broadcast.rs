//! Running a closure once on every worker.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, iter, panic};

use super::spawn::Spawned;
use super::{global, scope};
use crate::runtime::{Job, Registry, Worker};
use crate::sync::Mutex;
use crate::{trace, unwind};

/// Tells a broadcast closure which worker runs it.
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    /// Neither `Send` nor `Sync`: the facts hold for one thread only.
    thread_bound: PhantomData<&'a mut dyn Fn()>,
}

impl BroadcastContext<'_> {
    pub(super) fn with<R>(f: impl FnOnce(BroadcastContext<'_>) -> R) -> R {
        f(Worker::with_current(|worker| {
            let worker = worker.expect("only workers run jobs");
            BroadcastContext {
                index: worker.index(),
                num_threads: worker.registry.num_threads,
                thread_bound: PhantomData,
            }
        }))
    }

    /// The worker's index, below [`num_threads`](Self::num_threads).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many workers the broadcast goes to.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.num_threads
    }
}

impl fmt::Debug for BroadcastContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastContext")
            .field("index", &self.index)
            .field("num_threads", &self.num_threads)
            .finish()
    }
}

/// Runs `op` once on every worker of the current pool, or of the global pool if called outside one, and
/// returns the results by worker index.
///
/// A worker gets to it when it has run out of local work. An elastic pool
/// starts the threads that it lacks. [Spares](crate::ThreadPoolBuilder::max_spare_threads) take no part.
/// All workers run broadcasts in one order, except that a wait inside [`isolate`](crate::isolate) skips those
/// that do not come from an `isolate` of their own.
///
/// # Panics
/// If `op` panics on any worker, the first panic goes on once all have ended.
///
/// # Examples
/// ```
/// let indices = forkpool::broadcast(|context| context.index());
/// assert!(indices.into_iter().eq(0..forkpool::current_num_threads()));
/// ```
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    global::with_current_registry(|registry| run_in(registry, op))
}

/// Like [`broadcast`], but does not wait. Panics are handled as in [`spawn`](crate::spawn).
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// forkpool::spawn_broadcast(move |context| sender.send(context.index()).unwrap());
/// assert_eq!(receiver.iter().count(), forkpool::current_num_threads());
/// ```
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    global::with_current_registry(|registry| spawn_in(registry, op));
}

pub(super) fn run_in<R: Send>(
    registry: &Registry,
    op: impl Fn(BroadcastContext<'_>) -> R + Sync,
) -> Vec<R> {
    let results: Vec<Mutex<Option<R>>> = (0..registry.num_threads)
        .map(|_| Mutex::default())
        .collect();
    let outcome = unwind::catch(|| {
        scope::open(registry, |scope| {
            scope.spawn_broadcast(|_, context| {
                let (place, result) = (&results[context.index()], op(context));
                *place.lock() = Some(result);
            });
        });
    });
    let results = results.iter().filter_map(|place| place.lock().take());
    if let Err(payload) = outcome {
        results.for_each(unwind::discard);
        unwind::discard(op);
        panic::resume_unwind(payload);
    }
    results.collect()
}

pub(super) fn spawn_in<F: Fn(BroadcastContext<'_>) + Send + Sync + 'static>(
    registry: &Registry,
    op: F,
) {
    let _pass = Worker::with_current_in(registry, |worker| {
        worker.is_none().then(|| registry.enter())
    });
    let span = trace::carry();
    let op = Arc::new(move || span.in_scope(|| BroadcastContext::with(&op)));
    let shares =
        iter::repeat_n(op, registry.num_threads).map(|op| Job::owned(Spawned(move || op())));
    // SAFETY: there is no region to keep.
    unsafe { registry.post_to_all(shares, None) };
}
