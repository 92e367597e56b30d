//! Dropping a chain of tasks in constant stack.
//!
//! A closure or a result may own the next task or its handle, so one drop leads to the next. Beyond a small depth,
//! a value is put off until the drop that reached it has returned.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use crate::sync::per_thread;
use crate::unwind::{self, Payload};

/// Up to this depth a value is dropped at once, so that a destructor which cancels a task finds its closure gone.
const MOST_NESTED_DROPS: usize = 16;

type Deferred = Vec<Box<dyn Send>>;

per_thread! {
    static DEPTH: Cell<usize> = Cell::new(0);
    /// Without a destructor, so that other thread-locals' destructors can use it. Empty between chains.
    static DEFERRED: RefCell<ManuallyDrop<Deferred>> = RefCell::new(ManuallyDrop::new(Vec::new()));
}

/// Drops a task's closure or result, and catches the panic of its destructor.
pub(super) fn drop_link<T: Send + 'static>(value: T) -> Result<(), Payload> {
    let depth = DEPTH.with(Cell::get);
    if depth >= MOST_NESTED_DROPS {
        defer(Box::new(value));
        return Ok(());
    }
    DEPTH.with(|current| current.set(depth + 1));
    let outcome = unwind::catch(|| drop(value));
    if DEPTH.with(Cell::get) == MOST_NESTED_DROPS {
        drop_deferred();
    }
    // Not back to `depth`: a destructor may have switched coroutines.
    DEPTH.with(|current| current.set(current.get() - 1));
    outcome
}

#[cold]
fn defer(value: Box<dyn Send>) {
    DEFERRED.with(|deferred| deferred.borrow_mut().push(value));
}

#[cold]
fn drop_deferred() {
    loop {
        let values = ManuallyDrop::into_inner(DEFERRED.with(RefCell::take));
        if values.is_empty() {
            return;
        }
        values.into_iter().for_each(unwind::discard);
    }
}
