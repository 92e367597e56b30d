//! A work-stealing fork-join runtime and Java-style executors, on one worker lifecycle.
//!
//! # Loops
//!
//! [`parallel`] has loops over ranges, slices and vectors, which need no grain size.
//!
//! ```
//! let squares = forkpool::parallel::map(0..1000, |x| x * x);
//! assert_eq!(squares[12], 144);
//! ```
//!
//! # Fork and join
//!
//! [`join`] splits work in two, [`scope`] into any number of tasks that may borrow, and [`spawn`] starts a
//! task that nobody waits for. They run in the caller's [`ThreadPool`], or else in a global one. The names
//! and signatures are those of rayon-core 1.13, without its deprecated `Configuration`, `initialize` and
//! `ThreadPool::new`.
//!
//! ```
//! fn sort(values: &mut [u32]) {
//!     if values.len() > 1 {
//!         let (low, _, high) = values.select_nth_unstable(values.len() / 2);
//!         forkpool::join(|| sort(low), || sort(high));
//!     }
//! }
//! let mut values = [5, 1, 4, 2, 3];
//! sort(&mut values);
//! assert_eq!(values, [1, 2, 3, 4, 5]);
//! ```
//!
//! | If a task | Use |
//! |---|---|
//! | forks while it holds a lock, or has a thread-local borrowed | [`isolate`] |
//! | waits for I/O, a channel or a lock | [`blocking`] |
//! | must not wait behind the pool's background work | a [`Group`] with a [`Priority`] |
//! | should stop when nobody wants its result | [`is_cancelled`], [`sleep`] |
//! | is to be stopped from elsewhere, or after a time | [`CancelToken`], [`Scope::cancel`], [`Task::deadline`] |
//!
//! # Executors
//!
//! [`ThreadPoolExecutor`] has a core and a maximum size, a [`Queue`] and a [`Rejection`] policy.
//! [`ScheduledExecutor`] runs tasks later, or periodically. [`executors`] has presets of all three kinds of
//! pool, and the [`Executor`] trait gives each of them [handles](TaskHandle), [`Stats`] and shutdown.
//!
//! ```
//! use forkpool::{Executor, executors};
//!
//! fn answer(pool: &impl Executor) -> Result<u32, Box<dyn std::error::Error>> {
//!     Ok(pool.submit(|| 6 * 7)?.join()?)
//! }
//! assert_eq!(answer(&executors::fixed(2))?, 42);
//! assert_eq!(answer(&executors::work_stealing())?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`service`] says how to run a service on one pool, and how to see inside it.
//!
//! # Environment and features
//!
//! | Name | Effect |
//! |---|---|
//! | `FORKPOOL_NUM_THREADS`, then `RAYON_NUM_THREADS`, then `RAYON_RS_NUM_CPUS` | The [default size](ThreadPoolBuilder::num_threads) of a fork-join pool |
//! | `FORKPOOL_CALLER_JOINS` | `1` or `0`: the default of [`caller_joins`](ThreadPoolBuilder::caller_joins) |
//! | `FORKPOOL_PUBLISHING` | `on-demand` or `eager`: the default [`Publishing`] mode |
//! | The `tracing` feature | Debug events with the target `forkpool` as threads and pools start and end, with a group's name as `group`. Work runs in the span and dispatcher of the code that forked or submitted it. |
//!
//! # Platforms
//!
//! On Windows no thread can start or end while a thread-local's destructor runs. So such a destructor may
//! wait only for workers that are already running.
//!
//! Where WebAssembly has no threads, the first caller becomes the global pool's one worker, as in rayon-core.
//! What it [`spawn`]s runs when it [yields](yield_now) or waits. Building another fork-join pool fails, and
//! executors reject their tasks. A [`spawn_handler`](ThreadPoolBuilder::spawn_handler) may bring threads of
//! its own. Its pool must then be used from threads that may block, which a browser's main thread may not.
//!
//! `wasm32-unknown-unknown` has no clock either. With shared memory, a time-out or a [`sleep`] may last longer
//! than was asked. Without it they end at once.

#![deny(unsafe_code)]
#![warn(unreachable_pub)]

/// Counts an event for the benchmarks, in a build that has the probe.
macro_rules! probe {
    ($count:ident) => {
        #[cfg(forkpool_probe)]
        crate::probe::$count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    };
}

mod clock;
mod context;
mod executor;
pub mod executors;
mod forkjoin;
mod job;
mod lifecycle;
#[cfg(all(test, loom))]
mod models;
mod monitor;
pub mod parallel;
mod park;
#[cfg(forkpool_probe)]
pub mod probe;
mod process;
mod runtime;
mod schedule;
#[doc = include_str!("service.md")]
pub mod service {}
mod settings_error;
mod spin;
mod stats;
mod sync;
mod sys;
mod task;
mod task_info;
mod trace;
mod unwind;

pub use context::{Cancelled, is_cancelled, sleep};
pub use executor::{
    Queue, QueueOrder, Rejection, RejectionHandler, Settings, ThreadPoolExecutor,
    ThreadPoolExecutorBuilder,
};
pub use forkjoin::{
    BroadcastContext, Group, GroupBuilder, Scope, ScopeFifo, ThreadPool, ThreadPoolBuildError,
    ThreadPoolBuilder, blocking, broadcast, current_num_threads, current_thread_has_pending_tasks,
    current_thread_index, dump, in_place_scope, in_place_scope_fifo, isolate, join, join_context,
    max_num_threads, scope, scope_fifo, spawn, spawn_broadcast, spawn_fifo, stats, yield_local,
    yield_now,
};
pub use job::frame::FnContext;
pub use lifecycle::ThreadBuilder;
pub use runtime::{Priority, Publishing, SpawnOrder, Yield};
pub use schedule::{
    AfterShutdown, MissedRuns, Periodic, ScheduledExecutor, ScheduledExecutorBuilder,
};
pub use settings_error::SettingsError;
pub use stats::{RunState, Stats, WorkerDump, WorkerStatus};
pub use task::{
    CancelToken, Cancellation, Canceller, Completions, Dump, Executor, InvokeError, Panic,
    RejectReason, Rejected, Task, TaskError, TaskHandle,
};
pub use task_info::TaskInfo;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
