//! While a pool's only worker waits in isolation for another pool, spares serve the calls into it.

use std::thread;

use forkpool::{Executor, Publishing, ThreadPool, isolate};

use crate::common::*;

/// Runs `test` once the worker is isolated. It begins to wait elsewhere when `calls` calls are queued.
fn while_waiting_elsewhere(mode: Publishing, home: &ThreadPool, calls: usize, test: impl FnOnce()) {
    let (away, isolated, done) = (pool(mode, 1), Gate::new(), Gate::new());
    let wait = || {
        isolated.open();
        wait_until("the calls are queued", || home.stats().queued >= calls);
        away.install(|| done.wait());
    };
    thread::scope(|threads| {
        threads.spawn(|| home.install(|| isolate(wait)));
        isolated.wait();
        test();
        done.open();
    });
}

fn call(pool: &ThreadPool, f: impl FnOnce() + Send) {
    isolate(|| pool.install(f));
}

#[test]
fn a_call_that_blocks_holds_up_no_other_regions() {
    in_both_modes(|mode| {
        let (home, all) = (pool(mode, 1), Rendezvous::of(3));
        while_waiting_elsewhere(mode, &home, 3, || {
            thread::scope(|threads| {
                for _ in 0..3 {
                    threads.spawn(|| call(&home, || all.meet()));
                }
            });
        });
    });
}

#[test]
fn a_region_s_many_calls_get_one_spare_beside_the_waiter_s_own() {
    in_both_modes(|mode| {
        let (home, gate) = (pool(mode, 1), Gate::new());
        let trickle = |scope: &forkpool::Scope<'_>| {
            for _ in 0..8 {
                let wait = gate.waiter();
                scope.spawn(move |_| wait());
                gate.await_arrivals(1);
                tempt();
            }
            let (spares, started) = (home.stats().spares, gate.arrivals());
            gate.open();
            assert!(
                spares <= 2 && started <= 2,
                "{spares} spares, {started} calls"
            );
        };
        while_waiting_elsewhere(mode, &home, 0, || {
            isolate(|| home.in_place_scope(trickle));
        });
    });
}

#[test]
fn a_call_that_met_the_cap_is_served_once_a_spare_is_free() {
    in_both_modes(|mode| {
        let home = builder(mode, 1).max_spare_threads(1).build().unwrap();
        let first = Gate::new();
        while_waiting_elsewhere(mode, &home, 0, || {
            thread::scope(|threads| {
                threads.spawn(|| call(&home, || first.wait()));
                first.await_arrivals(1);
                threads.spawn(|| call(&home, || ()));
                wait_until("a spare is refused", || home.stats().spares_refused > 0);
                first.open();
            });
        });
        assert_eq!(home.stats().largest, 2);
    });
}
