//! A chain of joins takes linear time, because no link costs a walk over the older ones.
//!
//! Timing would measure the machine. So each case makes the older links' frames unreadable and goes on
//! forking below them, in a process of its own, which such a walk would kill.

use std::hint::black_box;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forkpool::{Executor, ThreadPool, join};

use crate::common::*;

const DEPTH: usize = 5000;
/// A multiple of every page size. At least this much stays readable at each end of a chain.
const MARGIN: usize = 64 << 10;

type Step<'a> = &'a (dyn Fn() + Sync);

fn chain(depth: usize, link: Step<'_>, end: Step<'_>, b: Step<'_>) {
    link();
    match depth {
        0 => end(),
        _ => _ = join(|| chain(depth - 1, link, end, b), b),
    }
}

#[inline(never)]
fn stack_position() -> usize {
    let local = 0_u8;
    ptr::from_ref(black_box(&local)).addr()
}

/// Runs `f` while this thread's stack is unreadable from here up to `top`, but for the margins.
fn with_sealed_stack(top: usize, f: impl FnOnce()) {
    let start = stack_position().next_multiple_of(MARGIN) + MARGIN;
    let end = top.next_multiple_of(MARGIN) - 2 * MARGIN;
    assert!(start < end, "the chain is too short to seal");
    let protect = |access| {
        // SAFETY: the range lies in this thread's stack, and any use of it ends the process.
        let status =
            unsafe { libc::mprotect(ptr::without_provenance_mut(start), end - start, access) };
        assert_eq!(status, 0);
    };
    protect(libc::PROT_NONE);
    f();
    protect(libc::PROT_READ | libc::PROT_WRITE);
}

fn on_deep_stacks(workers: usize, test: impl Fn(&ThreadPool)) {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            let builder = builder(mode, workers).stack_size(256 << 20);
            test(&builder.build().unwrap());
        });
    }
}

fn assert_no_walk(link: fn()) {
    on_deep_stacks(1, |pool| {
        let ran = AtomicUsize::new(0);
        let b = || _ = ran.fetch_add(1, Relaxed);
        pool.install(|| {
            let top = stack_position();
            let end = || with_sealed_stack(top, || chain(DEPTH, &link, &|| (), &b));
            chain(DEPTH, &link, &end, &b);
        });
        assert_eq!(ran.into_inner(), 2 * DEPTH);
    });
}

#[test]
fn a_join_leaves_older_links_alone() {
    assert_no_walk(|| ());
}

#[test]
fn publishing_leaves_published_links_alone() {
    assert_no_walk(|| forkpool::spawn(|| ()));
}

/// Forks a chain, lets the thief go, and calls `then` once that has run every link. The thief stays in
/// the last one until `hold` opens.
fn stolen_chain(thief: &Gate, hold: &Gate, then: Step<'_>) {
    let (left, all_ran) = (AtomicUsize::new(DEPTH), Gate::new());
    let b = || {
        if left.fetch_sub(1, Relaxed) == 1 {
            all_ran.open();
            hold.wait();
        }
    };
    let end = || {
        thief.open();
        all_ran.wait();
        then();
    };
    chain(DEPTH, &|| (), &end, &b);
}

#[test]
fn one_rescue_takes_a_whole_chain_and_leaves_older_links_alone() {
    on_deep_stacks(2, |pool| {
        behind_busy_workers(pool, |thief| {
            let (top, hold, before) = (stack_position(), Gate::new(), pool.stats().rescues);
            let count_rescues = || assert!(pool.stats().rescues - before <= 2);
            let second = || with_sealed_stack(top, || stolen_chain(&hold, &hold, &count_rescues));
            stolen_chain(thief, &hold, &second);
        });
    });
}
