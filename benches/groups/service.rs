//! One sample: a client that sends queries while background work runs without end.

use std::num::ParseFloatError;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use forkpool::{Priority, ThreadPool};

use crate::harness::Outcome;
use crate::harness::sampling::percentile;
use crate::work::{self, Pool, Speed};

const WARM_UP: Duration = Duration::from_millis(100);
/// The client sleeps for so many microseconds between an answer and its next query.
const THINK_MICROS: std::ops::Range<u64> = 2_000..6_000;
/// One background tree or loop has this much work for each core.
const BACKGROUND_MICROS: u64 = 1_000_000;
const QUERY_LEAF_MICROS: u64 = 125;

/// Where the queries and the background run.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A group of high priority, with no background at all.
    Idle,
    Groups,
    TwoPools,
    TwoRayonPools,
    OneRayonPool,
}

impl Layout {
    pub const ALL: [Self; 5] = [
        Self::Idle,
        Self::Groups,
        Self::TwoPools,
        Self::TwoRayonPools,
        Self::OneRayonPool,
    ];

    pub fn id(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Groups => "groups",
            Self::TwoPools => "two-pools",
            Self::TwoRayonPools => "two-rayon-pools",
            Self::OneRayonPool => "one-rayon-pool",
        }
    }

    /// The background goes on until the process ends.
    pub fn run(self, load: Load, length: Duration) -> Outcome<Sample> {
        let cores = thread::available_parallelism()?.get();
        let plain = || ThreadPool::builder().num_threads(cores).build();
        let rayon = || {
            let builder = rayon_core::ThreadPoolBuilder::new().num_threads(cores);
            builder.build().map(Arc::new)
        };
        let service = Service {
            load,
            cores: cores as u64,
            length,
            speed: Speed::measure(),
        };
        Ok(match self {
            Self::Idle | Self::Groups => {
                let pool = plain()?;
                let group = |priority| pool.group().priority(priority).build();
                let background = (self == Self::Groups).then_some(group(Priority::Low)?);
                service.serve(group(Priority::High)?, background)
            }
            Self::TwoPools => service.serve(plain()?, Some(plain()?)),
            Self::TwoRayonPools => service.serve(rayon()?, Some(rayon()?)),
            Self::OneRayonPool => {
                let pool = rayon()?;
                service.serve(Arc::clone(&pool), Some(pool))
            }
        })
    }
}

#[derive(Clone, Copy)]
pub enum Background {
    Trees,
    Loops,
}

#[derive(Clone, Copy)]
pub struct Load {
    /// All the work of one query.
    pub query_micros: u64,
    pub background: Background,
    /// The length of a leaf or an item of the background.
    pub leaf_micros: u64,
}

#[derive(Clone, Copy)]
struct Service {
    load: Load,
    cores: u64,
    length: Duration,
    speed: Speed,
}

impl Service {
    fn run_background<P: Pool>(self, pool: P) -> ! {
        let leaves = self.cores * BACKGROUND_MICROS / self.load.leaf_micros;
        let leaf = move || self.speed.work_and_count(self.load.leaf_micros);
        loop {
            pool.install(|| match self.load.background {
                Background::Trees => P::tree(leaves, &leaf),
                Background::Loops => P::for_each(leaves, &leaf),
            });
        }
    }

    fn serve<P: Pool>(self, queries: P, background: Option<P>) -> Sample {
        if let Some(pool) = background {
            thread::spawn(move || self.run_background(pool));
        }
        thread::sleep(WARM_UP);

        let leaves = self.load.query_micros / QUERY_LEAF_MICROS;
        let (mut random, mut latencies) = (fastrand::Rng::new(), Vec::new());
        let (start, done_before) = (Instant::now(), work::counted_micros());
        while start.elapsed() < self.length {
            thread::sleep(Duration::from_micros(random.u64(THINK_MICROS)));
            let sent = Instant::now();
            queries.install(|| P::tree(leaves, &|| self.speed.work_for(QUERY_LEAF_MICROS)));
            latencies.push(sent.elapsed().as_secs_f64());
        }
        let done = Duration::from_micros(work::counted_micros() - done_before);
        Sample {
            background: done.div_duration_f64(start.elapsed()),
            p50: percentile(&latencies, 50),
            p99: percentile(&latencies, 99),
        }
    }
}

pub struct Sample {
    /// The median latency of the queries, in seconds.
    pub p50: f64,
    pub p99: f64,
    /// How many cores' worth of background work was done.
    pub background: f64,
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.p50, self.p99, self.background)
    }
}

impl FromStr for Sample {
    type Err = ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut numbers = text.split_whitespace();
        let mut next = || numbers.next().unwrap_or_default().parse();
        Ok(Self {
            p50: next()?,
            p99: next()?,
            background: next()?,
        })
    }
}
