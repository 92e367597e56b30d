//! Counts for the benchmarks, of what their emulator does not charge for. They exist only in a build with
//! `--cfg forkpool_probe`, and are no part of the API.

use crate::sync::atomic64::AtomicU64;

/// The process's acquisitions of any lock that a whole pool shares.
pub static LOCKS: AtomicU64 = AtomicU64::new(0);
/// The process's looks at another worker's queues.
pub static STEAL_ATTEMPTS: AtomicU64 = AtomicU64::new(0);
