//! Mapping an iterator in parallel, in order and in bounded memory.

mod inbox;
mod pace;
mod participant;
mod sleeper;
mod state;
#[cfg(all(test, not(loom)))]
mod tests;
mod window;

use self::participant::{Role, Stream};
use super::engine::crew::{Crew, End};
use crate::parallel::scheduler::{self, LoopPool};

/// Maps the items of any iterator in parallel, and gives the results to `sink` in the order of the items.
///
/// At most `window` items are between the source and the sink at any time, so memory stays bounded with an
/// endless source or a slow sink. A few items for each thread suit slow ones. Items of a microsecond or less
/// need a few hundred for each thread.
///
/// The source and the sink each run on one thread at a time, which need not be the caller's. Both may borrow,
/// and both may block. A result reaches the sink even while the source blocks, on a pool of any size.
///
/// A stream is [shared as a loop is](super#how-a-loop-is-shared): it may run under a lock, it ends even if the
/// pool is busy, and calls of `map` must not wait for each other. Workers that it has no work for go back to the
/// pool.
///
/// # Errors
/// The sink's first error stops the stream. The sink is dropped at once, and so are the items in the window
/// when the calls of `map` and of the source that are under way have returned. A source that is blocked
/// therefore delays the error.
///
/// # Panics
/// If `window` is 0. A panic in the source, `map` or the sink stops the stream as an error does, and goes on
/// in the caller.
///
/// # Examples
/// ```
/// use std::io::{self, BufRead, Write};
///
/// let (input, mut output) = ("one\ntwo\nthree\n".as_bytes(), Vec::new());
/// forkpool::parallel::stream(
///     input.lines(),
///     1024,
///     |line| line.map(|line| line.to_uppercase()),
///     |line| writeln!(output, "{}", line?),
/// )?;
/// assert_eq!(output, b"ONE\nTWO\nTHREE\n");
/// # Ok::<(), io::Error>(())
/// ```
#[track_caller]
pub fn stream<I, M, R, S, E>(source: I, window: usize, map: M, sink: S) -> Result<(), E>
where
    I: IntoIterator<IntoIter: Send, Item: Send>,
    M: Fn(I::Item) -> R + Sync,
    R: Send,
    S: FnMut(R) -> Result<(), E> + Send,
    E: Send,
{
    assert!(window > 0, "a stream's `window` must be at least 1");
    let (source, map) = (source.into_iter(), &map);
    match scheduler::lacks_stack() {
        true => scheduler::hand_over(|| run_here(source, window, map, sink)),
        false => run_here(source, window, map, sink),
    }
}

fn run_here<I, M, R, S, E>(source: I, window: usize, map: &M, sink: S) -> Result<(), E>
where
    I: Iterator<Item: Send> + Send,
    M: Fn(I::Item) -> R + Sync,
    R: Send,
    S: FnMut(R) -> Result<(), E> + Send,
    E: Send,
{
    LoopPool::enter(|pool| {
        let threads = pool.size().min(window);
        if threads == 1 {
            return source.map(map).try_for_each(sink);
        }
        let stream = Stream::new(source, window, map, sink, threads);
        // The stream counts its helpers itself, under its lock, so that no call is lost to a helper's leaving.
        let help = |crew: &Crew<'_>| {
            stream.take_part(crew, Role::Helper);
            End::NoItemsLeft
        };
        Crew::run(pool, 0, &help, &mut |crew| {
            stream.take_part(crew, Role::Caller)
        });
        stream.outcome()
    })
}
