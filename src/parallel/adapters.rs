//! Sources that are made of others.

use std::{iter, slice};

use super::Source;

/// The items of `a` and `b`, in pairs. It ends with the shorter source, and drops the rest of the other.
///
/// ```
/// use forkpool::parallel;
///
/// let mut totals = vec![1, 2, 3];
/// parallel::for_each(parallel::zip(&mut totals, [10, 20, 30]), |(total, x)| *total += x);
/// assert_eq!(totals, [11, 22, 33]);
/// ```
#[inline]
#[must_use]
pub fn zip<A: Source, B: Source>(a: A, b: B) -> impl Source<Item = (A::Item, B::Item)> {
    Zip(a, b)
}

/// The items of `source`, each with its position.
///
/// ```
/// use forkpool::parallel;
///
/// let mut squares = [0; 4];
/// parallel::for_each(parallel::enumerate(&mut squares), |(i, square)| *square = i * i);
/// assert_eq!(squares, [0, 1, 4, 9]);
/// ```
#[inline]
#[must_use]
pub fn enumerate<S: Source>(source: S) -> impl Source<Item = (usize, S::Item)> {
    Zip(0..source.length(), source)
}

/// The items of `slice`, `size` at a time. The last chunk may be shorter.
///
/// # Panics
/// If `size` is 0.
///
/// # Examples
/// ```
/// use forkpool::parallel;
///
/// let sums = parallel::map(parallel::chunks(&[1, 2, 3, 4, 5], 2), |chunk| chunk.iter().sum::<i32>());
/// assert_eq!(sums, [3, 7, 5]);
/// ```
#[inline]
#[track_caller]
#[must_use]
pub fn chunks<T: Sync>(slice: &[T], size: usize) -> impl Source<Item = &[T]> {
    Chunks::new(slice, size)
}

/// Like [`chunks`], for a slice that is to be changed.
///
/// # Panics
/// If `size` is 0.
///
/// # Examples
/// ```
/// use forkpool::parallel;
///
/// let mut rows = [1, 2, 3, 4, 5, 6];
/// parallel::for_each(parallel::chunks_mut(&mut rows, 3), |row| row.reverse());
/// assert_eq!(rows, [3, 2, 1, 6, 5, 4]);
/// ```
#[inline]
#[track_caller]
#[must_use]
pub fn chunks_mut<T: Send>(slice: &mut [T], size: usize) -> impl Source<Item = &mut [T]> {
    Chunks::new(slice, size)
}

struct Zip<A, B>(A, B);

impl<A: Source, B: Source> IntoIterator for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type IntoIter = iter::Zip<A::IntoIter, B::IntoIter>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        iter::zip(self.0, self.1)
    }
}

impl<A: Source, B: Source> Source for Zip<A, B> {
    type Part = Zip<A::Part, B::Part>;

    #[inline]
    fn length(&self) -> usize {
        self.0.length().min(self.1.length())
    }

    #[inline]
    fn divide_at(self, index: usize) -> (Self::Part, Self::Part) {
        let (a, b) = (self.0.divide_at(index), self.1.divide_at(index));
        (Zip(a.0, b.0), Zip(a.1, b.1))
    }

    #[inline]
    fn batch_limit(&self) -> Option<usize> {
        let (a, b) = (self.0.batch_limit(), self.1.batch_limit());
        a.into_iter().chain(b).min()
    }
}

struct Chunks<S> {
    slice: S,
    size: usize,
}

impl<S> Chunks<S> {
    #[inline]
    #[track_caller]
    fn new(slice: S, size: usize) -> Self {
        assert!(size > 0, "the chunk size must not be 0");
        Self { slice, size }
    }
}

impl<'a, T> IntoIterator for Chunks<&'a [T]> {
    type Item = &'a [T];
    type IntoIter = slice::Chunks<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.slice.chunks(self.size)
    }
}

impl<'a, T> IntoIterator for Chunks<&'a mut [T]> {
    type Item = &'a mut [T];
    type IntoIter = slice::ChunksMut<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.slice.chunks_mut(self.size)
    }
}

impl<S: Source<Part = S> + Send> Source for Chunks<S>
where
    Self: IntoIterator,
{
    type Part = Self;

    #[inline]
    fn length(&self) -> usize {
        self.slice.length().div_ceil(self.size)
    }

    #[inline]
    fn divide_at(self, index: usize) -> (Self, Self) {
        let Self { slice, size } = self;
        let middle = index.saturating_mul(size).min(slice.length());
        let (first, second) = slice.divide_at(middle);
        (
            Self { slice: first, size },
            Self {
                slice: second,
                size,
            },
        )
    }
}
