//! Watching the process for a hang, and for growth. The figures come from Linux's `/proc`, and
//! other systems go without them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, fs, process, thread};

use crate::pools::Pool;
use crate::work::DETACHED;

/// A round takes well under a second.
const HANG: Duration = Duration::from_secs(60);
/// The allocator's caches fill during so many rounds. After them, memory must stay level.
const WARM_UP_ROUNDS: u64 = 300;
const MEMORY_SLACK_KIB: u64 = 32 << 10;

pub struct Watchdog(Mutex<Round>);

#[derive(Clone)]
struct Round {
    seed: u64,
    start: Instant,
    pools: Vec<Pool>,
}

impl Watchdog {
    pub fn start() -> Arc<Self> {
        let round = Round {
            seed: 0,
            start: Instant::now(),
            pools: Vec::new(),
        };
        let watchdog = Arc::new(Self(Mutex::new(round)));
        let watched = Arc::clone(&watchdog);
        thread::spawn(move || {
            while watched.0.lock().unwrap().start.elapsed() < HANG {
                thread::sleep(Duration::from_secs(1));
            }
            watched.fail("a round hangs");
        });
        watchdog
    }

    pub fn begin_round(&self, seed: u64, pools: Vec<Pool>) {
        *self.0.lock().unwrap() = Round {
            seed,
            start: Instant::now(),
            pools,
        };
    }

    /// Dumps the state, and aborts so that a debugger or a core file has the stacks.
    pub fn fail(&self, why: &str) {
        let round = self.0.lock().unwrap().clone();
        eprintln!("soak: {why}; `soak 0 {}` repeats the round", round.seed);
        eprintln!("  {} detached tasks are pending", DETACHED.load(Relaxed));
        for task in fs::read_dir("/proc/self/task")
            .into_iter()
            .flatten()
            .flatten()
        {
            let place = fs::read_to_string(task.path().join("wchan")).unwrap_or_default();
            eprintln!("  thread {:?} is in {place}", task.file_name());
        }
        // A pool's lock may be what is stuck.
        let (done, dumped) = std::sync::mpsc::channel::<()>();
        thread::spawn(move || {
            round.pools.iter().for_each(|pool| eprintln!("  {pool}"));
            drop(done);
        });
        let _ = dumped.recv_timeout(Duration::from_secs(5));
        process::abort();
    }
}

fn status(field: &str) -> Option<u64> {
    let text = fs::read_to_string("/proc/self/status").ok()?;
    let line = text.lines().find(|line| line.starts_with(field))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

/// The process's threads and resident memory between rounds.
pub struct Footprint {
    threads: Option<u64>,
    rounds: u64,
    warm_kib: u64,
    resident_kib: u64,
}

impl Footprint {
    pub fn new() -> Self {
        Self {
            threads: status("Threads:"),
            rounds: 0,
            warm_kib: 0,
            resident_kib: 0,
        }
    }

    /// A task or a thread that never ends makes this hang, which the watchdog reports.
    pub fn check(&mut self) {
        while DETACHED.load(Relaxed) > 0 || status("Threads:") > self.threads {
            thread::sleep(Duration::from_micros(200));
        }
        self.rounds += 1;
        self.resident_kib = status("VmRSS:").unwrap_or(0);
        if self.rounds <= WARM_UP_ROUNDS {
            self.warm_kib = self.warm_kib.max(self.resident_kib);
        }
        assert!(
            self.resident_kib <= self.warm_kib + MEMORY_SLACK_KIB,
            "memory grows: {self}"
        );
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(threads) = status("Threads:") else {
            return f.write_str("threads and memory are not measured on this system");
        };
        let (resident, warm) = (self.resident_kib, self.warm_kib);
        write!(
            f,
            "{threads} threads, {resident} KiB resident ({warm} KiB in the warm-up)"
        )
    }
}
