//! Pools that get a thread only at times, so that one thread comes to be several workers at once.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use forkpool::{Publishing, ThreadPool, blocking, join};

use crate::common::*;
use crate::sandbox::{self, BIG_STACK, child_with_big_stacks};

/// It fits in whatever room is left.
const SMALL_STACK: usize = 2 << 20;

/// It gets no thread until the limit is lifted, even if another thread ends.
fn starved(mode: Publishing) -> ThreadPool {
    let builder = builder(mode, 2).keep_alive(HOUR);
    let pool = builder.stack_size(8 * BIG_STACK).build().unwrap();
    sandbox::leave_room_for(1);
    pool
}

const REQUESTS: [fn(&ThreadPool); 3] = [
    |pool| pool.install(|| ()),
    |pool| pool.in_place_scope(|scope| scope.spawn(|_| ())),
    |pool| drop(pool.broadcast(|_| ())),
];

#[test]
fn a_stand_in_that_waits_serves_the_pool_that_it_came_from() {
    // A process for each, since the stack of a thread that has ended could serve the next.
    let cases = MODES.map(|mode| REQUESTS.map(|request| (mode, request)));
    for (mode, request) in cases.into_iter().flatten() {
        child_with_big_stacks().run(|| {
            await_mode(mode);
            let home = pool(mode, 1);
            let away = starved(mode);
            let fork = || {
                sandbox::lift_limit();
                join_apart(thread::current, || request(&home)).0
            };
            let worker = home.install(thread::current);
            assert_eq!(home.install(|| away.install(fork)).id(), worker.id());
        });
    }
}

#[test]
fn a_worker_that_waits_at_home_serves_the_pool_that_it_stands_in_for() {
    for mode in MODES {
        child_with_big_stacks().run(|| {
            await_mode(mode);
            let (home, away) = (pool(mode, 2), starved(mode));
            for request in REQUESTS {
                let fork = || join_apart(thread::current, || request(&away)).0;
                let there_and_back = || (thread::current(), away.install(|| home.install(fork)));
                let (caller, waiter) = home.install(there_and_back);
                assert_eq!(caller.id(), waiter.id());
            }
        });
    }
}

/// Does random work on random pools, and returns how many leaves it should have counted.
fn work(pools: &[ThreadPool], seed: u64, depth: usize, leaves: &AtomicUsize) -> usize {
    let mut random = Rng::with_seed(seed);
    if depth == 0 {
        // Leaves the others time to steal.
        if random.u8(..4) == 0 {
            thread::sleep(Duration::from_micros(50));
        }
        leaves.fetch_add(1, SeqCst);
        return 1;
    }
    let pool = &pools[random.usize(..pools.len())];
    let (left, right) = (random.u64(..), random.u64(..));
    let child = |seed| work(pools, seed, depth - 1, leaves);
    match random.u8(..10) {
        0..2 => pool.install(|| child(left)),
        2..5 => {
            let (a, b) = pool.install(|| join(|| child(left), || child(right)));
            a + b
        }
        5..7 => {
            let mut spawned = 0;
            let own = pool.in_place_scope(|scope| {
                scope.spawn(|_| spawned = child(left));
                child(right)
            });
            own + spawned
        }
        7 => blocking(|| child(left)),
        8 => {
            pool.spawn(|| _ = fib(3));
            child(left)
        }
        _ => pool.broadcast(|_| child(left)).into_iter().sum(),
    }
}

fn run_seed(mode: Publishing, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let pools = Vec::from_iter((0..random.usize(1..=3)).map(|_| {
        let stack = [SMALL_STACK, BIG_STACK, BIG_STACK, usize::MAX / 4][random.usize(..4)];
        let keep_alive = [Duration::from_micros(100), HOUR][random.usize(..2)];
        let builder = builder(mode, random.usize(1..=4)).keep_alive(keep_alive);
        builder.stack_size(stack).build().unwrap()
    }));
    thread::scope(|callers| {
        for _ in 0..random.usize(1..=3) {
            let (pools, seed, leaves) = (&pools, random.u64(..), AtomicUsize::new(0));
            let call = move || assert_eq!(work(pools, seed, 5, &leaves), leaves.into_inner());
            let caller = thread::Builder::new().stack_size(SMALL_STACK);
            caller.spawn_scoped(callers, call).unwrap();
        }
    });
    pools.iter().for_each(terminate);
}

#[test]
fn random_calls_between_pools_all_return() {
    for mode in MODES {
        child_with_big_stacks().run(|| {
            await_mode(mode);
            sandbox::leave_room_for(2);
            for seed in 0..60 {
                eprintln!("seed: {seed}");
                run_seed(mode, seed);
            }
        });
    }
}
