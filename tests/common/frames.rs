//! Using up stack on purpose.

use std::hint::black_box;
use std::mem::MaybeUninit;

use forkpool::{isolate, parallel, scope};

/// Calls `f` below a frame of `BYTES`.
#[inline(never)]
pub fn under_frame<const BYTES: usize, R>(f: impl FnOnce() -> R) -> R {
    let mut frame = [const { MaybeUninit::<u8>::uninit() }; BYTES];
    black_box(&mut frame);
    let result = f();
    black_box(&mut frame);
    result
}

/// Runs a closure as a job of the current pool, and waits for it. A lone worker runs the job itself.
pub type Nest = fn(&(dyn Fn() + Sync));

pub const NESTS: [Nest; 7] = [
    |f| scope(|scope| scope.spawn(|_| f())),
    |f| forkpool::scope_fifo(|scope| scope.spawn_fifo(|_| f())),
    |f| forkpool::in_place_scope(|scope| scope.spawn(|_| f())),
    |f| isolate(|| scope(|scope| scope.spawn(|_| f()))),
    |f| _ = forkpool::broadcast(|at| (at.index() == 0).then(f)),
    |f| parallel::for_each(0..2, |item| _ = (item == 1).then(f)),
    |f| {
        scope(|scope| {
            scope.spawn(|_| f());
            forkpool::yield_local();
        });
    },
];
