//! A panic reaches the caller once the loop has stopped, and all is dropped exactly once.

use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use forkpool::parallel::{self, Source, max_batch};

use crate::common::*;
use crate::everywhere;

type Item = (usize, Token);

type Loop = fn(Vec<Item>, &(dyn Fn(&Item) -> Token + Sync));

/// Each way to run `visit` for the items of a vector.
const LOOPS: [Loop; 11] = [
    |items, visit| {
        drop(parallel::fold(items, Vec::new, |kept, item| {
            kept.push(visit(&item))
        }))
    },
    |items, visit| _ = parallel::sum(items, |item| (visit(&item), item.0).1),
    |items, visit| {
        drop(parallel::filter_map(items, |item| {
            Some(visit(&item)).filter(|_| item.0 % 2 == 0)
        }))
    },
    |items, visit| drop(parallel::flat_map(items, |item| [visit(&item), item.1])),
    |items, visit| {
        drop(parallel::try_map(items, |item| {
            Ok::<_, Token>(visit(&item))
        }))
    },
    |items, visit| parallel::for_each(items, |item| drop(visit(&item))),
    |items, visit| parallel::for_each_with(items, Vec::new, |kept, item| kept.push(visit(&item))),
    |items, visit| drop(parallel::map(items, |item| (visit(&item), item))),
    |items, visit| {
        let fold = |_, item| Some(visit(&item));
        parallel::reduce(items, || None, fold, Option::or);
    },
    |items, visit| {
        drop(parallel::find_first(items, |item| {
            Some(visit(item)).is_none()
        }))
    },
    |items, visit| {
        drop(parallel::try_for_each(items, |item| {
            visit(&item);
            Ok::<_, Token>(())
        }))
    },
];

fn items(length: usize, drops: &DropCounter) -> Vec<Item> {
    (0..length).map(|i| (i, drops.token())).collect()
}

#[test]
fn all_is_dropped_once_wherever_the_panic_is() {
    everywhere(|| {
        let (drops, mut random) = (DropCounter::new(), fastrand::Rng::with_seed(1));
        for (length, run) in [1, 2, 33, 700]
            .into_iter()
            .flat_map(|n| LOOPS.map(|run| (n, run)))
        {
            let anywhere = [random.usize(..length), random.usize(..length)];
            for bad in [[0; 2], [length - 1; 2], anywhere] {
                let visit = |&(i, _): &Item| {
                    if i % 64 == 0 {
                        thread::yield_now();
                    }
                    if bad.contains(&i) {
                        throw("item")
                    } else {
                        drops.token()
                    }
                };
                assert_eq!(panic_message(|| run(items(length, &drops), &visit)), "item");
                assert_eq!(drops.live(), 0);
            }
            run(items(length, &drops), &|_| drops.token());
            assert_eq!(drops.live(), 0);
        }
    });
}

#[test]
fn a_search_drops_what_it_skips_and_its_later_finds() {
    everywhere(|| {
        let drops = DropCounter::new();
        let found = parallel::find_first(items(1000, &drops), |item| item.0 % 100 == 99);
        assert_eq!((found.as_ref().unwrap().0, drops.live()), (99, 1));
    });
}

#[test]
fn try_map_drops_its_results_and_its_later_errors() {
    everywhere(|| {
        let drops = DropCounter::new();
        let check = |item: Item| {
            if item.0 % 100 == 99 {
                Err(item)
            } else {
                Ok(item)
            }
        };
        let outcome = parallel::try_map(max_batch(items(1000, &drops), 3), check);
        assert_eq!((outcome.as_ref().unwrap_err().0, drops.live()), (99, 1));
    });
}

#[test]
fn zip_and_step_by_drop_what_they_leave_out_once() {
    everywhere(|| {
        let drops = DropCounter::new();
        for (a, b) in [(1000, 700), (700, 1000), (0, 5), (5, 0), (1, 2)] {
            let pairs = parallel::zip(items(a, &drops), max_batch(items(b, &drops), 50));
            let pairs = parallel::map(pairs, |(a, b)| (a.0, b.0));
            assert!(pairs.into_iter().eq((0..a).zip(0..b)));
            let steps = parallel::map(parallel::step_by(items(a, &drops), 3), |item| item.0);
            assert!(steps.into_iter().eq((0..a).step_by(3)));
            assert_eq!(drops.live(), 0);
        }
    });
}

/// A vector's items, which can be divided only so often.
struct Brittle<'a> {
    items: <Vec<Item> as Source>::Part,
    cuts_left: &'a AtomicIsize,
}

impl IntoIterator for Brittle<'_> {
    type Item = Item;
    type IntoIter = <Vec<Item> as Source>::Part;

    fn into_iter(self) -> Self::IntoIter {
        self.items
    }
}

impl Source for Brittle<'_> {
    type Part = Self;

    fn length(&self) -> usize {
        self.items.length()
    }

    fn divide_at(self, index: usize) -> (Self, Self) {
        let Self { items, cuts_left } = self;
        if cuts_left.fetch_sub(1, Relaxed) == 0 {
            throw("cut")
        }
        let parts = <[_; 2]>::from(items.divide_at(index));
        parts.map(|items| Self { items, cuts_left }).into()
    }
}

#[test]
fn a_panic_in_a_source_is_passed_on() {
    everywhere(|| {
        let drops = DropCounter::new();
        for cuts in 0..40 {
            let source = Brittle {
                items: items(100, &drops).divide_at(0).1,
                cuts_left: &AtomicIsize::new(cuts),
            };
            let run = || parallel::map(max_batch(source, 1), |item| (thread::yield_now(), item));
            assert_eq!(panic_message(run), "cut");
            assert_eq!(drops.live(), 0);
        }
    });
}

#[test]
fn the_caller_waits_for_a_piece_that_is_running() {
    on_pools(&[2, 8], |pool| {
        for bad in [0, 1] {
            let (both, has_ended) = (Rendezvous::of(2), AtomicBool::new(false));
            let drops = DropCounter::new();
            let body = |i| {
                both.meet();
                if i == bad {
                    throw("item");
                }
                thread::sleep(Duration::from_millis(5));
                has_ended.store(true, Relaxed);
                drops.token()
            };
            assert_eq!(
                panic_message(|| pool.install(|| parallel::map(max_batch(0..2, 1), body))),
                "item"
            );
            assert!(has_ended.load(Relaxed));
            assert_eq!((drops.made(), drops.live()), (1, 0));
        }
    });
}

#[test]
fn a_panic_in_combine_or_init_is_passed_on() {
    on_pools(&[2], |pool| {
        let (both, drops) = (Rendezvous::of(2), DropCounter::new());
        let fold = |token, _| (both.meet(), token).1;
        let reduce = || {
            parallel::reduce(
                max_batch(0..2, 1),
                || drops.token(),
                fold,
                |_, _| throw("combine"),
            )
        };
        assert_eq!(panic_message(|| pool.install(reduce)), "combine");
        let with = || parallel::for_each_with(items(99, &drops), || throw("init"), |(), _| ());
        assert_eq!(panic_message(|| pool.install(with)), "init");
        assert_eq!(drops.live(), 0);
    });
}

#[test]
fn a_panic_stops_pieces_that_would_take_years() {
    on_pools(&[2], |pool| {
        let other_began = Gate::new();
        let body = |i: u64| {
            if i == 0 {
                other_began.wait();
                throw("item");
            } else if !other_began.is_open() {
                other_began.open();
            }
        };
        let run = || pool.install(|| parallel::for_each(max_batch(0..1 << 40, 1 << 20), body));
        assert_eq!(panic_message(run), "item");
    });
}
