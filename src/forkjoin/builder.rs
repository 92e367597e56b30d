//! The options of a fork-join pool.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::config::BuilderConfig;
use super::error::ThreadPoolBuildError;
use super::global;
use super::pool::ThreadPool;

use crate::lifecycle::ThreadBuilder;
use crate::runtime::{Publishing, SpawnOrder};
use crate::task_info::TaskInfo;

/// Configures a [`ThreadPool`], or the global pool.
///
/// By default a pool starts one thread for each CPU at once, and keeps them, so thread-locals last.
/// [`keep_alive`](Self::keep_alive) makes it elastic.
///
/// ```
/// let pool = forkpool::ThreadPoolBuilder::new()
///     .num_threads(4)
///     .thread_name(|index| format!("render-{index}"))
///     .build()?;
/// assert_eq!(pool.install(forkpool::current_num_threads), 4);
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
#[must_use]
pub struct ThreadPoolBuilder<S = fn(ThreadBuilder) -> io::Result<()>> {
    options: BuilderConfig,
    spawn_handler: Option<S>,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl ThreadPoolBuilder {
    /// A builder with every option at its default.
    pub fn new() -> Self {
        Self {
            options: BuilderConfig::default(),
            spawn_handler: None,
        }
    }

    /// Builds a pool on scoped threads, lends it to `with_pool`, and returns once the threads have ended.
    ///
    /// Each thread calls `wrapper`, which may borrow from the caller and must call
    /// [`ThreadBuilder::run`]. Such a pool has no [spares](Self::max_spare_threads).
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    ///
    /// # Examples
    /// ```
    /// thread_local!(static UNIT: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    ///
    /// let unit = 7;
    /// let seen = forkpool::ThreadPoolBuilder::new().build_scoped(
    ///     |worker| {
    ///         UNIT.set(unit);
    ///         worker.run();
    ///     },
    ///     |pool| pool.install(|| UNIT.get()),
    /// )?;
    /// assert_eq!(seen, 7);
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    #[cfg(not(all(test, loom)))]
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        self.options.forbid_keep_alive("build_scoped")?;
        std::thread::scope(|threads| {
            let spawn = |worker: ThreadBuilder| {
                let options = worker.options();
                options.spawn_scoped(threads, || wrapper(worker)).map(drop)
            };
            Ok(with_pool(&self.spawn_handler(spawn).build()?))
        })
    }
}

impl<S: FnMut(ThreadBuilder) -> io::Result<()>> ThreadPoolBuilder<S> {
    /// Builds the pool.
    ///
    /// # Errors
    /// If an option or a `FORKPOOL_` variable is invalid, if two options cannot go together, or if a
    /// thread cannot be created. The threads that did start are then ended.
    pub fn build(mut self) -> Result<ThreadPool, ThreadPoolBuildError> {
        let handler = self.spawn_handler.as_mut().map(|handler| handler as _);
        let registry = self.options.build(handler, |_| Ok(()))?;
        Ok(ThreadPool { registry })
    }

    /// Builds the global pool, which serves the calls that are made outside any pool. Without this, it is
    /// built with the defaults when it is first used.
    ///
    /// # Errors
    /// If the global pool exists already, and as for [`build`](Self::build).
    ///
    /// # Examples
    /// ```
    /// forkpool::ThreadPoolBuilder::new().num_threads(3).build_global()?;
    /// assert_eq!(forkpool::current_num_threads(), 3);
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    pub fn build_global(mut self) -> Result<(), ThreadPoolBuildError> {
        let handler = self.spawn_handler.as_mut().map(|handler| handler as _);
        global::build(self.options, handler)
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Sets the number of workers, up to [`max_num_threads`](crate::max_num_threads).
    ///
    /// The default, 0, stands for `FORKPOOL_NUM_THREADS`. If that is unset or 0, the first of
    /// `RAYON_NUM_THREADS` and `RAYON_RS_NUM_CPUS` that holds a number decides. If that is 0, or there is
    /// none, it is [`available_parallelism`](std::thread::available_parallelism).
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.options.num_threads = num_threads;
        self
    }

    /// Makes the pool elastic: a thread starts only when there is work for it, and ends when it has been
    /// idle for this long. Worker indices stay below [`num_threads`](Self::num_threads).
    ///
    /// It cannot go with `spawn_handler`, `build_scoped` or `use_current_thread`.
    ///
    /// ```
    /// use forkpool::{Executor, ThreadPoolBuilder};
    ///
    /// let pool = ThreadPoolBuilder::new().keep_alive(std::time::Duration::from_secs(10)).build()?;
    /// assert_eq!(pool.stats().threads, 0);
    /// assert_eq!(pool.join(|| 1, || 2), (1, 2));
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.options.keep_alive = Some(keep_alive);
        self
    }

    /// Caps the spare threads. The default is 256. A spare makes up for a worker that:
    ///
    /// - is inside [`blocking`](crate::blocking);
    /// - [joins the handle](crate::TaskHandle::join) of a task that runs elsewhere, or waits for one in
    ///   `invoke_all`, `invoke_any` or [`Completions`](crate::Completions) without a time-out;
    /// - waits for another pool inside [`isolate`](crate::isolate).
    ///
    /// One more comes when no worker is running, some worker is blocked or waits for another pool, and a job is queued
    /// that no waiter may run, such as a submitted task.
    ///
    /// Such a worker does not run just any task itself. So while no spare can be had, as at the cap or with a
    /// [`spawn_handler`](Self::spawn_handler), a pool whose workers all wait like this for work that is queued
    /// in it deadlocks.
    pub fn max_spare_threads(mut self, max_spare_threads: usize) -> Self {
        self.options.max_spare_threads = Some(max_spare_threads);
        self
    }

    /// Sets the order in which a worker runs what it spawned with [`spawn`](crate::spawn) or
    /// [`Scope::spawn`](crate::Scope::spawn). The default is newest first.
    pub fn spawn_order(mut self, spawn_order: SpawnOrder) -> Self {
        self.options.spawn_order = spawn_order;
        self
    }

    /// rayon-core's name for `spawn_order(SpawnOrder::Fifo)`.
    #[deprecated(note = "use `spawn_order(SpawnOrder::Fifo)`")]
    pub fn breadth_first(self) -> Self {
        self.spawn_order(SpawnOrder::Fifo)
    }

    /// Sets when forks are published. It takes precedence over `FORKPOOL_PUBLISHING`.
    pub fn publishing(mut self, publishing: Publishing) -> Self {
        self.options.publishing = Some(publishing);
        self
    }

    /// Names each worker's thread by its index. Each name is asked for just before its thread starts, except
    /// that an [elastic](Self::keep_alive) pool asks for all when it is built.
    ///
    /// Without it, workers are named `fp-worker-{index}`. [Spares](Self::max_spare_threads) do not use it: they are always
    /// named `fp-spare-{index}`.
    pub fn thread_name<F>(mut self, name: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.options.namer.name = Some(Box::new(name));
        self
    }

    /// Sets each thread's nominal stack size, in bytes. The default is the standard library's, usually 2 MiB.
    ///
    /// A worker that waits runs other jobs on top of the wait. So its real stack is larger: eight times the
    /// nominal size up to 2 MiB, and beyond that the nominal size plus the larger of itself and 14 MiB. That
    /// costs only address space. On 32 bits, under `RLIMIT_AS`, or if no thread that large can be created, the
    /// extra is 1 MiB at most.
    ///
    /// Once less than the nominal size is left of a fully enlarged stack, a wait or a yield starts only the jobs
    /// that it waits for, and broadcasts. So a backlog of jobs that wait cannot overflow the stack. If the jobs all
    /// wait for one another, they may hang at that depth, where rayon would have overflowed. The threads of a
    /// [`spawn_handler`](Self::spawn_handler) have no such limit. Endless recursion overflows, as anywhere.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.options.config.threads.stack_size = Some(stack_size);
        self
    }

    /// Makes the calling thread worker 0 for the rest of its life, and starts one thread fewer.
    ///
    /// It works for the pool only while it waits in a call such as `join`, or [yields](crate::yield_now).
    /// The start and exit handlers do not run on it.
    pub fn use_current_thread(mut self) -> Self {
        self.options.use_current_thread = true;
        self
    }

    /// Lets a thread from outside run its own [`join`](crate::join), [`install`](ThreadPool::install) and
    /// [`scope`](crate::scope). It starts at once instead of waiting for a worker to wake, which makes short calls
    /// several times faster. A worker of another pool still hands its call over.
    ///
    /// The default is off, unless `FORKPOOL_CALLER_JOINS=1`, since code may count on running on a pool thread.
    /// The caller keeps its own stack, name and thread-locals, and no start handler runs on it.
    ///
    /// The caller takes an idle worker's place for the whole call, with that worker's
    /// [index](crate::current_thread_index). While it waits it runs any job and broadcast, as that worker would, unless
    /// it uses [`isolate`](crate::isolate). It hands the call over as usual if no worker is idle, or if its whole stack
    /// is clearly less than the pool's [nominal size](Self::stack_size).
    ///
    /// ```
    /// let pool = forkpool::ThreadPool::builder().caller_joins(true).build()?;
    /// let thread = || std::thread::current().id();
    /// assert_eq!(pool.install(thread), thread());
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    pub fn caller_joins(mut self, caller_joins: bool) -> Self {
        self.options.caller_joins = Some(caller_joins);
        self
    }

    /// Receives the panics that have no caller to go to: those of spawned tasks, of submitted tasks whose
    /// handle is not read, and of the start and exit handlers. Without it, or if it panics itself, a
    /// [spawned](crate::spawn) task's panic aborts the process, and the others are printed.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.options.config.threads.on_panic = Some(Arc::new(panic_handler));
        self
    }

    /// Runs on each new thread, spares included, before its first job. It is given the worker's index.
    pub fn start_handler<H>(mut self, start_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.options.config.threads.on_start = Some(Arc::new(start_handler));
        self
    }

    /// Runs on each thread that retires, or ends with the pool. It is given the worker's index.
    pub fn exit_handler<H>(mut self, exit_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.options.config.threads.on_exit = Some(Arc::new(exit_handler));
        self
    }

    /// Runs on the worker before each spawned or submitted task, but not before the joins, scoped tasks and
    /// `install`ed closures that are parts of some task. The task runs even if the hook panics.
    ///
    /// A worker that waits inside a task may run spawned ones meanwhile, so pairs of calls can nest on one thread.
    /// [`after_task`](Self::after_task) has an example.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo) + Send + Sync + 'static) -> Self {
        self.options.config.threads.monitor.before = Some(Arc::new(hook));
        self
    }

    /// Runs on the worker after each spawned or submitted task, with its panic if it had one, before its handle
    /// resolves. Only a task that is cancelled or times out while it runs has its handle resolve sooner.
    ///
    /// ```
    /// use forkpool::{Executor, Task, ThreadPool};
    ///
    /// let (before, log) = std::sync::mpsc::channel();
    /// let after = before.clone();
    /// let pool = ThreadPool::builder()
    ///     .before_task(move |task| _ = before.send(format!("start {:?}", task.tag::<&str>())))
    ///     .after_task(move |_, panic| _ = after.send(format!("panicked: {}", panic.is_some())))
    ///     .build()?;
    /// let (task, handle) = Task::with_handle(|| forkpool::join(|| 1, || 2));
    /// pool.execute_task(task.tagged("query"))?;
    /// handle.join()?;
    /// assert!(log.try_iter().eq([r#"start Some("query")"#, "panicked: false"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn after_task(
        mut self,
        hook: impl Fn(&TaskInfo, Option<&(dyn Any + Send)>) + Send + Sync + 'static,
    ) -> Self {
        self.options.config.threads.monitor.after = Some(Arc::new(hook));
        self
    }

    /// Measures [`busy_time`](crate::Stats::busy_time) and [`queue_wait`](crate::Stats::queue_wait). It is off by
    /// default, since it costs each task four readings of the clock and up to two more allocations. A stolen job
    /// costs two readings, and a `join` that nobody steals from costs none.
    ///
    /// ```
    /// use forkpool::{Executor, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::builder().measure_time(true).build()?;
    /// pool.spawn(|| std::thread::sleep(Duration::from_millis(2)));
    /// assert!(pool.await_idle(Duration::from_secs(60)));
    /// assert!(pool.stats().busy_time >= Duration::from_millis(2));
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    pub fn measure_time(mut self, measure_time: bool) -> Self {
        self.options.config.threads.monitor.measures_time = measure_time;
        self
    }

    /// Lets `spawn` create the threads. It is called once for each worker while the pool is built, and must
    /// see to it that [`ThreadBuilder::run`] is called. Such a pool has no
    /// [spares](Self::max_spare_threads).
    ///
    /// ```
    /// let pool = forkpool::ThreadPoolBuilder::new()
    ///     .spawn_handler(|worker| {
    ///         let mut thread = std::thread::Builder::new();
    ///         if let Some(name) = worker.name() {
    ///             thread = thread.name(name.to_owned());
    ///         }
    ///         if let Some(bytes) = worker.stack_size() {
    ///             thread = thread.stack_size(bytes);
    ///         }
    ///         thread.spawn(|| worker.run()).map(drop)
    ///     })
    ///     .build()?;
    /// assert_eq!(pool.join(|| 1, || 2), (1, 2));
    /// # Ok::<(), forkpool::ThreadPoolBuildError>(())
    /// ```
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<F>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder {
            options: self.options,
            spawn_handler: Some(spawn),
        }
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = &self.options;
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &options.num_threads)
            .field("keep_alive", &options.keep_alive)
            .field("max_spare_threads", &options.max_spare_threads)
            .field("spawn_order", &options.spawn_order)
            .field("publishing", &options.publishing)
            .field("caller_joins", &options.caller_joins)
            .field("stack_size", &options.config.threads.stack_size)
            .field("use_current_thread", &options.use_current_thread)
            .finish_non_exhaustive()
    }
}
