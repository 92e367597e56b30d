//! `sum`: adding in an order that depends on nothing but the length.
//!
//! The values of each aligned block are added from left to right, and the blocks' sums in a binary tree. A piece
//! that starts inside a block keeps its first values until the piece before it can add them. So pieces and batches
//! may begin anywhere, and slow items are shared one by one.

use std::iter::{self, Sum};
use std::ops::Add;

use super::Source;
use super::engine::{self, Batch, Body};

const BLOCK: u64 = 1024;

/// The sum of `f` over all items.
///
/// The order of the additions depends only on the number of items. So a sum of floats has the same bits on every
/// run and for every size of pool, though not always those of [`Iterator::sum`].
///
/// # Panics
/// If `f` or an addition does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let squares: f64 = forkpool::parallel::sum(&[1.0, 2.0, 3.0], |x| x * x);
/// assert_eq!(squares, 14.0);
/// ```
#[inline]
#[track_caller]
pub fn sum<S, T, F>(source: S, f: F) -> T
where
    S: Source,
    T: Sum + Add<Output = T> + Send,
    F: Fn(S::Item) -> T + Sync,
{
    engine::run(source, Summing(f)).map_or_else(zero, Partial::total)
}

fn zero<T: Sum>() -> T {
    iter::empty::<T>().sum()
}

/// The sum of some whole blocks. Their number is a power of two, and divides the index of the first.
struct Subtree<T> {
    first_block: u64,
    blocks: u64,
    sum: T,
}

/// Values in a row, added as far as the fixed order allows.
struct Partial<T> {
    /// The position of the first value, and the one after the last.
    start: u64,
    end: u64,
    /// The values of a block that began before `start`.
    head: Vec<T>,
    subtrees: Vec<Subtree<T>>,
    /// The sum so far of a block that goes on after `end`.
    tail: Option<T>,
}

impl<T: Sum + Add<Output = T>> Partial<T> {
    /// Takes in the next `count` values, which lie in one block.
    #[inline]
    fn extend(&mut self, values: impl Iterator<Item = T>, count: usize) {
        let block = self.end / BLOCK;
        self.end = self.end.saturating_add(count as u64);
        if block * BLOCK < self.start {
            if self.head.is_empty() {
                self.head
                    .reserve_exact((BLOCK - self.start % BLOCK) as usize);
            }
            return self.head.extend(values);
        }
        let sum = values.fold(self.tail.take().unwrap_or_else(zero), T::add);
        if self.end % BLOCK == 0 {
            self.push(Subtree {
                first_block: block,
                blocks: 1,
                sum,
            });
        } else {
            self.tail = Some(sum);
        }
    }

    fn push(&mut self, mut right: Subtree<T>) {
        while let Some(left) = self.pop_sibling_of(&right) {
            right = Subtree {
                first_block: left.first_block,
                blocks: 2 * left.blocks,
                sum: left.sum + right.sum,
            };
        }
        self.subtrees.push(right);
    }

    fn pop_sibling_of(&mut self, right: &Subtree<T>) -> Option<Subtree<T>> {
        let left = self.subtrees.last()?;
        let is_sibling = left.blocks == right.blocks && left.first_block & left.blocks == 0;
        is_sibling.then(|| self.subtrees.pop())?
    }

    fn total(self) -> T {
        let sums = self.subtrees.into_iter().map(|subtree| subtree.sum);
        sums.rfold(self.tail.unwrap_or_else(zero), |right, left| left + right)
    }
}

struct Summing<F>(F);

impl<Item, T, F> Body<Item> for Summing<F>
where
    T: Sum + Add<Output = T> + Send,
    F: Fn(Item) -> T + Sync,
{
    type State = Partial<T>;
    type Output = Partial<T>;

    const BLOCK: Option<u64> = Some(BLOCK);

    fn start(&self, position: u64) -> Partial<T> {
        Partial {
            start: position,
            end: position,
            head: Vec::new(),
            subtrees: Vec::new(),
            tail: None,
        }
    }

    #[inline]
    fn run(
        &self,
        mut partial: Partial<T>,
        items: impl Iterator<Item = Item>,
        batch: Batch<'_>,
    ) -> Partial<T> {
        partial.extend(items.map(&self.0), batch.span.length);
        partial
    }

    fn finish(&self, partial: Partial<T>) -> Partial<T> {
        partial
    }

    fn combine(&self, mut left: Partial<T>, right: Partial<T>) -> Partial<T> {
        if let count @ 1.. = right.head.len() {
            left.extend(right.head.into_iter(), count);
        }
        (right.subtrees.into_iter()).for_each(|subtree| left.push(subtree));
        (left.end, left.tail) = (right.end, right.tail.or(left.tail));
        left
    }
}
