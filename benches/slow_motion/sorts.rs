//! Sorts with a slow comparison, beside rayon's.

use std::cell::Cell;
use std::cmp::Ordering;
use std::thread::sleep;
use std::time::{Duration, Instant};

use forkpool::parallel;
use rayon::slice::ParallelSliceMut;

use crate::harness::{self, Outcome, markdown};

const WORKERS: usize = 32;
const ITEMS: usize = 40_000;
const COMPARISON: Duration = Duration::from_nanos(250);
/// A thread sleeps for so many comparisons at once, since real sleeps are imprecise.
const COMPARISONS_PER_SLEEP: u32 = 40;

type Compare = fn(&u64, &u64) -> Ordering;
type Sort = fn(&mut [u64], Compare);

thread_local!(static COMPARISONS: Cell<u32> = const { Cell::new(0) });

fn counted(a: &u64, b: &u64) -> Ordering {
    COMPARISONS.set(COMPARISONS.get() + 1);
    a.cmp(b)
}

fn slow(a: &u64, b: &u64) -> Ordering {
    if COMPARISONS.get() % COMPARISONS_PER_SLEEP == 0 {
        sleep(COMPARISON * COMPARISONS_PER_SLEEP);
    }
    counted(a, b)
}

fn input() -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..ITEMS).map(|_| rng.u64(..)).collect()
}

/// The time that the comparisons of std's sort take on one core.
fn sequential(sort: Sort) -> Duration {
    COMPARISONS.set(0);
    sort(&mut input(), counted);
    COMPARISON * COMPARISONS.get()
}

/// Starts on a pool that has gone to sleep.
fn time(sort: Sort) -> Duration {
    let mut items = input();
    sleep(Duration::from_micros(700));
    let start = Instant::now();
    sort(&mut items, slow);
    assert!(items.is_sorted());
    start.elapsed()
}

/// Measures the sort of that name, or else both and saves the figures.
pub fn run(only: Option<&str>) -> Outcome {
    let ours = forkpool::ThreadPool::builder()
        .num_threads(WORKERS)
        .build()?;
    let peer = rayon::ThreadPoolBuilder::new()
        .num_threads(WORKERS)
        .build()?;
    let sorts: [(&str, [Sort; 3]); 2] = [
        (
            "sort_by",
            [<[_]>::sort_by, parallel::sort_by, <[_]>::par_sort_by],
        ),
        (
            "sort_unstable_by",
            [
                <[_]>::sort_unstable_by,
                parallel::sort_unstable_by,
                <[_]>::par_sort_unstable_by,
            ],
        ),
    ];
    let selected = (sorts.into_iter()).filter(|(name, _)| only.is_none_or(|only| only == *name));
    let lines = selected.map(|(name, [std, forkpool, rayon])| {
        let times = [
            ours.install(|| time(forkpool)),
            peer.install(|| time(rayon)),
        ];
        let [speedup, peer] = times.map(|time| sequential(std).div_duration_f64(time));
        let of_ideal = speedup / WORKERS as f64;
        [
            WORKERS.to_string(),
            format!("`{name}`"),
            format!("{speedup:.1}"),
            format!("{:.0}%", of_ideal * 100.0),
            format!("{peer:.1}"),
        ]
    });
    let lines = Vec::from_iter(lines);
    if let (Some(name), []) = (only, &lines[..]) {
        return Err(harness::unknown("sort", name));
    }
    let header = [
        "Workers",
        "Sort",
        "Emulated speed-up over std",
        "Of ideal",
        "rayon, emulated",
    ];
    let conditions = format!("{ITEMS} items, and {COMPARISON:?} for each comparison.\n\n");
    let figures = conditions + &markdown::table(header, &lines);
    print!("\n{figures}");
    if only.is_none() {
        harness::save("figures/slow-motion-sorts.md", &figures)?;
    }
    Ok(())
}
