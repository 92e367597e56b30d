//! A work-stealing fork-join runtime and Java-style executors, on one worker lifecycle.

#![deny(unsafe_code)]
#![warn(unreachable_pub)]

mod clock;
mod context;
mod executor;
pub mod executors;
mod process;
mod schedule;
mod stats;
mod sync;
mod task;
mod unwind;
mod workers;

pub use context::{Cancelled, is_cancelled, sleep};
pub use executor::{
    Queue, QueueOrder, Rejection, Settings, SettingsError, ThreadPoolExecutor,
    ThreadPoolExecutorBuilder,
};
pub use schedule::{
    AfterShutdown, MissedRuns, Periodic, ScheduledExecutor, ScheduledExecutorBuilder,
};
pub use stats::{RunState, Stats};
pub use task::{
    Cancellation, Canceller, Completions, Executor, InvokeError, Panic, RejectReason, Rejected,
    Task, TaskError, TaskHandle, TaskInfo,
};
pub use workers::ThreadBuilder;
