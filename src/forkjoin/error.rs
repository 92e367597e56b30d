//! Why a fork-join pool was not built.

use std::{error, fmt, io};

use crate::lifecycle::MAX_THREADS;

// Programs that were written for rayon-core match on these texts.
const GLOBAL_POOL_EXISTS: &str = "The global thread pool has already been initialized.";
const ALREADY_A_WORKER: &str = "The current thread is already part of another thread pool.";

/// Why a [`ThreadPoolBuilder`](crate::ThreadPoolBuilder) did not build a pool. An error that rayon-core
/// has too reads as it does there, and any other names the setting at fault. If a thread could not be
/// created, `source` is the [`io::Error`].
#[derive(Debug)]
pub struct ThreadPoolBuildError(pub(super) ErrorKind);

#[derive(Debug)]
pub(super) enum ErrorKind {
    GlobalPoolExists,
    AlreadyAWorker,
    /// The namer or the spawn handler made the caller a worker of another pool.
    AdoptedMeanwhile,
    ElasticWith(&'static str),
    TooMany {
        setting: &'static str,
        value: usize,
    },
    NulInName(String),
    Variable {
        name: &'static str,
        value: String,
        expected: &'static str,
    },
    NoThread(io::Error),
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            ErrorKind::GlobalPoolExists => f.pad(GLOBAL_POOL_EXISTS),
            ErrorKind::AlreadyAWorker => f.pad(ALREADY_A_WORKER),
            ErrorKind::AdoptedMeanwhile => write!(
                f,
                "{ALREADY_A_WORKER} It joined that pool during this build with use_current_thread."
            ),
            ErrorKind::ElasticWith(option) => write!(
                f,
                "keep_alive cannot go with {option}: an elastic pool has to start and end its own threads"
            ),
            ErrorKind::TooMany { setting, value } => {
                write!(f, "{setting} must be at most {MAX_THREADS}, not {value}")
            }
            ErrorKind::NulInName(name) => {
                write!(f, "thread_name must not contain a NUL, as {name:?} does")
            }
            ErrorKind::Variable {
                name,
                value,
                expected,
            } => write!(f, "{name} must be {expected}, not {value:?}"),
            ErrorKind::NoThread(cause) => fmt::Display::fmt(cause, f),
        }
    }
}

impl error::Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match &self.0 {
            ErrorKind::NoThread(cause) => Some(cause),
            _ => None,
        }
    }
}
