//! Ordinary rayon code, which the script `compare` builds once on each core.

#[path = "../harness/mod.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../loops/step.rs"]
mod step;

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, iter};

use rayon::prelude::*;

use harness::sampling::{self, Budget};
use harness::{Benchmark, Outcome, Run, markdown};
use step::{Gap, step};

const WORKERS: usize = 2;
const ROUNDS: usize = 61;
/// The two builds of this program, which lie side by side.
const PROGRAMS: [&str; 2] = ["on-forkpool", "on-rayon-core"];

struct Workload {
    id: &'static str,
    title: &'static str,
    /// How many random numbers it gets.
    len: usize,
    caller_joins: bool,
    /// Runs once, checks the result, and returns the time.
    run: fn(&Input) -> Duration,
}

const WORKLOADS: &[Workload] = &[
    Workload {
        id: "sum",
        title: "`par_iter` sum of squares, 1M",
        len: 1_000_000,
        caller_joins: false,
        run: |input| input.time_sum(|values| values.par_iter().map(square).sum()),
    },
    Workload {
        id: "sort",
        title: "`par_sort`, 1M",
        len: 1_000_000,
        caller_joins: false,
        run: Input::time_sort,
    },
    Workload {
        id: "bridge",
        title: "`par_bridge`, 10k items of 100 numbers",
        len: 1_000_000,
        caller_joins: false,
        run: |input| input.time_sum(|values| values.chunks(100).par_bridge().map(squares).sum()),
    },
    Workload {
        id: "nested",
        title: "Nested `par_iter`, 1,000 by 1,000",
        len: 1_000_000,
        caller_joins: false,
        run: |input| {
            let row_sum = |row: &[u32]| row.par_iter().map(square).sum::<u64>();
            input.time_sum(|values| values.par_chunks(1000).map(row_sum).sum())
        },
    },
    Workload {
        id: "max-len-1",
        title: "`par_iter` with `with_max_len(1)`, 500k",
        len: 500_000,
        caller_joins: false,
        run: |input| input.time_sum(|values| values.par_iter().with_max_len(1).map(square).sum()),
    },
    Workload {
        id: "caller-joins",
        title: "`par_iter` over 1,000 items of 3 ns, 2 ms apart, with `FORKPOOL_CALLER_JOINS=1`",
        len: 1_000,
        caller_joins: true,
        run: Input::time_short_loop,
    },
    #[cfg(unix)]
    Workload {
        id: "cpu-50us",
        title: "CPU time of a `par_iter` over 10,000 items of 3 ns, with a pause of 50 µs",
        len: 10_000,
        caller_joins: false,
        run: |input| input.cpu_time_of_short_loops(Duration::from_micros(50)),
    },
    #[cfg(unix)]
    Workload {
        id: "cpu-100us",
        title: "The same, with a pause of 100 µs",
        len: 10_000,
        caller_joins: false,
        run: |input| input.cpu_time_of_short_loops(Duration::from_micros(100)),
    },
    #[cfg(unix)]
    Workload {
        id: "cpu-200us",
        title: "The same, with a pause of 200 µs",
        len: 10_000,
        caller_joins: false,
        run: |input| input.cpu_time_of_short_loops(Duration::from_micros(200)),
    },
];

fn square(value: &u32) -> u64 {
    u64::from(*value).pow(2)
}

/// An item of a short loop.
fn item(value: &u32) -> u64 {
    step(u64::from(*value)) >> 16
}

fn squares(values: &[u32]) -> u64 {
    values.iter().map(square).sum()
}

/// Seeded random numbers, and the right answers for them.
struct Input {
    values: Vec<u32>,
    sorted: Vec<u32>,
    sum_of_squares: u64,
}

impl Input {
    fn new(len: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let values: Vec<u32> = iter::repeat_with(|| rng.u32(..1 << 20)).take(len).collect();
        let mut sorted = values.clone();
        sorted.sort_unstable();
        Self {
            sum_of_squares: squares(&values),
            values,
            sorted,
        }
    }

    fn time_sum(&self, sum: impl FnOnce(&[u32]) -> u64) -> Duration {
        let start = Instant::now();
        let result = sum(black_box(&self.values));
        let elapsed = start.elapsed();
        assert_eq!(result, self.sum_of_squares, "wrong sum");
        elapsed
    }

    fn time_short_loop(&self) -> Duration {
        let expected: u64 = self.values.iter().map(item).sum();
        Gap::Cold.pass();
        let start = Instant::now();
        let sum: u64 = black_box(&self.values).par_iter().map(item).sum();
        let elapsed = start.elapsed();
        assert_eq!(sum, expected, "wrong sum");
        elapsed
    }

    /// The process's CPU time for each call, less the pause, in which the caller computes.
    #[cfg(unix)]
    fn cpu_time_of_short_loops(&self, pause: Duration) -> Duration {
        use harness::usage::cpu_time;
        const CALLS: u32 = 100;
        let expected: u64 = self.values.iter().map(item).sum();
        let before = cpu_time();
        for _ in 0..CALLS {
            let start = Instant::now();
            while start.elapsed() < pause {}
            let sum: u64 = black_box(&self.values).par_iter().map(item).sum();
            assert_eq!(sum, expected, "wrong sum");
        }
        ((cpu_time() - before) / CALLS).saturating_sub(pause)
    }

    fn time_sort(&self) -> Duration {
        let mut values = self.values.clone();
        let start = Instant::now();
        values.par_sort();
        let elapsed = start.elapsed();
        assert!(values == self.sorted, "wrong order");
        elapsed
    }
}

fn main() -> ExitCode {
    let benchmark = Benchmark {
        name: "rayon",
        rounds: ROUNDS,
        rows: WORKLOADS.iter().map(|row| row.id.into()).collect(),
        sample,
        report,
    };
    harness::main(|args| benchmark.run(args))
}

fn sample(id: &str, program: &str, budget: Budget) -> Outcome<f64> {
    if program != env!("CARGO_BIN_NAME") {
        return Err(harness::unknown("contender in this build named", program));
    }
    let workload = WORKLOADS.iter().find(|workload| workload.id == id);
    let workload = workload.ok_or_else(|| harness::unknown("row", id))?;
    rayon::ThreadPoolBuilder::new()
        .num_threads(WORKERS)
        .build_global()?;
    let input = Input::new(workload.len);
    Ok(budget.mean(|| (workload.run)(&input)))
}

fn report(run: &Run) -> Outcome<String> {
    let selected = WORKLOADS.iter().filter(|workload| run.selects(workload.id));
    let lines: Outcome<Vec<_>> = selected.map(|workload| measure(workload, run)).collect();
    let header = ["Row", "Workload", "On forkpool", "On rayon-core", "Ratio"];
    Ok(markdown::table(header, &lines?))
}

fn measure(workload: &Workload, run: &Run) -> Outcome<[String; 5]> {
    eprintln!("measuring {}", workload.id);
    let this_program = env::current_exe()?;
    let caller_joins = u8::from(workload.caller_joins).to_string();
    let mut commands = PROGRAMS.map(|program| {
        let mut command = Command::new(this_program.with_file_name(program));
        command.args(["--sample", workload.id, program]);
        command.env("FORKPOOL_CALLER_JOINS", &caller_joins);
        command
    });
    let samples = sampling::alternate(&mut commands, run.rounds)?;
    let (ours, theirs) = (&samples[0], &samples[1]);
    Ok([
        format!("`{}`", workload.id),
        workload.title.to_owned(),
        markdown::time(ours.median()),
        markdown::time(theirs.median()),
        markdown::ratio(theirs.over(ours)),
    ])
}
