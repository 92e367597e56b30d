//! Each loop gives what its sequential twin does, whatever its items cost.

use std::collections::HashSet;
use std::iter::Sum;
use std::ops::Add;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;

use super::{pool, watchdog};
use crate::parallel;
use crate::parallel::ticks::Ticks;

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

#[test]
fn filter_map() {
    for_random_items(|items, random| {
        let limit = u32::MAX >> random.u32(..6);
        let keep = |item: &Item| Some(item.work()).filter(|value| *value <= limit);
        let expected = Vec::from_iter(items.iter().filter_map(keep));
        assert_eq!(parallel::filter_map(&items, keep), expected);
        let large = parallel::filter_map(&items, |item| keep(item).map(|value| [value; 100]));
        assert!(large.iter().map(|values| &values[99]).eq(&expected));
        let boxes = parallel::filter_map(&items, |item| keep(item).map(Box::new));
        assert!(boxes.iter().map(|value| &**value).eq(&expected));
        let units = parallel::filter_map(&items, |item| keep(item).map(drop));
        assert_eq!(units.len(), expected.len());
    });
}

#[test]
fn flat_map() {
    for_random_items(|items, _| {
        let expand = |item: &Item| (item.index..).take(item.work() as usize % 4).map(Box::new);
        let expected = Vec::from_iter(items.iter().flat_map(expand));
        assert_eq!(parallel::flat_map(&items, expand), expected);
    });
}

#[test]
fn try_map() {
    for_random_items(|items, random| {
        let limit = u32::MAX >> random.u32(..20);
        let check = |item: &Item| match item.work() {
            value if value < limit => Err(Box::new(item.index)),
            value => Ok(Box::new(value)),
        };
        let expected = Result::from_iter(items.iter().map(check));
        assert_eq!(parallel::try_map(&items, check), expected);
    });
}

/// A hash of the expression that made it, so any other order of additions gives another value.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Expression(u64);

impl Add for Expression {
    type Output = Self;

    fn add(self, right: Self) -> Self {
        Self((self.0.rotate_left(23) ^ right.0 ^ 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

impl Sum for Expression {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self(0), Self::add)
    }
}

#[test]
fn sum() {
    fn tree(blocks: &[Expression]) -> Expression {
        match blocks.split_at(blocks.len() / 2) {
            ([], [only]) => *only,
            (left, right) => tree(left) + tree(right),
        }
    }
    /// The largest tree of whole blocks that fits, plus the rest.
    fn in_fixed_order(terms: &[Expression]) -> Expression {
        let in_a_row = |terms: &[Expression]| terms.iter().copied().sum();
        if terms.len() < 1024 {
            return in_a_row(terms);
        }
        let (whole, rest) = terms.split_at(1 << terms.len().ilog2());
        tree(&Vec::from_iter(whole.chunks(1024).map(in_a_row))) + in_fixed_order(rest)
    }
    for_random_items(|items, _| {
        let number = |item: &Item| u64::from(item.work());
        let expected = items.iter().map(number).sum::<u64>();
        assert_eq!(parallel::sum(&items, number), expected);
        let term = |item: &Item| Expression(number(item));
        let expected = in_fixed_order(&Vec::from_iter(items.iter().map(term)));
        assert_eq!(parallel::sum(&items, term), expected);
    });
}

#[test]
fn fold() {
    for_random_items(|items, _| {
        let init = || (thread::current().id(), Vec::new());
        let states = parallel::fold(&items, init, |(owner, seen), item| {
            item.work();
            assert_eq!(*owner, thread::current().id());
            seen.push(item.index);
        });
        let owners = HashSet::<_>::from_iter(states.iter().map(|(owner, _)| *owner));
        assert_eq!(owners.len(), states.len());
        assert!(states.iter().all(|(_, seen)| !seen.is_empty()));
        let mut seen = Vec::from_iter(states.into_iter().flat_map(|(_, seen)| seen));
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..items.len()));
    });
}

#[test]
fn step_by() {
    for_random_items(|items, random| {
        let step = random.choice([1, 2, 3, 64, usize::MAX]).unwrap();
        let expected = Vec::from_iter(items.iter().step_by(step).map(|item| item.value));
        let owned = parallel::step_by(Vec::from_iter(items.iter().map(Box::new)), step);
        assert_eq!(parallel::map(owned, |item| item.work()), expected);
        let indices = parallel::step_by(0..items.len(), step);
        assert_eq!(parallel::map(indices, |i| items[i].work()), expected);
    });
}
