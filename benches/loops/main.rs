//! forkpool's loops beside the plain loop, rayon and paralight. `benches/README.md` has the method and the
//! figures.

#[path = "../harness/mod.rs"]
mod harness;
mod libraries;
mod rows;
mod step;

use std::process::ExitCode;

use harness::sampling::{self, Budget};
use harness::{Benchmark, Outcome, Run, markdown};
use libraries::{Forkpool, Library, Paralight, Plain, Rayon};
use rows::Row;

fn main() -> ExitCode {
    let benchmark = Benchmark {
        name: "loops",
        rounds: 7,
        rows: rows::all().into_iter().map(|row| row.id).collect(),
        sample,
        report,
    };
    harness::main(|args| benchmark.run(args))
}

fn sample(id: &str, library: &str, budget: Budget) -> Outcome<f64> {
    let row = rows::all().into_iter().find(|row| row.id == id);
    let row = row.ok_or_else(|| harness::unknown("row", id))?;
    let time = match library {
        Forkpool::NAME => row.sample::<Forkpool>(budget),
        Plain::NAME => row.sample::<Plain>(budget),
        Rayon::NAME => row.sample::<Rayon>(budget),
        Paralight::NAME => row.sample_basic::<Paralight>(budget),
        _ => return Err(harness::unknown("library", library)),
    };
    Ok(time.ok_or_else(|| format!("{library} has no loop for `{id}`"))?)
}

fn report(run: &Run) -> Outcome<String> {
    let selected = rows::all().into_iter().filter(|row| run.selects(&row.id));
    let lines: Outcome<Vec<_>> = selected.map(|row| measure(&row, run)).collect();
    let header = [
        "Row",
        "Workload",
        "forkpool",
        "Against the plain loop",
        "Against rayon",
        "Against paralight",
    ];
    Ok(markdown::table(header, &lines?))
}

fn measure(row: &Row, run: &Run) -> Outcome<[String; 6]> {
    let mut libraries = vec![Forkpool::NAME, Plain::NAME, Rayon::NAME];
    libraries.extend((!row.needs_full_library()).then_some(Paralight::NAME));
    let samples = run.measure(&row.id, &libraries)?;
    let [ours, plain, rayon, paralight @ ..] = &samples[..] else {
        unreachable!("there are samples for each command");
    };
    Ok([
        format!("`{}`", row.id),
        row.title.clone(),
        markdown::time(ours.median()),
        markdown::ratio(plain.over(ours)),
        markdown::ratio(rayon.over(ours)),
        (paralight
            .first()
            .map(|peer| markdown::ratio(peer.over(ours))))
        .unwrap_or_default(),
    ])
}
