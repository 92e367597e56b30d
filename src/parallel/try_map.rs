//! `try_map`: a result for each item, or the first error.

use super::{Source, in_place};

/// Like [`map`](super::map), but stops early if `f` fails.
///
/// # Errors
/// That of the first item, in the source's order, for which `f` fails. Some items after it may have been
/// visited. All results are dropped.
///
/// # Panics
/// If `f` does, [once the other pieces have stopped](super#panics), or if the results cannot fit in a `Vec`.
///
/// # Examples
/// ```
/// use forkpool::parallel;
///
/// assert_eq!(parallel::try_map(["4", "2"], str::parse::<u8>), Ok(vec![4, 2]));
/// assert_eq!(parallel::try_map([1, -2, -3], |x| u8::try_from(x).map_err(|_| x)), Err(-2));
/// ```
#[inline]
#[track_caller]
pub fn try_map<S, R, E, F>(source: S, f: F) -> Result<Vec<R>, E>
where
    S: Source,
    R: Send,
    E: Send,
    F: Fn(S::Item) -> Result<R, E> + Sync,
{
    in_place::collect::<true, _, _, _, _>(source, f)
}
