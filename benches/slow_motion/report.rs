//! The table of speed-ups and counts.

use crate::markdown;
use crate::shapes::{LOOPS, Run, Shape};

/// Where the table is saved.
pub const FILE: &str = if cfg!(forkpool_probe) {
    "figures/slow-motion-counts.md"
} else {
    "figures/slow-motion.md"
};

pub struct Measured {
    pub shape: Shape,
    pub workers: u32,
    pub ours: Run,
    /// rayon-core's speed-up.
    #[cfg_attr(forkpool_probe, expect(dead_code))]
    pub peer: Option<f64>,
}

#[cfg(not(forkpool_probe))]
pub fn table(rows: &[Measured]) -> String {
    let line = |row: &Measured| {
        let Run { speedup, counts } = row.ours;
        let of_ideal = speedup / f64::from(row.workers);
        [
            row.workers.to_string(),
            format!("`{}`", row.shape.name()),
            format!("{speedup:.1}"),
            format!("{:.0}%", of_ideal * 100.0),
            row.peer
                .map(|peer| format!("{peer:.1}"))
                .unwrap_or_default(),
            per_loop(counts.steals),
            per_loop(counts.parks),
            per_loop(counts.barriers),
        ]
    };
    let header = [
        "Workers",
        "Shape",
        "Emulated speed-up",
        "Of ideal",
        "rayon-core, emulated",
        "Steals",
        "Parks",
        "Barriers",
    ];
    markdown::table(header, &rows.iter().map(line).collect::<Vec<_>>())
}

#[cfg(forkpool_probe)]
pub fn table(rows: &[Measured]) -> String {
    let line = |row: &Measured| {
        let counts = row.ours.counts;
        [
            row.workers.to_string(),
            format!("`{}`", row.shape.name()),
            per_loop(counts.locks),
            per_loop(counts.steal_attempts),
            per_loop(counts.steals),
            per_loop(counts.parks),
            per_loop(counts.barriers),
        ]
    };
    let header = [
        "Workers",
        "Shape",
        "Pool-wide locks",
        "Steal attempts",
        "Steals",
        "Parks",
        "Barriers",
    ];
    markdown::table(header, &rows.iter().map(line).collect::<Vec<_>>())
}

fn per_loop(total: u64) -> String {
    format!("{:.0}", total as f64 / f64::from(LOOPS))
}
