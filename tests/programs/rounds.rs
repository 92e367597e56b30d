//! Running a whole program a few times, and reporting what went wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crate::check::{Ledger, Start};
use crate::common::Gate;
use crate::dialect::Dialect;
use crate::pools::{Pools, Runtime};
use crate::program::{Order, Pool, Program};
use crate::run::Runner;

/// The first round finds the pools cold, and the others find them warm.
const ROUNDS: usize = 3;

/// Runs `program`, and on a failure says what went wrong and where. Threads that hang are left behind.
pub fn run(program: &Program) -> Result<(), String> {
    let oracle = match program.dialect.runs_on_rayon() {
        true => run_on(Runtime::RayonCore, program, 1)?.remove(0),
        false => Vec::new(),
    };
    for trace in run_on(Runtime::Forkpool, program, ROUNDS)? {
        if let Some((own, rayon_s)) = trace.iter().zip(&oracle).find(|(a, b)| a != b) {
            let listing = program.listing(&|_| "");
            return Err(format!(
                "{own:?}, where rayon-core has {rayon_s:?}\n{listing}"
            ));
        }
    }
    Ok(())
}

/// Returns each round's trace.
fn run_on(runtime: Runtime, program: &Program, rounds: usize) -> Result<Vec<Vec<Start>>, String> {
    let pools = Arc::new(Pools::of(program, runtime));
    let report = |why, ledger: &Ledger| {
        let listing = program.listing(&|node| ledger.note(node));
        format!("on {runtime:?}, {why}\n{listing}{}", pools.stats())
    };
    let ledgers = Vec::from_iter((0..rounds).map(|_| Arc::new(Ledger::new(program))));
    for ledger in &ledgers {
        let callers = start(program, &pools, &Runner::new(program, &pools, ledger));
        ledger.await_end().map_err(|why| report(why, ledger))?;
        for caller in callers {
            caller.join().unwrap();
        }
    }
    let ended = pools.terminate();
    // A second run of a node may come after its round.
    for ledger in &ledgers {
        let verdict = ledger.verdict().and(ended.clone());
        verdict.map_err(|why| report(why, ledger))?;
    }
    Ok(ledgers.iter().map(|ledger| ledger.trace()).collect())
}

fn start(program: &Program, pools: &Pools, runner: &Runner) -> Vec<JoinHandle<()>> {
    let roots = program.callers.iter().map(|root| runner.detached(root));
    if program.dialect == Dialect::LoneWorker {
        let (pool, queued) = (pools.get(Pool(0)), Gate::new());
        pool.spawn(Order::Lifo, queued.waiter());
        queued.await_arrivals(1);
        roots.for_each(|root| pool.spawn(Order::Lifo, root));
        queued.open();
        return Vec::new();
    }
    let callers = roots.map(|root| {
        let caller = thread::Builder::new().name(format!("seed {} caller", program.seed));
        let call = || _ = catch_unwind(AssertUnwindSafe(root));
        caller.stack_size(program.caller_stack).spawn(call).unwrap()
    });
    callers.collect()
}
