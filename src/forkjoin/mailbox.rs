//! The jobs that one worker alone can run: its share of each broadcast.

#![allow(unsafe_code)]

use std::collections::VecDeque;

use super::job::Job;
use crate::context::{Context, ContextRef};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

struct Letter {
    job: Job,
    /// That of the scope that waits for the job, if one does.
    context: Option<ContextRef>,
}

#[derive(Default)]
pub(super) struct Mailbox {
    letters: Mutex<VecDeque<Letter>>,
    /// The sender takes the roster's lock after setting this, and the worker before it parks.
    has_mail: AtomicBool,
}

/// Which broadcasts a worker may run, judged by the context that waits for each.
pub(super) trait Filter: Fn(Option<&Context<'_>>) -> bool {}

impl<F: Fn(Option<&Context<'_>>) -> bool> Filter for F {}

impl Mailbox {
    /// # Safety
    /// `context` must stay until the job has run.
    pub(super) unsafe fn post(&self, job: Job, context: Option<ContextRef>) {
        let mut letters = self.letters.lock();
        letters.push_back(Letter { job, context });
        self.has_mail.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(Relaxed)
    }

    pub(super) fn has(&self, filter: impl Filter) -> bool {
        self.has_mail() && position(&self.letters.lock(), filter).is_some()
    }

    #[inline]
    pub(super) fn take(&self, filter: impl Filter) -> Option<Job> {
        if !self.has_mail() {
            return None;
        }
        let mut letters = self.letters.lock();
        let position = position(&letters, filter)?;
        let letter = letters.remove(position)?;
        self.has_mail.store(!letters.is_empty(), Relaxed);
        Some(letter.job)
    }
}

fn position(letters: &VecDeque<Letter>, filter: impl Filter) -> Option<usize> {
    // SAFETY: the job has not run, so its context is still there.
    letters
        .iter()
        .position(|letter| filter(letter.context.map(|context| unsafe { context.get() })))
}
