//! The outputs of a shared loop's pieces. The participants combine them, so that is parallel too.

use std::collections::VecDeque;
use std::ops::Range;

use crate::sync::Mutex;

struct Finished<T> {
    positions: Range<u64>,
    output: T,
}

/// In the order of their positions.
pub(super) struct Pieces<T>(Mutex<VecDeque<Finished<T>>>);

impl<T> Pieces<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn add(&self, positions: Range<u64>, output: T) {
        let mut finished = self.0.lock();
        let index = finished.partition_point(|other| other.positions.start < positions.start);
        finished.insert(index, Finished { positions, output });
    }

    /// Combines neighbours, the smallest first, until there are none.
    pub(super) fn combine_neighbours(&self, combine: impl Fn(T, T) -> T) {
        while let Some([left, right]) = self.take_smallest_neighbours() {
            let positions = left.positions.start..right.positions.end;
            self.add(positions, combine(left.output, right.output));
        }
    }

    fn take_smallest_neighbours(&self) -> Option<[Finished<T>; 2]> {
        let mut finished = self.0.lock();
        let positions = |index: usize| &finished[index].positions;
        let right = (1..finished.len())
            .filter(|&right| positions(right - 1).end == positions(right).start)
            .min_by_key(|&right| positions(right).end - positions(right - 1).start)?;
        Some([finished.remove(right - 1)?, finished.remove(right - 1)?])
    }

    /// Combines what is left, once all participants have. That is one output, unless the loop was cut off.
    pub(super) fn total(&self, combine: impl Fn(T, T) -> T) -> Option<T> {
        let finished = std::mem::take(&mut *self.0.lock());
        finished.into_iter().map(|each| each.output).reduce(combine)
    }
}
