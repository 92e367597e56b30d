//! The one way in which a loop runs. It starts on its caller alone, and is [shared](shared) if it is long.

mod body;
pub(super) mod crew;
mod history;
mod pace;
mod pacer;
mod pieces;
pub(crate) mod remainder;
pub(crate) mod seats;
mod shared;

use std::panic::Location;

pub(crate) use self::body::{Batch, Body, Combining, Order, Span};
use self::body::{Cutoff, run_batch};
use self::history::Site;
use self::pace::Pace;
use self::remainder::Remainder;
use self::shared::Start;
use super::Source;
use crate::parallel::scheduler;
use crate::parallel::ticks::Ticks;
use crate::process::Process;
use crate::unwind;

/// Runs `body` over `source`. `None` if that is empty.
#[inline]
#[track_caller]
pub(super) fn run<S: Source, B: Body<S::Item>>(source: S, body: B) -> Option<B::Output> {
    let batch_limit = source.batch_limit();
    let items = Remainder::whole(source.divide_at(0).1)?;
    let code: fn(_, _, _, _) -> _ = run_here::<S::Part, B>;
    let site = Site::new(Location::caller(), code as usize);
    let body = &body;
    if scheduler::lacks_stack() {
        return scheduler::hand_over(move || run_here(items, body, site, batch_limit));
    }
    run_here(items, body, site, batch_limit)
}

#[inline]
fn run_here<P, B>(
    mut items: Remainder<P>,
    body: &B,
    site: Site,
    batch_limit: Option<usize>,
) -> Option<B::Output>
where
    P: Source<Part = P> + Send,
    B: Body<P::Item>,
{
    let (process, length, began) = (Process::current(), items.length(), Ticks::now());
    let worth_sharing = history::worth_sharing(began);
    let expected = site.expected(length).filter(|_| batch_limit.is_none());
    let mut start = Start {
        site,
        batch_limit,
        expected,
        pace: Pace::START,
        worked: Ticks::ZERO,
    };
    let mut state = None;
    if length > 1 && expected.is_none_or(|expected| expected >= worth_sharing) {
        return shared::run(items, body, &mut state, start);
    }

    let (cutoff, mut batch_began) = (Cutoff::new(), began);
    loop {
        let (batch, rest) = items.split(start.pace.items());
        let count = batch.length();
        let span = batch.span();
        run_batch(body, &mut state, batch.into_items(), span, &cutoff, None);
        abort_if_forked(process);
        let now = Ticks::now();
        start.worked = now - began;
        let Some(rest) = rest.filter(|rest| cutoff.wants(rest.position())) else {
            site.ended_alone(length, start.worked, now);
            return state.map(|state| body.finish(state));
        };
        start.pace = Pace::after(count, now - batch_began, pace::batch_time::<B::State>());
        (items, batch_began) = (rest, now);
        if start.worked >= worth_sharing && items.length() > 1 {
            start.expected = history::rest_if_long(start.worked, length, items.length());
            if start.expected.is_some() {
                return shared::run(items, body, &mut state, start);
            }
        }
    }
}

/// A child has copies of the other items, and none of the threads that the loop would wait for.
#[inline]
fn abort_if_forked(process: Process) {
    if !process.is_current() {
        unwind::abort("the child of a fork() inside a loop's item returned to the loop");
    }
}
