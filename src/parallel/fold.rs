//! `fold`: a state for each thread.

use super::Source;
use super::engine::{self, Batch, Body, Combining};
use super::thread_mark::ThreadMark;
use crate::sync::Mutex;

/// Has each thread take its items into a state of its own, and returns the states in no fixed order.
///
/// A thread gets its state from `init` before its first item, so an empty source gives none. Its items need not
/// be neighbours, or in order. Where that matters, use [`reduce`](super::reduce). A thread that runs further
/// items while an item waits in a [`join`](crate::join) makes a further state for them.
///
/// # Panics
/// If a closure does, [once the other pieces have stopped](super#panics).
///
/// # Examples
/// ```
/// let count = |bins: &mut [u32; 10], x: usize| bins[x % 10] += 1;
/// let histograms = forkpool::parallel::fold(0..1000, || [0; 10], count);
/// assert_eq!(histograms.iter().map(|bins| bins[7]).sum::<u32>(), 100);
/// ```
#[inline]
#[track_caller]
pub fn fold<S, T, I, F>(source: S, init: I, body: F) -> Vec<T>
where
    S: Source,
    T: Send,
    I: Fn() -> T + Sync,
    F: Fn(&mut T, S::Item) + Sync,
{
    let resting = &Mutex::new(Vec::new());
    engine::run(
        source,
        Fold {
            resting,
            init,
            body,
        },
    );
    let states = std::mem::take(&mut *resting.lock());
    states.into_iter().map(|resting| resting.state).collect()
}

/// The state of a thread that is between pieces.
struct Resting<T> {
    thread: ThreadMark,
    state: T,
}

struct Fold<'a, T, I, F> {
    resting: &'a Mutex<Vec<Resting<T>>>,
    init: I,
    body: F,
}

impl<Item, T, I, F> Body<Item> for Fold<'_, T, I, F>
where
    T: Send,
    I: Fn() -> T + Sync,
    F: Fn(&mut T, Item) + Sync,
{
    type State = T;
    type Output = ();

    const COMBINING: Combining = Combining::Needless;

    fn start(&self, _: u64) -> T {
        let (thread, mut resting) = (ThreadMark::current(), self.resting.lock());
        match resting.iter().position(|each| each.thread == thread) {
            Some(index) => resting.swap_remove(index).state,
            None => {
                drop(resting);
                (self.init)()
            }
        }
    }

    #[inline]
    fn run(&self, mut state: T, items: impl Iterator<Item = Item>, _: Batch<'_>) -> T {
        items.for_each(|item| (self.body)(&mut state, item));
        state
    }

    fn finish(&self, state: T) {
        let thread = ThreadMark::current();
        self.resting.lock().push(Resting { thread, state });
    }

    fn combine(&self, (): (), (): ()) {}
}
