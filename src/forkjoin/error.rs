//! Why a fork-join pool was not built.

use std::{error, fmt, io};

// Programs that were written for rayon-core match on these texts.
pub(super) const GLOBAL_POOL_EXISTS: &str = "The global thread pool has already been initialized.";
pub(super) const ALREADY_A_WORKER: &str =
    "The current thread is already part of another thread pool.";

/// Why a [`ThreadPoolBuilder`](crate::ThreadPoolBuilder) did not build a pool. An error that rayon-core
/// has too reads as it does there, and any other names the setting at fault. If a thread could not be
/// created, `source` is the [`io::Error`].
#[derive(Debug)]
pub struct ThreadPoolBuildError(Cause);

#[derive(Debug)]
enum Cause {
    Refused(String),
    NoThread(io::Error),
}

/// The outcome of a step of a build.
pub(super) type Built<T = ()> = Result<T, ThreadPoolBuildError>;

pub(super) fn refuse<T>(reason: impl Into<String>) -> Built<T> {
    Err(ThreadPoolBuildError(Cause::Refused(reason.into())))
}

pub(super) fn no_thread(cause: io::Error) -> ThreadPoolBuildError {
    ThreadPoolBuildError(Cause::NoThread(cause))
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Refused(reason) => f.pad(reason),
            Cause::NoThread(cause) => fmt::Display::fmt(cause, f),
        }
    }
}

impl error::Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match &self.0 {
            Cause::Refused(_) => None,
            Cause::NoThread(cause) => Some(cause),
        }
    }
}
