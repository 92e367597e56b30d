//! `max_batch`: a source that overrides the timing.

use super::Source;

/// The items of `source`, in batches of at most `limit`. A loop over it calls for help before its first item.
///
/// Loops size their batches by how long the items so far have taken. Use this where that says nothing about
/// the next item, as with files of which most are cached.
///
/// # Panics
/// If `limit` is 0.
///
/// # Examples
/// ```
/// use forkpool::parallel;
///
/// let files = ["Cargo.toml", "no such file"];
/// let found = parallel::map(parallel::max_batch(&files, 1), |file| std::fs::read(file).is_ok());
/// assert_eq!(found, [true, false]);
/// ```
#[inline]
#[track_caller]
#[must_use]
pub fn max_batch<S: Source>(source: S, limit: usize) -> impl Source<Item = S::Item> {
    assert!(limit > 0, "the limit of max_batch must not be 0");
    MaxBatch { source, limit }
}

struct MaxBatch<S> {
    source: S,
    limit: usize,
}

impl<S: Source> IntoIterator for MaxBatch<S> {
    type Item = S::Item;
    type IntoIter = S::IntoIter;

    #[inline]
    fn into_iter(self) -> S::IntoIter {
        self.source.into_iter()
    }
}

impl<S: Source> Source for MaxBatch<S> {
    type Part = MaxBatch<S::Part>;

    #[inline]
    fn length(&self) -> usize {
        self.source.length()
    }

    #[inline]
    fn divide_at(self, index: usize) -> (Self::Part, Self::Part) {
        let ((first, second), limit) = (self.source.divide_at(index), self.limit);
        let limited = |source| MaxBatch { source, limit };
        (limited(first), limited(second))
    }

    #[inline]
    fn batch_limit(&self) -> Option<usize> {
        let inner = self.source.batch_limit();
        Some(inner.map_or(self.limit, |inner| inner.min(self.limit)))
    }
}
