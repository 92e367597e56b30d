//! Closures and results that are huge, over-aligned or empty.

use std::hint::black_box;
use std::sync::mpsc;
use std::time::Duration;

use forkpool::{Executor, executors};

use crate::common::*;
use crate::kinds::KINDS;

trait Cargo: Send + Sync + 'static {
    fn new() -> Self;
    fn check(&self);
}

struct Huge([u8; 1 << 18]);

impl Cargo for Huge {
    fn new() -> Self {
        Self([7; 1 << 18])
    }

    fn check(&self) {
        assert!(self.0 == [7; 1 << 18]);
    }
}

#[repr(align(4096))]
struct Aligned<T>(T);

impl<T: Default + PartialEq + Send + Sync + 'static> Cargo for Aligned<T> {
    fn new() -> Self {
        Self(T::default())
    }

    fn check(&self) {
        assert_eq!(black_box(std::ptr::from_ref(self)).addr() % 4096, 0);
        assert!(self.0 == T::default());
    }
}

/// A closure that owns a `C`, and returns it.
fn carrier<C: Cargo>() -> impl FnOnce() -> C + Send + 'static {
    let cargo = C::new();
    move || {
        cargo.check();
        cargo
    }
}

fn carry_everywhere<C: Cargo>() {
    // Unoptimised code keeps many copies of a value on the stack.
    Child::new().env("RUST_MIN_STACK", "134217728").run(|| {
        for mode in MODES {
            await_mode(mode);
            let pool = pool(mode, 2);
            pool.install(carrier::<C>()).check();
            pool.join(carrier::<C>(), carrier::<C>()).1.check();
            pool.install(|| join_apart(|| (), carrier::<C>())).1.check();
            pool.install(|| forkpool::isolate(|| forkpool::blocking(carrier::<C>())))
                .check();
            pool.broadcast(|_| C::new()).iter().for_each(C::check);

            let (lifo, fifo, shared) = (C::new(), C::new(), C::new());
            pool.scope(|scope| scope.spawn(move |_| lifo.check()));
            pool.scope_fifo(|scope| scope.spawn_fifo(move |_| fifo.check()));
            let ((sender, spawned), task) = (mpsc::channel(), carrier::<C>());
            pool.spawn(move || sender.send(Box::new(task())).unwrap());
            pool.spawn_broadcast(move |_| shared.check());
            spawned.recv().unwrap().check();
            terminate(&pool);
            assert_eq!(pool.stats().panicked, 0);
        }
        for pool in KINDS.map(|kind| kind.build(1)) {
            pool.submit(carrier::<C>()).unwrap().join().unwrap().check();
        }
        let timer = executors::scheduled(1);
        timer
            .schedule(Duration::ZERO, carrier::<C>())
            .unwrap()
            .join()
            .unwrap()
            .check();
    });
}

#[test]
fn huge() {
    carry_everywhere::<Huge>();
}

#[test]
fn over_aligned() {
    carry_everywhere::<Aligned<u64>>();
}

#[test]
fn over_aligned_and_empty() {
    carry_everywhere::<Aligned<()>>();
}
