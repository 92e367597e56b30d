//! A worker's queues and counters, which stay while threads come and go.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;

use super::job::Job;
use super::mailbox::Mailbox;
use super::queues::{Deque, Injector, Stealer};
use super::rescue::Outlet;
use super::worker::Worker;
use crate::sync::OnceLock;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;

pub(super) struct Slot {
    pub(super) index: usize,
    pub(super) outlet: Outlet,
    pub(super) deque: Stealer<Job>,
    /// A batch from the injector. It is kept apart from the deque, to be run oldest first.
    pub(super) batch: Stealer<Job>,
    batch_owner: OwnerOnly<Deque<Job>>,
    /// The jobs of `spawn_fifo`. Each has a stand-in in the deque.
    pub(super) fifo: Fifo,
    pub(super) mailbox: Mailbox,
    /// The address of the outermost region that the worker is in, or 0. Only a hint of whom to ask.
    pub(super) region: AtomicUsize,
    pub(super) counters: CachePadded<Counters>,
}

struct OwnerOnly<T>(T);

// SAFETY: it is reached only through a `Worker`, which is not `Sync`, and a slot has one worker at a
// time. The roster's lock orders one after the other.
unsafe impl<T: Send> Sync for OwnerOnly<T> {}

impl Worker {
    #[inline]
    pub(super) fn batch(&self) -> &Deque<Job> {
        &self.slot().batch_owner.0
    }
}

/// A first-in first-out queue that is allocated when it is first needed.
#[derive(Default)]
pub(super) struct Fifo(OnceLock<Box<Injector<Job>>>);

impl Fifo {
    pub(super) fn get(&self) -> Option<&Injector<Job>> {
        self.0.get().map(Box::as_ref)
    }

    pub(super) fn get_or_create(&self) -> &Injector<Job> {
        self.0.get_or_init(Box::default)
    }
}

#[derive(Default)]
pub(super) struct Counters {
    pub(super) completed: Counter,
    pub(super) steals: Counter,
    pub(super) rescues: Counter,
    pub(super) barriers: Counter,
    pub(super) spares_refused: Counter,
}

/// Written by the slot's worker alone, so it needs no read-modify-write.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(super) fn increment(&self) {
        self.0.store(self.get() + 1, Relaxed);
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A pool's slots. Each is allocated when it is first used, since most spares never are.
pub(super) struct Slots {
    slots: Box<[OnceLock<Box<Slot>>]>,
    /// No slot from here on has been used. Relaxed, since each slot's `OnceLock` orders its contents.
    used: AtomicUsize,
}

impl Slots {
    pub(super) fn new(count: usize) -> Self {
        let slots = (0..count).map(|_| OnceLock::new()).collect();
        let used = AtomicUsize::new(0);
        Self { slots, used }
    }

    pub(super) fn get(&self, index: usize) -> Option<&Slot> {
        self.slots[index].get().map(Box::as_ref)
    }

    pub(super) fn get_or_create(&self, index: usize) -> &Slot {
        let slot = self.slots[index].get_or_init(|| {
            let (deque, batch) = (Deque::new_lifo(), Deque::new_fifo());
            Box::new(Slot {
                index,
                deque: deque.stealer(),
                outlet: Outlet::new(deque),
                batch: batch.stealer(),
                batch_owner: OwnerOnly(batch),
                fifo: Fifo::default(),
                mailbox: Mailbox::default(),
                region: AtomicUsize::new(0),
                counters: CachePadded::default(),
            })
        });
        self.used.fetch_max(index + 1, Relaxed);
        slot
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Slot> + Clone {
        self.starting_at(|_| 0)
    }

    /// Every slot in use, going round from the one that `choose` picks out of so many.
    #[inline]
    pub(super) fn starting_at(
        &self,
        choose: impl FnOnce(usize) -> usize,
    ) -> impl Iterator<Item = &Slot> + Clone {
        let used = &self.slots[..self.used.load(Relaxed)];
        let (before, after) = used.split_at(choose(used.len()));
        after
            .iter()
            .chain(before)
            .filter_map(|slot| slot.get().map(Box::as_ref))
    }
}
