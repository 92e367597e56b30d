//! A loop that its caller and the pool's workers run together.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, panic};

use crossbeam_utils::CachePadded;

use super::body::{Body, Cutoff, run_batch};
use super::crew::Crew;
use super::history::Site;
use super::pace::{self, Pace};
use super::pieces::Pieces;
use super::remainder::Remainder;
use super::seats::{Occupant, Seats};
use crate::parallel::Source;
use crate::parallel::scheduler::{self, LoopPool};
use crate::parallel::ticks::Ticks;
use crate::sync::atomic64::AtomicU64;
use crate::unwind;

/// A loop calls one helper for each such span of the work that it expects.
const WORK_PER_HELPER: Ticks = Ticks::micros(5);
/// In a search, a participant claims the items for at least so many batches at a time. With more
/// participants it claims more, so that the lock on the unclaimed items does not get busier.
const BATCHES_PER_CLAIM: usize = 16;
/// A loop that may be long has up to so many batches for each participant even where its items are cheap, since
/// its cost may lie in a short stretch anywhere.
const CAUTIOUS_BATCHES: u64 = 128;
/// A batch takes at least so many times as long as the source took to set it up.
const WORK_PER_SETUP: u64 = 8;

/// How far the caller has come when it shares a loop.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) site: Site,
    pub(super) batch_limit: Option<usize>,
    /// How long the items that are left should take one thread, if that is known.
    pub(super) expected: Option<Ticks>,
    pub(super) pace: Pace,
    pub(super) worked: Ticks,
}

/// Runs `items`. `state` is that of the piece before them, if they are not the whole loop.
#[inline(never)]
pub(super) fn run<P, B>(
    items: Remainder<P>,
    body: &B,
    state: &mut Option<B::State>,
    start: Start,
) -> Option<B::Output>
where
    P: Source<Part = P> + Send,
    B: Body<P::Item>,
{
    let span = items.span();
    let pieces = CachePadded::new(Pieces::new());
    let worked = CachePadded::new(AtomicU64::new(start.worked.0));
    let outcome = LoopPool::enter(|pool| {
        let participants = pool.size().min(span.length);
        let expected = start.expected.unwrap_or(Ticks(u64::MAX));
        let cautious = pace::batch_time::<B::State>().0 * CAUTIOUS_BATCHES * participants as u64;
        let shared = Shared {
            body,
            seats: Seats::new(items, participants, B::ORDER),
            pieces: &pieces,
            worked: &worked,
            batch_limit: start.batch_limit.unwrap_or(usize::MAX),
            expected,
            least_item_cost: expected.0.min(cautious) as f32 / span.length as f32,
        };
        let helpers = (expected.0 / WORK_PER_HELPER.0).min(participants as u64 - 1);
        let mut lead = |crew: &Crew<'_>| shared.lead(crew, state, 0..span.position, start.pace);
        let outcome = unwind::catch(|| {
            Crew::run(pool, helpers as usize, &|crew| shared.help(crew), &mut lead);
        });
        // The skipped items go here, where a destructor that panics meets no unwinding.
        let dropped = unwind::catch(|| drop(shared));
        outcome.and(dropped)
    });
    if let Err(payload) = outcome {
        unwind::discard(pieces);
        panic::resume_unwind(payload);
    }
    let length = usize::try_from(span.end()).unwrap_or(usize::MAX);
    start.site.ended_shared(length, Ticks(worked.load(Relaxed)));
    pieces.total(|left, right| body.combine(left, right))
}

struct Shared<'a, P, B, Output> {
    body: &'a B,
    seats: Seats<P>,
    pieces: &'a Pieces<Output>,
    /// The ticks that the participants have spent in items. Each adds its own as it leaves.
    worked: &'a AtomicU64,
    batch_limit: usize,
    expected: Ticks,
    /// Batches are sized as if each item took at least so many ticks.
    least_item_cost: f32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It stays until no items are left.
    Caller,
    Helper,
    /// A helper that runs in a wait inside one of the loop's own items. It leaves after one batch, since it
    /// holds up that item, and has a seat that another thread could use.
    NestedHelper,
}

/// The items that a participant is running in a row.
struct Piece<'a, State> {
    /// `None` between pieces.
    state: &'a mut Option<State>,
    positions: Range<u64>,
}

/// Stops the other participants if this one unwinds.
struct StopOnPanic<'a>(&'a Cutoff);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        self.0.skip_from(0);
    }
}

impl<P, B> Shared<'_, P, B, B::Output>
where
    P: Source<Part = P> + Send,
    B: Body<P::Item>,
{
    fn lead(
        &self,
        crew: &Crew<'_>,
        state: &mut Option<B::State>,
        positions: Range<u64>,
        pace: Pace,
    ) {
        let seat = self.seats.occupy().expect("no helper has been called");
        self.take_part(crew, seat, Role::Caller, Piece { state, positions }, pace);
    }

    fn help(&self, crew: &Crew<'_>) {
        let role = match self.seats.has_this_thread() {
            true => Role::NestedHelper,
            false => Role::Helper,
        };
        if let Some(seat) = self.seats.occupy() {
            let (state, positions) = (&mut None, 0..0);
            self.take_part(crew, seat, role, Piece { state, positions }, Pace::START);
        }
    }

    #[inline(never)]
    fn take_part(
        &self,
        crew: &Crew<'_>,
        mut seat: Occupant<'_, P>,
        role: Role,
        mut piece: Piece<'_, B::State>,
        mut pace: Pace,
    ) {
        let (cutoff, participants) = (&self.seats.cutoff, self.seats.participants());
        let stop_on_panic = StopOnPanic(cutoff);
        let batch_time = pace::batch_time::<B::State>();
        let claim_time = Ticks(batch_time.0 * participants.max(BATCHES_PER_CLAIM) as u64);
        let (mut total, mut since_steal) = (Tally::default(), Tally::default());
        let (mut last_ended, mut last_setup) = (None, Ticks::ZERO);

        while role == Role::Caller || !scheduler::is_beyond_share() {
            let own = seat.next_batch(pace.items().min(self.batch_limit));
            let Some(batch) = own.or_else(|| {
                let claim = mem::take(&mut since_steal).pace_for(claim_time);
                seat.steal(claim.items())
            }) else {
                break;
            };
            if total.items == 0 {
                crew.call_helpers();
            } else {
                crew.call_missing_helper();
            }
            let span = batch.span();
            if span.position != piece.positions.end {
                self.end_piece(&mut piece);
                (piece.positions.start, last_ended) = (span.position, None);
            }
            piece.positions.end = span.end();

            let mut ready = Ticks::ZERO;
            let items = batch.into_items();
            run_batch(
                self.body,
                piece.state,
                items,
                span,
                cutoff,
                Some(&mut ready),
            );
            crew.abort_if_forked();
            let ended = Ticks::now();

            let time = ended - ready;
            let setup = last_ended.map_or(Ticks::ZERO, |last| ready - last);
            // Only a set-up that was slow twice in a row counts. Once, it is a wake-up or a stall.
            let usual_setup = setup.min(mem::replace(&mut last_setup, setup));
            let target = batch_time.max(Ticks(usual_setup.0.saturating_mul(WORK_PER_SETUP)));
            let least_time = Ticks((self.least_item_cost * span.length as f32) as u64);
            pace = Pace::after(span.length, time.max(least_time), target);
            total.add(span.length, time);
            since_steal.add(span.length, time);
            if total.time > self.expected {
                crew.want(participants - 1);
            }
            if role == Role::NestedHelper {
                break;
            }
            scheduler::yield_to_urgent_groups();
            last_ended = Some(Ticks::now());
        }
        self.end_piece(&mut piece);
        self.worked.fetch_add(total.time.0, Relaxed);
        mem::forget(stop_on_panic);
    }

    /// Never inlined, so that its copies of the state are not on the stack while items run.
    #[inline(never)]
    fn end_piece(&self, piece: &mut Piece<'_, B::State>) {
        let Some(state) = piece.state.take() else {
            return;
        };
        let output = self.body.finish(state);
        if B::COMBINES {
            let combine = |left, right| self.body.combine(left, right);
            self.pieces.add(piece.positions.clone(), output, combine);
        }
    }
}

/// Some items, and how long they took.
#[derive(Default)]
struct Tally {
    items: usize,
    time: Ticks,
}

impl Tally {
    #[inline]
    fn add(&mut self, items: usize, time: Ticks) {
        self.items = self.items.saturating_add(items);
        self.time = self.time + time;
    }

    fn pace_for(&self, target: Ticks) -> Pace {
        Pace::after(self.items.max(1), self.time, target)
    }
}
