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
pub struct ThreadPoolBuildError {
    reason: String,
    cause: Option<io::Error>,
}

/// The outcome of a step of a build.
pub(super) type Built<T = ()> = Result<T, ThreadPoolBuildError>;

pub(super) fn refuse<T>(reason: impl Into<String>) -> Built<T> {
    let (reason, cause) = (reason.into(), None);
    Err(ThreadPoolBuildError { reason, cause })
}

pub(super) fn no_thread(cause: io::Error) -> ThreadPoolBuildError {
    let (reason, cause) = (cause.to_string(), Some(cause));
    ThreadPoolBuildError { reason, cause }
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.reason)
    }
}

impl error::Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.cause.as_ref()?)
    }
}
