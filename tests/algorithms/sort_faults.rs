//! Whatever a comparison does, the slice keeps each item exactly once. The sorts' unit tests panic in every
//! single comparison of a small sort.

use std::cell::Cell;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::common::{panic_message, throw};
use crate::{Sort, everywhere, length_for, random_keys};

/// Not `Sync`. The box lets a sanitizer see a lost or doubled item.
struct Item {
    key: u32,
    index: Box<usize>,
    comparisons: Cell<usize>,
}

/// Counts the comparisons, to be checked against the counts inside the items.
#[derive(Default)]
struct Ledger(AtomicUsize);

fn items(length: usize) -> Vec<Item> {
    let item = |(index, key)| Item {
        key,
        index: Box::new(index),
        comparisons: Cell::new(0),
    };
    let keys = random_keys(length, 6);
    keys.into_iter().enumerate().map(item).collect()
}

impl Ledger {
    /// Returns the number of earlier comparisons.
    fn record(&self, a: &Item, b: &Item) -> usize {
        for item in [a, b] {
            item.comparisons.set(item.comparisons.get() + 1);
        }
        self.0.fetch_add(1, Relaxed)
    }

    /// Returns the number of comparisons.
    #[track_caller]
    fn check(self, items: &[Item]) -> usize {
        let mut seen = vec![false; items.len()];
        items.iter().for_each(|item| seen[*item.index] = true);
        assert!(!seen.contains(&false), "an item was lost");
        let recorded: usize = items.iter().map(|item| item.comparisons.get()).sum();
        let total = self.0.into_inner();
        assert_eq!(recorded, 2 * total, "a change to an item was lost");
        total
    }
}

#[test]
fn a_panic_in_any_phase_keeps_the_items_and_what_comparisons_changed() {
    everywhere(|workers| {
        let length = length_for(workers.min(16));
        for sort in Sort::BOTH {
            let run = |items: &mut [Item], ledger: &Ledger, fatal| {
                sort.by(items, &|a, b| match ledger.record(a, b) == fatal {
                    true => throw("comparison"),
                    false => a.key.cmp(&b.key),
                });
            };
            let (mut sorted, ledger) = (items(length), Ledger::default());
            run(&mut sorted, &ledger, usize::MAX);
            assert!(sorted.is_sorted_by_key(|item| item.key));
            let total = ledger.check(&sorted);

            let from_the_ends = [0, 40, total - length / 2, total - 40, total - 1];
            for fatal in (1..8).map(|step| total * step / 8).chain(from_the_ends) {
                let (mut items, ledger) = (items(length), Ledger::default());
                let message = panic_message(|| run(&mut items, &ledger, fatal));
                assert_eq!(message, "comparison");
                ledger.check(&items);
            }
        }
    });
}

#[test]
fn panics_on_all_threads_at_once_keep_the_items() {
    everywhere(|workers| {
        for sort in Sort::BOTH {
            let (mut items, ledger) = (items(length_for(workers)), Ledger::default());
            let first_fatal = 8 * items.len();
            let compare = |a: &Item, b: &Item| match ledger.record(a, b) >= first_fatal {
                true => throw("comparison"),
                false => a.key.cmp(&b.key),
            };
            assert_eq!(
                panic_message(|| sort.by(&mut items, &compare)),
                "comparison"
            );
            ledger.check(&items);
        }
    });
}

#[test]
fn an_order_that_is_not_total_keeps_the_items() {
    let orders: [fn(step: usize, u32, u32) -> Ordering; 5] = [
        |step, _, _| [Less, Equal, Greater][fastrand::Rng::with_seed(step as u64).usize(..3)],
        |step, a, b| if step < 40 { a.cmp(&b) } else { Less },
        |step, a, b| if step < 40 { a.cmp(&b) } else { Greater },
        |step, a, b| {
            if step % 997 == 0 {
                b.cmp(&a)
            } else {
                a.cmp(&b)
            }
        },
        // A circle.
        |_, a, b| (a.wrapping_sub(b) as i32).cmp(&0),
    ];
    everywhere(move |workers| {
        for (sort, order) in orders.map(|order| Sort::BOTH.map(|s| (s, order))).concat() {
            let (mut items, ledger) = (items(length_for(workers.min(16))), Ledger::default());
            let compare = |a: &Item, b: &Item| order(ledger.record(a, b), a.key, b.key);
            // std may notice, and panic.
            let _ = catch_unwind(AssertUnwindSafe(|| sort.by(&mut items, &compare)));
            ledger.check(&items);
        }
    });
}
