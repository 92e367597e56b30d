//! The outputs of a shared loop's pieces. Whoever ends a piece combines it with its finished neighbours, so
//! combining is parallel too.

use std::ops::Range;

use crate::sync::Mutex;

struct Finished<T> {
    positions: Range<u64>,
    output: T,
}

/// No two entries are neighbours, so there is at most one more than there are pieces under way.
pub(super) struct Pieces<T>(Mutex<Vec<Finished<T>>>);

impl<T> Pieces<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub(super) fn add(
        &self,
        mut positions: Range<u64>,
        mut output: T,
        combine: impl Fn(T, T) -> T,
    ) {
        loop {
            let mut finished = self.0.lock();
            let is_neighbour = |other: &Finished<T>| {
                other.positions.end == positions.start || other.positions.start == positions.end
            };
            let Some(index) = finished.iter().position(is_neighbour) else {
                return finished.push(Finished { positions, output });
            };
            let other = finished.swap_remove(index);
            drop(finished);
            if other.positions.end == positions.start {
                positions.start = other.positions.start;
                output = combine(other.output, output);
            } else {
                positions.end = other.positions.end;
                output = combine(output, other.output);
            }
        }
    }

    /// Combines what is left, once all pieces have ended. That is one output, unless the loop was cut off.
    pub(super) fn total(&self, combine: impl Fn(T, T) -> T) -> Option<T> {
        let mut finished = std::mem::take(&mut *self.0.lock());
        let pop_first = |finished: &mut Vec<Finished<T>>| {
            let first = (0..finished.len()).min_by_key(|&index| finished[index].positions.start)?;
            Some(finished.swap_remove(first).output)
        };
        let mut total = pop_first(&mut finished)?;
        while let Some(next) = pop_first(&mut finished) {
            total = combine(total, next);
        }
        Some(total)
    }
}
