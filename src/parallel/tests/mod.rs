//! Loops under a clock that only their items move, so that a test decides how large the batches get.

mod timing;
mod twins;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use crate::ThreadPool;
use crate::parallel::ticks::Ticks;

/// Fails if `test` hangs. Its thread has a manual clock.
fn watchdog(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let runner = thread::spawn(move || {
        let _alive = alive;
        Ticks::ZERO.pass();
        test();
    });
    let waited = ended.recv_timeout(Duration::from_secs(120));
    assert!(waited != Err(RecvTimeoutError::Timeout), "the test hangs");
    runner.join().unwrap_or_else(|e| panic::resume_unwind(e));
}

/// A pool whose workers have manual clocks.
fn pool(workers: usize) -> ThreadPool {
    let builder = ThreadPool::builder().num_threads(workers);
    (builder.start_handler(|_| Ticks::ZERO.pass()).build()).unwrap()
}
