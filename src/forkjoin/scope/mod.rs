//! Scopes: any number of tasks that may borrow from the caller, who waits for them all.

#![allow(unsafe_code)]

mod tasks;

use std::fmt;
use std::marker::PhantomData;

use self::tasks::Tasks;
use super::broadcast::BroadcastContext;
use super::global;
use crate::runtime::Registry;
use crate::runtime::SpawnOrder;

/// Makes `'scope` invariant, so that it cannot shrink to admit a shorter borrow.
type Invariant<'scope> = PhantomData<fn(&'scope ()) -> &'scope ()>;

/// Spawns tasks that may borrow anything that outlives `'scope`. See [`scope`].
#[repr(transparent)]
pub struct Scope<'scope>(Tasks, Invariant<'scope>);

/// A [`Scope`] whose tasks start oldest first. See [`scope_fifo`].
#[repr(transparent)]
pub struct ScopeFifo<'scope>(Tasks, Invariant<'scope>);

/// The face that a scope shows to its tasks.
///
/// # Safety
/// The type must be a transparent wrapper of [`Tasks`].
unsafe trait Face: Sync + Sized {
    fn of(tasks: &Tasks) -> &Self {
        // SAFETY: the implementor's promise.
        unsafe { &*std::ptr::from_ref(tasks).cast() }
    }
}

// SAFETY: it is `repr(transparent)`.
unsafe impl Face for Scope<'_> {}
// SAFETY: it is `repr(transparent)`.
unsafe impl Face for ScopeFifo<'_> {}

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
    Tasks::run(registry, registry.settings.spawn_order, |tasks| {
        op(Face::of(tasks))
    })
}

#[inline(always)]
pub(super) fn open_fifo<'scope, R>(
    registry: &Registry,
    op: impl FnOnce(&ScopeFifo<'scope>) -> R,
) -> R {
    Tasks::run(registry, SpawnOrder::Fifo, |tasks| op(Face::of(tasks)))
}

impl<'scope> Scope<'scope> {
    /// Adds a task to the scope. It is given the scope, to add more.
    #[inline]
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        // SAFETY: `'scope` is a parameter of the call that runs the scope, so it outlasts the scope.
        unsafe { self.0.spawn(move |tasks| body(Face::of(tasks))) }
    }

    /// Adds a task for each of the pool's workers, as in [`broadcast`](crate::broadcast).
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        // SAFETY: as in `spawn`.
        unsafe {
            self.0
                .spawn_broadcast(move |tasks, context| body(Face::of(tasks), context))
        }
    }

    /// Drops the scope's tasks that have not started, and those that are added later, instead of running them.
    /// The tasks that are running, and all that they fork, see [`is_cancelled`](crate::is_cancelled).
    ///
    /// The scope still waits for those, and returns its body's value. The body is the caller's code, which is
    /// not cancelled: it can ask [`Scope::is_cancelled`].
    ///
    /// Only this call drops tasks: a scope inside a cancelled scope, task or token runs all of its own.
    ///
    /// ```
    /// let found = std::sync::OnceLock::new();
    /// forkpool::scope(|scope| {
    ///     for n in 0..1000 {
    ///         let found = &found;
    ///         scope.spawn(move |scope| {
    ///             if n * n == 289 {
    ///                 found.get_or_init(|| n);
    ///                 scope.cancel();
    ///             }
    ///         });
    ///     }
    /// });
    /// assert_eq!(found.get(), Some(&17));
    /// ```
    pub fn cancel(&self) {
        self.0.flag().cancel();
    }

    /// What [`is_cancelled`](crate::is_cancelled) tells this scope's tasks: whether [`cancel`](Self::cancel) has
    /// been called, or the code that opened the scope is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl<'scope> ScopeFifo<'scope> {
    /// Adds a task to the scope, behind those that this thread added before.
    #[inline]
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        // SAFETY: as in `Scope::spawn`.
        unsafe { self.0.spawn(move |tasks| body(Face::of(tasks))) }
    }

    /// Adds a task for each of the pool's workers, as in [`broadcast`](crate::broadcast).
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        // SAFETY: as in `Scope::spawn`.
        unsafe {
            self.0
                .spawn_broadcast(move |tasks, context| body(Face::of(tasks), context))
        }
    }

    /// As [`Scope::cancel`].
    pub fn cancel(&self) {
        self.0.flag().cancel();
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
