//! Workers with nothing to do make no wake-ups, as the pool and the kernel count them.

#![cfg(target_os = "linux")]

use std::thread;
use std::time::Duration;

use forkpool::{Executor, ThreadPool, ThreadPoolBuilder, isolate, scope};

use crate::common::*;

/// Long enough to catch a worker that polls.
const WATCH: Duration = Duration::from_millis(120);

/// A pool whose threads can be told from those of other tests.
struct Watched {
    pool: ThreadPool,
    prefix: String,
}

impl Watched {
    fn new(builder: ThreadPoolBuilder, name: &str) -> Self {
        let prefix = format!("{name}{}-", fastrand::u16(..));
        let name = prefix.clone();
        let pool = builder.thread_name(move |index| format!("{name}{index}"));
        let pool = pool.build().unwrap();
        pool.broadcast(|_| fib(12));
        Self { pool, prefix }
    }

    fn activity(&self) -> [u64; 3] {
        let stats = self.pool.stats();
        let switches = process::context_switches(&self.prefix);
        [stats.parks, stats.barriers, switches as u64]
    }

    #[track_caller]
    fn assert_silent(&self) {
        let mut before = self.activity();
        // With no thread running or switched between two readings, all were asleep at once.
        wait_until("every worker sleeps", || {
            let asleep = process::all_asleep(&self.prefix);
            std::mem::replace(&mut before, self.activity()) == before && asleep
        });
        thread::sleep(WATCH);
        assert_eq!(self.activity(), before, "parks, barriers and switches");
        assert!(before[0] > 0 && before[2] > 0, "nothing is being counted");
    }
}

#[test]
fn an_idle_pool_is_silent() {
    in_both_modes(|mode| {
        Watched::new(builder(mode, 8), "plain").assert_silent();
        Watched::new(builder(mode, 8).keep_alive(HOUR), "elastic").assert_silent();
    });
}

/// Checks that all is silent while `work` is blocked in the leaf that it is given.
fn silent_beside_a_leaf(work: fn(&(dyn Fn() + Sync))) {
    in_both_modes(move |mode| {
        let (watched, leaf) = (Watched::new(builder(mode, 4), "leaf"), Gate::new());
        thread::scope(|threads| {
            threads.spawn(|| watched.pool.install(|| work(&|| leaf.wait())));
            leaf.await_arrivals(1);
            watched.assert_silent();
            leaf.open();
        });
    });
}

#[test]
fn workers_are_silent_beside_a_long_first_half() {
    silent_beside_a_leaf(|leaf| _ = forkpool::join(leaf, || fib(10)));
}

#[test]
fn an_owner_is_silent_beside_its_stolen_half() {
    silent_beside_a_leaf(|leaf| _ = join_apart(|| (), leaf));
}

#[test]
fn an_isolated_owner_is_silent_beside_its_stolen_half() {
    silent_beside_a_leaf(|leaf| _ = isolate(|| join_apart(|| (), leaf)));
}

#[test]
fn a_scope_is_silent_beside_its_last_task() {
    silent_beside_a_leaf(|leaf| {
        let stolen = Gate::new();
        scope(|scope| {
            scope.spawn(|_| {
                stolen.open();
                leaf();
            });
            stolen.wait();
        });
    });
}
