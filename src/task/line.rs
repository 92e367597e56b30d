//! What a bounded queue keeps under its lock: the submitters that wait for room, and its tasks' deadlines.
//!
//! A task that has expired gives up its place when a submitter needs it. So that a waiting submitter notices, one of
//! them is the **timekeeper**, which wakes at the first deadline.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

use super::{Expired, Home, Ticket};
use crate::clock::Deadline;

/// So few deadlines are not worth a sweep.
const FEW: usize = 16;

/// A submitter's place in line.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(u64);

/// A task's deadline, with a number that tells equal deadlines apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Expiry {
    pub(super) deadline: Deadline,
    pub(super) serial: usize,
}

#[derive(Clone, Copy)]
struct Timekeeper {
    turn: Turn,
    wakes_at: Deadline,
}

/// No method runs user code.
#[derive(Default)]
pub(crate) struct Line {
    waiters: BTreeMap<Turn, Waker>,
    last_turn: Turn,
    timekeeper: Option<Timekeeper>,
    /// The pool's own workers that wait without a time-out.
    pub(super) stalled: usize,
    /// Tasks that have left the queue stay until a sweep, so that leaving costs nothing.
    expiries: BTreeMap<Expiry, Ticket>,
    serial: usize,
    /// How many deadlines the last sweep left.
    swept_len: usize,
}

impl Line {
    /// Notes the deadline of a task that has just been queued.
    pub(crate) fn add_deadline(&mut self, ticket: Ticket) {
        if self.expiries.len() > 2 * self.swept_len + FEW {
            self.expiries.retain(|_, ticket| ticket.is_listed());
            self.swept_len = self.expiries.len();
        }
        self.serial = self.serial.wrapping_add(1);
        let (deadline, serial) = (ticket.deadline(), self.serial);
        self.expiries.insert(Expiry { deadline, serial }, ticket);
    }

    /// Makes tombstones of the tasks that are late. The caller frees their places, and drops them after it unlocks.
    pub(crate) fn expire(&mut self, home: &dyn Home) -> Vec<Expired> {
        let mut expired = Vec::new();
        let is_late = |expiry: &Expiry| expiry.deadline.has_passed();
        while let Some(first) = (self.expiries.first_entry()).filter(|first| is_late(first.key())) {
            expired.extend(first.remove().expire(home));
        }
        expired
    }

    fn first_deadline(&mut self) -> Deadline {
        while let Some(first) = self.expiries.first_entry() {
            if first.get().is_listed() {
                return first.key().deadline;
            }
            first.remove();
        }
        Deadline::Never
    }

    pub(super) fn draw_turn(&mut self) -> Turn {
        self.last_turn.0 += 1;
        self.last_turn
    }

    /// Exchanges `waker` with the one that the turn had. Returns when the submitter must try again unprompted.
    pub(super) fn enlist(&mut self, turn: Turn, waker: &mut Option<Waker>) -> Deadline {
        *waker = (waker.take()).and_then(|waker| self.waiters.insert(turn, waker));
        if self.timekeeper.is_some_and(|keeper| keeper.turn != turn) {
            return Deadline::Never;
        }
        let wakes_at = self.first_deadline();
        self.timekeeper = Some(Timekeeper { turn, wakes_at });
        wakes_at
    }

    pub(super) fn leave(&mut self, turn: Turn) -> Option<Waker> {
        self.timekeeper.take_if(|keeper| keeper.turn == turn);
        self.waiters.remove(&turn)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    /// The submitter to wake after a change: the first, if there is room, or if nobody wakes at the first deadline.
    /// One is enough, since whatever that submitter then does is another change.
    pub(crate) fn next_to_wake(&mut self, has_room: bool) -> Option<Waker> {
        let (&turn, _) = self.waiters.first_key_value()?;
        let wakes_at = self.first_deadline();
        if wakes_at < (self.timekeeper).map_or(Deadline::Never, |keeper| keeper.wakes_at) {
            self.timekeeper = Some(Timekeeper { turn, wakes_at });
        } else if !has_room {
            return None;
        }
        self.waiters.remove(&turn)
    }

    /// For a pool that is shut down.
    pub(crate) fn take_waiters(&mut self) -> impl Iterator<Item = Waker> + use<> {
        mem::take(&mut self.waiters).into_values()
    }
}
