//! A thread factory that runs out of threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, thread};

/// Makes a number of threads, and then fails until it is told to recover.
#[derive(Clone, Debug)]
pub struct FailingFactory {
    left: Arc<AtomicUsize>,
}

impl FailingFactory {
    pub const ERROR: &str = "out of threads";

    pub fn after(threads: usize) -> Self {
        let left = Arc::new(AtomicUsize::new(threads));
        Self { left }
    }

    pub fn recover(&self) {
        self.left.store(usize::MAX, SeqCst);
    }

    /// For `spawn_handler`.
    pub fn spawner(
        &self,
    ) -> impl Fn(forkpool::ThreadBuilder) -> io::Result<thread::JoinHandle<()>> + use<> {
        let left = Arc::clone(&self.left);
        move |worker| {
            let granted = left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
            granted.map_err(|_| io::Error::other(Self::ERROR))?;
            thread::Builder::new().spawn(|| worker.run())
        }
    }
}
