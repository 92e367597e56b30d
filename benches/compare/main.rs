//! Measures forkpool beside its peers. `benches/README.md` has the method and the figures.
//! With `--scaling` it measures at 1, 2, 4 and so on up to the number of cores instead.

mod arrays;
mod busy;
mod chart;
mod child;
mod contenders;
mod counters;
mod forking;
#[path = "../harness/mod.rs"]
mod harness;
#[path = "../kernels/mod.rs"]
mod kernels;
mod pools;
mod report;
#[cfg(unix)]
mod resources;
mod rows;
#[cfg(target_os = "linux")]
mod sandbox;
mod scaling;
mod scaling_chart;
mod search;
mod stacks;
mod svg;
mod tally;

use std::process::ExitCode;

use harness::sampling::Budget;
use harness::{Benchmark, Outcome, Run, markdown, sampling};
use report::Measured;
use rows::Row;

const ROUNDS: usize = 7;

fn main() -> ExitCode {
    harness::main(|args| match *args {
        [child::FLAG, ref args @ ..] => child::run(args),
        ["--scaling", ref args @ ..] => scaling().run(args),
        _ => comparison().run(args),
    })
}

fn comparison() -> Benchmark {
    let ids = rows::all().into_iter().map(|row| row.id);
    Benchmark {
        name: "compare",
        rounds: ROUNDS,
        rows: ids.chain([counters::ID.into()]).collect(),
        sample,
        report: compare,
    }
}

fn scaling() -> Benchmark {
    Benchmark {
        name: "scaling",
        rounds: ROUNDS,
        rows: scaling::rows().into_iter().map(|row| row.id).collect(),
        sample,
        report: scale,
    }
}

fn sample(id: &str, name: &str, budget: Budget) -> Outcome<f64> {
    let mut rows = rows::all().into_iter().chain(scaling::rows());
    let row = rows.find(|row| row.id == id);
    let entries = row.ok_or_else(|| harness::unknown("row", id))?.entries;
    let entry = entries.iter().find(|entry| entry.contender.name == name);
    let entry = entry.ok_or_else(|| harness::unknown("contender", name))?;
    Ok((entry.contender.sample)(budget))
}

fn compare(run: &Run) -> Outcome<String> {
    let measured = measure(run, rows::all())?;
    let comparisons: Vec<_> = measured.iter().flat_map(Measured::comparisons).collect();
    if run.is_complete() {
        harness::save("chart.svg", &chart::draw(&comparisons))?;
    }
    let sections = [
        report::peers(&comparisons),
        report::losses(&comparisons),
        report::growth(&measured),
        report::variants(&measured),
        run.selects(counters::ID)
            .then(|| counters::section(run.rounds)),
    ];
    Ok(Vec::from_iter(sections.into_iter().flatten()).join("\n"))
}

fn scale(run: &Run) -> Outcome<String> {
    let measured = measure(run, scaling::rows())?;
    let curves: Vec<_> = measured.iter().map(scaling::Curve::of).collect();
    if run.is_complete() {
        harness::save("scaling.svg", &scaling_chart::draw(&curves))?;
    }
    Ok(scaling::table(&curves))
}

fn measure(run: &Run, rows: Vec<Row>) -> Outcome<Vec<Measured>> {
    let measure_row = |row: Row| {
        let names = Vec::from_iter(row.entries.iter().map(|entry| &*entry.contender.name));
        let samples = run.measure(&row.id, &names)?;
        Ok(Measured { row, samples })
    };
    let selected = rows.into_iter().filter(|row| run.selects(&row.id));
    selected.map(measure_row).collect()
}
