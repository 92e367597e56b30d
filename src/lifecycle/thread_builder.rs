//! A worker that is waiting for its thread.

use std::sync::{Arc, Mutex};
use std::{fmt, io};

use crate::sync::thread::{self, JoinHandle};
use crate::sys::stack;

/// A worker that needs a thread, as a custom spawner receives it. Create a thread with the given name
/// and stack size, and call [`run`](Self::run) on it.
pub struct ThreadBuilder {
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) stack_size: Option<usize>,
    pub(super) body: Box<dyn FnOnce() + Send>,
}

impl ThreadBuilder {
    /// The worker's index in its pool. No two live workers of a pool share one.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The name that the thread should have.
    pub fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    /// The stack size, in bytes, that the thread should have. A fork-join pool always asks for one, which is
    /// [larger than the nominal size](crate::ThreadPoolBuilder::stack_size).
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool on this thread, and returns when the worker retires or the pool ends.
    pub fn run(self) {
        (self.body)();
    }

    pub(crate) fn options(&self) -> thread::Builder {
        thread::Builder::new()
            .name(self.name.clone())
            .stack_size(stack::nominal(self.stack_size))
    }

    /// For a spawner that is to give the thread a stack like the default spawner's.
    pub(crate) fn with_enlarged_stack(self) -> Self {
        let stack_size = Some(stack::enlarged(stack::nominal(self.stack_size)));
        Self { stack_size, ..self }
    }

    /// The default spawner. It makes do with the nominal stack if the enlarged one cannot be had.
    pub(crate) fn spawn(self) -> io::Result<JoinHandle<()>> {
        let nominal = stack::nominal(self.stack_size);
        let [first, second] = [self.options(), self.options()];
        // A failed attempt drops its closure.
        let shared = Arc::new(Mutex::new(Some(self)));
        let attempt = |options: thread::Builder, size| {
            let shared = Arc::clone(&shared);
            options.stack_size(size).spawn(move || {
                stack::keep_reserve(size, nominal);
                let worker = shared.lock().ok().and_then(|mut worker| worker.take());
                worker.expect("only one attempt succeeds").run();
            })
        };
        attempt(first, stack::enlarged(nominal)).or_else(|_| attempt(second, nominal))
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index)
            .field("name", &self.name())
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}
