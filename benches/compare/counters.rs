//! How often the scheduler's slow paths are taken, by number of workers and size of problem.

use std::thread;
use std::time::Duration;

use forkpool::{Executor, Stats, ThreadPool};

use crate::kernels::{Fib, Forkpool, Kernel};
use crate::markdown;
use crate::sampling::median;

/// What filters match.
pub const ID: &str = "counters";

const SMALL: u32 = 28;
const LARGE: u32 = 33;

/// The counters around one run.
struct Run {
    before: Stats,
    after: Stats,
}

/// Measures, and returns a Markdown section.
pub fn section(rounds: usize) -> String {
    let rows = [2, 4, 8, 16, 32, 64, 128, 256].map(|workers| {
        let pool = Forkpool::DEFAULT.pool(workers);
        let runs = |n| (0..rounds).map(|_| run(&pool, n)).collect::<Vec<_>>();
        run(&pool, LARGE);
        let (small, large) = (runs(SMALL), runs(LARGE));
        pool.shutdown();
        assert!(
            pool.await_termination(Duration::from_secs(30)),
            "the pool does not end"
        );
        let cell = |counter| {
            format!(
                "{:.0} / {:.0}",
                count(&small, counter),
                count(&large, counter)
            )
        };
        [
            workers.to_string(),
            cell(|stats| stats.steals),
            cell(|stats| stats.parks),
            cell(|stats| stats.rescues),
            cell(|stats| stats.barriers),
        ]
    });
    let joins = |n| Fib(n + 1).value() - 1;
    format!(
        "### Slow paths\n\nCounts for one fib({SMALL}) / one fib({LARGE}), which make {} / {} joins, \
         from a pool at rest until it is at rest again.\n\n{}",
        joins(SMALL),
        joins(LARGE),
        markdown::table(["Workers", "Steals", "Parks", "Rescues", "Barriers"], &rows),
    )
}

fn run(pool: &ThreadPool, n: u32) -> Run {
    let before = stats_at_rest(pool);
    pool.install(|| Fib(n).run::<Forkpool>(&mut ()));
    Run {
        before,
        after: stats_at_rest(pool),
    }
}

fn stats_at_rest(pool: &ThreadPool) -> Stats {
    let mut last = pool.stats();
    loop {
        thread::sleep(Duration::from_millis(5));
        let now = pool.stats();
        if now == last {
            return now;
        }
        last = now;
    }
}

fn count(runs: &[Run], counter: fn(&Stats) -> u64) -> f64 {
    let increase = |run: &Run| (counter(&run.after) - counter(&run.before)) as f64;
    median(&runs.iter().map(increase).collect::<Vec<_>>())
}
