//! A seeded stress test: `soak [SECONDS] [SEED]`, by default 10 seconds and a random seed.
//!
//! Each round builds a few pools of random kinds, and clients feed them tasks that fork, block,
//! panic and get cancelled, while the pools are resized and then shut down. Every task must be
//! accounted for, and the threads and the memory must return to where they were. A seed fixes the
//! plan, not the timing; round `n` of seed `s` is the first round of seed `s + n`.

mod ledger;
mod pools;
mod vitals;
mod work;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use fastrand::Rng;

use ledger::{Entry, Totals};
use pools::Pool;
use vitals::{Footprint, Watchdog};
use work::Helpers;

const CLIENTS: usize = 3;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = env::args().skip(1).map(|text| text.parse()).collect();
    let (seconds, seed) = match numbers.as_deref() {
        Ok([]) => (10, fastrand::u32(..).into()),
        Ok(&[seconds]) => (seconds, fastrand::u32(..).into()),
        Ok(&[seconds, seed]) => (seconds, seed),
        _ => {
            eprintln!("usage: soak [SECONDS] [SEED], both whole numbers");
            return ExitCode::from(2);
        }
    };
    eprintln!("soak: {seconds} s from seed {seed}");
    soak(Duration::from_secs(seconds), seed);
    ExitCode::SUCCESS
}

fn soak(duration: Duration, first_seed: u64) {
    let watchdog = Watchdog::start();
    // Planned panics bypass the hook. Any other is a failed check, even if a pool would contain it.
    let (print, state) = (panic::take_hook(), Arc::clone(&watchdog));
    panic::set_hook(Box::new(move |info| {
        print(info);
        state.fail("a check failed");
    }));

    let helpers = Helpers::start();
    let mut footprint = Footprint::new();
    let (start, mut totals, mut reported) = (Instant::now(), Totals::default(), Instant::now());
    for round in 0.. {
        let seed = first_seed.wrapping_add(round);
        let mut rng = Rng::with_seed(seed);
        let pools = Vec::from_iter((0..rng.usize(1..=4)).map(|_| Pool::random(&mut rng)));
        watchdog.begin_round(seed, [&pools[..], &helpers.pools()].concat());
        run_round(&pools, helpers, &mut rng, &mut totals);
        drop(pools);
        footprint.check();

        let over = start.elapsed() >= duration;
        if over || reported.elapsed() >= Duration::from_secs(30) {
            reported = Instant::now();
            println!(
                "{:.0?}: {} rounds, {totals}; {footprint}",
                start.elapsed(),
                round + 1
            );
        }
        if over {
            break;
        }
    }
}

fn run_round(pools: &[Pool], helpers: &'static Helpers, rng: &mut Rng, totals: &mut Totals) {
    let shut_down_early = rng.u8(..3) == 0;
    let entries: Vec<Entry> = thread::scope(|threads| {
        let clients = [(); CLIENTS].map(|()| {
            let rng = rng.fork();
            threads.spawn(move || client(pools, helpers, rng))
        });
        if shut_down_early {
            work::nap(rng, 5000);
            pools.iter().for_each(|pool| pool.shut_down(rng));
        }
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect()
    });
    if rng.bool() {
        // Shutting down wakes every worker, which would hide a task that is stranded.
        entries.iter().for_each(Entry::await_end);
    }
    pools.iter().for_each(|pool| pool.shut_down(rng));
    pools.iter().for_each(Pool::await_termination);
    entries.into_iter().for_each(|entry| entry.settle(totals));
}

fn client(pools: &[Pool], helpers: &'static Helpers, mut rng: Rng) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for _ in 0..rng.usize(1..60) {
        let pool = &pools[rng.usize(..pools.len())];
        match (rng.u8(..12), entries.last_mut()) {
            (0, _) => pool.resize(&mut rng),
            (1, _) => work::nap(&mut rng, 1000),
            (2, Some(latest)) => latest.cancel(),
            (3, Some(latest)) => latest.await_end(),
            _ => entries.push(Entry::submit(pool, helpers, &mut rng)),
        }
    }
    entries
}
