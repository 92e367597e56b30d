//! Parallel loops that need no tuning, and are safe to use at any size.
//!
//! ```
//! use forkpool::parallel;
//!
//! let mut values: Vec<u64> = parallel::map(0..1000, |i| i * i);
//! parallel::for_each(&mut values, |x| *x += 1);
//! let sum = parallel::reduce(&values, || 0, |sum, x| sum + x, |a, b| a + b);
//! assert_eq!(sum, 332_834_500);
//! assert_eq!(parallel::find_first(&values, |x| **x > 9), Some(&10));
//! ```
//!
//! A loop runs over a [`Source`]: an integer range, a slice, a `Vec` or an array, or a type of your own.
//! [`chunks`], [`chunks_mut`], [`enumerate`] and [`zip`] make one source from others.
//!
//! # How a loop is shared
//!
//! The calling thread starts on the first item at once. It runs its items in *batches*, each a plain loop that
//! the compiler can vectorise. The first batch is one item, and later ones are sized to take a few microseconds.
//!
//! Each call site remembers what its items cost. A loop that looks too short to gain from other threads runs on
//! its caller alone, at about the cost of a plain loop. If it turns out long after all, it calls for help after
//! the batch that showed it. So after many short calls, a long one may run its first item alone. A site's first
//! call, and a loop over [`max_batch`], call for help before their first item.
//!
//! The helpers are workers of the current pool, or of the global pool outside one. With the caller, they are no
//! more than the pool's size. Each takes half of what another has left, even while that one is stuck in a slow
//! item. A search takes its items from the front instead. The items that one thread runs in a row are a *piece*.
//!
//! The caller never waits for a helper that has not started, so a loop ends even if the pool is busy or has no
//! threads. Its items therefore must not wait for each other.
//!
//! # What a loop's caller does
//!
//! Once it has run out of items, the caller runs only work that descends from the loop, and broadcasts. So a loop
//! may run under a lock or in a `OnceLock`, and loops nest. In return, an item that blocks on other queued work
//! must say so with [`blocking`](crate::blocking). A [`join`](crate::join) or a scope inside an item waits as it
//! does anywhere.
//!
//! A caller from outside the pool stays a plain thread. In the items that it runs,
//! [`current_thread_index`](crate::current_thread_index) is `None`, and a `join` or a scope needs a worker. If it
//! has less stack than [`stack_size`](crate::ThreadPoolBuilder::stack_size) gave the global pool, it hands the
//! whole loop to a worker.
//!
//! # Panics
//!
//! If a closure panics, the other pieces stop after their current batch. The panic goes on in the caller
//! once they have. Every item and every result is dropped exactly once.

mod adapters;
mod engine;
mod in_place;
mod map;
mod max_batch;
mod owned;
mod reduce;
mod search;
mod source;
#[cfg(all(test, not(loom)))]
mod tests;

pub use adapters::{chunks, chunks_mut, enumerate, zip};
pub use map::map;
pub use max_batch::max_batch;
pub use reduce::{for_each, for_each_with, reduce};
pub use search::{find_first, try_for_each};
pub use source::Source;
