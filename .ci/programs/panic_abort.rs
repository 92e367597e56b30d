//! Uses every kind of pool. With an argument it panics in a task instead: in a `join`, or in the pool of that number.

use std::time::Duration;

use forkpool::{Executor, TaskError, executors};

const _: () = assert!(cfg!(panic = "abort"));

fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = forkpool::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

fn fail() {
    panic!("on purpose");
}

fn main() {
    let pools: [&dyn Executor; 3] = [
        &executors::work_stealing_with(2),
        &executors::fixed(2),
        &executors::scheduled(2),
    ];
    match std::env::args().nth(1).as_deref() {
        None => pools.into_iter().for_each(exercise),
        Some("join") => _ = forkpool::join(|| (), fail),
        Some(number) => {
            let pool = pools[number.parse::<usize>().unwrap()];
            drop(pool.submit(fail).unwrap().join());
        }
    }
}

fn exercise(pool: &dyn Executor) {
    let work = || forkpool::isolate(|| fib(20)) + forkpool::blocking(|| fib(10));
    assert_eq!(pool.submit(work).unwrap().join().unwrap(), 6820);
    let sleeper = || forkpool::sleep(Duration::MAX);
    let cancelled = pool.submit(sleeper).unwrap();
    cancelled.cancel();
    assert!(matches!(cancelled.join(), Err(TaskError::Cancelled)));
    let _stopped = pool.submit(sleeper).unwrap();
    pool.shutdown_now();
    assert!(pool.execute(|| ()).is_err());
    assert!(pool.await_termination(Duration::from_secs(30)));
}
