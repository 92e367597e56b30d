//! The timeline that the examples print.

use std::fmt::Display;
use std::sync::LazyLock;
use std::thread;
use std::time::Instant;

/// Prints a line with the time since the first line, and the calling thread.
pub fn say(what: impl Display) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let thread = thread::current();
    let who = (thread.name()).map_or_else(|| format!("{:?}", thread.id()), str::to_owned);
    println!("{:>5} ms  {who:<13} {what}", START.elapsed().as_millis());
}
