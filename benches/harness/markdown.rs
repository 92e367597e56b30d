//! Figures as Markdown.

use std::{env, io, thread};

use super::sampling::Ratio;

/// A table whose columns line up in a terminal as well.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let header = header.map(String::from);
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows.iter().chain([&header]).map(|row| &row[column]);
        cells.map(|cell| cell.chars().count()).fold(3, usize::max)
    });
    let rule = widths.map(|width| "-".repeat(width));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"));
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    [&header, &rule].into_iter().chain(rows).map(line).collect()
}

/// A time, to three digits.
pub fn time(seconds: f64) -> String {
    let (value, unit) = match seconds {
        1.0.. => (seconds, "s"),
        1e-3.. => (seconds * 1e3, "ms"),
        1e-6.. => (seconds * 1e6, "µs"),
        _ => (seconds * 1e9, "ns"),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

/// A ratio with its spread.
pub fn ratio(ratio: Ratio) -> String {
    format!(
        "{:.2}x ({:.2}–{:.2})",
        ratio.median, ratio.lowest, ratio.highest
    )
}

/// The sentence that says how the figures below it came about.
pub fn conditions(rounds: usize) -> io::Result<String> {
    let cpus = thread::available_parallelism()?;
    let (os, arch) = (env::consts::OS, env::consts::ARCH);
    Ok(format!("Rounds: {rounds}. CPUs: {cpus} ({arch}, {os}).\n"))
}
