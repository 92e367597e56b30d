//! The sorts and `stream`, beside std, rayon and one more peer each. `benches/README.md` has the method and
//! the figures.

#[cfg(unix)]
mod growth;
#[path = "../harness/mod.rs"]
mod harness;
mod inputs;
mod sorts;
mod streams;

use std::process::ExitCode;

use harness::sampling::Budget;
use harness::{Benchmark, Outcome, Run};

/// A table of the report.
struct Table {
    ids: fn() -> Vec<String>,
    sample: fn(id: &str, contender: &str, Budget) -> Outcome<f64>,
    report: fn(&Run) -> Outcome<String>,
}

const TABLES: &[Table] = &[
    sorts::TABLE,
    streams::TABLE,
    #[cfg(unix)]
    growth::TABLE,
];

fn main() -> ExitCode {
    let benchmark = Benchmark {
        name: "algorithms",
        rounds: 5,
        rows: TABLES.iter().flat_map(|table| (table.ids)()).collect(),
        sample,
        report,
    };
    harness::main(|args| benchmark.run(args))
}

fn sample(id: &str, contender: &str, budget: Budget) -> Outcome<f64> {
    let mut tables = TABLES.iter();
    let table = tables.find(|table| (table.ids)().iter().any(|own| own == id));
    (table.ok_or_else(|| harness::unknown("row", id))?.sample)(id, contender, budget)
}

fn report(run: &Run) -> Outcome<String> {
    let is_selected = |table: &&Table| (table.ids)().iter().any(|id| run.selects(id));
    let tables = TABLES.iter().filter(is_selected);
    let tables: Outcome<Vec<_>> = tables.map(|table| (table.report)(run)).collect();
    Ok(tables?.join("\n"))
}
