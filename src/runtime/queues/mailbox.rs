//! The jobs that one worker alone can run: its share of each broadcast.

#![allow(unsafe_code)]

use std::collections::VecDeque;

use crate::context::region::admits;
use crate::context::{Region, RegionRef};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

struct Letter<J> {
    job: J,
    /// The innermost `isolate` around the scope that waits for the job.
    isolation: RegionRef,
}

pub(crate) struct Mailbox<J> {
    letters: Mutex<VecDeque<Letter<J>>>,
    /// The sender takes the pool's lock after setting this, and the worker before it parks.
    has_mail: AtomicBool,
}

/// The letter that a waiter in `region` opens next. Only `isolate` keeps broadcasts from a waiter.
///
/// Before a broadcast of its own region, the waiter runs the earlier isolated broadcasts of unrelated regions. Their
/// senders wait for this worker, and may in turn be needed for this worker's broadcast.
fn next_for<J>(letters: &VecDeque<Letter<J>>, region: Option<&Region<'_>>) -> Option<usize> {
    // SAFETY: the job has not run, so its region is still open.
    let senders = (letters.iter()).map(|letter| unsafe { letter.isolation.get() });
    let waiter = region.and_then(Region::isolating);
    let own = senders.clone().position(|sender| admits(waiter, sender))?;
    let unrelated = senders.take(own).position(|sender| !admits(sender, waiter));
    Some(unrelated.unwrap_or(own))
}

impl<J> Mailbox<J> {
    pub(super) fn new() -> Self {
        let (letters, has_mail) = (Mutex::default(), AtomicBool::new(false));
        Self { letters, has_mail }
    }

    /// # Safety
    /// `region` must stay until the job has run.
    pub(crate) unsafe fn post(&self, job: J, region: Option<&Region<'_>>) {
        let isolation = RegionRef::to(region.and_then(Region::isolating));
        let mut letters = self.letters.lock();
        letters.push_back(Letter { job, isolation });
        self.has_mail.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.has_mail.load(Relaxed)
    }

    pub(crate) fn has_mail_for(&self, region: Option<&Region<'_>>) -> bool {
        self.has_mail() && next_for(&self.letters.lock(), region).is_some()
    }

    #[inline]
    pub(crate) fn take(&self, region: Option<&Region<'_>>) -> Option<J> {
        self.has_mail().then(|| self.take_locked(region))?
    }

    #[inline(never)]
    fn take_locked(&self, region: Option<&Region<'_>>) -> Option<J> {
        let mut letters = self.letters.lock();
        let position = next_for(&letters, region)?;
        let letter = letters.remove(position)?;
        self.has_mail.store(!letters.is_empty(), Relaxed);
        Some(letter.job)
    }
}
