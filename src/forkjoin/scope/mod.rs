//! Scopes: any number of tasks that may borrow from the caller, who waits for them all.

#![allow(unsafe_code)]

mod tasks;

use std::fmt;

pub use self::tasks::Scope;
use super::broadcast::BroadcastContext;
use super::global;
use crate::runtime::{Registry, SpawnOrder};

/// A [`Scope`] whose tasks start oldest first. See [`scope_fifo`].
#[repr(transparent)]
pub struct ScopeFifo<'scope>(Scope<'scope>);

/// Runs `op`, which may [spawn](Scope::spawn) tasks that borrow from the caller, and returns when they
/// and all that they spawned have ended.
///
/// `op` runs on a worker of the current pool, or of the global pool if called outside one. A worker runs
/// its own tasks newest first, and others take them oldest first. For just two, [`join`](crate::join)
/// is cheaper.
///
/// # Panics
/// Every spawned task runs, unless the scope is [cancelled](Scope::cancel). If `op` or any of them panics, the first panic goes on once all have ended.
///
/// # Examples
/// ```
/// let mut squares = [0; 8];
/// forkpool::scope(|scope| {
///     for (n, square) in squares.iter_mut().enumerate() {
///         scope.spawn(move |_| *square = n * n);
///     }
/// });
/// assert_eq!(squares[7], 49);
/// ```
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    global::with_current_registry(|registry| registry.install(|| open(registry, op)))
}

/// Like [`scope`], but the tasks that one thread spawns start oldest first.
///
/// ```
/// let order = std::sync::Mutex::new(Vec::new());
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(1).build()?;
/// pool.install(|| {
///     forkpool::scope_fifo(|scope| {
///         scope.spawn_fifo(|_| order.lock().unwrap().push("first"));
///         scope.spawn_fifo(|_| order.lock().unwrap().push("second"));
///     })
/// });
/// assert_eq!(*order.lock().unwrap(), ["first", "second"]);
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    global::with_current_registry(|registry| registry.install(|| open_fifo(registry, op)))
}

/// Like [`scope`], but `op` runs on the calling thread, so neither it nor its result has to be `Send`.
///
/// ```
/// let (local, mut answer) = (std::rc::Rc::new(21), 0);
/// forkpool::in_place_scope(|scope| {
///     let (half, answer) = (*local, &mut answer);
///     scope.spawn(move |_| *answer = half * 2);
/// });
/// assert_eq!(answer, 42);
/// ```
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    global::with_current_registry(|registry| open(registry, op))
}

/// Like [`scope_fifo`], but `op` runs on the calling thread, as in [`in_place_scope`].
///
/// ```
/// let mut answer = 0;
/// forkpool::in_place_scope_fifo(|scope| scope.spawn_fifo(|_| answer = 42));
/// assert_eq!(answer, 42);
/// ```
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    global::with_current_registry(|registry| open_fifo(registry, op))
}

#[inline(always)]
pub(super) fn open<'scope, R>(registry: &Registry, op: impl FnOnce(&Scope<'scope>) -> R) -> R {
    Scope::run(registry, registry.settings.spawn_order, op)
}

#[inline(always)]
pub(super) fn open_fifo<'scope, R>(
    registry: &Registry,
    op: impl FnOnce(&ScopeFifo<'scope>) -> R,
) -> R {
    Scope::run(registry, SpawnOrder::Fifo, |scope| op(ScopeFifo::of(scope)))
}

impl<'scope> ScopeFifo<'scope> {
    fn of<'a>(scope: &'a Scope<'scope>) -> &'a Self {
        // SAFETY: the wrapper is `repr(transparent)`.
        unsafe { &*std::ptr::from_ref(scope).cast() }
    }

    /// Adds a task to the scope, behind those that this thread added before.
    #[inline]
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        self.0.spawn(move |scope| body(Self::of(scope)));
    }

    /// Adds a task for each of the pool's workers, as in [`broadcast`](crate::broadcast).
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        (self.0).spawn_broadcast(move |scope, context| body(Self::of(scope), context));
    }

    /// As [`Scope::cancel`].
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// As [`Scope::is_cancelled`].
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").finish_non_exhaustive()
    }
}
