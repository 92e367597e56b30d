//! How one participant of a shared loop sizes its batches, and its claims in a search.

use std::mem;

use super::pace::Pace;
use crate::parallel::ticks::Ticks;

/// A batch is at most this fraction of its seat's remainder, since the cost may lie at the end.
const LEAST_BATCHES: usize = 4;
/// A loop that may be long has up to so many batches for each participant even where its items are cheap, since
/// its cost may lie in a short stretch anywhere.
const CAUTIOUS_BATCHES: u64 = 128;
/// A loop that should take less than this does not cut its last items finer than `FINEST_TAIL`.
const SHORT_LOOP: Ticks = Ticks::micros(100);
const FINEST_TAIL: Ticks = Ticks::micros(1);
/// A batch takes at least so many times as long as the source took to set it up.
const WORK_PER_SETUP: u64 = 8;
/// In a search, a participant claims the items for at least so many batches at a time. With more
/// participants it claims more, so that the lock on the unclaimed items does not get busier.
const BATCHES_PER_CLAIM: usize = 16;

/// What the participants of one loop size their batches by.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    batch_time: Ticks,
    claim_time: Ticks,
    batch_limit: usize,
    /// How long the loop should take one thread.
    expected: Ticks,
    /// Batches are sized as if each item took at least so many ticks.
    least_item_cost: f32,
    /// So many items may go in one batch, however few are left. Never 0.
    tail: usize,
}

impl Plan {
    pub(super) fn new(
        length: usize,
        expected: Ticks,
        participants: usize,
        batch_time: Ticks,
        batch_limit: Option<usize>,
    ) -> Self {
        let cautious = batch_time.0 * CAUTIOUS_BATCHES * participants as u64;
        let item_cost = expected.0.min(cautious) as f32 / length as f32;
        let tail = match expected < SHORT_LOOP {
            true => (FINEST_TAIL.0 as f32 / item_cost) as usize,
            false => 1,
        };
        Self {
            batch_time,
            claim_time: Ticks(batch_time.0 * participants.max(BATCHES_PER_CLAIM) as u64),
            batch_limit: batch_limit.unwrap_or(usize::MAX),
            expected,
            least_item_cost: item_cost,
            tail: tail.max(1),
        }
    }
}

/// Some items, and how long they took.
#[derive(Default)]
struct Tally {
    items: usize,
    time: Ticks,
}

pub(super) struct Pacer {
    plan: Plan,
    pace: Pace,
    worked: Ticks,
    since_claim: Tally,
    /// When the last batch ended, unless a steal has come since.
    last_ended: Option<Ticks>,
    last_setup: Ticks,
}

impl Pacer {
    pub(super) fn new(plan: Plan, pace: Pace) -> Self {
        Self {
            plan,
            pace,
            worked: Ticks::ZERO,
            since_claim: Tally::default(),
            last_ended: None,
            last_setup: Ticks::ZERO,
        }
    }

    /// The time spent in items.
    pub(super) fn worked(&self) -> Ticks {
        self.worked
    }

    /// Whether this participant alone has worked longer than the whole loop should take.
    #[inline]
    pub(super) fn is_overdue(&self) -> bool {
        self.worked > self.plan.expected
    }

    /// The size of the next batch, from a seat that has so many items `left`. Never 0.
    #[inline]
    pub(super) fn batch(&self, left: usize) -> usize {
        let tail = if self.is_overdue() { 1 } else { self.plan.tail };
        let most = self.pace.items().min(self.plan.batch_limit);
        most.min(tail.max(left / LEAST_BATCHES))
    }

    /// For a participant that is about to steal: how many of a search's unclaimed items to take.
    pub(super) fn next_claim(&mut self) -> usize {
        let Tally { items, time } = mem::take(&mut self.since_claim);
        self.last_ended = None;
        Pace::after(items.max(1), time, self.plan.claim_time).items()
    }

    /// Takes in a batch of `count` items, which were `ready` to run at one time and had `ended` at another.
    #[inline]
    pub(super) fn batch_ended(&mut self, count: usize, ready: Ticks, ended: Ticks) {
        let setup = (self.last_ended.replace(ended)).map_or(Ticks::ZERO, |last| ready - last);
        // Only a set-up that was slow twice in a row counts. Once, it is a wake-up or a stall.
        let usual_setup = setup.min(mem::replace(&mut self.last_setup, setup));
        let target =
            (self.plan.batch_time).max(Ticks(usual_setup.0.saturating_mul(WORK_PER_SETUP)));
        let time = ended - ready;
        let least_time = Ticks((self.plan.least_item_cost * count as f32) as u64);
        self.pace = Pace::after(count, time.max(least_time), target);
        self.worked = self.worked + time;
        self.since_claim.items = self.since_claim.items.saturating_add(count);
        self.since_claim.time = self.since_claim.time + time;
    }

    /// Follows a possible yield, which must not count as a second slow set-up.
    #[inline]
    pub(super) fn resume(&mut self) {
        if self.last_setup.0 > self.plan.batch_time.0 / WORK_PER_SETUP {
            self.last_ended = Some(Ticks::now());
        }
    }
}
