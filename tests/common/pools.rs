//! Fork-join pools in both publishing modes.

use std::hint::black_box;
use std::time::Duration;

use forkpool::{Executor, Publishing, ThreadPool, ThreadPoolBuilder, join, scope};

use super::{Gate, PATIENCE, Token, wait_until, watchdog};

pub const MODES: [Publishing; 2] = [Publishing::OnDemand, Publishing::Eager];
/// A keep-alive that no test outlasts.
pub const HOUR: Duration = Duration::from_secs(3600);

pub fn builder(mode: Publishing, workers: usize) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new()
        .num_threads(workers)
        .publishing(mode)
}

/// No thread can have such a stack, so every caller has to stand in.
pub fn threadless_builder(mode: Publishing, workers: usize) -> ThreadPoolBuilder {
    let builder = builder(mode, workers).keep_alive(HOUR);
    builder.stack_size(usize::MAX / 4)
}

pub fn pool(mode: Publishing, workers: usize) -> ThreadPool {
    builder(mode, workers).build().unwrap()
}

/// Runs `test` once for each mode, under the watchdog.
pub fn in_both_modes(test: impl Fn(Publishing) + Send + 'static) {
    watchdog(move || {
        for mode in MODES {
            println!("publishing: {mode:?}");
            await_mode(mode);
            test(mode);
        }
    });
}

/// Runs `test` on a fresh pool of each size in each mode. The pool must then be able to terminate.
pub fn on_pools(sizes: &'static [usize], test: impl Fn(&ThreadPool) + Send + 'static) {
    in_both_modes(move |mode| {
        for &workers in sizes {
            println!("workers: {workers}");
            let pool = pool(mode, workers);
            test(&pool);
            terminate(&pool);
        }
    });
}

#[track_caller]
pub fn terminate(pool: &impl Executor) {
    pool.shutdown();
    let ended = pool.await_termination(PATIENCE);
    assert!(ended, "the pool does not terminate: {:?}", pool.stats());
}

/// Waits until `mode` is in force. A process publishes eagerly until its barrier is registered.
pub fn await_mode(mode: Publishing) {
    if mode == Publishing::OnDemand {
        let probe = pool(mode, 2);
        wait_until("a fork is rescued", || {
            behind_busy_workers(&probe, needs_a_thief);
            probe.stats().rescues > 0
        });
        terminate(&probe);
    }
}

/// Runs `test` on a worker while all the others are held at the gate that it is given. Nobody asks
/// for work until `test` opens the gate, so in on-demand mode its forks stay private till then.
pub fn behind_busy_workers<R: Send>(pool: &ThreadPool, test: impl FnOnce(&Gate) -> R + Send) -> R {
    let others = Gate::new();
    pool.install(|| {
        scope(|scope| {
            let count = pool.current_num_threads() - 1;
            (0..count).for_each(|_| scope.spawn(|_| others.wait()));
            others.await_arrivals(count);
            with_private_forks(|| test(&others))
        })
    })
}

/// A worker publishes its first fork. This makes that one, so that `f`'s wait until somebody asks.
pub fn with_private_forks<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    join(f, || ()).0
}

/// A `join` whose first half opens `others`, and then blocks until the second half has run.
pub fn needs_a_thief(others: &Gate) {
    let b_ran = Gate::new();
    let a = || {
        others.open();
        b_ran.wait();
    };
    join(a, || b_ran.open());
}

/// A `join` whose halves are sure to run on different threads: `a` starts once `b` is stolen.
pub fn join_apart<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let stolen = Gate::new();
    join(
        || {
            stolen.wait();
            a()
        },
        || {
            stolen.open();
            b()
        },
    )
}

/// Calls `leaf` with each number in `range`, from a balanced tree of joins.
pub fn for_each_leaf(range: std::ops::Range<usize>, leaf: &(impl Fn(usize) + Sync)) {
    if range.len() > 1 {
        let middle = range.start + range.len() / 2;
        join(
            || for_each_leaf(range.start..middle, leaf),
            || for_each_leaf(middle..range.end, leaf),
        );
    } else {
        range.for_each(leaf);
    }
}

/// The Fibonacci numbers, with a `join` at every step.
pub fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = join(|| fib(n - 1), || fib(n - 2));
    a + b
}

/// Waits until no worker is inside a task, and the count of parks has stood still for a moment.
pub fn await_rest(pool: &impl Executor) {
    wait_until("the pool is at rest", || {
        let before = pool.stats();
        std::thread::sleep(Duration::from_millis(2));
        before.active == 0 && before.queued == 0 && pool.stats() == before
    });
}

/// Every way to give a fork-join pool a closure. The closure owns the token.
pub fn entry_points() -> [fn(&ThreadPool, Token); 11] {
    [
        |pool, token| pool.install(|| drop(token)),
        |pool, token| pool.join(|| (), || drop(token)).0,
        |pool, token| pool.spawn(|| drop(token)),
        |pool, token| pool.spawn_fifo(|| drop(token)),
        |pool, token| pool.scope(|_| drop(token)),
        |pool, token| pool.scope_fifo(|_| drop(token)),
        |pool, token| pool.in_place_scope(|scope| scope.spawn(|_| drop(token))),
        |pool, token| pool.in_place_scope_fifo(|scope| scope.spawn_fifo(|_| drop(token))),
        |pool, token| {
            pool.in_place_scope(|scope| scope.spawn_broadcast(move |_, _| _ = black_box(&token)))
        },
        |pool, token| drop(pool.broadcast(move |_| _ = black_box(&token))),
        |pool, token| pool.spawn_broadcast(move |_| _ = black_box(&token)),
    ]
}

/// The ways for a job of the first pool to wait for the second.
pub const CALLS: [fn(&ThreadPool, &ThreadPool); 4] = [
    |_, there| there.install(|| ()),
    |here, there| assert_eq!(there.install(|| here.install(|| fib(3))), 2),
    |_, there| _ = join(|| there.install(|| fib(3)), || there.install(|| fib(3))),
    |here, there| {
        there.in_place_scope(|scope| (0..3).for_each(|_| scope.spawn(|_| here.install(|| ()))));
    },
];
