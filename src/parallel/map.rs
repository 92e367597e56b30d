//! `map`: a result for each item.

use std::convert::Infallible;

use super::{Source, in_place};

/// The results of `f` for all items, in the source's order. Each is written straight to its place.
///
/// # Panics
/// If `f` does, [once the other pieces have stopped](super#panics), or if the results cannot fit in a `Vec`.
///
/// # Examples
/// ```
/// assert_eq!(forkpool::parallel::map(1..5, |x| x * x), [1, 4, 9, 16]);
/// ```
#[inline]
#[track_caller]
pub fn map<S, R, F>(source: S, f: F) -> Vec<R>
where
    S: Source,
    R: Send,
    F: Fn(S::Item) -> R + Sync,
{
    let infallible = move |item| Ok::<R, Infallible>(f(item));
    let Ok(results) = in_place::collect::<false, _, _, _, _>(source, infallible);
    results
}
