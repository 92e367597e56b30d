//! loom's threads. Parking is built here, since loom's `unpark` also wakes a thread that waits for a lock.

#![allow(unsafe_code)]

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Cell, Condvar, Mutex};

std::thread_local! {
    /// All of a model's threads take turns on one real thread.
    static RUNNING: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

loom::thread_local! {
    static PARKER: Arc<Parker> = Arc::default();
}

#[derive(Debug, Default)]
struct Parker {
    token: Mutex<bool>,
    unparked: Condvar,
}

#[derive(Debug)]
pub(crate) struct Thread {
    /// In a cell, so that loom checks how the handle itself reaches another thread.
    id: Cell<usize>,
    parker: Arc<Parker>,
}

// SAFETY: the cell is never written after its creation.
unsafe impl Sync for Thread {}

impl Thread {
    pub(crate) fn id(&self) -> usize {
        self.id.get()
    }

    pub(crate) fn unpark(&self) {
        *self.parker.token.lock().unwrap() = true;
        self.parker.unparked.notify_one();
    }
}

impl Clone for Thread {
    fn clone(&self) -> Self {
        let (id, parker) = (Cell::new(self.id()), Arc::clone(&self.parker));
        Self { id, parker }
    }
}

pub(crate) fn current() -> Thread {
    let parker = PARKER.with(Arc::clone);
    let id = Cell::new(Arc::as_ptr(&parker).addr());
    Thread { id, parker }
}

pub(crate) fn park() {
    PARKER.with(|parker| {
        let mut token = parker.token.lock().unwrap();
        while !*token {
            token = parker.unparked.wait(token).unwrap();
        }
        *token = false;
    });
}

/// Real time never passes in a model.
pub(crate) fn park_timeout(_: Duration) {
    park();
}

pub(crate) struct Builder;

impl Builder {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn name(self, _: String) -> Self {
        self
    }

    pub(crate) fn stack_size(self, _: usize) -> Self {
        self
    }

    pub(crate) fn spawn<T: 'static>(
        self,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        Ok(spawn(body))
    }
}

pub(crate) fn spawn<T: 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    RUNNING.set(RUNNING.get() + 1);
    JoinHandle(loom::thread::spawn(|| {
        let value = body();
        RUNNING.set(RUNNING.get() - 1);
        value
    }))
}

/// Lets detached threads finish. One that never does exceeds loom's limit on branches.
pub(crate) fn await_all() {
    while RUNNING.get() > 0 {
        loom::thread::yield_now();
    }
}

#[allow(unreachable_pub, missing_debug_implementations)] // A public signature names it.
pub struct JoinHandle<T>(loom::thread::JoinHandle<T>);

impl<T> JoinHandle<T> {
    pub(crate) fn join(self) -> std::thread::Result<T> {
        self.0.join()
    }

    /// Always late, which the real one may be too.
    pub(crate) fn is_finished(&self) -> bool {
        false
    }
}
