//! The jobs that one worker alone can run: its share of each broadcast.

#![allow(unsafe_code)]

use std::collections::VecDeque;

use super::runs::{Run, RunList, Runs};
use crate::context::Region;
use crate::context::region::admits;

/// A job's region here is the innermost `isolate` around the scope that waits for the job. The sender takes the pool's
/// lock after posting, and the worker before it parks.
pub(crate) struct Mailbox<J>(Runs<J>);

/// The run that a waiter in `region` takes from next. Only `isolate` keeps broadcasts from a waiter.
///
/// Before a broadcast of its own region, the waiter runs the earlier isolated broadcasts of unrelated regions. Their
/// senders wait for this worker, and may in turn be needed for this worker's broadcast.
fn next_for<J>(runs: &RunList<J>, region: Option<&Region<'_>>) -> Option<usize> {
    let senders = runs.iter().map(Run::region);
    let waiter = region.and_then(Region::isolating);
    let own = senders.clone().position(|sender| admits(waiter, sender))?;
    let unrelated = senders.take(own).position(|sender| !admits(sender, waiter));
    Some(unrelated.unwrap_or(own))
}

impl<J> Mailbox<J> {
    pub(super) fn new() -> Self {
        Self(Runs::new(0))
    }

    /// # Safety
    /// `region` must stay until the job has run.
    pub(crate) unsafe fn post(&self, job: J, region: Option<&Region<'_>>) {
        // SAFETY: the caller's promise, which covers the regions around that one.
        unsafe { (self.0).insert(job, region.and_then(Region::isolating), (), VecDeque::len) };
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.0.len() > 0
    }

    pub(crate) fn has_mail_for(&self, region: Option<&Region<'_>>) -> bool {
        self.0.find(|runs| next_for(runs, region)).is_some()
    }

    #[inline]
    pub(crate) fn take(&self, region: Option<&Region<'_>>) -> Option<J> {
        (self.0).take(|runs| next_for(runs, region), VecDeque::pop_front)
    }
}
