//! Measures forkpool beside its peers. `benches/README.md` has the method and the figures.
//!
//! Every sample is taken in a new process, which runs this same program with `--sample`. So no
//! runtime's idle threads, heap or peak memory can reach another's figures.

mod arrays;
mod chart;
mod contenders;
mod counters;
#[path = "../kernels/mod.rs"]
mod kernels;
mod markdown;
mod pools;
mod report;
#[cfg(unix)]
mod resources;
mod rows;
mod sampling;
mod search;
mod tally;

use std::error::Error;
use std::num::NonZero;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use report::Measured;
use rows::Row;
use sampling::Budget;

const USAGE: &str = "\
usage: cargo bench --bench compare -- [--rounds N] [FILTER...]
       cargo bench --bench compare -- --sample ROW CONTENDER [MILLISECONDS]

A filter picks the rows whose name contains it. Without filters every row runs, and the figures
in benches/README.md and benches/chart.svg are replaced. --sample measures one side of one row in
this process, as a profiler needs it, and prints seconds or bytes.";

const DEFAULT_ROUNDS: usize = 7;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    // `cargo test --all-targets` runs this program too, but with neither flag.
    if !args.iter().any(|arg| arg == "--bench" || arg == "--sample") {
        return ExitCode::SUCCESS;
    }
    let args: Vec<&str> = args
        .iter()
        .map(String::as_str)
        .filter(|&arg| arg != "--bench")
        .collect();
    let outcome = match args[..] {
        ["--sample", row, contender] => sample(row, contender, Budget::DEFAULT),
        ["--sample", row, contender, millis] => match millis.parse() {
            Ok(millis) => sample(row, contender, Budget(Duration::from_millis(millis))),
            Err(error) => Err(format!("MILLISECONDS: {error}").into()),
        },
        _ => Options::parse(&args).and_then(|options| compare(&options)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

struct Options<'a> {
    rounds: usize,
    filters: Vec<&'a str>,
}

impl<'a> Options<'a> {
    fn parse(args: &[&'a str]) -> Outcome<Self> {
        let mut options = Self {
            rounds: DEFAULT_ROUNDS,
            filters: Vec::new(),
        };
        let rows = rows::all();
        let ids: Vec<&str> = rows
            .iter()
            .map(|row| &*row.id)
            .chain([counters::ID])
            .collect();
        let mut args = args.iter();
        while let Some(&arg) = args.next() {
            if arg == "--rounds" {
                let rounds = args.next().and_then(|n| n.parse::<NonZero<usize>>().ok());
                options.rounds = rounds.ok_or("--rounds needs a number above 0")?.get();
            } else if ids.iter().any(|id| id.contains(arg)) {
                options.filters.push(arg);
            } else {
                let ids = ids.join(" ");
                return Err(format!("no row matches `{arg}`\n\n{USAGE}\n\nrows: {ids}").into());
            }
        }
        Ok(options)
    }

    fn selects(&self, id: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| id.contains(filter))
    }
}

fn sample(row_id: &str, name: &str, budget: Budget) -> Outcome {
    let row = rows::all().into_iter().find(|row| row.id == row_id);
    let entries = row
        .ok_or_else(|| format!("there is no row `{row_id}`"))?
        .entries;
    let entry = entries.iter().find(|entry| entry.contender.name == name);
    let entry = entry.ok_or_else(|| format!("`{row_id}` has no contender `{name}`"))?;
    println!("{}", (entry.contender.sample)(budget));
    Ok(())
}

fn compare(options: &Options<'_>) -> Outcome {
    let selected = rows::all()
        .into_iter()
        .filter(|row| options.selects(&row.id));
    let measured = selected
        .map(|row| measure(row, options.rounds))
        .collect::<Outcome<Vec<_>>>()?;
    let comparisons: Vec<_> = measured.iter().flat_map(Measured::comparisons).collect();
    let sections = [
        Some(markdown::conditions(options.rounds)?),
        report::peers(&comparisons),
        report::losses(&comparisons),
        report::growth(&measured),
        options
            .selects(counters::ID)
            .then(|| counters::section(options.rounds)),
    ];
    let figures = sections
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n");
    print!("\n{figures}");
    if options.filters.is_empty() {
        let benches = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches");
        markdown::replace_section(&benches.join("README.md"), "compare", &figures)?;
        fs::write(benches.join("chart.svg"), chart::draw(&comparisons))?;
        eprintln!("\nwrote benches/README.md and benches/chart.svg");
    }
    Ok(())
}

fn measure(row: Row, rounds: usize) -> Outcome<Measured> {
    eprintln!("measuring {}", row.id);
    let program = env::current_exe()?;
    let command = |entry: &rows::Entry| {
        let mut command = Command::new(&program);
        command.args(["--sample", &row.id, &entry.contender.name]);
        command
    };
    let mut commands: Vec<_> = row.entries.iter().map(command).collect();
    let samples = sampling::alternate(&mut commands, rounds)?;
    Ok(Measured { row, samples })
}
