//! When a loop is shared, and how large its batches are.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{pool, watchdog};
use crate::context::{Context, region};
use crate::parallel::ticks::Ticks;
use crate::parallel::{self, Source, max_batch};

const CHEAP: Ticks = Ticks(Ticks::micros(1).0 / 300);
const SLOW: Ticks = Ticks::micros(100_000);

/// A worker's loop is in a region exactly while it is shared.
fn is_shared() -> bool {
    Context::with_current(|context| context.region.is_some())
}

/// How many items ran before the loop was shared. Each `SITE` is a call site of its own.
fn items_run_alone<const SITE: usize>(items: impl Source<Item = usize>, cost: Ticks) -> usize {
    let alone = [const { AtomicUsize::new(0) }; SITE];
    parallel::for_each(items, |_| {
        cost.pass();
        alone[SITE - 1].fetch_add(usize::from(!is_shared()), Relaxed);
    });
    alone[SITE - 1].load(Relaxed)
}

fn on_pools(test: fn()) {
    watchdog(move || [2, 64].map(pool).iter().for_each(|pool| pool.install(test)));
}

#[test]
fn only_the_first_of_many_short_loops_is_shared() {
    watchdog(|| {
        let call = || items_run_alone::<1>(0..100, CHEAP);
        assert_eq!(pool(2).install(call), 0);
        for pool in [2, 64].map(pool) {
            (0..100).for_each(|_| assert_eq!(pool.install(call), 100));
        }
    });
}

#[test]
fn after_many_short_loops_a_long_one_runs_one_item_alone() {
    on_pools(|| {
        let call = |cost| items_run_alone::<2>(0..100, cost);
        (0..1000).for_each(|_| _ = call(CHEAP));
        assert_eq!([CHEAP, SLOW, SLOW].map(call), [100, 1, 0]);
    });
}

#[test]
fn long_loops_among_short_ones_are_shared_at_once() {
    on_pools(|| {
        let call = |cost| items_run_alone::<3>(0..2, cost);
        call(SLOW);
        for short_calls in [1, 1, 5, 100, 1] {
            (0..short_calls).for_each(|_| _ = call(CHEAP));
            assert_eq!(call(SLOW), 0);
        }
    });
}

#[test]
fn a_site_tells_its_long_loops_by_their_length() {
    on_pools(|| {
        let call = |length| items_run_alone::<4>(0..length, CHEAP);
        call(100);
        assert_eq!([100_000, 100, 100_000, 100].map(call), [0, 100, 0, 100]);
    });
}

#[test]
fn a_loop_of_middling_length_wakes_no_worker_unless_others_follow_it() {
    on_pools(|| {
        let call = |gap: Ticks| (gap.pass(), items_run_alone::<5>(0..10_000, CHEAP)).1;
        call(Ticks::ZERO);
        let gaps = [Ticks::micros(2000), Ticks::micros(10), Ticks::micros(2000)];
        assert_eq!(gaps.map(call), [10_000, 0, 10_000]);
    });
}

#[test]
fn an_inner_loop_of_middling_length_is_shared_only_near_the_end_of_the_outer() {
    watchdog(|| {
        let is_inner_shared = |_| {
            let depth = || Context::with_current(|context| region::depth(context.region));
            let outer_depth = depth();
            parallel::sum(0..10, |_| {
                (Ticks::micros(20).pass(), depth() - outer_depth).1
            }) > 0
        };
        let shared = pool(1).install(|| parallel::map(max_batch(0..6, 1), is_inner_shared));
        assert_eq!(shared, [true, false, false, false, true, true]);
    });
}

#[test]
fn max_batch_is_always_shared_at_once() {
    on_pools(|| {
        for _ in 0..10 {
            assert_eq!(items_run_alone::<6>(max_batch(0..2, 100), CHEAP), 0);
        }
    });
}

/// A range that notes its batches, and takes `setup` to begin each.
struct Noted<'a> {
    range: Range<usize>,
    batches: &'a Mutex<Vec<Range<usize>>>,
    setup: Ticks,
}

impl IntoIterator for Noted<'_> {
    type Item = usize;
    type IntoIter = Range<usize>;

    fn into_iter(self) -> Range<usize> {
        self.setup.pass();
        self.batches.lock().unwrap().push(self.range.clone());
        self.range
    }
}

impl Source for Noted<'_> {
    type Part = Self;

    fn length(&self) -> usize {
        self.range.len()
    }

    fn divide_at(self, index: usize) -> (Self, Self) {
        let parts = <[_; 2]>::from(self.range.clone().divide_at(index));
        parts.map(|range| Self { range, ..self }).into()
    }
}

/// The batches of a loop over `length` items.
fn batches(length: usize, setup: Ticks, run: impl FnOnce(Noted<'_>)) -> Vec<Range<usize>> {
    let (range, batches) = (0..length, Mutex::default());
    run(Noted {
        range,
        batches: &batches,
        setup,
    });
    batches.into_inner().unwrap()
}

fn longest(batches: &[Range<usize>]) -> usize {
    batches.iter().map(Range::len).max().unwrap()
}

#[test]
fn a_batch_takes_a_few_microseconds() {
    watchdog(|| {
        let pool = pool(1);
        for (cost, expected) in [(CHEAP, 1000..3000), (Ticks::micros(1), 3..10), (SLOW, 1..2)] {
            let run = |items: Noted<'_>| parallel::for_each(items, |_| cost.pass());
            let batches = pool.install(|| batches(300_000, Ticks::ZERO, run));
            assert_eq!(batches[0], 0..1);
            assert!(expected.contains(&longest(&batches)), "{batches:?}");
            assert!((batches.windows(2)).all(|pair| pair[1].len() <= 16 * pair[0].len()));
        }
    });
}

#[test]
fn slow_items_at_the_end_of_a_shared_loop_are_in_many_batches() {
    on_pools(|| {
        let item = |i| if i < 9900 { CHEAP } else { SLOW }.pass();
        let batches = batches(10_000, Ticks::ZERO, |items| parallel::for_each(items, item));
        let slow_items = |batch: &Range<usize>| (batch.start.max(9900)..batch.end).len();
        assert!(batches.iter().map(slow_items).max() <= Some(25));
    });
}

#[test]
fn slow_items_in_the_middle_are_in_many_batches_on_every_call() {
    on_pools(|| {
        let slow = 6000..6500;
        let item = |i| if slow.contains(&i) { SLOW } else { CHEAP }.pass();
        let run = |items: Noted<'_>| parallel::for_each(items, item);
        (0..3).for_each(|_| assert!(longest(&batches(10_000, Ticks::ZERO, run)) <= 50));
    });
}

#[test]
fn max_batch_caps_batches_through_other_sources() {
    on_pools(|| {
        let run = |items: Noted<'_>| {
            let capped = max_batch(max_batch(items, 7), 9);
            let wrapped = parallel::enumerate(parallel::zip(max_batch(0..500_000, 8), capped));
            let wrapped = parallel::step_by(wrapped, 1);
            parallel::for_each(wrapped, |_| CHEAP.pass());
        };
        assert_eq!(longest(&batches(500_000, Ticks::ZERO, run)), 7);
    });
}

#[test]
fn a_source_that_is_slow_to_set_up_gets_long_batches() {
    watchdog(|| {
        let run = |items: Noted<'_>| parallel::for_each(items, |_| Ticks::micros(1).pass());
        let batches = pool(1).install(|| batches(100_000, Ticks::micros(100), run));
        assert!(batches.len() < 200, "{}", batches.len());
    });
}
