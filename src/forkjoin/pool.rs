//! A fork-join pool of one's own.

use std::fmt;
use std::sync::Arc;

use super::broadcast::{self, BroadcastContext};
use super::builder::ThreadPoolBuilder;
use super::scope::{self, Scope, ScopeFifo};
use super::yielding;
use crate::runtime::{Member, Registry, SpawnOrder, Worker, Yield};
use crate::settings_error::SettingsError;
use crate::stats::RunState;

/// A work-stealing pool, from [`ThreadPoolBuilder`] or
/// [`executors::work_stealing`](crate::executors::work_stealing).
///
/// Inside its tasks, [`join`](crate::join), [`scope`](crate::scope) and the other free functions use this
/// pool. It is also an [`Executor`](crate::Executor), for handles, statistics and shutdown.
///
/// Dropping it does not block: what was spawned still runs, and then the threads end. They do not keep
/// the process alive.
///
/// # When no thread can be started
/// If the pool has no thread and can get none, a caller stands in until the queues are empty. It may then run
/// other callers' tasks, inside [`isolate`](crate::isolate) too. Any pool that it belongs to is a worker short
/// meanwhile: it serves that pool only while it waits in `join`, a scope, `install` or a broadcast. Any other wait
/// for that pool can deadlock, as can one inside `isolate`.
///
/// # Aborts
/// The process aborts where going on would lose work unnoticed, or be unsound, since jobs live on their owners' stacks:
///
/// - A [spawned](crate::spawn) task panics, and no [handler](ThreadPoolBuilder::panic_handler) takes the panic.
/// - A child that was forked inside a task returns to the pool.
/// - A destructor that other code deferred to crossbeam-epoch panics inside the scheduler.
/// - Coroutines on one thread end calls such as `isolate` in another order than they nest.
///
/// # Panics
/// The methods that give the pool work panic if they are called from outside it after
/// [`shutdown`](crate::Executor::shutdown), or in a child that inherited it through `fork()`.
/// [`execute`](crate::Executor::execute) and [`submit`](crate::Executor::submit) return an error instead.
///
/// # Examples
/// ```
/// use forkpool::Executor;
///
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(2).build()?;
/// assert_eq!(pool.install(|| forkpool::join(|| 1, || 2)), (1, 2));
/// assert_eq!(pool.submit(|| 42)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ThreadPool {
    pub(crate) registry: Arc<Registry>,
}

impl ThreadPool {
    /// [`ThreadPoolBuilder::new`].
    ///
    /// ```
    /// let pool = forkpool::ThreadPool::builder().num_threads(2).build()?;
    /// assert_eq!(pool.current_num_threads(), 2);
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    pub fn builder() -> ThreadPoolBuilder {
        ThreadPoolBuilder::new()
    }

    /// Runs `op` on one of the pool's workers, and returns its result or passes its panic on.
    ///
    /// A worker of another pool goes on working for that pool while it waits, as it does in
    /// [`join`](crate::join). With [`caller_joins`](ThreadPoolBuilder::caller_joins), a thread that is no
    /// worker runs `op` itself if a worker is idle.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        self.registry.install(op)
    }

    /// [`join`](crate::join), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| super::join(a, b))
    }

    /// [`scope`](crate::scope), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope_fifo(op))
    }

    /// [`in_place_scope`](crate::in_place_scope), with its tasks in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        scope::open(&self.registry, op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), with its tasks in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        scope::open_fifo(&self.registry, op)
    }

    /// [`spawn`](crate::spawn), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.registry.spawn(self.registry.settings.spawn_order, op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.registry.spawn(SpawnOrder::Fifo, op);
    }

    /// [`broadcast`](crate::broadcast), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast::run_in(&self.registry, op)
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast), in this pool.
    ///
    /// # Panics
    /// If it is called from outside the pool [after shutdown or `fork()`](Self#panics).
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        broadcast::spawn_in(&self.registry, op);
    }

    /// [`yield_now`](crate::yield_now), or `None` if this thread is not one of this pool's workers.
    pub fn yield_now(&self) -> Option<Yield> {
        self.on_own_worker(yielding::yield_now)
    }

    /// [`yield_local`](crate::yield_local), or `None` if this thread is not one of this pool's workers.
    pub fn yield_local(&self) -> Option<Yield> {
        self.on_own_worker(yielding::yield_local)
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks), or `None` if this
    /// thread is not one of this pool's workers.
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.on_own_worker(yielding::current_thread_has_pending_tasks)
    }

    /// This thread's [index](crate::current_thread_index), if it is one of this pool's workers.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        Worker::with_current_in(&self.registry, |worker| worker.map(Worker::index))
    }

    /// Calls `f` if this thread is one of this pool's workers.
    fn on_own_worker<R>(&self, f: fn() -> Option<R>) -> Option<R> {
        Worker::with_current_in(&self.registry, |worker| worker.is_some()).then(f)?
    }

    /// The number of workers that the pool has room for. It never changes.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.registry.num_threads
    }

    /// A future that is ready once the pool and its groups are terminated, as with
    /// [`ThreadPoolExecutor::terminated`](crate::ThreadPoolExecutor::terminated).
    pub fn terminated(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + use<> {
        self.registry.lifecycle.termination.future()
    }

    /// How many workers may run at once, spares aside. The pool shares that with its [groups](Self::group).
    pub fn parallelism(&self) -> usize {
        let lifecycle = &self.registry.lifecycle;
        if lifecycle.is_inherited() {
            0
        } else {
            lifecycle.lock().state().limits.max
        }
    }

    /// Changes how many workers of an [elastic](crate::ThreadPoolBuilder::keep_alive) pool may run at once.
    /// Surplus workers stop after their current job, and the others take over what they had queued.
    ///
    /// # Errors
    /// If the pool is not elastic or was [inherited](SettingsError::Inherited), or `parallelism` is not
    /// from 1 to [`current_num_threads`](Self::current_num_threads). Nothing changes then.
    ///
    /// # Examples
    /// ```
    /// let pool = forkpool::executors::work_stealing_with(8);
    /// pool.set_parallelism(2)?;
    /// assert_eq!((pool.parallelism(), pool.current_num_threads()), (2, 8));
    /// # Ok::<(), forkpool::SettingsError>(())
    /// ```
    pub fn set_parallelism(&self, parallelism: usize) -> Result<(), SettingsError> {
        let (lifecycle, num_threads) = (&self.registry.lifecycle, self.registry.num_threads);
        if lifecycle.is_inherited() {
            return Err(SettingsError::Inherited);
        }
        if lifecycle.lock().state().limits.keep > 0 {
            return Err(SettingsError::NotElastic);
        }
        if !(1..=num_threads).contains(&parallelism) {
            return Err(SettingsError::ParallelismOutOfRange {
                parallelism,
                num_threads,
            });
        }
        lifecycle.lock().resize(parallelism);
        lifecycle.work_if_unstaffed();
        Ok(())
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if !self.registry.lifecycle.is_inherited() {
            self.registry.shut_down(RunState::ShuttingDown);
            self.registry.groups.depart();
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool")
            .field("num_threads", &self.registry.num_threads)
            .finish_non_exhaustive()
    }
}
