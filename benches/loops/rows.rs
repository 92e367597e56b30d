//! The workloads.

use std::hint::black_box;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::libraries::{FullLibrary, Library, Plain};
use crate::sampling::Budget;
use crate::step::{Gap, step};

pub struct Row {
    /// What filters match.
    pub id: String,
    pub title: String,
    workload: Workload,
    workers: usize,
    items: usize,
    gap: Gap,
}

#[derive(Clone)]
enum Workload {
    Basic(Basic),
    Full(Full),
}

/// What every [`Library`] can do. Each value starts as its own position.
#[derive(Clone)]
enum Basic {
    /// One `step` for each item.
    Steps,
    Sum,
    Map,
    Nested,
    /// These items take so many steps each, and the others one.
    Uneven(Range<u64>, u32),
}

/// What takes a [`FullLibrary`]. The values are random.
#[derive(Clone, Copy)]
enum Full {
    FloatSum,
    FilterMap,
    FlatMap,
    TryMap,
    Fold,
    StepBy,
    /// The match is a tenth of the way in.
    Find,
    /// A loop over rows, and in it a loop that would be worth sharing on its own.
    NestedSteps,
    /// The same inner loops, one after the other on a worker.
    OnWorker,
    /// Each item is a tree of joins.
    Joins,
}

pub fn all() -> Vec<Row> {
    let sized = |gap: Gap, items: usize| Row {
        id: format!("{}-1e{}", gap.name(), items.ilog10()),
        title: format!("{items} items, {}", gap.title()),
        workload: Workload::Basic(Basic::Steps),
        workers: 2,
        items,
        gap,
    };
    let on_64 = |row: Row| Row {
        id: format!("{}-on-64", row.id),
        title: format!("{}, 64 workers", row.title),
        workers: 64,
        ..row
    };
    let shaped = |id: &str, title: &str, items, workload| Row {
        id: id.to_owned(),
        title: title.to_owned(),
        workload,
        ..sized(Gap::Warm, items)
    };
    let basic = |id, title, basic| shaped(id, title, 1_000_000, Workload::Basic(basic));
    let full = |id, title, full| shaped(id, title, 1_000_000, Workload::Full(full));
    let filter = |id, title, items| shaped(id, title, items, Workload::Full(Full::FilterMap));
    let uneven = |id, title, items, costly, steps| {
        shaped(
            id,
            title,
            items,
            Workload::Basic(Basic::Uneven(costly, steps)),
        )
    };
    vec![
        sized(Gap::Warm, 100),
        sized(Gap::Warm, 1_000),
        sized(Gap::Warm, 10_000),
        sized(Gap::Warm, 100_000),
        sized(Gap::Warm, 1_000_000),
        sized(Gap::Cold, 100),
        sized(Gap::Cold, 1_000),
        sized(Gap::Cold, 10_000),
        sized(Gap::Cold, 100_000),
        sized(Gap::Cold, 1_000_000),
        on_64(sized(Gap::Warm, 100)),
        on_64(sized(Gap::Warm, 1_000)),
        basic("sum", "Sum of 1M integers", Basic::Sum),
        full("sum-floats", "Sum of 1M floats", Full::FloatSum),
        basic("map", "`map` of 1M", Basic::Map),
        basic("nested", "Nested sums, 1,000 by 1,000", Basic::Nested),
        filter(
            "filter-1e6",
            "`filter_map` that keeps half of 1M",
            1_000_000,
        ),
        filter(
            "filter-1e7",
            "`filter_map` that keeps half of 10M",
            10_000_000,
        ),
        full("flat", "`flat_map` of 1M, to 0 to 3 each", Full::FlatMap),
        full("try", "`try_map` of 1M, with no error", Full::TryMap),
        full("fold", "`fold` of 1M into histograms", Full::Fold),
        full("step", "Sum over `step_by` 4, 1M steps", Full::StepBy),
        full("find", "`find_first` at 100k of 1M", Full::Find),
        full(
            "nested-long",
            "Nested loops, 50 by 20,000 steps",
            Full::NestedSteps,
        ),
        full(
            "on-worker",
            "50 loops of 20,000 steps, on a worker",
            Full::OnWorker,
        ),
        full("joins", "1,000 items, each a tree of 63 joins", Full::Joins),
        uneven(
            "uneven-early",
            "10k items, the first 5% costly",
            10_000,
            0..500,
            1_000,
        ),
        uneven(
            "uneven-middle",
            "10k items, 5% in the middle costly",
            10_000,
            6_000..6_500,
            1_000,
        ),
        uneven(
            "uneven-late",
            "10k items, the last 5% costly",
            10_000,
            9_500..10_000,
            1_000,
        ),
        uneven(
            "uneven-one",
            "10k items, one as costly as ten times the rest",
            10_000,
            3_000..3_001,
            100_000,
        ),
        uneven(
            "uneven-first-16",
            "2,000 items, the first 16 costly",
            2_000,
            0..16,
            30_000,
        ),
        uneven(
            "uneven-last-100",
            "10k items, the last 100 costly",
            10_000,
            9_900..10_000,
            5_000,
        ),
    ]
}

impl Row {
    pub fn needs_full_library(&self) -> bool {
        matches!(self.workload, Workload::Full(_))
    }

    /// The mean time of one loop, in seconds. `None` if the row needs a [`FullLibrary`].
    pub fn sample_basic<L: Library>(&self, budget: Budget) -> Option<f64> {
        let Workload::Basic(basic) = &self.workload else {
            return None;
        };
        let fresh = || Vec::from_iter(0..self.items as u64);
        let mut library = L::start(self.workers);
        let (mut values, mut expected) = (fresh(), fresh());
        let answers = (
            basic.run(&mut library, &mut values),
            basic.run(&mut Plain, &mut expected),
        );
        assert!(answers.0 == answers.1 && values == expected, "wrong result");
        Some(self.time(budget, || basic.run(&mut library, black_box(&mut values))))
    }

    /// The mean time of one loop, in seconds.
    pub fn sample<L: FullLibrary>(&self, budget: Budget) -> Option<f64> {
        let Workload::Full(full) = self.workload else {
            return self.sample_basic::<L>(budget);
        };
        let values = Vec::from_iter((0..self.items as u64).map(step));
        let _library = L::start(self.workers);
        assert_eq!(full.run::<L>(&values), full.run::<Plain>(&values));
        Some(self.time(budget, || full.run::<L>(black_box(&values))))
    }

    fn time(&self, budget: Budget, mut run: impl FnMut() -> u64) -> f64 {
        budget.mean(|| -> Duration {
            self.gap.pass();
            let start = Instant::now();
            black_box(run());
            start.elapsed()
        })
    }
}

/// Stands for all of `results`, and costs next to nothing.
fn digest(results: Vec<u64>) -> u64 {
    let results = black_box(results);
    results[results.len() / 3 * 2] ^ results.len() as u64
}

impl Basic {
    fn run(&self, library: &mut impl Library, values: &mut [u64]) -> u64 {
        match self {
            Self::Steps => library.for_each(values, |x| *x = step(*x)),
            Self::Sum => return library.sum(values),
            Self::Map => return digest(library.map(values, |x| step(*x))),
            Self::Nested => return library.nested_sum(values, 1_000),
            // Each value stays its own position.
            Self::Uneven(costly, steps) => library.for_each(values, |x| {
                let steps = if costly.contains(x) { *steps } else { 1 };
                black_box((0..steps).fold(*x, |x, _| step(x)));
            }),
        }
        0
    }
}

fn sum_steps<L: FullLibrary>(values: &[u64]) -> u64 {
    L::sum_by(values, |x| step(*x) >> 32)
}

fn tree<L: FullLibrary>(values: &[u64]) -> u64 {
    if values.len() <= 16 {
        return Plain::sum_by(values, |x| step(*x) >> 32);
    }
    let (left, right) = values.split_at(values.len() / 2);
    let (left, right) = L::join(|| tree::<L>(left), || tree::<L>(right));
    left + right
}

impl Full {
    fn run<L: FullLibrary>(self, values: &[u64]) -> u64 {
        match self {
            // The terms are small integers, so every order of additions is exact.
            Self::FloatSum => L::sum_by(values, |x| f64::from(*x as i32)).to_bits(),
            Self::FilterMap => digest(L::filter_map(values)),
            Self::FlatMap => digest(L::flat_map(values)),
            Self::TryMap => digest(L::try_map(values).expect("no value is the maximum")),
            Self::Fold => black_box(L::histograms(values))
                .iter()
                .map(|bins| bins[7])
                .sum(),
            Self::StepBy => L::stepped_sum(4 * values.len()),
            Self::NestedSteps => L::sum_chunks(values, 20_000, sum_steps::<L>),
            Self::OnWorker => L::inside(|| values.chunks(20_000).map(sum_steps::<L>).sum()),
            Self::Joins => L::sum_chunks(values, 1_000, tree::<L>),
            Self::Find => {
                let wanted = step(values[values.len() / 10]);
                L::find_first(values, wanted).expect("the value is there")
            }
        }
    }
}
