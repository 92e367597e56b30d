//! `stream`, beside the plain loop, pariter's ordered map, and rayon's `par_bridge`, which keeps no order.

use std::convert::Infallible;
use std::hint::black_box;
use std::sync::Mutex;
use std::time::Instant;

use forkpool::parallel;
use pariter::IteratorExt;
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::Table;
use crate::harness::sampling::Budget;
use crate::harness::{self, Outcome, Run, markdown};

pub const TABLE: Table = Table {
    ids: || ROWS.iter().map(|row| row.id.to_owned()).collect(),
    sample,
    report,
};

const WINDOW: usize = 1024;

#[derive(Clone, Copy)]
pub struct Row {
    pub id: &'static str,
    pub items: u64,
    /// The rounds of mixing that an item takes.
    rounds: u32,
}

pub const ROWS: [Row; 3] = [
    Row {
        id: "stream/50ns",
        items: 500_000,
        rounds: 50,
    },
    Row {
        id: "stream/1.5us",
        items: 30_000,
        rounds: 950,
    },
    Row {
        id: "stream/120us",
        items: 500,
        rounds: 75_000,
    },
];

#[inline(never)]
fn mix(x: u64, rounds: u32) -> u64 {
    (0..rounds).fold(x, |x, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

impl Row {
    /// The mean time of the whole stream, in seconds.
    pub fn time(&self, contender: &str, budget: Budget) -> Outcome<f64> {
        let run = runner(contender)?;
        Ok(budget.mean(|| {
            let start = Instant::now();
            black_box(run(self));
            start.elapsed()
        }))
    }
}

pub fn runner(contender: &str) -> Outcome<fn(&Row) -> u64> {
    fn digest(total: u64, result: u64) -> u64 {
        total.rotate_left(7) ^ result
    }
    Ok(match contender {
        "forkpool" => |row| {
            let mut total = 0;
            let sink = |result| {
                total = digest(total, result);
                Ok::<_, Infallible>(())
            };
            let Ok(()) = parallel::stream(0..row.items, WINDOW, |x| mix(x, row.rounds), sink);
            total
        },
        "plain" => |row| (0..row.items).map(|x| mix(x, row.rounds)).fold(0, digest),
        "rayon" => |row| {
            let total = Mutex::new(0);
            let results = (0..row.items).par_bridge().map(|x| mix(x, row.rounds));
            results.for_each(|result| {
                let mut total = total.lock().unwrap();
                *total = digest(*total, result);
            });
            total.into_inner().unwrap()
        },
        "pariter" => |&Row { items, rounds, .. }| {
            let threads = std::thread::available_parallelism().map_or(1, usize::from);
            (0..items)
                .parallel_map_custom(
                    |options| options.threads(threads).buffer_size(WINDOW),
                    move |x| mix(x, rounds),
                )
                .fold(0, digest)
        },
        _ => return Err(harness::unknown("contender", contender)),
    })
}

fn sample(id: &str, contender: &str, budget: Budget) -> Outcome<f64> {
    let row = ROWS.iter().find(|row| row.id == id);
    (row.ok_or_else(|| harness::unknown("row", id))?).time(contender, budget)
}

fn report(run: &Run) -> Outcome<String> {
    let selected = ROWS.iter().filter(|row| run.selects(row.id));
    let lines: Outcome<Vec<_>> = selected.map(|row| measure(row, run)).collect();
    let header = [
        "Row",
        "An item in the plain loop",
        "Against the plain loop",
        "Against rayon, unordered",
        "Against pariter",
    ];
    Ok(markdown::table(header, &lines?))
}

fn measure(row: &Row, run: &Run) -> Outcome<[String; 5]> {
    let samples = run.measure(row.id, &["forkpool", "plain", "rayon", "pariter"])?;
    let [ours, plain, rayon, pariter] = &samples[..] else {
        unreachable!("there are samples for each contender");
    };
    Ok([
        format!("`{}`", row.id),
        markdown::time(plain.median() / row.items as f64),
        markdown::ratio(plain.over(ours)),
        markdown::ratio(rayon.over(ours)),
        markdown::ratio(pariter.over(ours)),
    ])
}
