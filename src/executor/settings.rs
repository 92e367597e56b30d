//! The settings that can change while an executor runs, and what makes them valid.

use std::time::Duration;
use std::{error, fmt};

use crate::workers::{Limits, MAX_THREADS};

/// The size and keep-alive of a [`ThreadPoolExecutor`](crate::ThreadPoolExecutor).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Below this many threads, each new task starts one. At most `max_threads`.
    pub core_threads: usize,
    /// The most threads there may be, from 1 to 32,767.
    pub max_threads: usize,
    /// How long a thread is idle before it retires, if there are more than `core_threads`.
    pub keep_alive: Duration,
    /// Whether threads retire even at or below `core_threads`. It needs a `keep_alive` above zero.
    pub core_timeout: bool,
}

impl Settings {
    pub(super) fn check(self) -> Result<Self, SettingsError> {
        let (core_threads, max_threads) = (self.core_threads, self.max_threads);
        check_size("max_threads", max_threads)?;
        if core_threads > max_threads {
            Err(SettingsError::CoreAboveMax {
                core_threads,
                max_threads,
            })
        } else if self.core_timeout && self.keep_alive.is_zero() {
            Err(SettingsError::ZeroKeepAlive)
        } else {
            Ok(self)
        }
    }

    pub(super) fn limits(self) -> Limits {
        Limits {
            keep: if self.core_timeout {
                0
            } else {
                self.core_threads
            },
            max: self.max_threads,
            keep_alive: self.keep_alive,
        }
    }
}

pub(crate) fn check_size(setting: &'static str, value: usize) -> Result<(), SettingsError> {
    match value {
        1..=MAX_THREADS => Ok(()),
        _ => Err(SettingsError::ThreadsOutOfRange { setting, value }),
    }
}

/// Why an executor was not built, or its settings were left as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingsError {
    /// A number of threads is 0, or more than 32,767.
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
    /// `keep_alive` is zero, though every thread may retire.
    ZeroKeepAlive,
    /// The queue's capacity is 0.
    ZeroCapacity,
    /// The executor came from [`executors::single`](crate::executors::single).
    Frozen,
    /// The executor came to this process through `fork()`, without its threads.
    Inherited,
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThreadsOutOfRange { setting, value } => {
                write!(f, "{setting} must be from 1 to {MAX_THREADS}, not {value}")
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
                "keep_alive must not be zero when every thread may retire, as with core_timeout",
            ),
            Self::ZeroCapacity => f.write_str(
                "the queue's capacity must be at least 1; for none, use Queue::synchronous()",
            ),
            Self::Frozen => f.write_str("the settings of executors::single() cannot be changed"),
            Self::Inherited => f.write_str(crate::process::INHERITED),
        }
    }
}

impl error::Error for SettingsError {}
