//! What the nodes of one round share: locks, handles, and the per-thread state that an index stands for.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use forkpool::TaskHandle;

use crate::program::{Lock, NodeId, Pool, Program};

pub struct Shared {
    lock_of_worker: Vec<Mutex<()>>,
    lock_of_jobs: Mutex<()>,
    lock_of_tasks: Mutex<()>,
    handles: Mutex<HashMap<usize, TaskHandle<()>>>,
    /// For each pool and index, the mark of the thread that is inside a node with that index, or 0.
    index_users: Vec<Vec<AtomicUsize>>,
}

/// Gives an index back to the node below, or frees it.
pub struct IndexUse<'a> {
    user: &'a AtomicUsize,
    before: usize,
}

impl Drop for IndexUse<'_> {
    fn drop(&mut self) {
        self.user.store(self.before, Relaxed);
    }
}

impl Shared {
    pub fn new(program: &Program) -> Self {
        let unused = |workers| (0..workers).map(|_| AtomicUsize::new(0)).collect();
        let pools = || program.pools.iter();
        Self {
            lock_of_worker: pools().map(|_| Mutex::default()).collect(),
            lock_of_jobs: Mutex::default(),
            lock_of_tasks: Mutex::default(),
            handles: Mutex::default(),
            index_users: pools().map(|plan| unused(plan.workers)).collect(),
        }
    }

    /// Planned panics poison the locks, which means nothing.
    pub fn lock(&self, lock: Lock) -> MutexGuard<'_, ()> {
        let outcome = match lock {
            Lock::Worker(pool) => match self.lock_of_worker[pool.0].try_lock() {
                Ok(guard) => Ok(guard),
                Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
                Err(TryLockError::WouldBlock) => panic!("another job holds the worker's lock"),
            },
            Lock::Jobs => self.lock_of_jobs.lock(),
            Lock::Tasks => self.lock_of_tasks.lock(),
            Lock::TasksInBlocking => forkpool::blocking(|| self.lock_of_tasks.lock()),
        };
        outcome.unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep_handle(&self, task: NodeId, handle: TaskHandle<()>) {
        self.handles.lock().unwrap().insert(task.0, handle);
    }

    pub fn take_handle(&self, task: NodeId) -> TaskHandle<()> {
        self.handles.lock().unwrap().remove(&task.0).unwrap()
    }

    /// Panics unless `index` is in range, and no other thread is using it.
    pub fn use_index(&self, pool: Pool, index: Option<usize>) -> IndexUse<'_> {
        thread_local!(static MARK: u8 = const { 0 });
        let user = index.and_then(|index| self.index_users[pool.0].get(index));
        let user = user.unwrap_or_else(|| panic!("the thread's index is {index:?}"));
        let mark = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        let before = user.swap(mark, Relaxed);
        assert!(
            [0, mark].contains(&before),
            "two threads have the index {index:?}"
        );
        IndexUse { user, before }
    }
}
