//! Where the items of a shared loop wait. Each participant has a seat, takes batches from the front of the
//! remainder there, and splits another seat's when its own is empty.
//!
//! Every item that has not started is in some seat, and moves only while both seats are locked. So once a
//! participant has found all seats empty, they stay so, and it may leave.

use std::iter;

use crossbeam_utils::CachePadded;

use super::body::{Cutoff, Order, Span};
use super::remainder::Remainder;
use crate::parallel::Source;
use crate::parallel::thread_mark::ThreadMark;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU64, AtomicUsize};
use crate::sync::{Mutex, MutexGuard};

const NOBODY: usize = 0;

struct Seat<P> {
    remainder: Mutex<Option<Remainder<P>>>,
    /// The remainder's span, for those who choose whom to steal from. Written under the lock.
    position: AtomicU64,
    length: AtomicUsize,
    /// The mark of the thread that has taken the seat, or `NOBODY`.
    occupant: AtomicUsize,
}

type Locked<'a, P> = MutexGuard<'a, Option<Remainder<P>>>;

impl<P> Seat<P> {
    fn new(remainder: Option<Remainder<P>>) -> Self {
        let span = remainder.as_ref().map(Remainder::span);
        Self {
            remainder: Mutex::new(remainder),
            position: AtomicU64::new(span.map_or(0, |span| span.position)),
            length: AtomicUsize::new(span.map_or(0, |span| span.length)),
            occupant: AtomicUsize::new(NOBODY),
        }
    }

    /// The seat must be empty.
    #[inline]
    fn put(&self, locked: &mut Locked<'_, P>, remainder: Option<Remainder<P>>) {
        if let Some(remainder) = &remainder {
            self.position.store(remainder.position(), Relaxed);
        }
        // Pairs with `span`: whoever sees that items have left this seat also sees their move counted.
        (self.length).store(remainder.as_ref().map_or(0, Remainder::length), Release);
        **locked = remainder;
    }

    /// Drops any items, once the seat is unlocked.
    fn clear(&self, mut locked: Locked<'_, P>) {
        let unwanted = locked.take();
        self.put(&mut locked, None);
        drop(locked);
        drop(unwanted);
    }

    /// `None` if the seat is empty. The position is only a hint.
    #[inline]
    fn span(&self) -> Option<Span> {
        // Pairs with `put`.
        let (length, position) = (self.length.load(Acquire), self.position.load(Relaxed));
        (length > 0).then_some(Span { position, length })
    }
}

pub(crate) struct Seats<P> {
    /// The caller's first. In a search, one more that nobody occupies comes last: the unclaimed items.
    seats: Box<[CachePadded<Seat<P>>]>,
    order: Order,
    pub(super) cutoff: Cutoff,
    /// How often items have moved between seats. It is written once a piece, not once a batch.
    moves: CachePadded<AtomicUsize>,
}

/// A participant's claim on a seat. What it leaves there is for the others to steal.
pub(crate) struct Occupant<'a, P> {
    seats: &'a Seats<P>,
    index: usize,
    /// The position of the last items that it has taken from a search's unclaimed ones.
    furthest: u64,
}

impl<P> Seats<P> {
    pub(crate) fn new(items: Remainder<P>, participants: usize, order: Order) -> Self {
        let (count, first_holder) = match order {
            Order::Any => (participants, 0),
            Order::FromFront => (participants + 1, participants),
        };
        let mut items = Some(items);
        let seat = |index| CachePadded::new(Seat::new(items.take_if(|_| index == first_holder)));
        Self {
            seats: (0..count).map(seat).collect(),
            order,
            cutoff: Cutoff::new(),
            moves: CachePadded::new(AtomicUsize::new(0)),
        }
    }

    pub(crate) fn participants(&self) -> usize {
        self.seats.len() - usize::from(self.order == Order::FromFront)
    }

    /// Whether this thread takes part already, further up its stack.
    pub(crate) fn has_this_thread(&self) -> bool {
        let thread = ThreadMark::current().0;
        (self.seats.iter()).any(|seat| seat.occupant.load(Relaxed) == thread)
    }

    /// Takes the first free seat.
    pub(crate) fn occupy(&self) -> Option<Occupant<'_, P>> {
        let thread = ThreadMark::current().0;
        // The seat's lock orders what its occupants do.
        let take = |seat: &CachePadded<Seat<P>>| {
            seat.occupant.load(Relaxed) == NOBODY
                && (seat
                    .occupant
                    .compare_exchange(NOBODY, thread, Relaxed, Relaxed))
                .is_ok()
        };
        Some(Occupant {
            seats: self,
            index: self.seats[..self.participants()].iter().position(take)?,
            furthest: 0,
        })
    }
}

impl<P> Drop for Occupant<'_, P> {
    fn drop(&mut self) {
        self.seat().occupant.store(NOBODY, Relaxed);
    }
}

impl<'a, P> Occupant<'a, P> {
    #[inline]
    fn seat(&self) -> &'a Seat<P> {
        &self.seats.seats[self.index]
    }

    /// About how many items wait in this seat.
    #[inline]
    pub(crate) fn length(&self) -> usize {
        self.seat().length.load(Relaxed)
    }

    /// The seat to steal from. `None` if no items are left.
    fn victim(&self) -> Option<usize> {
        let Seats { seats, moves, .. } = self.seats;
        loop {
            // Pairs with the count in `steal_from`, to see the items in the thief's seat.
            let moves_before = moves.load(Acquire);
            let candidates = iter::zip(0.., seats)
                .filter(|&(index, _)| index != self.index)
                .filter_map(|(index, seat)| Some((index, seat.span()?)));
            let best = match self.seats.order {
                Order::Any => candidates.max_by_key(|(_, span)| span.length),
                // Items that this participant has overtaken are slow, and go before the unclaimed ones.
                Order::FromFront => candidates.min_by_key(|&(index, span)| {
                    let may_wait = span.position >= self.furthest && !self.is_unclaimed(index);
                    (may_wait, span.position)
                }),
            };
            // Items may have moved from a seat that the scan had yet to reach to one that it had passed.
            if best.is_some() || moves.load(Relaxed) == moves_before {
                return best.map(|(index, _)| index);
            }
        }
    }

    fn is_unclaimed(&self, index: usize) -> bool {
        index == self.seats.participants()
    }
}

impl<P: Source<Part = P>> Occupant<'_, P> {
    /// The first items of this seat: as many as `size` says for its length, which must not be 0. `None` leaves
    /// the seat empty.
    #[inline]
    pub(crate) fn next_batch(&self, size: impl FnOnce(usize) -> usize) -> Option<Remainder<P>> {
        let seat = self.seat();
        let mut locked = seat.remainder.lock();
        let Some(items) = locked.take_if(|items| self.seats.cutoff.wants(items.position())) else {
            seat.clear(locked);
            return None;
        };
        let count = size(items.length());
        let (batch, rest) = items.split(count);
        seat.put(&mut locked, rest);
        Some(batch)
    }

    /// Fills this seat, which must be empty, and returns the first of its new items. It takes up to `claim` of
    /// a search's unclaimed items. `None` if no items are left.
    pub(crate) fn steal(&mut self, claim: usize) -> Option<Remainder<P>> {
        loop {
            if let first @ Some(_) = self.steal_from(self.victim()?, claim) {
                return first;
            }
        }
    }

    fn steal_from(&mut self, index: usize, claim: usize) -> Option<Remainder<P>> {
        let (seats, own) = (self.seats, self.seat());
        let victim = &seats.seats[index];
        // Seats are locked in the order of their indices.
        let (mut theirs, mut ours);
        if index < self.index {
            (theirs, ours) = (victim.remainder.lock(), own.remainder.lock());
        } else {
            (ours, theirs) = (own.remainder.lock(), victim.remainder.lock());
        }
        let Some(items) = theirs.take_if(|items| seats.cutoff.wants(items.position())) else {
            drop(ours);
            victim.clear(theirs);
            return None;
        };
        let (stolen, left) = if self.is_unclaimed(index) {
            // So the items that run beyond a match are at most half as many as those before it.
            let allowed = items.position() / (2 * seats.participants() as u64);
            self.furthest = items.position();
            items.split((claim as u64).min(allowed).max(1) as usize)
        } else if items.length() == 1 {
            (items, None)
        } else {
            let half = items.span().round_half();
            match items.split(half) {
                (front, Some(back)) => (back, Some(front)),
                (all, None) => (all, None),
            }
        };
        let (first, rest) = stolen.split(1);
        if rest.is_some() {
            own.put(&mut ours, rest);
            // Pairs with the first load in `victim`.
            seats.moves.fetch_add(1, Release);
        }
        victim.put(&mut theirs, left);
        Some(first)
    }
}
