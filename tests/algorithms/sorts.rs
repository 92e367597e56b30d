//! The sorts give std's results.

use std::cmp::{Ordering, Reverse};
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use forkpool::parallel;

use crate::common::Gate;
use crate::{Sort, everywhere, in_pools, length_for, random_keys};

const SHAPES: [fn(index: u32, length: u32, &mut Rng) -> u32; 12] = [
    |_, _, rng| rng.u32(..),
    |_, _, rng| rng.u32(..2),
    |_, _, rng| rng.u32(..5),
    |_, _, _| 7,
    |i, _, _| i,
    |i, length, _| length - i,
    // Descending with ties, which a reversal would reorder.
    |i, length, _| (length - i) / 2,
    |i, length, _| i.min(length - i),
    |i, _, _| i % 64,
    // Sorted but for the last item, for one seam, and for a few items anywhere.
    |i, length, _| (i + 1) % length,
    |i, length, _| (i + length / 2) % length,
    |i, length, rng| {
        if rng.u8(..100) == 0 {
            rng.u32(..length)
        } else {
            i
        }
    },
];

/// Sorts by the first field. The second says where the item was.
#[track_caller]
fn check(keys: impl Iterator<Item = u32>) {
    let input = Vec::from_iter(keys.zip(0_u32..));
    let mut expected = input.clone();
    expected.sort_by_key(|item| item.0);
    for sort in Sort::BOTH {
        let mut items = input.clone();
        sort.by(&mut items, &|a, b| a.0.cmp(&b.0));
        if sort == Sort::Unstable {
            (items.chunk_by_mut(|a, b| a.0 == b.0)).for_each(<[_]>::sort_unstable);
        }
        assert!(items == expected, "{sort:?}, {} items", items.len());
    }
}

#[test]
fn every_shape_of_input_is_sorted_as_by_std() {
    everywhere(|workers| {
        let mut rng = Rng::with_seed(workers as u64);
        for (index, shape) in SHAPES.iter().enumerate() {
            println!("shape: {index}");
            let length = length_for(workers) as u32 + rng.u32(..500);
            check((0..length).map(|i| shape(i, length, &mut rng)));
        }
    });
}

#[test]
fn short_slices_and_odd_pools_are_sorted_as_by_std() {
    in_pools(&[2, 3, 7, 64], |_| {
        for length in [0, 1, 2, 200, 2048, 2049, 2050, 4095, 4096, 4097] {
            check(random_keys(length, 1).into_iter().map(|key| key % 1000));
        }
    });
}

#[test]
fn each_function_takes_its_order_as_std_does() {
    in_pools(&[1, 8], |workers| {
        let input = Vec::from_iter(
            random_keys(length_for(workers), 2)
                .iter()
                .map(u32::to_string),
        );
        let check = |ours: fn(&mut [String]), std: fn(&mut [String])| {
            let (mut items, mut expected) = (input.clone(), input.clone());
            ours(&mut items);
            std(&mut expected);
            assert!(items == expected);
        };
        check(parallel::sort, <[_]>::sort);
        check(parallel::sort_unstable, <[_]>::sort_unstable);
        check(
            |items| parallel::sort_by(items, |a, b| b[..1].cmp(&a[..1])),
            |items| items.sort_by(|a, b| b[..1].cmp(&a[..1])),
        );
        check(
            |items| parallel::sort_by_key(items, String::len),
            |items| items.sort_by_key(String::len),
        );
        check(
            |items| parallel::sort_unstable_by(items, |a, b| b.cmp(a)),
            |items| items.sort_unstable_by(|a, b| b.cmp(a)),
        );
        check(
            |items| parallel::sort_unstable_by_key(items, |text| Reverse(text.clone())),
            |items| items.sort_unstable_by_key(|text| Reverse(text.clone())),
        );
    });
}

#[test]
fn zero_sized_and_large_items_are_sorted() {
    #[derive(Clone, PartialEq)]
    #[repr(align(128))]
    struct Large([u32; 128]);

    everywhere(|workers| {
        let mut keys = random_keys(length_for(workers.min(16)), 3);
        keys.iter_mut().for_each(|key| *key %= 300);
        let input = Vec::from_iter(keys.iter().map(|&key| Large([key; 128])));
        keys.sort_unstable();
        for sort in Sort::BOTH {
            let mut items = input.clone();
            sort.by(&mut items, &|a, b| a.0[0].cmp(&b.0[0]));
            assert!((items.iter().zip(&keys)).all(|(item, &key)| item.0 == [key; 128]));
            sort.by(&mut [(); usize::MAX], &|_, _| {
                unreachable!("std compares none")
            });
        }
    });
}

/// Long enough for more leaves than threads, and for several levels of buckets.
#[test]
fn a_slice_beyond_the_cache_is_sorted_stably() {
    fn check<Padding: Clone + PartialEq + Send>(padding: Padding) {
        let keys = random_keys(60_000, 10).into_iter().map(|key| key % 5000);
        let mut items = Vec::from_iter(keys.zip(0..).map(|pair| (pair, padding.clone())));
        parallel::sort_by_key(&mut items, |((key, _), _)| *key);
        assert!(items.is_sorted_by(|(a, _): &((u32, u32), _), (b, _)| a < b));
        assert!(items.iter().all(|(_, own)| *own == padding));
    }
    in_pools(&[2, 3], |_| {
        check([1_u64; 7]);
        check(String::from("owned"));
    });
}

#[test]
fn the_order_of_equal_items_does_not_depend_on_timing() {
    in_pools(&[8], |workers| {
        let input = random_keys(length_for(workers), 4);
        let sorted = |_| {
            let mut items = input.clone();
            Sort::Unstable.by(&mut items, &|a, b| (a % 16).cmp(&(b % 16)));
            items
        };
        assert_eq!(HashSet::<_>::from_iter((0..5).map(sorted)).len(), 1);
    });
}

#[test]
fn sorted_and_reversed_input_takes_a_comparison_for_each_item() {
    everywhere(|workers| {
        let ascending = Vec::from_iter(0..length_for(workers));
        let descending = Vec::from_iter(ascending.iter().copied().rev());
        for (sort, input) in Sort::BOTH
            .map(|s| [(s, &ascending), (s, &descending)])
            .concat()
        {
            let (mut items, count) = (input.clone(), AtomicUsize::new(0));
            sort.by(&mut items, &|a, b| {
                count.fetch_add(1, Relaxed);
                a.cmp(b)
            });
            assert!(items == ascending);
            assert!(count.into_inner() < items.len() + 64);
        }
    });
}

/// McIlroy's adversary: it fixes an item's key as late and as low as it can, so every pivot is bad.
struct Adversary {
    keys: Vec<usize>,
    next_key: usize,
    likely_pivot: usize,
    comparisons: usize,
}

impl Adversary {
    const OPEN: usize = usize::MAX;

    fn new(length: usize) -> Self {
        let mut keys = vec![Self::OPEN; length];
        // Otherwise it would answer as sorted input does.
        keys[..3].copy_from_slice(&[1, 0, 2]);
        Self {
            keys,
            next_key: 3,
            likely_pivot: 0,
            comparisons: 0,
        }
    }

    fn compare(&mut self, a: usize, b: usize) -> Ordering {
        self.comparisons += 1;
        if self.keys[a] == Self::OPEN && self.keys[b] == Self::OPEN {
            self.keys[if a == self.likely_pivot { a } else { b }] = self.next_key;
            self.next_key += 1;
        }
        let open = [a, b].into_iter().find(|&x| self.keys[x] == Self::OPEN);
        self.likely_pivot = open.unwrap_or(self.likely_pivot);
        self.keys[a].cmp(&self.keys[b])
    }
}

#[test]
fn an_adversary_cannot_make_the_unstable_sort_quadratic() {
    in_pools(&[2, 8, 64], |_| {
        const LENGTH: usize = 1 << 14;
        let adversary = Mutex::new(Adversary::new(LENGTH));
        let mut items = Vec::from_iter(0..LENGTH);
        Sort::Unstable.by(&mut items, &|&a, &b| {
            adversary.lock().unwrap().compare(a, b)
        });
        let adversary = adversary.into_inner().unwrap();
        assert!(items.is_sorted_by_key(|&item| adversary.keys[item]));
        let per_item = adversary.comparisons / LENGTH;
        assert!(per_item < 8 * LENGTH.ilog2() as usize, "{per_item}");
    });
}

#[test]
fn other_workers_sort_while_the_caller_is_held() {
    in_pools(&[2, 8, 64], |workers| {
        for sort in Sort::BOTH {
            let mut items = random_keys(length_for(workers), 5);
            let (caller, own, helped) = (thread::current().id(), AtomicUsize::new(0), Gate::new());
            // By then the caller is past the sample, which it selects from alone.
            let hold_at = items.len() / 4;
            sort.by(&mut items, &|a, b| {
                if thread::current().id() != caller {
                    helped.open();
                } else if own.fetch_add(1, Relaxed) == hold_at {
                    helped.wait();
                }
                a.cmp(b)
            });
            assert!(helped.is_open() && items.is_sorted());
        }
    });
}
