//! How much memory the sorts and `stream` take. Each test has a process, and so the allocator, to itself.

use std::thread;

use forkpool::parallel;

use crate::common::allocator::peak_bytes_during;
use crate::common::in_child;
use crate::{Sort, in_pools, random_keys};

/// For the bookkeeping of each thread, and the queues of its worker.
const PER_WORKER: usize = 8 << 10;

#[test]
fn a_stable_sort_takes_a_second_copy_and_an_unstable_one_next_to_nothing() {
    in_child(|| {
        in_pools(&[2, 8], |workers| {
            for sort in Sort::BOTH {
                let keys = random_keys(20_000, 9);
                let mut items = Vec::from_iter(keys.into_iter().map(|key| [key; 16]));
                let peak = peak_bytes_during(|| sort.by(&mut items, &|a, b| a[0].cmp(&b[0])));
                let copy = match sort {
                    Sort::Stable => size_of_val(&items[..]),
                    Sort::Unstable => 0,
                };
                assert!(peak <= copy + workers * PER_WORKER, "{sort:?}: {peak}");
            }
        });
    });
}

#[test]
fn an_endless_stream_takes_memory_for_its_window() {
    const ITEM: usize = 4096;
    const WINDOW: usize = 64;
    in_child(|| {
        in_pools(&[2, 8], |workers| {
            let source = (0..).map(|index| (index, vec![0_u8; ITEM]));
            let slow_sink = |(index, _)| {
                if index % 100 == 0 {
                    thread::yield_now();
                }
                if index < 20_000 { Ok(()) } else { Err(index) }
            };
            let peak = peak_bytes_during(|| {
                let outcome = parallel::stream(source, WINDOW, |item| item, slow_sink);
                assert_eq!(outcome, Err(20_000));
            });
            assert!(peak <= WINDOW * ITEM + 8 * workers * PER_WORKER, "{peak}");
        });
    });
}
