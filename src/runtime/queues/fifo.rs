//! A queue of jobs that start oldest first, though a worker pops its newest.

use super::persist;
use crate::sync::{OnceLock, deque};

/// Allocated when it is first needed.
pub(crate) struct Fifo<J>(OnceLock<Box<deque::Injector<J>>>);

impl<J> Fifo<J> {
    pub(crate) fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub(crate) fn push(&self, job: J) {
        self.0.get_or_init(Box::default).push(job);
    }

    pub(crate) fn take(&self) -> Option<J> {
        let jobs = self.0.get()?;
        persist(|| jobs.steal())
    }
}
