//! The pool's state in brief, for those who must not pay for its lock.

use std::mem;
use std::sync::atomic::{AtomicBool as HintFlag, AtomicUsize as Hint};

use super::slot_state::Count;
use super::{PoolState, Taker};
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU64, fence};

/// A guest waits for a searcher to park or to find a job.
const SLOT_WANTED: u64 = 4;
const SEARCHERS: u64 = (1 << 24) - 1;

impl Taker {
    fn wakeable_bit(self) -> u64 {
        1 << self as u32
    }

    /// Where the word counts the searchers that may take such a job.
    fn shift(self) -> u32 {
        8 + 24 * self as u32
    }

    /// What such a searcher adds to the word.
    fn searcher(self) -> u64 {
        1 << self.shift() | 1 << Self::Any.shift()
    }
}

#[derive(Default)]
pub(super) struct IdleState {
    /// For each kind of taker, the number of searchers and whether another could be woken. They share a word so
    /// that all changes to them have one order. The fences around the word do the rest, so accesses are relaxed.
    word: AtomicU64,
    /// How many workers could be woken or started. This and the next four only guide heuristics.
    pub(super) wakeable: Hint,
    pub(super) running: Hint,
    pub(super) is_staffed: HintFlag,
    pub(super) is_share_full: HintFlag,
    pub(super) is_beyond_share: HintFlag,
    /// Whether some worker should stop taking jobs.
    surplus: AtomicBool,
    /// Whether a thread that failed to start has left work with no worker. Changed under the lock.
    pub(super) unstaffed: AtomicBool,
}

impl IdleState {
    /// Follows a change of the state, under its lock. Writes only what has changed, since every job reads this.
    pub(super) fn follow(&self, state: &mut PoolState) {
        let bit = |taker: Taker| u64::from(state.can_wake(taker)) * taker.wakeable_bit();
        let bits = Taker::ALL.map(bit).iter().sum::<u64>();
        let changed = bits ^ mem::replace(&mut state.wakeable_bits, bits);
        if changed != 0 {
            self.word.fetch_xor(changed, Relaxed);
        }
        macro_rules! set {
            ($($field:ident = $value:expr),+) => {$(
                if self.$field.load(Relaxed) != $value {
                    self.$field.store($value, Relaxed);
                }
            )+};
        }
        set!(wakeable = state.wakeable(), surplus = state.has_surplus());
        set!(running = state.count(Count::Running) + state.count(Count::Adopted));
        set!(is_share_full = !state.has_room());
        set!(is_beyond_share = state.is_beyond_share());
        set!(is_staffed = state.is_staffed());
    }

    #[inline]
    pub(super) fn has_surplus(&self) -> bool {
        self.surplus.load(Relaxed)
    }

    #[inline]
    pub(super) fn can_wake(&self, taker: Taker) -> bool {
        self.word.load(Relaxed) & taker.wakeable_bit() != 0
    }

    #[inline]
    pub(super) fn searchers(&self, taker: Taker) -> usize {
        (self.word.load(Relaxed) >> taker.shift() & SEARCHERS) as usize
    }

    /// Whether no such taker is searching, though one could be.
    #[inline]
    pub(super) fn lacks_searcher(&self, taker: Taker) -> bool {
        let mask = SEARCHERS << taker.shift() | taker.wakeable_bit();
        self.word.load(Relaxed) & mask == taker.wakeable_bit()
    }

    pub(super) fn add_searcher(&self, taker: Taker) {
        self.word.fetch_add(taker.searcher(), Relaxed);
    }

    /// The caller must then look for work again if a searcher is lacking, and wake the observers if a slot is wanted.
    /// Says whether either may be so.
    pub(super) fn remove_searcher(&self, taker: Taker) -> bool {
        let word = self.word.fetch_sub(taker.searcher(), Relaxed);
        word & (Taker::Any.wakeable_bit() | SLOT_WANTED) != 0
    }

    #[inline]
    pub(super) fn is_slot_wanted(&self) -> bool {
        self.word.load(Relaxed) & SLOT_WANTED != 0
    }

    /// Under the lock. A searcher that is still counted after the bit was set sees the bit when it stops.
    pub(super) fn set_slot_wanted(&self, is_wanted: bool) {
        if is_wanted != self.is_slot_wanted() {
            self.word.fetch_xor(SLOT_WANTED, Relaxed);
        }
    }

    /// Between publishing work and reading the word. Pairs with `before_look`: either the producer sees that
    /// a searcher is lacking, or whoever caused the lack sees the work.
    #[inline]
    pub(super) fn after_publish() {
        fence(SeqCst);
    }

    /// Between changing the word and looking for work. Pairs with `after_publish`.
    pub(super) fn before_look() {
        fence(SeqCst);
    }
}
