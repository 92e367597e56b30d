//! The loops that stop at the first item of some kind.

use super::Source;
use super::engine::{self, Batch, Body, Order};

/// Like [`for_each`](super::for_each), but stops early if `body` fails.
///
/// # Errors
/// That of the first item, in the source's order, for which `body` fails. Every item before it has been
/// visited, and some after it may have been.
///
/// # Panics
/// If `body` does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let check = |x: i32| if x > 0 { Ok(()) } else { Err(x) };
/// assert_eq!(forkpool::parallel::try_for_each([3, -1, 4, -5], check), Err(-1));
/// ```
#[inline]
#[track_caller]
pub fn try_for_each<S, E, F>(source: S, body: F) -> Result<(), E>
where
    S: Source,
    E: Send,
    F: Fn(S::Item) -> Result<(), E> + Sync,
{
    let error = engine::run(source, Search(move |item| body(item).err()));
    error.flatten().map_or(Ok(()), Err)
}

/// The first item, in the source's order, that `predicate` accepts. Some after it may be tested too.
///
/// # Panics
/// If `predicate` does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let root = forkpool::parallel::find_first(0..u64::from(u32::MAX), |x| x * x > 1_000_000);
/// assert_eq!(root, Some(1001));
/// ```
#[inline]
#[track_caller]
pub fn find_first<S, F>(source: S, predicate: F) -> Option<S::Item>
where
    S: Source<Item: Send>,
    F: Fn(&S::Item) -> bool + Sync,
{
    engine::run(source, Search(move |item| Some(item).filter(&predicate))).flatten()
}

/// Looks for the first item for which the closure gives something.
struct Search<F>(F);

impl<Item, T, F> Body<Item> for Search<F>
where
    T: Send,
    F: Fn(Item) -> Option<T> + Sync,
{
    type State = Option<T>;
    type Output = Option<T>;

    const ORDER: Order = Order::FromFront;

    fn start(&self, _: u64) -> Option<T> {
        None
    }

    /// No batch follows a find in its piece, so the state is `None`.
    #[inline]
    fn run(&self, _: Option<T>, items: impl Iterator<Item = Item>, batch: Batch<'_>) -> Option<T> {
        let found = items.take_while(|_| batch.is_wanted()).find_map(&self.0);
        found.inspect(|_| batch.cut_off())
    }

    fn finish(&self, found: Option<T>) -> Option<T> {
        found
    }

    fn combine(&self, left: Option<T>, right: Option<T>) -> Option<T> {
        left.or(right)
    }
}
