//! A worker's queues and counters, which stay while threads come and go.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;

use crossbeam_utils::CachePadded;

use super::mailbox::Mailbox;
use super::private_forks::PrivateForks;
use super::region_queues::RegionQueues;
use super::{Fifo, persist};
use crate::context::Region;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic64::AtomicU64;
use crate::sync::{OnceLock, deque};

pub(crate) struct Slot<J> {
    pub(crate) index: usize,
    pub(crate) private: PrivateForks,
    stealer: deque::Stealer<J>,
    deque: deque::Worker<J>,
    pub(crate) regions: CachePadded<RegionQueues<J>>,
    /// The jobs of `spawn_fifo`.
    pub(crate) fifo: Fifo<J>,
    pub(crate) mailbox: Mailbox<J>,
    pub(crate) counters: CachePadded<Counters>,
}

// SAFETY: the owner's end of the deque is the one field that is not `Sync`, and only `own_deque` reaches it.
unsafe impl<J: Send> Sync for Slot<J> {}

impl<J> Slot<J> {
    fn new(index: usize) -> Self {
        let deque = deque::Worker::new_lifo();
        Self {
            index,
            private: PrivateForks::default(),
            stealer: deque.stealer(),
            deque,
            regions: CachePadded::new(RegionQueues::new()),
            fifo: Fifo::new(),
            mailbox: Mailbox::new(),
            counters: CachePadded::default(),
        }
    }

    /// # Safety
    /// The caller must be the slot's worker. The pool's lock orders one such thread after the other.
    #[inline]
    pub(crate) unsafe fn own_deque(&self) -> &deque::Worker<J> {
        &self.deque
    }

    pub(crate) fn queued(&self) -> usize {
        self.stealer.len() + self.regions.len()
    }

    /// Private forks count as one job.
    pub(crate) fn count_jobs(&self) -> usize {
        // In this order, since a rescue turns hidden work into queued jobs.
        usize::from(self.private.may_hide_work()) + self.queued()
    }

    /// Whether a steal is worth trying. A steal pins the epoch, or takes a lock.
    #[inline]
    pub(crate) fn has_jobs_for(&self, region: Option<&Region<'_>>) -> bool {
        region.is_none() && !self.stealer.is_empty() || self.regions.len() > 0
    }

    /// The oldest job that a waiter in `region` may run.
    #[inline]
    pub(crate) fn steal(&self, region: Option<&Region<'_>>) -> Option<J> {
        let has_plain = || region.is_none() && !self.stealer.is_empty();
        let plain = has_plain().then(|| persist(|| self.stealer.steal()));
        // Asked again under the lock: a job that has come into the deque meanwhile is older than a rescued fork.
        (plain.flatten()).or_else(|| self.regions.steal(region, || !has_plain()))
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    /// Jobs that the worker has started between jobs.
    pub(crate) started: Counter,
    /// Closures from `spawn` that have run. They count as both submitted and completed.
    pub(crate) spawned: Counter,
    pub(crate) completed: Counter,
    pub(crate) steals: Counter,
    pub(crate) rescues: Counter,
    pub(crate) barriers: Counter,
}

/// Written by the slot's worker alone, so it needs no read-modify-write.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.get() + amount, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A pool's slots. Each is allocated when it is first used, since most spares never are.
pub(crate) struct Slots<J> {
    slots: Box<[OnceLock<Box<Slot<J>>>]>,
    /// No slot from here on has been used. Relaxed, since each slot's `OnceLock` orders its contents.
    used: AtomicUsize,
    /// The slots that are empty while their workers sleep, so that a search costs little in a large, quiet pool.
    /// A worker clears its own before it queues a job, so the fence of its `notify` orders both.
    /// Not loom's flags, which would make the models several times as slow.
    skipped: Box<[AtomicBool]>,
}

impl<J> Slots<J> {
    pub(crate) fn new(count: usize) -> Self {
        Self {
            slots: (0..count).map(|_| OnceLock::new()).collect(),
            used: AtomicUsize::new(0),
            skipped: (0..count).map(|_| AtomicBool::new(false)).collect(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&Slot<J>> {
        self.slots[index].get().map(Box::as_ref)
    }

    pub(crate) fn get_or_create(&self, index: usize) -> &Slot<J> {
        let slot = self.slots[index].get_or_init(|| Box::new(Slot::new(index)));
        if index >= self.used.load(Relaxed) {
            self.used.fetch_max(index + 1, Relaxed);
        }
        slot
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Slot<J>> + Clone {
        (0..self.used.load(Relaxed)).filter_map(|index| self.get(index))
    }

    /// Has searchers pass over a slot whose worker sleeps, if the slot is empty.
    pub(crate) fn set_asleep(&self, index: usize, is_asleep: bool) {
        let is_empty = || self.get(index).is_some_and(|slot| slot.count_jobs() == 0);
        self.skipped[index].store(is_asleep && is_empty(), Relaxed);
    }

    /// The slots that may have jobs or private forks.
    pub(crate) fn searchable(&self) -> impl Iterator<Item = &Slot<J>> + Clone {
        self.searchable_from(0)
    }

    /// Like `searchable`, going round from `first`, which must not lie beyond the used slots.
    #[inline]
    pub(crate) fn searchable_from(&self, first: usize) -> impl Iterator<Item = &Slot<J>> + Clone {
        let indices = (first..self.used.load(Relaxed)).chain(0..first);
        (indices.filter(|&index| !self.skipped[index].load(Relaxed)))
            .filter_map(|index| self.get(index))
    }
}
