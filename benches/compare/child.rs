//! The processes that a sample starts. Each is this same program, run with `--child`.

use std::hint::black_box;
use std::process::{self, Command};
use std::{env, io, thread};

use crate::Outcome;
use crate::contenders::WORKERS;
use crate::kernels::Runtime;
use crate::pools::{ForkJoin, Pool};

pub const FLAG: &str = "--child";
const SPIN: &str = "spin";
const JOIN_ONCE: &str = "join-once";

/// A process that prints a line, and then keeps a core busy until its standard input is closed.
pub fn spinner() -> Command {
    command(&[SPIN])
}

/// A process that builds a pool, joins once and exits.
pub fn one_join<P: ForkJoin>() -> Command {
    command(&[JOIN_ONCE, P::NAME])
}

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env::current_exe().expect("the program has a path"));
    command.args(["--bench", FLAG]).args(args);
    command
}

pub fn run(args: &[&str]) -> Outcome {
    match *args {
        [SPIN] => spin(),
        [JOIN_ONCE, forkpool::ThreadPool::NAME] => join_once::<forkpool::ThreadPool>(),
        [JOIN_ONCE, rayon_core::ThreadPool::NAME] => join_once::<rayon_core::ThreadPool>(),
        _ => return Err(format!("there is no child `{}`", args.join(" ")).into()),
    }
    Ok(())
}

fn spin() -> ! {
    // The system closes the pipe however the parent ends, even by SIGKILL.
    thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    println!();
    loop {
        // Not `spin_loop`, on which a hypervisor may take the core away.
        black_box(());
    }
}

fn join_once<P: ForkJoin>() {
    let pool = P::with_defaults(WORKERS);
    let halves = pool.install(|| P::Runtime::join(&mut (), |_| black_box(1), |_| black_box(2)));
    assert_eq!(halves, (1, 2), "wrong result");
}
