//! What a loop runs over, and the standard types that it can.

use std::ops::{Range, RangeInclusive};

/// A sequence of known length that can be cut in two. The loops of [this module](super) run over one.
///
/// It is implemented for integer ranges (`a..b` and `a..=b`), and for slices, `Vec`s and arrays, owned or
/// borrowed. A loop cuts its source into parts, and iterates over each part on one thread.
///
/// The two parts must together yield the items of the whole, in order, and each as many as its
/// [`length`](Self::length) says. Otherwise a loop may panic, skip items or not end, but it stays memory-safe.
///
/// # Examples
/// ```
/// use forkpool::parallel::{self, Source};
///
/// /// Every pair of neighbours in a slice.
/// struct Pairs<'a>(&'a [i32]);
///
/// impl<'a> IntoIterator for Pairs<'a> {
///     type Item = &'a [i32];
///     type IntoIter = std::slice::Windows<'a, i32>;
///
///     fn into_iter(self) -> Self::IntoIter {
///         self.0.windows(2)
///     }
/// }
///
/// impl Source for Pairs<'_> {
///     type Part = Self;
///
///     fn length(&self) -> usize {
///         self.0.len().saturating_sub(1)
///     }
///
///     fn divide_at(self, index: usize) -> (Self, Self) {
///         let shared_end = self.0.len().min(index + 1);
///         (Pairs(&self.0[..shared_end]), Pairs(&self.0[index..]))
///     }
/// }
///
/// let steps = parallel::map(Pairs(&[1, 4, 9, 16]), |pair| pair[1] - pair[0]);
/// assert_eq!(steps, [3, 5, 7]);
/// ```
// The methods are not called `len` and `split_at`, which would hide a slice's wherever this is imported.
pub trait Source: IntoIterator + Sized {
    /// What the source is cut into. For most types that is `Self`.
    type Part: Source<Item = Self::Item, Part = Self::Part> + Send;

    /// The number of items, or `usize::MAX` if there are more than that.
    fn length(&self) -> usize;

    /// The first `index` items, and the others. It should take little time, whatever the length, and must
    /// not wait for other threads: they may be waiting to divide the same part.
    ///
    /// # Panics
    /// It may panic if `index` is above the length. A loop passes any other, 0 included.
    fn divide_at(self, index: usize) -> (Self::Part, Self::Part);

    /// The most items that a batch may have, if [`max_batch`](super::max_batch) has set that. A source that
    /// wraps another passes on its answer.
    #[inline]
    fn batch_limit(&self) -> Option<usize> {
        None
    }
}

impl<T: Sync> Source for &[T] {
    type Part = Self;

    #[inline]
    fn length(&self) -> usize {
        self.len()
    }

    #[inline]
    fn divide_at(self, index: usize) -> (Self, Self) {
        self.split_at(index)
    }
}

impl<T: Send> Source for &mut [T] {
    type Part = Self;

    #[inline]
    fn length(&self) -> usize {
        self.len()
    }

    #[inline]
    fn divide_at(self, index: usize) -> (Self, Self) {
        self.split_at_mut(index)
    }
}

macro_rules! borrowed_as_slice {
    ($([$($generics:tt)*] $owner:ty;)+) => {$(
        impl<'a, T: Sync, $($generics)*> Source for &'a $owner {
            type Part = &'a [T];

            #[inline]
            fn length(&self) -> usize {
                self.len()
            }

            #[inline]
            fn divide_at(self, index: usize) -> (Self::Part, Self::Part) {
                self.split_at(index)
            }
        }

        impl<'a, T: Send, $($generics)*> Source for &'a mut $owner {
            type Part = &'a mut [T];

            #[inline]
            fn length(&self) -> usize {
                self.len()
            }

            #[inline]
            fn divide_at(self, index: usize) -> (Self::Part, Self::Part) {
                self.split_at_mut(index)
            }
        }
    )+};
}

borrowed_as_slice! {
    [] Vec<T>;
    [] Box<[T]>;
    [const N: usize] [T; N];
}

#[inline]
#[track_caller]
pub(super) fn check_index(index: usize, length: usize) {
    assert!(index <= length, "cannot divide {length} items at {index}");
}

// A signed range can be longer than its type's maximum, so its arithmetic wraps.
macro_rules! integer_ranges {
    ($($integer:ty)+) => {$(
        impl Source for Range<$integer> {
            type Part = Self;

            #[inline]
            fn length(&self) -> usize {
                self.size_hint().0
            }

            #[inline]
            fn divide_at(self, index: usize) -> (Self, Self) {
                check_index(index, self.length());
                let middle = self.start.wrapping_add(index as $integer);
                (self.start..middle, middle..self.end)
            }
        }

        impl Source for RangeInclusive<$integer> {
            type Part = Self;

            #[inline]
            fn length(&self) -> usize {
                self.size_hint().0
            }

            #[inline]
            fn divide_at(self, index: usize) -> (Self, Self) {
                check_index(index, self.length());
                let empty = Self::new(1, 0);
                if index == 0 {
                    return (empty, self);
                }
                let (start, end) = self.into_inner();
                let last = start.wrapping_add((index - 1) as $integer);
                (start..=last, if last == end { empty } else { last + 1..=end })
            }
        }
    )+};
}

integer_ranges!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
