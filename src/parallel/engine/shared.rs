//! A loop that its caller and the pool's workers run together.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, panic};

use crossbeam_utils::CachePadded;

use super::body::{Body, Combining, Cutoff, run_batch};
use super::crew::{Crew, End};
use super::history::{Backlog, Site};
use super::pace::{self, Pace};
use super::pacer::{Pacer, Plan};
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
        let batch_time = pace::batch_time::<B::State>();
        let shared = Shared {
            body,
            seats: Seats::new(items, participants, B::ORDER),
            pieces: &pieces,
            worked: &worked,
            fills_pool: participants == pool.size(),
            plan: Plan::new(
                span.length,
                expected,
                participants,
                batch_time,
                start.batch_limit,
            ),
        };
        let helpers = (expected.0 / WORK_PER_HELPER.0).min(participants as u64 - 1);
        let outcome = unwind::catch(|| {
            // Only what the items call counts.
            pool.was_called();
            let mut end = End::LeftEarly;
            // A caller that leaves early still does whatever the helpers leave in turn.
            while end == End::LeftEarly {
                let mut lead = |crew: &Crew<'_>| {
                    end = shared.lead(crew, state, 0..span.position, start.pace);
                };
                Crew::run(pool, helpers as usize, &|crew| shared.help(crew), &mut lead);
            }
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
    plan: Plan,
    /// Whether the loop has a seat for every worker of the pool.
    fills_pool: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It answers for all items.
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
    ) -> End {
        let seat = self.seats.occupy().expect("no helper has been called");
        let end = self.take_part(crew, seat, Role::Caller, Piece { state, positions }, pace);
        if end == End::LeftEarly {
            crew.want(self.seats.participants());
            crew.call_helper();
        }
        end
    }

    fn help(&self, crew: &Crew<'_>) -> End {
        let role = match self.seats.has_this_thread() {
            true => Role::NestedHelper,
            false => Role::Helper,
        };
        self.seats.occupy().map_or(End::NoItemsLeft, |seat| {
            let (state, positions) = (&mut None, 0..0);
            self.take_part(crew, seat, role, Piece { state, positions }, Pace::START)
        })
    }

    #[inline(never)]
    fn take_part(
        &self,
        crew: &Crew<'_>,
        mut seat: Occupant<'_, P>,
        role: Role,
        mut piece: Piece<'_, B::State>,
        pace: Pace,
    ) -> End {
        let cutoff = &self.seats.cutoff;
        let stop_on_panic = StopOnPanic(cutoff);
        let (mut pacer, mut is_first_batch) = (Pacer::new(self.plan, pace), true);
        let backlog = Backlog::save();
        let end = loop {
            let own = seat.next_batch(|left| pacer.batch(left));
            let Some(batch) = own.or_else(|| seat.steal(pacer.next_claim())) else {
                break End::NoItemsLeft;
            };
            backlog.set(self.fills_pool && seat.length() > 1);
            match mem::take(&mut is_first_batch) {
                true => crew.call_helpers(),
                false => crew.call_missing_helper(),
            }
            let (span, items, mut ready) = (batch.span(), batch.into_items(), Ticks::ZERO);
            if span.position != piece.positions.end {
                self.end_piece(&mut piece);
                piece.positions.start = span.position;
            }
            piece.positions.end = span.end();

            run_batch(
                self.body,
                piece.state,
                items,
                span,
                cutoff,
                Some(&mut ready),
            );
            crew.abort_if_forked();
            pacer.batch_ended(span.length, ready, Ticks::now());
            if pacer.is_overdue() {
                crew.want(self.seats.participants() - 1);
            }
            // Only after a batch, since a stalled group starts a helper beyond its share.
            let leaves = match role {
                Role::Caller => crew.is_better_without_caller(),
                Role::Helper => scheduler::is_beyond_share(),
                Role::NestedHelper => true,
            };
            if leaves {
                break End::LeftEarly;
            }
            scheduler::yield_to_urgent_groups();
            pacer.resume();
        };
        drop(backlog);
        self.end_piece(&mut piece);
        if B::COMBINING == Combining::Costly {
            (self.pieces).combine_neighbours(|left, right| self.body.combine(left, right));
        }
        self.worked.fetch_add(pacer.worked().0, Relaxed);
        mem::forget(stop_on_panic);
        end
    }

    /// Never inlined, so that its copies of the state are not on the stack while items run.
    #[inline(never)]
    fn end_piece(&self, piece: &mut Piece<'_, B::State>) {
        let Some(state) = piece.state.take() else {
            return;
        };
        let output = self.body.finish(state);
        if B::COMBINING != Combining::Needless {
            self.pieces.add(piece.positions.clone(), output);
        }
        if B::COMBINING == Combining::Cheap {
            (self.pieces).combine_neighbours(|left, right| self.body.combine(left, right));
        }
    }
}
