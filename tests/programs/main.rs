//! Random programs that mix every way to fork and to wait, on pools and their groups. Each must end,
//! run each of its nodes once, pass on its panics, start jobs only where the scheduler's rules allow, and see
//! just the cancellations that concern it. A program of rayon's calls alone runs on rayon-core first.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `PROGRAMS_SECONDS` | How long to go on starting programs | 15 |
//! | `PROGRAMS_FIRST_SEED` | The seed to count up from | 0 |
//! | `PROGRAMS_SEEDS` | After so many seeds, start over: 1 repeats the first | No limit |
//!
//! A seed fixes the program but not its timing, so a failure may need repeats. Threads are named
//! after the seed, so that a stack overflow tells it too.
//!
//! A new kind of node needs a variant in `program.rs`, a `Kind` in `dialect.rs`, and an arm in `generate.rs`
//! and in `run.rs`.

#[path = "../common/mod.rs"]
mod common;

mod cancel;
mod check;
mod dialect;
mod generate;
mod nesting;
mod plans;
mod pools;
mod program;
mod rounds;
mod run;
mod shared;
mod site;

use std::env;
use std::time::{Duration, Instant};

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|why| panic!("{name}: {why}"));
    env::var(name).map_or(default, parse)
}

#[test]
fn random_programs_end_and_keep_the_rules() {
    let limit = Duration::from_secs(setting("PROGRAMS_SECONDS", 15));
    let first = setting("PROGRAMS_FIRST_SEED", 0);
    let seeds = setting("PROGRAMS_SEEDS", u64::MAX).max(1);
    pools::build_global_pool();
    common::await_mode(forkpool::Publishing::OnDemand);
    let (start, mut passed) = (Instant::now(), 0);
    while passed == 0 || start.elapsed() < limit {
        let (seed, began) = (first.wrapping_add(passed % seeds), start.elapsed());
        if let Err(report) = rounds::run(&generate::program(seed)) {
            panic!(
                "seed {seed} fails, {began:.1?} into the run: {report}\n\
                 To repeat it: PROGRAMS_FIRST_SEED={seed} PROGRAMS_SEEDS=1"
            );
        }
        passed += 1;
    }
    println!("{passed} programs passed");
}

#[test]
fn a_seed_fixes_the_program() {
    let text = |seed| generate::program(seed).listing(&|_| "");
    for seed in 0..100 {
        assert_eq!(text(seed), text(seed));
        assert_ne!(text(seed), text(seed + 1));
    }
}
