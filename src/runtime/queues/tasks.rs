//! A pool's submitted tasks, in the order of submission.
//!
//! Submitters fill the inbox and workers empty the outbox, each under its own lock. So the two sides meet only when
//! the outbox has run dry, and a worker moves the whole inbox over.

use std::collections::VecDeque;
use std::mem;

use crossbeam_utils::CachePadded;

use crate::spin::Contention;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many tasks had been submitted before some moment.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Submitter {
    Outside,
    /// The worker of this index.
    Worker(u32),
    /// The job is the helper of a stream or a loop, and does not count as submitted. No yield starts it, since a
    /// stream's source or sink could wait for the job that has yielded.
    Loop,
}

struct Entry<J> {
    job: J,
    stamp: Stamp,
    submitter: Submitter,
}

type Entries<J> = VecDeque<Entry<J>>;

#[derive(Default)]
struct Side<T> {
    locked: Mutex<T>,
    /// The number of entries, written under the lock. A producer's `notify` orders it against the last look.
    len: AtomicUsize,
}

#[derive(Default)]
struct Inbox<E> {
    entries: E,
    next: Stamp,
    submitted: u64,
}

#[derive(Default)]
struct Outbox<E> {
    entries: E,
    /// Keeps refills away from a busy submitter, so that each brings many tasks.
    at_inbox: Contention,
}

/// The most room that a drained box keeps.
const KEPT_ENTRIES: usize = 4096;

pub(crate) struct TaskQueue<J> {
    inbox: CachePadded<Side<Inbox<Entries<J>>>>,
    /// Locked before the inbox.
    outbox: CachePadded<Side<Outbox<Entries<J>>>>,
}

impl<J> TaskQueue<J> {
    pub(super) fn new() -> Self {
        let (inbox, outbox) = Default::default();
        Self { inbox, outbox }
    }

    /// The outbox goes first, so that workers leave the submitters' cache line alone while it has tasks.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.outbox.len.load(Relaxed) == 0 && self.len() == 0
    }

    /// May count tasks twice while they move to the outbox, but misses none.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        // Pairs with the store in `refill`, to see the tasks that have moved.
        self.inbox.len.load(Acquire) + self.outbox.len.load(Relaxed)
    }

    pub(crate) fn submitted(&self) -> u64 {
        self.inbox.locked.lock().submitted
    }

    pub(super) fn stamp(&self) -> Stamp {
        self.inbox.locked.lock().next
    }

    #[inline]
    pub(crate) fn push(&self, job: J, submitter: Submitter) {
        let inbox = &mut *self.inbox.locked.lock();
        let stamp = inbox.next;
        inbox.next.0 += 1;
        inbox.submitted += u64::from(submitter != Submitter::Loop);
        inbox.entries.push_back(Entry {
            job,
            stamp,
            submitter,
        });
        // Releases too, since a reader of this value must see the last refill.
        self.inbox.len.store(inbox.entries.len(), Release);
    }

    fn refill(&self, outbox: &mut Outbox<Entries<J>>) {
        let mut inbox = outbox.at_inbox.lock(&self.inbox.locked);
        match outbox.entries.is_empty() {
            true => mem::swap(&mut outbox.entries, &mut inbox.entries),
            false => outbox.entries.append(&mut inbox.entries),
        }
        self.outbox.len.store(outbox.entries.len(), Relaxed);
        // Pairs with the load in `len`.
        self.inbox.len.store(0, Release);
    }

    /// The oldest task whose submitter `admits` accepts, if `is_due` accepts its stamp.
    #[inline]
    pub(crate) fn take_if(
        &self,
        contention: &Contention,
        admits: impl Fn(Submitter) -> bool,
        is_due: impl FnOnce(Stamp) -> bool,
    ) -> Option<J> {
        let mut outbox = (!self.is_empty()).then(|| contention.lock(&self.outbox.locked))?;
        let oldest = |all: &Entries<J>| all.iter().position(|entry| admits(entry.submitter));
        let at = oldest(&outbox.entries).or_else(|| {
            self.refill(&mut outbox);
            oldest(&outbox.entries)
        })?;
        let entry = is_due(outbox.entries[at].stamp).then(|| outbox.entries.remove(at))??;
        self.outbox.len.store(outbox.entries.len(), Relaxed);
        if outbox.entries.is_empty() {
            outbox.entries.shrink_to(KEPT_ENTRIES);
        }
        Some(entry.job)
    }

    /// Takes out the tasks that `is_unwanted` picks, which runs under the lock.
    pub(crate) fn extract(&self, is_unwanted: impl Fn(&J) -> bool) -> Vec<J> {
        let mut outbox = self.outbox.locked.lock();
        self.refill(&mut outbox);
        let (unwanted, kept): (VecDeque<_>, _) = outbox
            .entries
            .drain(..)
            .partition(|entry| is_unwanted(&entry.job));
        outbox.entries = kept;
        self.outbox.len.store(outbox.entries.len(), Relaxed);
        unwanted.into_iter().map(|entry| entry.job).collect()
    }
}
