//! Waits that turn a hang into a failure.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// How long a test waits for something that must happen. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `test` on a thread of its own, and fails if it hangs. The limit is longer than `PATIENCE`,
/// so that a wait inside can first say what it was waiting for.
#[track_caller]
pub fn watchdog<R: Send + 'static>(test: impl FnOnce() -> R + Send + 'static) -> R {
    let limit = 3 * PATIENCE;
    let (alive, ended) = mpsc::channel::<()>();
    let name = thread::current().name().unwrap_or("test").to_owned();
    let runner = thread::Builder::new().name(name).spawn(move || {
        let _alive = alive;
        test()
    });
    let runner = runner.expect("the watchdog could not start the test's thread");
    if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
        panic!("the test hangs: it has not ended after {limit:?}");
    }
    runner.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Polls until `condition` holds. `what` completes "timed out waiting until".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    let mut pause = Duration::from_micros(20);
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(2));
    }
}
