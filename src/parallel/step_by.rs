//! `step_by`: a source that skips items.

use std::iter;

use super::Source;

/// The first item of `source`, and every `step`th after it.
///
/// # Panics
/// If `step` is 0, or `source` has more than `usize::MAX` items.
///
/// # Examples
/// ```
/// use forkpool::parallel;
///
/// assert_eq!(parallel::map(parallel::step_by(0..10, 4), |i| i), [0, 4, 8]);
/// ```
#[inline]
#[track_caller]
#[must_use]
pub fn step_by<S: Source>(source: S, step: usize) -> impl Source<Item = S::Item> {
    assert!(step > 0, "the step of step_by must not be 0");
    let (length, batch_limit) = (source.length(), source.batch_limit());
    let (source, uncounted) = source.divide_at(length);
    assert!(
        length < usize::MAX || uncounted.length() == 0,
        "step_by needs a source of at most usize::MAX items"
    );
    StepBy {
        source,
        step,
        batch_limit,
    }
}

struct StepBy<P> {
    source: P,
    step: usize,
    batch_limit: Option<usize>,
}

impl<P: IntoIterator> IntoIterator for StepBy<P> {
    type Item = P::Item;
    type IntoIter = iter::StepBy<P::IntoIter>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.source.into_iter().step_by(self.step)
    }
}

impl<P: Source<Part = P> + Send> Source for StepBy<P> {
    type Part = Self;

    #[inline]
    fn length(&self) -> usize {
        self.source.length().div_ceil(self.step)
    }

    #[inline]
    fn divide_at(self, index: usize) -> (Self, Self) {
        let middle = index.saturating_mul(self.step).min(self.source.length());
        let (first, second) = self.source.divide_at(middle);
        let stepping = |source| Self { source, ..self };
        (stepping(first), stepping(second))
    }

    #[inline]
    fn batch_limit(&self) -> Option<usize> {
        self.batch_limit
    }
}
