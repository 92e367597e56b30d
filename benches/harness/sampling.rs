//! How samples are taken and summed up.

use std::error::Error;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::Outcome;

/// Long enough for threads to start, caches to fill and `membarrier` to be registered.
const WARM_UP: Duration = Duration::from_millis(40);

/// How long one sample goes on repeating its workload.
#[derive(Clone, Copy)]
pub struct Budget(pub Duration);

impl Budget {
    pub const DEFAULT: Self = Self(Duration::from_millis(100));

    /// Warms up, and then returns what `run` gave each time.
    pub fn repeat(self, mut run: impl FnMut() -> f64) -> Vec<f64> {
        let mut repeat_for = |length| {
            let start = Instant::now();
            let mut results = vec![run()];
            while start.elapsed() < length {
                results.push(run());
            }
            results
        };
        repeat_for(WARM_UP);
        repeat_for(self.0)
    }

    /// The mean of what `run` reports, in seconds. Unlike a median, it includes rare slow runs.
    pub fn mean(self, mut run: impl FnMut() -> Duration) -> f64 {
        let seconds = self.repeat(|| run().as_secs_f64());
        seconds.iter().sum::<f64>() / seconds.len() as f64
    }
}

/// Runs each command once a round, and returns the numbers that each one printed.
pub fn alternate(commands: &mut [Command], rounds: usize) -> Outcome<Vec<Samples>> {
    let numbers = alternate_parsing(commands, rounds)?;
    Ok(numbers.into_iter().map(Samples).collect())
}

/// Runs each command once a round, and parses what it printed. The commands take turns at going first.
pub fn alternate_parsing<S: FromStr<Err: Error + 'static>>(
    commands: &mut [Command],
    rounds: usize,
) -> Outcome<Vec<Vec<S>>> {
    let mut samples = Vec::from_iter(commands.iter().map(|_| Vec::new()));
    for round in 0..rounds {
        for turn in 0..commands.len() {
            let index = (round + turn) % commands.len();
            let command = &mut commands[index];
            let output = command.stderr(Stdio::inherit()).output()?;
            if !output.status.success() {
                return Err(format!("{command:?} failed: {}", output.status).into());
            }
            samples[index].push(String::from_utf8(output.stdout)?.trim().parse()?);
        }
    }
    Ok(samples)
}

/// One figure for each round.
#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn median(&self) -> f64 {
        median(&self.0)
    }

    /// These figures divided by the other's, round by round, so that slow drift cancels.
    pub fn over(&self, other: &Self) -> Ratio {
        let ratios: Vec<f64> = self.0.iter().zip(&other.0).map(|(a, b)| a / b).collect();
        Ratio {
            median: median(&ratios),
            lowest: ratios.iter().copied().fold(f64::INFINITY, f64::min),
            highest: ratios.iter().copied().fold(0.0, f64::max),
        }
    }
}

/// A ratio, and its spread over the rounds.
#[derive(Clone, Copy)]
pub struct Ratio {
    pub median: f64,
    pub lowest: f64,
    pub highest: f64,
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// The least value that `percent` of the values do not exceed.
pub fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
