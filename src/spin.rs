//! Waiting for a few microseconds without parking, since short work ends sooner than a thread could wake.

use std::cell::Cell;
use std::hint::spin_loop;
use std::thread;
use std::time::Duration;

use crate::clock::Instant;
use crate::sync::{MODELLED, Mutex, MutexGuard};

/// A spin begins with about a microsecond of pauses, in so many rounds.
const PAUSING_ROUNDS: u32 = 16;
const PAUSES_PER_ROUND: u32 = 3;
/// A yield that takes this long has given the core away for a time slice. A parked thread gets it back sooner,
/// since the system favours threads that wake.
const SLOW_YIELD: Duration = Duration::from_millis(1);
/// After two slow yields in a row, the thread parks instead of yielding, for this many times `SLOW_YIELD`.
const BAN_FACTOR: u32 = 512;

thread_local! {
    /// The end of the last slow yield, or of the ban that followed it.
    static NO_YIELDS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// How long the last yield took, which grows with the number of threads that share the core.
    static LAST_YIELD: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Polls between pauses, and then between up to so many yields, unless the host is busy.
/// `poll` is told how many yields there have been. A model polls once.
#[inline]
pub(crate) fn spin<T>(yields: u32, mut poll: impl FnMut(u32) -> Option<T>) -> Option<T> {
    // A pause only holds up the threads that share the core.
    let shares_core = (SLOW_YIELD / 256..SLOW_YIELD).contains(&LAST_YIELD.get());
    for round in PAUSING_ROUNDS * u32::from(shares_core).. {
        if let found @ Some(_) = poll(round.saturating_sub(PAUSING_ROUNDS)) {
            return found;
        } else if MODELLED {
            break;
        } else if round < PAUSING_ROUNDS {
            pause(PAUSES_PER_ROUND);
        } else if round >= PAUSING_ROUNDS + yields || !yield_unless_banned() {
            break;
        }
    }
    None
}

/// Whether a spin that should end at `end` goes on. In a model no spin lasts.
#[inline]
pub(crate) fn lasts_until(end: Instant) -> bool {
    !MODELLED && Instant::now() < end
}

fn pause(times: u32) {
    (0..times).for_each(|_| spin_loop());
}

fn yield_unless_banned() -> bool {
    let (start, last) = (Instant::now(), NO_YIELDS_UNTIL.get());
    if last.is_some_and(|until| start < until) {
        return false;
    }
    thread::yield_now();
    let end = Instant::now();
    let took = end - start;
    LAST_YIELD.set(took);
    if took >= SLOW_YIELD {
        // One slow yield alone is more likely a hiccup of the host.
        let is_repeated = last.is_some_and(|last| start < last + took * 4);
        NO_YIELDS_UNTIL.set(Some(end + SLOW_YIELD * BAN_FACTOR * u32::from(is_repeated)));
    }
    true
}

/// Keeps a worker away from a lock at which it keeps colliding with others.
///
/// With very short jobs, threads that take turns at a queue spend most of their time passing its cache
/// lines back and forth. While one stays away for a few microseconds, another gets through many jobs. The
/// pause grows fourfold with each collision and shrinks by a quarter without one, so it stays short unless
/// more than one attempt in six collides.
#[derive(Default)]
pub(crate) struct Contention {
    pauses: Cell<u32>,
}

impl Contention {
    const MIN_PAUSES: u32 = 4;
    const MAX_PAUSES: u32 = 512;

    /// For a lock that a worker takes for each job.
    #[inline]
    pub(crate) fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> MutexGuard<'a, T> {
        // After so many attempts the worker queues for the lock, whose holder may have lost its core.
        const ATTEMPTS: u32 = if MODELLED { 0 } else { 7 };
        for attempt in 0..ATTEMPTS {
            if let Some(guard) = mutex.try_lock() {
                if attempt == 0 {
                    self.pauses.set(self.pauses.get() * 3 / 4);
                }
                return guard;
            }
            self.collided();
        }
        mutex.lock()
    }

    #[cold]
    fn collided(&self) {
        let pauses = (self.pauses.get() * 4).clamp(Self::MIN_PAUSES, Self::MAX_PAUSES);
        self.pauses.set(pauses);
        pause(pauses);
    }
}
