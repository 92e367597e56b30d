//! The events whose cost to other cores the emulator does not charge for.

use forkpool::Executor;

/// How often each event happened.
#[derive(Clone, Copy)]
pub struct Counts {
    pub steals: u64,
    pub parks: u64,
    pub barriers: u64,
    #[cfg(forkpool_probe)]
    pub locks: u64,
    #[cfg(forkpool_probe)]
    pub steal_attempts: u64,
}

/// The process's totals so far.
#[cfg(forkpool_probe)]
struct Probe {
    locks: u64,
    steal_attempts: u64,
}

#[cfg(forkpool_probe)]
impl Probe {
    fn read() -> Self {
        use std::sync::atomic::Ordering::Relaxed;
        Self {
            locks: forkpool::probe::LOCKS.load(Relaxed),
            steal_attempts: forkpool::probe::STEAL_ATTEMPTS.load(Relaxed),
        }
    }
}

/// Runs `body`, and counts what happens meanwhile. The probe is process-wide, so `pool` must be the
/// only live one.
pub fn during<T>(pool: &impl Executor, body: impl FnOnce() -> T) -> (T, Counts) {
    let before = pool.stats();
    // `stats` may take a lock itself, so the probe is read inside it.
    #[cfg(forkpool_probe)]
    let probe_before = Probe::read();
    let result = body();
    #[cfg(forkpool_probe)]
    let probe_after = Probe::read();
    let after = pool.stats();
    let counts = Counts {
        steals: after.steals - before.steals,
        parks: after.parks - before.parks,
        barriers: after.barriers - before.barriers,
        #[cfg(forkpool_probe)]
        locks: probe_after.locks - probe_before.locks,
        #[cfg(forkpool_probe)]
        steal_attempts: probe_after.steal_attempts - probe_before.steal_attempts,
    };
    (result, counts)
}
