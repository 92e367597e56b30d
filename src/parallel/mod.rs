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
//! [`chunks`], [`chunks_mut`], [`enumerate`], [`zip`], [`step_by`] and [`max_batch`] make one source from others.
//!
//! # Coming from rayon
//!
//! | rayon | Here |
//! |---|---|
//! | `v.par_iter()`, `v.par_iter_mut()`, `v.into_par_iter()` | The sources `&v`, `&mut v`, `v` |
//! | `v.par_chunks(n)`, `v.par_chunks_mut(n)` | [`chunks(&v, n)`](chunks), [`chunks_mut(&mut v, n)`](chunks_mut) |
//! | `.enumerate()`, `.zip(b)`, `.step_by(n)` | [`enumerate(s)`](enumerate), [`zip(s, b)`](zip), [`step_by(s, n)`](step_by) |
//! | `.with_max_len(n)` | [`max_batch(s, n)`](max_batch) |
//! | `.with_min_len(n)` | Nothing: batches size themselves |
//! | `.for_each(f)`, `.try_for_each(f)` | [`for_each(s, f)`](for_each), [`try_for_each(s, f)`](try_for_each) |
//! | `.for_each_init(init, f)` | [`for_each_with(s, init, f)`](for_each_with) |
//! | `.map(f).collect::<Vec<_>>()` | [`map(s, f)`](map) |
//! | `.map(f).collect::<Result<Vec<_>, _>>()` | [`try_map(s, f)`](try_map) |
//! | `.filter(p).collect()`, `.filter_map(f).collect()` | [`filter_map(s, f)`](filter_map) |
//! | `.flat_map_iter(f).collect()` | [`flat_map(s, f)`](flat_map) |
//! | `.map(f).sum()`, `.filter(p).count()` | [`sum(s, f)`](sum), `sum(s, \|x\| usize::from(p(x)))` |
//! | `.fold(init, f).reduce(init, g)`, `.min()`, `.max()` | [`reduce(s, init, f, g)`](reduce) |
//! | `.fold(init, f).collect()` | [`fold(s, init, f)`](fold) |
//! | `.find_first(p)`, `.find_any(p)`, `.any(p)` | [`find_first(s, p)`](find_first) |
//! | `.position_first(p)` | `find_first(enumerate(s), p)` |
//! | `v.par_sort()`, `v.par_sort_by(f)`, `v.par_sort_by_key(f)` | [`sort(&mut v)`](sort()), [`sort_by`], [`sort_by_key`] |
//! | `v.par_sort_unstable()` and its two variants | [`sort_unstable`], [`sort_unstable_by`], [`sort_unstable_by_key`] |
//! | `iter.par_bridge().map(f).for_each(g)` | [`stream(iter, window, f, g)`](stream()), which also keeps the order |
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
//! [`current_thread_index`](crate::current_thread_index) is `None`, and a `join` or a scope needs a worker. After
//! such an item the caller leaves its place to a worker, if it has a helper. A caller with less stack than
//! [`stack_size`](crate::ThreadPoolBuilder::stack_size) gave the global pool hands the whole loop to a worker.
//!
//! # Panics
//!
//! If a closure panics, the other pieces stop after their current batch. The panic goes on in the caller
//! once they have. Every item and every result is dropped exactly once.
//!
//! The child of a `fork()` inside an item must not return from that item. It is aborted when the batch ends.

mod adapters;
pub(crate) mod engine;
mod filter_map;
mod flat_map;
mod fold;
mod gather;
mod in_place;
mod map;
mod max_batch;
mod owned;
mod reduce;
mod scheduler;
mod search;
mod sort;
mod source;
mod step_by;
mod stream;
mod sum;
#[cfg(all(test, not(loom)))]
mod tests;
mod thread_mark;
mod ticks;
mod try_map;

pub use adapters::{chunks, chunks_mut, enumerate, zip};
pub use filter_map::filter_map;
pub use flat_map::flat_map;
pub use fold::fold;
pub use map::map;
pub use max_batch::max_batch;
pub use reduce::{for_each, for_each_with, reduce};
pub use search::{find_first, try_for_each};
pub use sort::{sort, sort_by, sort_by_key, sort_unstable, sort_unstable_by, sort_unstable_by_key};
pub use source::Source;
pub use step_by::step_by;
pub use stream::stream;
pub use sum::sum;
pub use try_map::try_map;
