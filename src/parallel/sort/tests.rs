//! Sorts that are cut as for many threads, on slices small enough to panic in every comparison in turn.

use std::cell::Cell;
use std::cmp::Ordering;
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{By, stable, unstable};
use crate::{ThreadPool, unwind};

/// Not `Sync`. `PADDING` decides whether it counts as large.
struct Item<const PADDING: usize> {
    key: u16,
    index: u16,
    comparisons: Cell<u16>,
    _padding: [u8; PADDING],
}

type Compare<'a, T> = &'a (dyn Fn(&T, &T) -> Ordering + Sync);
type Sort<T> = fn(&mut [T], Compare<'_, T>, threads: usize);

fn sorts<T: Send>() -> [Sort<T>; 2] {
    [
        |items, compare, threads| stable::sort(items, &By(compare), threads),
        |items, compare, threads| unstable::sort(items, &By(compare), threads),
    ]
}

/// Sorts with `order`, which is told the comparison's number. Checks that each item is still there once, with
/// what the comparisons changed in it. Returns the keys and indices, or `None` after a panic.
fn run<const PADDING: usize>(
    sort: Sort<Item<PADDING>>,
    keys: &[u16],
    threads: usize,
    order: impl Fn(usize, u16, u16) -> Ordering + Sync,
) -> Option<Vec<(u16, u16)>> {
    let mut items = Vec::from_iter(keys.iter().zip(0..).map(|(&key, index)| Item {
        key,
        index,
        comparisons: Cell::new(0),
        _padding: [0; PADDING],
    }));
    let steps = AtomicUsize::new(0);
    let compare = |a: &Item<PADDING>, b: &Item<PADDING>| {
        for item in [a, b] {
            item.comparisons.set(item.comparisons.get() + 1);
        }
        order(steps.fetch_add(1, Relaxed), a.key, b.key)
    };
    let outcome = unwind::catch(|| sort(&mut items, &compare, threads));
    let result = Vec::from_iter(items.iter().map(|item| (item.key, item.index)));

    let recorded = items.iter().map(|item| usize::from(item.comparisons.get()));
    assert_eq!(recorded.sum::<usize>(), 2 * steps.into_inner());
    items.sort_by_key(|item| item.index);
    assert!(items.iter().map(|item| item.index).eq(0..keys.len() as u16));
    outcome.ok().map(|()| result)
}

fn in_pool(test: impl FnOnce() + Send) {
    let pool = ThreadPool::builder().num_threads(2).build().unwrap();
    pool.install(test);
}

fn panic_in_each_comparison<const PADDING: usize>(length: usize, threads: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    let keys = Vec::from_iter((0..length).map(|_| rng.u16(..)));
    for sort in sorts::<Item<PADDING>>() {
        let survives = |&fatal: &usize| {
            let order = |step, a: u16, b| match step == fatal {
                true => panic::resume_unwind(Box::new(())),
                false => a.cmp(&b),
            };
            let result = run(sort, &keys, threads, order);
            result.inspect(|items| assert!(items.is_sorted())).is_some()
        };
        assert!((0..).find(survives) > Some(4 * length));
    }
}

#[test]
fn a_panic_in_any_comparison_keeps_the_items() {
    in_pool(|| {
        panic_in_each_comparison::<0>(150, 5);
        panic_in_each_comparison::<40>(100, 3);
    });
}

#[test]
fn any_number_of_threads_sorts_any_keys() {
    in_pool(|| {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let (threads, distinct) = (rng.usize(2..14), 1 << rng.u8(..12));
            let length = threads * rng.usize(30..60);
            let keys = Vec::from_iter((0..length).map(|_| rng.u16(..distinct)));
            let mut expected = Vec::from_iter(keys.iter().copied().zip(0..));
            expected.sort_unstable();

            let order = |_, a: u16, b| a.cmp(&b);
            assert_eq!(
                run::<0>(sorts()[0], &keys, threads, order).unwrap(),
                expected
            );
            assert_eq!(
                run::<40>(sorts()[0], &keys, threads, order).unwrap(),
                expected
            );
            let unstable = run::<0>(sorts()[1], &keys, threads, order).unwrap();
            assert!(unstable.is_sorted_by_key(|(key, _)| key));
        }
    });
}

/// std's sorts panic at most orders that are not total. This order lies only late, when std is done.
#[test]
fn an_order_that_turns_random_keeps_the_items() {
    in_pool(|| {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let keys = Vec::from_iter((0..300).map(|_| rng.u16(..)));
            let (first_lie, odds) = (rng.usize(1500..3000), rng.u8(..));
            let order = |step, a: u16, b| match fastrand::Rng::with_seed(step as u64).u8(..) {
                _ if step < first_lie => a.cmp(&b),
                roll if roll < odds => Ordering::Less,
                _ => Ordering::Greater,
            };
            for sort in sorts() {
                run::<0>(sort, &keys, 7, order);
            }
        }
    });
}
