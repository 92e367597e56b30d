//! loom's threads.

use std::io;

std::thread_local! {
    /// All of a model's threads take turns on one real thread.
    static RUNNING: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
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
}
