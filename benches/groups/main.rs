//! Short queries beside endless background work: in groups, and in plain pools of forkpool and of rayon-core.
//! `benches/README.md` has the method and the figures.

#[path = "../harness/mod.rs"]
mod harness;
mod service;
mod work;

use std::process::ExitCode;

use harness::sampling::{self, Budget, Samples};
use harness::{Benchmark, Outcome, Run, markdown};
use service::{Background, Layout, Load, Sample};

/// A sample lasts this many times the usual budget, so that it has some hundred queries.
const BUDGETS: u32 = 10;

struct Row {
    id: &'static str,
    load: Load,
}

const ROWS: [Row; 4] = [
    row("tree-30us", 8_000, Background::Trees, 30),
    row("loop-30us", 8_000, Background::Loops, 30),
    row("tree-1us", 1_000, Background::Trees, 1),
    row("tree-100ms", 1_000, Background::Trees, 100_000),
];

const fn row(id: &'static str, query_micros: u64, background: Background, leaf_micros: u64) -> Row {
    let load = Load {
        query_micros,
        background,
        leaf_micros,
    };
    Row { id, load }
}

fn main() -> ExitCode {
    let benchmark = Benchmark {
        name: "groups",
        rounds: 7,
        rows: ROWS.map(|row| row.id.to_owned()).into(),
        sample,
        report,
    };
    harness::main(|args| benchmark.run(args))
}

fn sample(id: &str, layout: &str, budget: Budget) -> Outcome<Sample> {
    let row = ROWS.into_iter().find(|row| row.id == id);
    let row = row.ok_or_else(|| harness::unknown("row", id))?;
    let known = Layout::ALL.into_iter().find(|each| each.id() == layout);
    let layout = known.ok_or_else(|| harness::unknown("layout", layout))?;
    layout.run(row.load, budget.0 * BUDGETS)
}

fn report(run: &Run) -> Outcome<String> {
    let mut lines = Vec::new();
    for row in ROWS.into_iter().filter(|row| run.selects(row.id)) {
        let layouts = Layout::ALL.map(Layout::id);
        let mut commands = harness::sample_commands(row.id, &layouts)?;
        let results = sampling::alternate_parsing::<Sample>(&mut commands, run.rounds)?;
        let figure =
            |rounds: &[Sample], of: fn(&Sample) -> f64| Samples(rounds.iter().map(of).collect());
        // `Layout::Idle` comes first.
        let idle = figure(&results[0], |sample| sample.p50);
        for (layout, rounds) in layouts.into_iter().zip(&results) {
            let p50 = figure(rounds, |sample| sample.p50);
            lines.push([
                format!("`{}`", row.id),
                markdown::time(row.load.query_micros as f64 * 1e-6),
                format!("`{layout}`"),
                markdown::time(p50.median()),
                markdown::ratio(p50.over(&idle)),
                markdown::time(figure(rounds, |sample| sample.p99).median()),
                format!("{:.2}", figure(rounds, |sample| sample.background).median()),
            ]);
        }
    }
    let header = [
        "Background",
        "A query's work",
        "Layout",
        "Query p50",
        "Over the idle p50",
        "Query p99",
        "Background, in cores",
    ];
    Ok(markdown::table(header, &lines))
}
