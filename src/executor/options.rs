//! The thread factory and hooks, which the executor's and the scheduler's builders share.

/// The setters of a builder that has a `config`. `$pool` is what it builds, for the examples.
macro_rules! option_setters {
    ($pool:ident) => {
        /// Names each thread after its index, which is the lowest that no live worker has. The default is
        /// `fp-exec-{index}` for an executor, and `fp-timer-{index}` for a scheduler.
        pub fn thread_name(
            mut self,
            name: impl Fn(usize) -> String + Send + Sync + 'static,
        ) -> Self {
            self.config.threads.name = Some(std::sync::Arc::new(move |index| Some(name(index))));
            self
        }

        /// Sets each thread's stack size, in bytes.
        pub fn stack_size(mut self, bytes: usize) -> Self {
            self.config.threads.stack_size = Some(bytes);
            self
        }

        /// Creates the threads. Each must call [`ThreadBuilder::run`](crate::ThreadBuilder::run).
        ///
        /// If `spawn` fails or panics, the pool makes do with the threads that it has and tries again when
        /// it next wants one. With none at all, it refuses tasks.
        ///
        /// On Linux, `spawn` runs on a helper thread, one call at a time. So new threads inherit the CPUs, nice
        /// value and policy of the thread that built the pool, whoever submits. `spawn` may pin them otherwise.
        /// The submitter waits meanwhile, so `spawn` must take no lock that a submitter holds, `stdout().lock()`
        /// included. It does not see the submitter's thread-locals: capture what it needs.
        ///
        /// `spawn` returns the `JoinHandle` so that the pool can join the thread: it counts as terminated only
        /// once its threads have ended, and their thread-local destructors have run.
        ///
        /// ```
        /// use forkpool::Executor;
        ///
        #[doc = concat!("let pool = forkpool::", stringify!($pool), "::builder()")]
        ///     .spawn_handler(|worker| {
        ///         let mut thread = std::thread::Builder::new();
        ///         if let Some(name) = worker.name() {
        ///             thread = thread.name(name.to_owned());
        ///         }
        ///         if let Some(bytes) = worker.stack_size() {
        ///             thread = thread.stack_size(bytes);
        ///         }
        ///         thread.spawn(|| worker.run())
        ///     })
        ///     .build()?;
        /// assert_eq!(pool.submit(|| 42)?.join()?, 42);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        pub fn spawn_handler(
            mut self,
            spawn: impl Fn(
                $crate::lifecycle::ThreadBuilder,
            ) -> std::io::Result<$crate::sync::thread::JoinHandle<()>>
            + Send
            + Sync
            + 'static,
        ) -> Self {
            self.config.spawner = $crate::lifecycle::Spawner::Custom(Box::new(spawn));
            self
        }

        /// Runs on each new thread, with its index, before any task.
        pub fn start_handler(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.config.threads.on_start = Some(std::sync::Arc::new(hook));
            self
        }

        /// Runs on each thread, with its index, as it leaves the pool.
        pub fn exit_handler(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
            self.config.threads.on_exit = Some(std::sync::Arc::new(hook));
            self
        }

        /// Receives each panic that has nowhere else to go: those of hooks, of tasks without a handle, of
        /// tasks whose handle is dropped unread, and of periodic tasks. By default they are printed.
        pub fn panic_handler(
            mut self,
            handler: impl Fn(Box<dyn std::any::Any + Send>) + Send + Sync + 'static,
        ) -> Self {
            self.config.threads.on_panic = Some(std::sync::Arc::new(handler));
            self
        }

        /// Runs on the worker before each task. The task runs even if the hook panics.
        /// [`after_task`](Self::after_task) has an example.
        pub fn before_task(
            mut self,
            hook: impl Fn(&$crate::task::TaskInfo) + Send + Sync + 'static,
        ) -> Self {
            self.config.threads.monitor.before = Some(std::sync::Arc::new(hook));
            self
        }

        /// Runs on the worker after each task, with its panic if it had one, before its handle resolves.
        /// Only a task that is cancelled or times out while it runs has its handle resolve sooner.
        ///
        /// ```
        /// use forkpool::{Executor, Task};
        ///
        /// let (before, log) = std::sync::mpsc::channel();
        /// let after = before.clone();
        #[doc = concat!("let pool = forkpool::", stringify!($pool), "::builder()")]
        ///     .before_task(move |task| _ = before.send(format!("start {}", task.priority())))
        ///     .after_task(move |_, panic| _ = after.send(format!("panicked: {}", panic.is_some())))
        ///     .build()?;
        /// let (task, handle) = Task::with_handle(|| {});
        /// pool.execute_task(task.prioritized(7))?;
        /// handle.join()?;
        /// assert!(log.try_iter().eq(["start 7", "panicked: false"]));
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        pub fn after_task(
            mut self,
            hook: impl Fn(&$crate::task::TaskInfo, Option<&(dyn std::any::Any + Send)>)
            + Send
            + Sync
            + 'static,
        ) -> Self {
            self.config.threads.monitor.after = Some(std::sync::Arc::new(hook));
            self
        }

        /// Measures [`busy_time`](crate::Stats::busy_time) and [`queue_wait`](crate::Stats::queue_wait). It is off
        /// by default, since it costs each task four readings of the clock and up to two more allocations.
        pub fn measure_time(mut self, measure_time: bool) -> Self {
            self.config.threads.monitor.measures_time = measure_time;
            self
        }

        /// Runs once, after shutdown, when the last worker has left and before the pool counts as terminated.
        /// It may run on the thread that calls `shutdown` or drops the pool.
        pub fn termination_handler(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
            self.config.on_terminated = Some(Box::new(hook));
            self
        }
    };
}
pub(crate) use option_setters;
