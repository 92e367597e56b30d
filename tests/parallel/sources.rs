//! Sources at their limits, and those that are wrong.

use std::fmt::Debug;
use std::ops::Range;

use forkpool::parallel::{self, Source};

use crate::common::{DropCounter, panic_message};
use crate::everywhere;

/// `source` yields its items through a loop, and however it is divided.
#[track_caller]
fn assert_whole<S: Source<Item: PartialEq + Debug + Send> + Clone>(source: S) {
    let expected = Vec::from_iter(source.clone());
    assert_eq!(source.length(), expected.len());
    assert_eq!(parallel::map(source.clone(), |item| item), expected);
    for index in 0..=expected.len() {
        let (first, second) = source.clone().divide_at(index);
        assert_eq!(
            (first.length(), second.length()),
            (index, expected.len() - index)
        );
        assert_eq!(Vec::from_iter(first.into_iter().chain(second)), expected);
    }
}

#[test]
fn ranges_at_the_integer_limits() {
    macro_rules! check {
        ($($integer:ty)+) => {$(
            let (min, max) = (<$integer>::MIN, <$integer>::MAX);
            for (start, end) in [(min, min + 70), (max - 70, max), (max, max), (min, min), (max, min)] {
                assert_whole(start..end);
                assert_whole(start..=end);
            }
            assert_eq!(parallel::find_first(min..max, |x| *x > min + 99), Some(min + 100));
            assert_eq!(parallel::find_first(min..=max, |x| *x > min + 99), Some(min + 100));
        )+};
    }
    everywhere(|| {
        check!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
        assert_whole(i8::MIN..=i8::MAX);
        assert_whole(i8::MIN..i8::MAX);
        assert_whole(u8::MIN..=u8::MAX);
        let mut spent = 0..=0;
        spent.next();
        assert_whole(spent);
    });
}

#[test]
fn arrays_and_vectors_owned_and_borrowed() {
    everywhere(|| {
        let (mut array, mut vector) = ([1, 2, 3], vec![1, 2, 3]);
        parallel::for_each(&mut array, |x| *x *= 2);
        parallel::for_each(&mut vector, |x| *x *= 2);
        assert_eq!((array, &vector[..]), ([2, 4, 6], &[2, 4, 6][..]));
        let (borrowed_array, borrowed_vector) = (&array, &vector);
        assert_whole(borrowed_array);
        assert_whole(borrowed_vector);
        assert_whole(&vector[..]);
        assert_whole(array.map(|x| x.to_string()));
        assert_whole(vector);
    });
}

#[test]
fn empty_sources() {
    let none: [u8; 0] = [];
    parallel::for_each(none, |_| unreachable!());
    parallel::for_each_with(0..0, || unreachable!(), |(), _| unreachable!());
    assert_eq!(parallel::try_for_each(Vec::<u8>::new(), Err), Ok(()));
    assert_eq!(parallel::map(parallel::chunks(&none, 3), <[u8]>::len), []);
    assert_eq!(parallel::sum(none, |x| x), 0);
    assert_eq!(parallel::fold(none, || 1, |_, _| ()), []);
    assert_eq!(parallel::filter_map(none, Some), []);
    assert_eq!(parallel::flat_map(none, Some), []);
    assert_eq!(parallel::try_map(none, Err::<u8, _>), Ok(vec![]));
    assert_eq!(parallel::reduce(0..0, || 7, |_, _| 0, |_, _| 0), 7);
    assert_eq!(
        parallel::find_first(parallel::zip(none, 0..0), |_| true),
        None
    );
}

#[test]
fn zero_sized_items_and_results() {
    everywhere(|| {
        assert_whole(vec![(); 100]);
        assert_eq!(parallel::map(0..5000, |_| ()).len(), 5000);
        let huge = [(); usize::MAX];
        let lengths = parallel::map(parallel::chunks(&huge, usize::MAX / 2 + 1), <[()]>::len);
        assert_eq!(lengths, [usize::MAX / 2 + 1, usize::MAX / 2]);
    });
}

#[test]
fn bad_arguments_panic_with_a_clear_message() {
    let zero = "the chunk size must not be 0";
    assert_eq!(panic_message(|| parallel::chunks(&[1], 0).length()), zero);
    assert_eq!(
        panic_message(|| parallel::chunks_mut(&mut [1], 0).length()),
        zero
    );
    assert_eq!(
        panic_message(|| parallel::max_batch(0..2, 0).length()),
        "the limit of max_batch must not be 0"
    );
    assert_eq!(
        panic_message(|| parallel::step_by(0..2, 0).length()),
        "the step of step_by must not be 0"
    );
    assert_eq!(
        panic_message(|| parallel::step_by(0..u128::MAX, 2).length()),
        "step_by needs a source of at most usize::MAX items"
    );
    assert_eq!(parallel::step_by(0..usize::MAX, usize::MAX - 1).length(), 2);
    assert_eq!(
        panic_message(|| vec![1].divide_at(2)),
        "cannot divide 1 items at 2"
    );
}

/// Each part yields `error` more items than it says.
struct Liar {
    range: Range<isize>,
    error: isize,
}

impl IntoIterator for Liar {
    type Item = isize;
    type IntoIter = Range<isize>;

    fn into_iter(self) -> Range<isize> {
        self.range.start..self.range.end + self.error
    }
}

impl Source for Liar {
    type Part = Self;

    fn length(&self) -> usize {
        self.range.len()
    }

    fn divide_at(self, index: usize) -> (Self, Self) {
        let ((first, second), error) = (self.range.divide_at(index), self.error);
        [first, second].map(|range| Self { range, error }).into()
    }
}

#[test]
fn loops_that_write_in_place_do_not_trust_a_source() {
    everywhere(|| {
        let drops = DropCounter::new();
        for length in [1, 2, 1000] {
            let map = |error| {
                parallel::map(
                    Liar {
                        range: 0..length,
                        error,
                    },
                    |_| drops.token(),
                )
            };
            assert_eq!(map(1).len(), length as usize);
            assert_eq!(
                panic_message(|| map(-1)),
                "a source yielded fewer items than its length"
            );
            assert_eq!(drops.live(), 0);
            let range = 0..length;
            let kept = parallel::filter_map(Liar { range, error: 1000 }, Some);
            assert!(kept.into_iter().eq(0..length));
        }
    });
}
