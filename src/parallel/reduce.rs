//! The loops that visit every item, and carry a value from one to the next.

use super::Source;
use super::engine::{self, Batch, Body, Combining};

/// Calls `body` with each item, in parallel and in no fixed order.
///
/// # Panics
/// If `body` does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let mut values = vec![1, 2, 3];
/// forkpool::parallel::for_each(&mut values, |x| *x *= 10);
/// assert_eq!(values, [10, 20, 30]);
/// ```
#[inline]
#[track_caller]
pub fn for_each<S, F>(source: S, body: F)
where
    S: Source,
    F: Fn(S::Item) + Sync,
{
    for_each_with(source, || (), move |(), item| body(item));
}

/// Like [`for_each`], and lends `body` some state, such as a buffer.
///
/// `init` makes the state once for each [piece](super#how-a-loop-is-shared), on the thread that uses and
/// drops it. How many pieces there are varies from run to run.
///
/// # Panics
/// If a closure does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// use std::fmt::Write;
///
/// let mut values = [7, 42, 1000];
/// forkpool::parallel::for_each_with(&mut values, String::new, |text, x| {
///     text.clear();
///     write!(text, "{x}").unwrap();
///     *x = text.len();
/// });
/// assert_eq!(values, [1, 2, 4]);
/// ```
#[inline]
#[track_caller]
pub fn for_each_with<S, T, I, F>(source: S, init: I, body: F)
where
    S: Source,
    I: Fn() -> T + Sync,
    F: Fn(&mut T, S::Item) + Sync,
{
    engine::run(source, WithState { init, body });
}

/// Folds the items into one value.
///
/// Each [piece](super#how-a-loop-is-shared) starts from `identity()` and takes in its items, in order, with
/// `fold`. Then `combine` merges neighbours, with the earlier one on the left. So the operation must be
/// associative, but need not be commutative. An empty source gives `identity()`.
///
/// # Panics
/// If a closure does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// use forkpool::parallel;
///
/// let sum = parallel::reduce(1..=100u64, || 0, |sum, x| sum + x, |a, b| a + b);
/// assert_eq!(sum, 5050);
/// let text = parallel::reduce(["a", "b", "c"], String::new, |text, x| text + x, |a, b| a + &b);
/// assert_eq!(text, "abc");
/// ```
///
/// Adding floats is not quite associative, and the pieces vary, so such a sum can differ in its last digits
/// from run to run. [`sum`](super::sum()) gives the same bits every time, on any number of threads.
#[inline]
#[track_caller]
pub fn reduce<S, T, I, F, C>(source: S, identity: I, fold: F, combine: C) -> T
where
    S: Source,
    T: Send,
    I: Fn() -> T + Sync,
    F: Fn(T, S::Item) -> T + Sync,
    C: Fn(T, T) -> T + Sync,
{
    let body = Reduce {
        identity: &identity,
        fold,
        combine,
    };
    engine::run(source, body).unwrap_or_else(identity)
}

struct WithState<I, F> {
    init: I,
    body: F,
}

impl<Item, T, I, F> Body<Item> for WithState<I, F>
where
    I: Fn() -> T + Sync,
    F: Fn(&mut T, Item) + Sync,
{
    type State = T;
    type Output = ();

    const COMBINING: Combining = Combining::Needless;

    fn start(&self, _: u64) -> T {
        (self.init)()
    }

    #[inline]
    fn run(&self, mut state: T, items: impl Iterator<Item = Item>, _: Batch<'_>) -> T {
        items.for_each(|item| (self.body)(&mut state, item));
        state
    }

    fn finish(&self, _: T) {}

    fn combine(&self, (): (), (): ()) {}
}

struct Reduce<I, F, C> {
    identity: I,
    fold: F,
    combine: C,
}

impl<Item, T, I, F, C> Body<Item> for Reduce<I, F, C>
where
    T: Send,
    I: Fn() -> T + Sync,
    F: Fn(T, Item) -> T + Sync,
    C: Fn(T, T) -> T + Sync,
{
    type State = T;
    type Output = T;

    const COMBINING: Combining = match std::mem::needs_drop::<T>() {
        true => Combining::Costly,
        false => Combining::Cheap,
    };

    fn start(&self, _: u64) -> T {
        (self.identity)()
    }

    #[inline]
    fn run(&self, state: T, items: impl Iterator<Item = Item>, _: Batch<'_>) -> T {
        items.fold(state, &self.fold)
    }

    fn finish(&self, state: T) -> T {
        state
    }

    fn combine(&self, left: T, right: T) -> T {
        (self.combine)(left, right)
    }
}
