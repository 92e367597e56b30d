//! The sorts, beside std's, rayon's, and voracious's parallel radix sort, which is unstable and compares nothing.

use std::time::Instant;

use fastrand::Rng;
use forkpool::parallel;
use rayon::slice::ParallelSliceMut;
use voracious_radix_sort::RadixSort;

use crate::Table;
use crate::harness::sampling::Budget;
use crate::harness::{self, Outcome, Run, markdown};
use crate::inputs::{Input, Items, Record};

pub const TABLE: Table = Table {
    ids: || rows().iter().map(Row::id).collect(),
    sample,
    report,
};

#[derive(Clone, Copy)]
pub enum Stability {
    Stable,
    Unstable,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub stability: Stability,
    pub input: Input,
    pub length: usize,
}

pub fn rows() -> Vec<Row> {
    use Input::*;
    let inputs = [
        (Random, 4_000_000),
        (Strings, 400_000),
        (Records, 1_000_000),
        (Sorted, 4_000_000),
        (Reversed, 4_000_000),
        (OrganPipe, 4_000_000),
        (FiveKeys, 4_000_000),
        (NearlySorted, 4_000_000),
        (Random, 200),
        (Random, 3_000),
        (Random, 30_000),
    ];
    let rows_of = |stability| {
        inputs.map(|(input, length)| Row {
            stability,
            input,
            length,
        })
    };
    [Stability::Unstable, Stability::Stable]
        .map(rows_of)
        .concat()
}

impl Row {
    pub fn id(&self) -> String {
        let sort = match self.stability {
            Stability::Stable => "sort",
            Stability::Unstable => "unstable",
        };
        let length = match self.length {
            1_000_000.. => format!("{}M", self.length / 1_000_000),
            1_000.. => format!("{}k", self.length / 1_000),
            length => length.to_string(),
        };
        format!("{sort}/{}/{length}", self.input.name())
    }

    /// The mean time of a sort, in seconds.
    pub fn time(&self, contender: &str, budget: Budget) -> Outcome<f64> {
        let (sort, mut rng) = (sorter(contender)?, Rng::with_seed(1));
        Ok(budget.mean(|| {
            let mut items = self.input.generate(self.length, &mut rng);
            let start = Instant::now();
            sort(&mut items, self.stability);
            let time = start.elapsed();
            assert!(items.is_sorted());
            time
        }))
    }
}

pub fn sorter(contender: &str) -> Outcome<fn(&mut Items, Stability)> {
    use Stability::*;
    fn key(record: &Record) -> u64 {
        record.key
    }
    Ok(match contender {
        "forkpool" => |items, stability| match (items, stability) {
            (Items::Numbers(items), Stable) => parallel::sort(items),
            (Items::Strings(items), Stable) => parallel::sort(items),
            (Items::Records(items), Stable) => parallel::sort_by_key(items, key),
            (Items::Numbers(items), Unstable) => parallel::sort_unstable(items),
            (Items::Strings(items), Unstable) => parallel::sort_unstable(items),
            (Items::Records(items), Unstable) => parallel::sort_unstable_by_key(items, key),
        },
        "std" => |items, stability| match (items, stability) {
            (Items::Numbers(items), Stable) => items.sort(),
            (Items::Strings(items), Stable) => items.sort(),
            (Items::Records(items), Stable) => items.sort_by_key(key),
            (Items::Numbers(items), Unstable) => items.sort_unstable(),
            (Items::Strings(items), Unstable) => items.sort_unstable(),
            (Items::Records(items), Unstable) => items.sort_unstable_by_key(key),
        },
        "rayon" => |items, stability| match (items, stability) {
            (Items::Numbers(items), Stable) => items.par_sort(),
            (Items::Strings(items), Stable) => items.par_sort(),
            (Items::Records(items), Stable) => items.par_sort_by_key(key),
            (Items::Numbers(items), Unstable) => items.par_sort_unstable(),
            (Items::Strings(items), Unstable) => items.par_sort_unstable(),
            (Items::Records(items), Unstable) => items.par_sort_unstable_by_key(key),
        },
        "voracious" => |items, _| match items {
            Items::Numbers(items) => items.voracious_mt_sort(rayon::current_num_threads()),
            Items::Records(items) => items.voracious_mt_sort(rayon::current_num_threads()),
            Items::Strings(_) => panic!("voracious sorts only by keys of a fixed size"),
        },
        _ => return Err(harness::unknown("contender", contender)),
    })
}

fn sample(id: &str, contender: &str, budget: Budget) -> Outcome<f64> {
    let row = rows().into_iter().find(|row| row.id() == id);
    (row.ok_or_else(|| harness::unknown("row", id))?).time(contender, budget)
}

fn report(run: &Run) -> Outcome<String> {
    let selected = rows().into_iter().filter(|row| run.selects(&row.id()));
    let lines: Outcome<Vec<_>> = selected.map(|row| measure(&row, run)).collect();
    let header = [
        "Row",
        "forkpool",
        "Against std",
        "Against rayon",
        "Against voracious",
    ];
    Ok(markdown::table(header, &lines?))
}

fn measure(row: &Row, run: &Run) -> Outcome<[String; 5]> {
    let mut contenders = vec!["forkpool", "std", "rayon"];
    contenders.extend((row.input != Input::Strings).then_some("voracious"));
    let samples = run.measure(&row.id(), &contenders)?;
    let [ours, std, rayon, voracious @ ..] = &samples[..] else {
        unreachable!("there are samples for each contender");
    };
    Ok([
        format!("`{}`", row.id()),
        markdown::time(ours.median()),
        markdown::ratio(std.over(ours)),
        markdown::ratio(rayon.over(ours)),
        (voracious
            .iter()
            .map(|voracious| markdown::ratio(voracious.over(ours))))
        .collect(),
    ])
}
