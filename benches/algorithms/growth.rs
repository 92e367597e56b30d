//! Time and memory at ten times the sizes of the other tables. Each sample is a single run.

use std::time::Instant;

use fastrand::Rng;

use crate::harness::sampling::Budget;
use crate::harness::{self, Outcome, Run, markdown, usage};
use crate::inputs::Input;
use crate::{Table, sorts, streams};

pub const TABLE: Table = Table {
    ids: || rows().iter().map(Row::id).collect(),
    sample,
    report,
};

const FACTOR: usize = 10;
/// The figures that take the place of contenders.
const FIGURES: [&str; 4] = ["time", "large-time", "memory", "large-memory"];

enum Row {
    Sort(sorts::Row),
    Stream(streams::Row),
}

struct Cost {
    seconds: f64,
    /// How far the peak of resident memory rose.
    bytes: f64,
}

fn rows() -> Vec<Row> {
    let is_large_and_random = |row: &sorts::Row| {
        matches!(row.input, Input::Random | Input::Strings | Input::Records) && row.length > 100_000
    };
    let sorts = sorts::rows().into_iter().filter(is_large_and_random);
    (sorts.map(Row::Sort).chain(streams::ROWS.map(Row::Stream))).collect()
}

impl Row {
    /// It has no slash, so that a filter for the smaller row does not match it.
    fn id(&self) -> String {
        let smaller = match self {
            Self::Sort(row) => &row.id(),
            Self::Stream(row) => row.id,
        };
        format!("tenfold-{}", smaller.replace('/', "-"))
    }

    fn cost(&self, factor: usize) -> Outcome<Cost> {
        Ok(match *self {
            Self::Sort(row) => {
                let sort = sorts::sorter("forkpool")?;
                let mut items = (row.input).generate(row.length * factor, &mut Rng::with_seed(1));
                let cost = Cost::of(|| sort(&mut items, row.stability));
                assert!(items.is_sorted());
                cost
            }
            Self::Stream(mut row) => {
                let run = streams::runner("forkpool")?;
                row.items *= factor as u64;
                Cost::of(|| _ = std::hint::black_box(run(&row)))
            }
        })
    }

    /// The factor by which the algorithm's steps grow.
    fn ideal_growth(&self) -> f64 {
        let log = |length: usize| (length as f64).log2();
        match self {
            Self::Sort(row) => FACTOR as f64 * log(row.length * FACTOR) / log(row.length),
            Self::Stream(_) => FACTOR as f64,
        }
    }

    fn large_slice(&self) -> Option<f64> {
        let Self::Sort(row) = self else { return None };
        let item = row.input.generate(1, &mut Rng::new()).bytes();
        Some((item * row.length * FACTOR) as f64)
    }
}

impl Cost {
    fn of(work: impl FnOnce()) -> Self {
        // The pool's threads are no part of the cost.
        forkpool::broadcast(|_| ());
        let (before, start) = (usage::peak_bytes(), Instant::now());
        work();
        Self {
            seconds: start.elapsed().as_secs_f64(),
            bytes: usage::peak_bytes() - before,
        }
    }
}

fn sample(id: &str, figure: &str, _: Budget) -> Outcome<f64> {
    let row = rows().into_iter().find(|row| row.id() == id);
    let row = row.ok_or_else(|| harness::unknown("row", id))?;
    Ok(match figure {
        "time" => row.cost(1)?.seconds,
        "large-time" => row.cost(FACTOR)?.seconds,
        "memory" => row.cost(1)?.bytes,
        "large-memory" => row.cost(FACTOR)?.bytes,
        _ => return Err(harness::unknown("figure", figure)),
    })
}

fn report(run: &Run) -> Outcome<String> {
    let selected = rows().into_iter().filter(|row| run.selects(&row.id()));
    let lines: Outcome<Vec<_>> = selected.map(|row| measure(&row, run)).collect();
    let header = [
        "Row",
        "Time grows by",
        "Steps grow by",
        "Extra memory",
        "At ten times the size",
        "The slice then",
    ];
    Ok(markdown::table(header, &lines?))
}

fn measure(row: &Row, run: &Run) -> Outcome<[String; 6]> {
    let samples = run.measure(&row.id(), &FIGURES)?;
    let [time, large_time, memory, large_memory] = &samples[..] else {
        unreachable!("there are samples for each figure");
    };
    let megabytes = |bytes: f64| format!("{:.1} MB", bytes / 1e6);
    Ok([
        format!("`{}`", row.id()),
        markdown::ratio(large_time.over(time)),
        format!("{:.1}x", row.ideal_growth()),
        megabytes(memory.median()),
        megabytes(large_memory.median()),
        row.large_slice().map(megabytes).unwrap_or_default(),
    ])
}
