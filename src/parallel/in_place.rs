//! The loop behind `map` and `try_map`: each piece writes its results where they belong.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::{iter, mem, ptr};

use super::Source;
use super::engine::{self, Batch, Body, Order};

const TOO_FEW: &str = "a source yielded fewer items than its length";
const TOO_MANY: &str = "a source's parts are longer than the source";

/// The results of `f` in order, or its first error. Only with `MAY_FAIL` does the loop work from the front.
#[inline]
#[track_caller]
pub(super) fn collect<const MAY_FAIL: bool, S, R, E, F>(source: S, f: F) -> Result<Vec<R>, E>
where
    S: Source,
    R: Send,
    E: Send,
    F: Fn(S::Item) -> Result<R, E> + Sync,
{
    let length = source.length();
    let mut results = Vec::<R>::with_capacity(length);
    let buffer = Buffer(results.as_mut_ptr(), PhantomData);
    let body = Fill::<R, F, MAY_FAIL> { buffer, length, f };
    let Some(Outcome { written, error }) = engine::run(source, body) else {
        assert!(length == 0, "{TOO_FEW}");
        return Ok(results);
    };
    if let Some(error) = error {
        return Err(error);
    }
    assert!(written.start == 0 && written.count == length, "{TOO_FEW}");
    mem::forget(written);
    // SAFETY: all of these were written, and nothing else owns them now.
    unsafe { results.set_len(length) };
    Ok(results)
}

/// The start of the results.
struct Buffer<R>(*mut R, PhantomData<R>);

// SAFETY: each user of the pointer writes and drops results only in places that it owns.
unsafe impl<R: Send> Send for Buffer<R> {}
// SAFETY: as for `Send`.
unsafe impl<R: Send> Sync for Buffer<R> {}

/// Results in a row, which this owns.
struct Written<R> {
    buffer: Buffer<R>,
    start: usize,
    count: usize,
}

impl<R> Written<R> {
    fn end(&self) -> usize {
        self.start + self.count
    }
}

impl<R> Drop for Written<R> {
    fn drop(&mut self) {
        // SAFETY: these were written, `start` is within the vector's capacity, and the vector outlives the loop.
        unsafe {
            let first = self.buffer.0.add(self.start);
            ptr::slice_from_raw_parts_mut(first, self.count).drop_in_place();
        }
    }
}

struct Outcome<R, E> {
    written: Written<R>,
    /// That of the item after the written ones.
    error: Option<E>,
}

struct Fill<R, F, const MAY_FAIL: bool> {
    buffer: Buffer<R>,
    length: usize,
    f: F,
}

impl<Item, R, E, F, const MAY_FAIL: bool> Body<Item> for Fill<R, F, MAY_FAIL>
where
    R: Send,
    E: Send,
    F: Fn(Item) -> Result<R, E> + Sync,
{
    type State = Outcome<R, E>;
    type Output = Outcome<R, E>;

    const ORDER: Order = if MAY_FAIL {
        Order::FromFront
    } else {
        Order::Any
    };

    fn start(&self, position: u64) -> Outcome<R, E> {
        assert!(position < self.length as u64, "{TOO_MANY}");
        let written = Written {
            buffer: Buffer(self.buffer.0, PhantomData),
            start: position as usize,
            count: 0,
        };
        let error = None;
        Outcome { written, error }
    }

    #[inline]
    fn run(
        &self,
        Outcome { mut written, .. }: Outcome<R, E>,
        items: impl Iterator<Item = Item>,
        batch: Batch<'_>,
    ) -> Outcome<R, E> {
        // A batch that ends early is the last of its piece.
        assert!(written.end() as u64 == batch.span.position, "{TOO_FEW}");
        assert!(
            batch.span.length <= self.length - written.end(),
            "{TOO_MANY}"
        );
        let (buffer, places) = (
            self.buffer.0,
            written.end()..written.end() + batch.span.length,
        );
        for (place, item) in iter::zip(places, items) {
            if MAY_FAIL && !batch.is_wanted() {
                break;
            }
            match (self.f)(item) {
                // SAFETY: the vector has room for the place, which is in no other batch.
                Ok(result) => unsafe { buffer.add(place).write(result) },
                Err(error) => {
                    batch.cut_off();
                    let error = Some(error);
                    return Outcome { written, error };
                }
            }
            written.count += 1;
        }
        let error = None;
        Outcome { written, error }
    }

    fn finish(&self, outcome: Outcome<R, E>) -> Outcome<R, E> {
        outcome
    }

    /// The results after an error or a gap are dropped.
    fn combine(&self, mut left: Outcome<R, E>, mut right: Outcome<R, E>) -> Outcome<R, E> {
        if left.error.is_none() && left.written.end() == right.written.start {
            left.written.count += mem::take(&mut right.written.count);
            left.error = right.error;
        }
        left
    }
}
