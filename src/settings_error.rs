//! The error for a setting that a pool cannot take.

use std::{error, fmt};

use crate::lifecycle::MAX_THREADS;

/// The check and its message both take the range from here.
fn fewest_threads(setting: &str) -> usize {
    match setting {
        "core_threads" | "num_threads" | "max_spare_threads" => 0,
        _ => 1,
    }
}

pub(crate) fn check_size(setting: &'static str, value: usize) -> Result<(), SettingsError> {
    if (fewest_threads(setting)..=MAX_THREADS).contains(&value) {
        Ok(())
    } else {
        Err(SettingsError::ThreadsOutOfRange { setting, value })
    }
}

/// Why an executor or a group was not built, or a pool's settings were left as they are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingsError {
    /// A number of threads is more than 32,767, or is 0, which only `core_threads` may be.
    #[non_exhaustive]
    ThreadsOutOfRange {
        /// The name of the setting.
        setting: &'static str,
        /// What it was given.
        value: usize,
    },
    /// There would be more core threads than the maximum allows.
    #[non_exhaustive]
    CoreAboveMax {
        /// The core size that was asked for.
        core_threads: usize,
        /// The maximum that was asked for.
        max_threads: usize,
    },
    /// `keep_alive` is zero on a scheduler, or on an executor with `core_timeout`.
    ZeroKeepAlive,
    /// The queue's capacity is 0.
    ZeroCapacity,
    /// The executor came from [`executors::single`](crate::executors::single).
    Frozen,
    /// A fork-join pool's parallelism would be 0, or more than it has room for.
    #[non_exhaustive]
    ParallelismOutOfRange {
        /// The parallelism that was asked for.
        parallelism: usize,
        /// The number of workers that the pool has room for.
        num_threads: usize,
    },
    /// The fork-join pool was built without `keep_alive`, and so keeps all its threads.
    NotElastic,
    /// The pool came to this process through `fork()`, without its threads.
    Inherited,
    /// A group's `max_queued` is 0.
    ZeroMaxQueued,
    /// The pool got its threads from a `spawn_handler` or `build_scoped`, and can get none for a group.
    ForeignThreads,
    /// The pool is shut down, and takes no new group.
    ShutDown,
    /// A group's name has a NUL byte, which a thread's name cannot have.
    NulInName,
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThreadsOutOfRange { setting, value } => {
                let least = fewest_threads(setting);
                write!(
                    f,
                    "{setting} must be from {least} to {MAX_THREADS}, not {value}"
                )
            }
            Self::CoreAboveMax {
                core_threads,
                max_threads,
            } => {
                write!(
                    f,
                    "core_threads ({core_threads}) must not exceed max_threads ({max_threads})"
                )
            }
            Self::ZeroKeepAlive => f.write_str(
                "keep_alive must not be zero on a scheduler, or on an executor with core_timeout",
            ),
            Self::ZeroCapacity => f.write_str(
                "the queue's capacity must be at least 1; for none, use Queue::synchronous()",
            ),
            Self::Frozen => f.write_str("the settings of executors::single() cannot be changed"),
            Self::ParallelismOutOfRange {
                parallelism,
                num_threads,
            } => {
                write!(
                    f,
                    "parallelism must be from 1 to num_threads ({num_threads}), not {parallelism}"
                )
            }
            Self::NotElastic => f.write_str(
                "parallelism can be changed only on a pool that was built with keep_alive",
            ),
            Self::Inherited => f.write_str(crate::process::INHERITED),
            Self::NulInName => f.write_str("a group's name must have no NUL byte, since its threads bear it"),
            Self::ZeroMaxQueued => f.write_str("max_queued must be at least 1"),
            Self::ForeignThreads => f.write_str(
                "a group cannot go with spawn_handler or build_scoped: it has to start its own threads",
            ),
            Self::ShutDown => f.write_str("the pool has been shut down, and takes no new group"),
        }
    }
}

impl error::Error for SettingsError {}
