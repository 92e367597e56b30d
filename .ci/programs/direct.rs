//! A program that depends on forkpool, and uses each kind of pool once.

use std::error::Error;
use std::time::Duration;

use forkpool::{Executor, executors};

fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = forkpool::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    assert_eq!(fib(20), 6765);
    assert_eq!(executors::work_stealing().submit(|| fib(15))?.join()?, 610);
    assert_eq!(executors::fixed(2).submit(|| fib(10))?.join()?, 55);
    let timer = executors::scheduled(1);
    assert_eq!(
        timer
            .schedule(Duration::from_millis(1), || fib(5))?
            .join()?,
        5
    );
    println!("every pool gave the right answer");
    Ok(())
}
