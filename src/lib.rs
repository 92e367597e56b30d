//! A work-stealing fork-join runtime and Java-style executors, on one worker lifecycle.

#![deny(unsafe_code)]
#![warn(unreachable_pub)]

mod clock;
mod context;
mod executor;
pub mod executors;
mod forkjoin;
mod process;
mod schedule;
mod settings_error;
mod stats;
mod sync;
mod task;
mod unwind;
mod workers;

pub use context::{Cancelled, is_cancelled, sleep};
pub use executor::{
    Queue, QueueOrder, Rejection, Settings, ThreadPoolExecutor, ThreadPoolExecutorBuilder,
};
pub use forkjoin::{
    BroadcastContext, FnContext, Publishing, Scope, ScopeFifo, SpawnOrder, ThreadPool,
    ThreadPoolBuildError, ThreadPoolBuilder, Yield, blocking, broadcast, current_num_threads,
    current_thread_has_pending_tasks, current_thread_index, in_place_scope, in_place_scope_fifo,
    isolate, join, join_context, max_num_threads, scope, scope_fifo, spawn, spawn_broadcast,
    spawn_fifo, yield_local, yield_now,
};
pub use schedule::{
    AfterShutdown, MissedRuns, Periodic, ScheduledExecutor, ScheduledExecutorBuilder,
};
pub use settings_error::SettingsError;
pub use stats::{RunState, Stats};
pub use task::{
    Cancellation, Canceller, Completions, Executor, InvokeError, Panic, RejectReason, Rejected,
    Task, TaskError, TaskHandle, TaskInfo,
};
pub use workers::ThreadBuilder;
