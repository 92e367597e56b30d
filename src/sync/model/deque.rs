//! crossbeam's queues, which loom cannot see into, with no more than the ordering that they promise.
//!
//! A push happens before the taking of that one item, and that is all. The length is relaxed, so a look
//! may be stale unless the caller's own fences forbid it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use crossbeam_deque::Steal;
use loom::sync::Mutex;

use super::Cell;
use super::atomic::AtomicUsize;

/// An item behind a lock of its own, which orders its pusher and its taker and nobody else.
type Parcel<T> = Mutex<Option<T>>;

type Take<T> = fn(&mut VecDeque<Parcel<T>>) -> Option<Parcel<T>>;

pub(crate) struct Injector<T> {
    len: AtomicUsize,
    /// loom switches threads only before its own operations, so this changes in one step with `len`.
    parcels: std::sync::Mutex<VecDeque<Parcel<T>>>,
}

impl<T> Default for Injector<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Injector<T> {
    pub(crate) fn new() -> Self {
        Self {
            len: AtomicUsize::new(0),
            parcels: std::sync::Mutex::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn push(&self, item: T) {
        let parcel = Mutex::new(None);
        *parcel.lock().unwrap() = Some(item);
        self.len.fetch_add(1, Relaxed);
        self.parcels.lock().unwrap().push_back(parcel);
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.take(VecDeque::pop_front)
    }

    fn take(&self, take: Take<T>) -> Steal<T> {
        let len = self.len();
        if len == 0 {
            return Steal::Empty;
        }
        let claimed = self.len.compare_exchange(len, len - 1, Relaxed, Relaxed);
        if claimed.is_err() {
            return Steal::Retry;
        }
        let parcel = take(&mut self.parcels.lock().unwrap()).unwrap();
        Steal::Success(parcel.lock().unwrap().take().unwrap())
    }
}

pub(crate) struct Worker<T> {
    queue: Arc<Injector<T>>,
    /// Rewritten by each use, so that loom reports two threads that use the owner's end at once.
    own_end: Cell<()>,
}

impl<T> Worker<T> {
    pub(crate) fn new_lifo() -> Self {
        let (queue, own_end) = (Arc::default(), Cell::new(()));
        Self { queue, own_end }
    }

    fn as_owner<R>(&self, operation: impl FnOnce() -> R) -> R {
        self.own_end.get();
        let outcome = operation();
        self.own_end.set(());
        outcome
    }

    pub(crate) fn len(&self) -> usize {
        self.queue.parcels.lock().unwrap().len()
    }

    pub(crate) fn stealer(&self) -> Stealer<T> {
        Stealer(Arc::clone(&self.queue))
    }

    pub(crate) fn push(&self, item: T) {
        self.as_owner(|| self.queue.push(item));
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.as_owner(|| {
            std::iter::repeat_with(|| self.queue.take(VecDeque::pop_back))
                .find(|outcome| !outcome.is_retry())?
                .success()
        })
    }
}

pub(crate) struct Stealer<T>(Arc<Injector<T>>);

impl<T> Stealer<T> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.0.steal()
    }
}
