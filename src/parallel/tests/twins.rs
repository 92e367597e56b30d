//! Each loop gives what its sequential twin does, whatever its items cost.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;

use super::{pool, watchdog};
use crate::clock::Ticks;
use crate::parallel;

const SEEDS: u64 = 60;

/// An item, which knows what it costs.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Item {
    index: usize,
    value: u32,
    cost: Ticks,
}

impl Item {
    /// Takes the item's time. Now and then it lets another thread in, so that few cores share a loop too.
    fn work(&self) -> u32 {
        self.cost.pass();
        if self.value % 128 == 0 {
            thread::yield_now();
        }
        self.value
    }
}

/// Stretches of items, whose costs lie between nothing and some hundred microseconds.
fn random_items(random: &mut Rng) -> Vec<Item> {
    let bits = random.u32(..=13);
    let (length, most_bits) = (random.usize(..=1 << bits), random.u32(..=20));
    let (stretch, mut cost) = (random.usize(1..=length + 1), Ticks::ZERO);
    let item = |index| {
        if index % stretch == 0 {
            cost = Ticks((1 << random.u32(..=most_bits)) - 1);
        }
        let value = random.u32(..);
        Item { index, value, cost }
    };
    (0..length).map(item).collect()
}

/// Runs `check` inside pools of every size, and from outside. It gets a generator for whatever else it needs.
fn for_random_items(check: fn(Vec<Item>, &mut Rng)) {
    watchdog(move || {
        let all_seeds = || {
            for seed in 0..SEEDS {
                println!("seed {seed}");
                let mut random = Rng::with_seed(seed);
                // A site forgets its long loops only slowly, and till then runs no loop alone.
                if seed % 6 == 0 {
                    let free = |index| Item {
                        index,
                        value: u32::MAX,
                        cost: Ticks::ZERO,
                    };
                    (0..512).for_each(|_| check(vec![free(0), free(1)], &mut random));
                }
                check(random_items(&mut random), &mut random);
            }
        };
        for workers in [1, 2, 8, 64] {
            println!("workers: {workers}");
            pool(workers).install(all_seeds);
        }
        all_seeds();
    });
}

fn counters(length: usize) -> Vec<AtomicUsize> {
    (0..length).map(|_| AtomicUsize::new(0)).collect()
}

fn are_all_one(counters: &[AtomicUsize]) -> bool {
    counters.iter().all(|count| count.load(Relaxed) == 1)
}

#[test]
fn for_each() {
    for_random_items(|mut items, _| {
        let expected = Vec::from_iter(items.iter().map(|item| item.value.wrapping_add(1)));
        parallel::for_each(&mut items, |item| item.value = item.work().wrapping_add(1));
        assert!(items.iter().map(|item| item.value).eq(expected));
    });
}

#[test]
fn for_each_with() {
    for_random_items(|items, _| {
        let visits = counters(items.len());
        parallel::for_each_with(
            items,
            || None,
            |last, item| {
                item.work();
                let last = last.replace(item.index);
                assert!(last.is_none_or(|last| last + 1 == item.index));
                visits[item.index].fetch_add(1, Relaxed);
            },
        );
        assert!(are_all_one(&visits));
    });
}

#[test]
fn map() {
    for_random_items(|items, _| {
        let expected = Vec::from_iter(items.iter().map(|item| Box::new(item.value)));
        assert_eq!(parallel::map(items, |item| Box::new(item.work())), expected);
    });
}

#[test]
fn reduce() {
    for_random_items(|items, _| {
        let push = |mut list: Vec<Item>, item: &Item| {
            item.work();
            list.push(*item);
            list
        };
        let list = parallel::reduce(&items, Vec::new, push, |a, b| [a, b].concat());
        assert_eq!(list, items);
    });
}

#[test]
fn find_first() {
    for_random_items(|items, random| {
        let limit = u32::MAX >> random.u32(..16);
        let found = parallel::find_first(&items, |item| item.work() < limit);
        assert_eq!(found, items.iter().find(|item| item.value < limit));
    });
}

#[test]
fn try_for_each() {
    for_random_items(|items, random| {
        let (limit, visits) = (u32::MAX >> random.u32(..16), counters(items.len()));
        let outcome = parallel::try_for_each(&items, |item| {
            visits[item.index].fetch_add(1, Relaxed);
            (item.work() >= limit).then_some(()).ok_or(item.index)
        });
        let first_error = items.iter().position(|item| item.value < limit);
        assert_eq!(outcome.err(), first_error);
        assert!(are_all_one(&visits[..first_error.unwrap_or(items.len())]));
    });
}

#[test]
fn zip_of_any_lengths() {
    for_random_items(|items, random| {
        let boxes = Vec::from_iter((0..random.usize(..=2 * items.len())).map(Box::new));
        let expected = Vec::from_iter(items.iter().map(|item| item.value).zip(boxes.clone()));
        let pairs = parallel::map(parallel::zip(items, boxes), |(item, b)| (item.work(), b));
        assert_eq!(pairs, expected);
    });
}

#[test]
fn max_batch() {
    for_random_items(|items, random| {
        let capped = parallel::max_batch(&items, random.usize(1..50));
        let values = parallel::map(capped, Item::work);
        assert!(items.iter().map(|item| item.value).eq(values));
    });
}

#[test]
fn nested_loops() {
    for_random_items(|items, random| {
        let rows = parallel::chunks(&items, random.usize(1..200));
        let values = parallel::map(rows, |row| parallel::map(row, Item::work));
        assert!(items.iter().map(|item| item.value).eq(values.concat()));
    });
}
