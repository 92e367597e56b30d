//! Jobs run on their thread's real stack. So an overflow is reported as anywhere, and code that knows the
//! thread's bounds is right about them. An overflow kills the process, so each case has its own.

use std::hint::black_box;
use std::process;

use crate::common::*;

/// More than half of the nominal stack.
const PAST_HALF: usize = 1100 << 10;

/// std says "has overflowed its stack", and a sanitizer "stack-overflow".
fn overflows(body: impl FnOnce()) {
    Child::new().aborts().prints("overflow").run(body);
}

/// Ends the process quietly once the recursion holds far more memory than its threads' stacks can.
fn run_away(nest: &(dyn Fn(&(dyn Fn() + Sync)) + Sync), bytes: usize) {
    const FRAME: usize = 16 << 10;
    if bytes > 128 << 20 {
        process::exit(1);
    }
    under_frame::<FRAME, _>(|| nest(&|| run_away(nest, bytes + FRAME)));
}

#[test]
fn an_endless_recursion_through_waits_overflows() {
    for flavor in Flavor::ALL {
        for (nest, workers) in NESTS.into_iter().zip([1, 2].into_iter().cycle()) {
            overflows(|| {
                let home = flavor.with_workers(MODES[0], workers);
                home.install(|| run_away(&nest, 0));
            });
        }
        overflows(|| {
            let [a, b] = [(); 2].map(|()| flavor.with_workers(MODES[0], 1));
            run_away(&|f| a.install(|| b.install(f)), 0);
        });
    }
}

#[test]
fn an_overflow_in_a_nested_job_is_reported() {
    fn recurse() {
        if black_box(true) {
            under_frame::<1024, _>(recurse);
        }
    }
    for nest in NESTS {
        overflows(|| {
            pool(MODES[0], 1).install(|| under_frame::<PAST_HALF, _>(|| nest(&recurse)));
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_nested_job_lies_within_its_thread_s_bounds() {
    on_every_flavor(&[1], |home| {
        let room = || stacker::remaining_stack().unwrap();
        let nest_past_half = |nest: Nest| {
            let at_the_top = room();
            let check = || {
                let used = at_the_top.checked_sub(room());
                assert!(used.is_some_and(|used| used < PAST_HALF + (256 << 10)));
            };
            under_frame::<PAST_HALF, _>(|| nest(&check));
        };
        home.install(|| NESTS.into_iter().for_each(nest_past_half));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_recursion_that_stacker_guards_never_overflows_in_a_nested_job() {
    /// Deeper than any stack that a pool gives its threads.
    fn descend(levels: usize) {
        if levels > 0 {
            let level = || under_frame::<{ 16 << 10 }, _>(|| descend(levels - 1));
            stacker::maybe_grow(128 << 10, 1 << 20, level);
        }
    }
    for flavor in Flavor::ALL {
        in_child(|| {
            // Freeing this leaves a gap in the address space above the worker's stack.
            let input = black_box(Vec::<u8>::with_capacity(64 << 20));
            let home = flavor.with_workers(MODES[0], 1);
            home.install(stacker::remaining_stack);
            drop(input);
            for nest in NESTS {
                home.install(|| under_frame::<PAST_HALF, _>(|| nest(&|| descend(1200))));
            }
        });
    }
}
