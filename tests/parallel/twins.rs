//! Each loop gives what its sequential twin does, on seeded random input.

use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use forkpool::parallel;

use crate::everywhere;

const SEEDS: u64 = 40;

/// Calls `check` with vectors of many lengths, and a generator for whatever else it needs.
fn for_random_values(check: fn(Vec<u32>, &mut Rng)) {
    everywhere(move || {
        for seed in 0..SEEDS {
            println!("seed {seed}");
            let mut random = Rng::with_seed(seed);
            let bits = random.u32(..=12);
            let length = random.usize(..=1 << bits);
            check((0..length).map(|_| random.u32(..)).collect(), &mut random);
        }
    });
}

/// Now and then lets another thread in, so that pieces are taken even on few cores.
fn dawdle(value: u32) -> u32 {
    if value % 128 == 0 {
        thread::yield_now();
    }
    value
}

#[test]
fn for_each() {
    for_random_values(|mut values, _| {
        let expected = Vec::from_iter(values.iter().map(|x| x.wrapping_add(1)));
        parallel::for_each(&mut values[..], |x| *x = dawdle(*x).wrapping_add(1));
        assert_eq!(values, expected);
    });
}

#[test]
fn for_each_with() {
    for_random_values(|values, _| {
        let visits = Vec::from_iter(values.iter().map(|_| AtomicUsize::new(0)));
        // The state need not be `Send`, and sees the items of its piece one after another.
        let init = || (Rc::new(thread::current().id()), None);
        parallel::for_each_with(0..values.len(), init, |(owner, last), i| {
            dawdle(values[i]);
            assert_eq!(**owner, thread::current().id());
            assert!(last.replace(i).is_none_or(|last| last + 1 == i));
            visits[i].fetch_add(1, Relaxed);
        });
        assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
    });
}

#[test]
fn map() {
    for_random_values(|values, _| {
        let expected = Vec::from_iter(values.iter().map(u32::to_string));
        assert_eq!(parallel::map(&values, |x| dawdle(*x).to_string()), expected);
        assert_eq!(
            parallel::map(expected, |text| text.parse::<u32>().unwrap()),
            values
        );
    });
}

#[test]
fn reduce() {
    for_random_values(|values, _| {
        let push = |mut list: Vec<u32>, x: &u32| {
            list.push(dawdle(*x));
            list
        };
        assert_eq!(
            parallel::reduce(&values, Vec::new, push, |a, b| [a, b].concat()),
            values
        );
    });
}

#[test]
fn find_first() {
    for_random_values(|values, random| {
        let limit = u32::MAX >> random.u32(..16);
        let found = parallel::find_first(&values, |x| dawdle(**x) < limit);
        assert_eq!(found, values.iter().find(|x| **x < limit));
    });
}

#[test]
fn try_for_each() {
    for_random_values(|values, random| {
        let limit = u32::MAX >> random.u32(..16);
        let check = |(i, x): (usize, &u32)| if dawdle(*x) < limit { Err(i) } else { Ok(()) };
        let visits = Vec::from_iter(values.iter().map(|_| AtomicUsize::new(0)));
        let outcome = parallel::try_for_each(parallel::enumerate(&values), |item| {
            visits[item.0].fetch_add(1, Relaxed);
            check(item)
        });
        assert_eq!(outcome, values.iter().enumerate().try_for_each(check));
        let before = &visits[..outcome.err().unwrap_or(values.len())];
        assert!(before.iter().all(|count| count.load(Relaxed) == 1));
    });
}

#[test]
fn chunks() {
    for_random_values(|mut values, random| {
        let size = random.choice([1, 2, 7, 64, 1000, usize::MAX]).unwrap();
        let found = parallel::map(parallel::chunks(&values, size), |chunk| chunk);
        assert_eq!(found, Vec::from_iter(values.chunks(size)));
        let mut expected = values.clone();
        expected.chunks_mut(size).for_each(<[u32]>::reverse);
        parallel::for_each(parallel::chunks_mut(&mut values, size), <[u32]>::reverse);
        assert_eq!(values, expected);
    });
}

#[test]
fn zip_and_enumerate() {
    for_random_values(|values, _| {
        let boxes = || Vec::from_iter(values.iter().map(|x| Box::new(!x)));
        let expected = Vec::from_iter(values.iter().zip(boxes()).enumerate());
        let source = parallel::enumerate(parallel::zip(&values, boxes()));
        assert_eq!(parallel::map(source, |item| item), expected);
    });
}

#[test]
fn nested_loops() {
    for_random_values(|values, random| {
        let size = random.usize(1..100);
        let add = |sum, x: &u32| sum + u64::from(dawdle(*x));
        let sum = |row| parallel::reduce(row, || 0, add, |a, b| a + b);
        let expected = Vec::from_iter(values.chunks(size).map(|row| row.iter().fold(0, add)));
        assert_eq!(
            parallel::map(parallel::chunks(&values, size), sum),
            expected
        );
        let isolated = |row| forkpool::isolate(|| sum(row));
        assert_eq!(
            parallel::map(parallel::chunks(&values, size), isolated),
            expected
        );
    });
}

#[test]
fn a_sum_of_floats_has_the_same_bits_everywhere() {
    static FIRST: OnceLock<u64> = OnceLock::new();
    everywhere(|| {
        let term = |i: u32| f64::from(dawdle(i)).sin() * f64::from(i % 97).exp();
        for limit in [1, 100, usize::MAX] {
            let bits = parallel::sum(parallel::max_batch(0..9000, limit), term).to_bits();
            assert_eq!(bits, *FIRST.get_or_init(|| bits));
        }
    });
}

#[test]
fn long_results_of_filter_map_and_flat_map() {
    everywhere(|| {
        let items = || parallel::max_batch(0..40_000, usize::MAX);
        let odd = parallel::filter_map(items(), |i| (dawdle(i) % 2 == 1).then_some(i));
        assert!(odd.into_iter().eq((1..40_000).step_by(2)));
        let all = parallel::flat_map(items(), |i| [2 * dawdle(i), 2 * i + 1].map(Box::new));
        assert!(all.into_iter().map(|i| *i).eq(0..80_000));
    });
}
