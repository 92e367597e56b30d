//! How samples are taken and summed up. The comparison of rayon's two cores uses this file too.

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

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

/// Runs each command once a round, and returns the numbers that each one printed. The commands
/// take turns at going first.
pub fn alternate(commands: &mut [Command], rounds: usize) -> io::Result<Vec<Samples>> {
    let mut samples = vec![Samples::default(); commands.len()];
    for round in 0..rounds {
        for turn in 0..commands.len() {
            let index = (round + turn) % commands.len();
            samples[index].0.push(number_from(&mut commands[index])?);
        }
    }
    Ok(samples)
}

fn number_from(command: &mut Command) -> io::Result<f64> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "{command:?} failed: {}",
            output.status
        )));
    }
    String::from_utf8_lossy(&output.stdout)
        .trim()
        .parse()
        .map_err(io::Error::other)
}

/// One figure for each round.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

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
