//! What the threads of a stream share under its lock, and each thread's choice of a next step.
//!
//! Three rules keep a stream moving on any pool:
//!
//! - Only the caller ever sleeps. A helper without work goes back to the pool, which the source or the sink may
//!   depend on, and another is called when there is work again.
//! - The source may block, so nobody reads while unmapped items would be stranded. The caller reads ahead only
//!   while a helper is present, and the last helper to leave first empties the [inbox](super::inbox).
//! - The thread that makes the next result ready, or puts the sink back, goes on to deliver that result.

use std::mem;

use super::sleeper::Sleeper;
use super::window::Window;

/// The caller keeps so many batches ready for each thread. The rest of the window is for items that overtake.
const BATCHES_AHEAD: usize = 2;

pub(super) struct State<I: Iterator, R, S, E> {
    pub(super) window: Window<I::Item, R>,
    pub(super) source: Reader<I>,
    /// `None` while a thread delivers, and after the sink has failed.
    pub(super) sink: Option<Box<S>>,
    pub(super) error: Option<E>,
    pub(super) has_panicked: bool,
    /// How many items a thread maps at a time.
    pub(super) batch: usize,
    threads: usize,
    caller: Activity,
    pub(super) sleeping_caller: Option<Sleeper>,
    present_helpers: usize,
    /// Helpers that have been called and have not arrived.
    called_helpers: usize,
    /// One helper stays for a moment after it has run out of work.
    has_spinning_helper: bool,
}

/// Where the source is.
pub(super) enum Reader<I> {
    Free(Box<I>),
    Taken,
    Ended,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Reading,
    MappingOrDelivering,
    Idle,
}

pub(super) enum Step<I, S> {
    /// Up to `count` items.
    Read {
        source: Box<I>,
        count: usize,
    },
    Map,
    Deliver(Box<S>),
    Spin,
    Sleep,
    Leave,
}

/// Whom a thread brings in, after it has unlocked, for the work that it leaves.
#[derive(Default)]
pub(super) struct Wake {
    pub(super) spinners: bool,
    pub(super) caller: Option<Sleeper>,
    pub(super) new_helper: bool,
}

impl<I: Iterator, R, S, E> State<I, R, S, E> {
    pub(super) fn new(source: I, window: usize, sink: S, threads: usize) -> Self {
        Self {
            window: Window::new(window),
            source: Reader::Free(Box::new(source)),
            sink: Some(Box::new(sink)),
            error: None,
            has_panicked: false,
            batch: 1,
            threads,
            caller: Activity::Idle,
            sleeping_caller: None,
            present_helpers: 0,
            called_helpers: 0,
            has_spinning_helper: false,
        }
    }

    pub(super) fn add_helper(&mut self) {
        self.called_helpers -= 1;
        self.present_helpers += 1;
    }

    /// For a call that the pool has refused.
    pub(super) fn cancel_call(&mut self) {
        self.called_helpers -= 1;
    }

    /// `has_spun` says that the caller's last step was a spin that nobody ended.
    #[inline]
    pub(super) fn step_for_caller(&mut self, has_spun: bool) -> Step<I, S> {
        let unmapped = self.window.unmapped();
        let ahead = match self.present_helpers {
            0 => 1,
            _ => BATCHES_AHEAD * self.threads * self.batch,
        };
        let step = if self.is_over() {
            Step::Leave
        } else if let Some(sink) = self.take_sink() {
            Step::Deliver(sink)
        } else if let Some(source) = self.take_source_if(unmapped < ahead) {
            let count = ahead.min(self.batch).min(self.window.room());
            Step::Read { source, count }
        } else if unmapped > 0 {
            Step::Map
        } else if has_spun {
            Step::Sleep
        } else {
            Step::Spin
        };
        self.caller = match step {
            Step::Read { .. } => Activity::Reading,
            Step::Map | Step::Deliver(_) => Activity::MappingOrDelivering,
            Step::Spin | Step::Sleep | Step::Leave => Activity::Idle,
        };
        step
    }

    /// `is_beyond_share` says that the helper's group should give up a worker.
    #[inline]
    pub(super) fn step_for_helper(&mut self, is_beyond_share: bool, has_spun: bool) -> Step<I, S> {
        let is_caller_busy = self.caller == Activity::MappingOrDelivering;
        let step = if self.is_over() {
            Step::Leave
        } else if let Some(sink) = self.take_sink() {
            Step::Deliver(sink)
        } else if is_beyond_share && self.caller != Activity::Reading {
            Step::Leave
        } else if self.window.unmapped() > 0 {
            Step::Map
        } else if let Some(source) = self.take_source_if(is_caller_busy) {
            Step::Read { source, count: 1 }
        } else if has_spun || self.has_spinning_helper {
            Step::Leave
        } else {
            self.has_spinning_helper = true;
            Step::Spin
        };
        self.present_helpers -= usize::from(matches!(step, Step::Leave));
        step
    }

    pub(super) fn end_helpers_spin(&mut self) {
        self.has_spinning_helper = false;
    }

    /// For a helper, after each choice of a step and after a panic.
    #[inline]
    pub(super) fn wake_caller(&mut self) -> Wake {
        let has_work = self.window.unmapped() > 0 || self.can_read();
        match self.caller == Activity::Idle && (has_work || self.is_over()) {
            true => Wake {
                spinners: true,
                caller: self.sleeping_caller.take(),
                new_helper: false,
            },
            false => Wake::default(),
        }
    }

    /// For a thread that has chosen its step. A helper that steps back calls its own successor.
    #[inline]
    pub(super) fn wake_helper(&mut self, wake: &mut Wake) {
        let unmapped = self.window.unmapped();
        let can_read = self.caller == Activity::MappingOrDelivering && self.can_read();
        if unmapped == 0 && !can_read || self.is_over() {
            return;
        }
        wake.spinners |= self.has_spinning_helper;
        let coming = self.called_helpers + usize::from(self.has_spinning_helper);
        wake.new_helper = self.called_helpers + self.present_helpers + 1 < self.threads
            && coming < unmapped.div_ceil(self.batch) + usize::from(can_read);
        self.called_helpers += usize::from(wake.new_helper);
    }

    #[inline]
    fn is_over(&self) -> bool {
        let has_failed = self.error.is_some() || self.has_panicked;
        has_failed || (matches!(self.source, Reader::Ended) && self.window.is_empty())
    }

    #[inline]
    fn can_read(&self) -> bool {
        matches!(self.source, Reader::Free(_)) && self.window.room() > 0
    }

    #[inline]
    fn take_source_if(&mut self, is_wanted: bool) -> Option<Box<I>> {
        if !is_wanted || !self.can_read() {
            return None;
        }
        match mem::replace(&mut self.source, Reader::Taken) {
            Reader::Free(source) => Some(source),
            Reader::Taken | Reader::Ended => unreachable!("the source was free"),
        }
    }

    #[inline]
    fn take_sink(&mut self) -> Option<Box<S>> {
        self.sink.take_if(|_| self.window.has_next_result())
    }
}
