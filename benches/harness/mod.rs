//! What the benchmark programs share: the command line, sampling, and the report. Each includes it with
//! `#[path = "../harness/mod.rs"] mod harness;`.
//!
//! Every sample is taken in a new process, which runs the same program with `--sample`. So no runtime's idle
//! threads, heap or peak memory can reach another's figures.

#![allow(dead_code, reason = "each program needs only a part")]

pub mod markdown;
pub mod sampling;
#[cfg(unix)]
pub mod usage;

use std::cell::RefCell;
use std::error::Error;
use std::fmt::Display;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use sampling::{Budget, Samples};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const USAGE: &str = "\
arguments: [--rounds N] [--against PROGRAM] [FILTER...]
       or: --sample ROW CONTENDER [MILLISECONDS]

A filter picks the rows whose name contains it. Without filters every row runs, and the program's file in
benches/figures is replaced. --sample measures one side of one row in this process, as a profiler needs it.
--against names another build of this program, whose forkpool is measured in the same rounds.";

/// Calls `program` with the arguments, and reports its error.
pub fn main(program: impl FnOnce(&[&str]) -> Outcome) -> ExitCode {
    let args = Vec::from_iter(env::args().skip(1));
    let mut args = Vec::from_iter(args.iter().map(String::as_str));
    // `cargo test --all-targets` runs the benchmarks too, but with none of these flags.
    if !(args.iter()).any(|arg| ["--bench", "--rounds", "--sample"].contains(arg)) {
        return ExitCode::SUCCESS;
    }
    args.retain(|&arg| arg != "--bench");
    match program(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// Rows, in each of which several contenders do the same work. A sample is an `S`, usually seconds.
pub struct Benchmark<S = f64> {
    /// The stem of its file in `benches/figures`.
    pub name: &'static str,
    /// The default of `--rounds`.
    pub rounds: usize,
    /// The names that filters match.
    pub rows: Vec<String>,
    /// Measures one contender in one row. It has the process to itself.
    pub sample: fn(row: &str, contender: &str, Budget) -> Outcome<S>,
    /// Measures the selected rows, and returns the figures as Markdown.
    pub report: fn(&Run) -> Outcome<String>,
}

impl<S: Display> Benchmark<S> {
    /// Does what the command line asks.
    pub fn run(&self, args: &[&str]) -> Outcome {
        let (row, contender, budget) = match *args {
            ["--sample", row, contender] => (row, contender, Budget::DEFAULT),
            ["--sample", row, contender, millis] => {
                let millis = millis
                    .parse()
                    .map_err(|_| "MILLISECONDS must be a number")?;
                (row, contender, Budget(Duration::from_millis(millis)))
            }
            _ => return self.compare(args),
        };
        println!("{}", (self.sample)(row, contender, budget)?);
        Ok(())
    }

    fn compare(&self, args: &[&str]) -> Outcome {
        let run = self.parse(args)?;
        let figures = markdown::conditions(run.rounds)? + "\n" + &(self.report)(&run)?;
        print!("\n{figures}");
        if let Some(other) = &run.against {
            print!("\n{}", other.table()?);
        }
        if run.is_complete() {
            save(&format!("figures/{}.md", self.name), &figures)?;
        }
        Ok(())
    }

    fn parse(&self, args: &[&str]) -> Outcome<Run> {
        let mut run = Run {
            rounds: self.rounds,
            filters: Vec::new(),
            against: None,
        };
        let mut args = args.iter();
        while let Some(&arg) = args.next() {
            if arg == "--rounds" {
                let rounds = args.next().and_then(|n| n.parse::<NonZero<usize>>().ok());
                run.rounds = rounds.ok_or("--rounds needs a number above 0")?.get();
            } else if arg == "--against" {
                run.against = Some(OtherBuild {
                    program: args.next().ok_or("--against needs a program")?.into(),
                    lines: RefCell::default(),
                });
            } else if self.rows.iter().any(|row| row.contains(arg)) {
                run.filters.push(arg.to_owned());
            } else {
                let rows = self.rows.join(" ");
                return Err(format!("no row matches `{arg}`\n\n{USAGE}\n\nrows: {rows}").into());
            }
        }
        Ok(run)
    }
}

/// What the command line asks to have measured.
pub struct Run {
    pub rounds: usize,
    filters: Vec<String>,
    against: Option<OtherBuild>,
}

/// The same program, built on another version of the library.
struct OtherBuild {
    program: PathBuf,
    /// A row's name and its ratio, for each row that has been measured.
    lines: RefCell<Vec<[String; 2]>>,
}

impl OtherBuild {
    fn table(&self) -> Outcome<String> {
        let header = ["Row", "The other build's cost over this one's"];
        match &self.lines.borrow()[..] {
            [] => Err("--against does not apply to these rows".into()),
            lines => Ok(markdown::table(header, lines)),
        }
    }
}

impl Run {
    /// Whether every row runs as usual, so that the saved figures are replaced.
    pub fn is_complete(&self) -> bool {
        self.filters.is_empty() && self.against.is_none()
    }

    pub fn selects(&self, row: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| row.contains(filter))
    }

    /// The samples of each contender, in the same order. The first contender is forkpool.
    pub fn measure(&self, row: &str, contenders: &[&str]) -> Outcome<Vec<Samples>> {
        let mut commands = sample_commands(row, contenders)?;
        let Some(other) = &self.against else {
            return sampling::alternate(&mut commands, self.rounds);
        };
        let mut command = Command::new(&other.program);
        command.args(commands[0].get_args());
        commands.insert(0, command);
        let mut samples = sampling::alternate(&mut commands, self.rounds)?;
        let ratio = markdown::ratio(samples.remove(0).over(&samples[0]));
        other.lines.borrow_mut().push([format!("`{row}`"), ratio]);
        Ok(samples)
    }
}

/// For each contender, the command that takes one sample of `row`.
pub fn sample_commands(row: &str, contenders: &[&str]) -> Outcome<Vec<Command>> {
    eprintln!("measuring {row}");
    let program = env::current_exe()?;
    let command = |contender| {
        let mut command = Command::new(&program);
        command.args(["--sample", row, contender]);
        command
    };
    Ok(contenders.iter().copied().map(command).collect())
}

/// The error for a name on the command line that the program does not know.
pub fn unknown(kind: &str, name: &str) -> Box<dyn Error> {
    format!("there is no {kind} `{name}`").into()
}

/// Replaces a file, whose path starts in `benches`.
pub fn save(file: &str, content: &str) -> Outcome {
    // The programs in `benches/rayon` have manifests of their own.
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let root = folders.find(|folder| folder.join("benches/harness").is_dir());
    let path = root
        .ok_or("the sources are gone")?
        .join("benches")
        .join(file);
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, content)?;
    eprintln!("\nwrote benches/{file}");
    Ok(())
}
