//! How the items of every loop spread over threads, whoever calls it.

use std::collections::HashSet;
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use forkpool::parallel::{self, max_batch};
use forkpool::{ThreadPool, current_num_threads};

use crate::common::*;
use crate::kinds::{as_every_caller, loops, searches};

#[test]
fn slow_items_at_the_front_go_to_all_threads_on_a_first_call() {
    for workers in [2, 8] {
        as_every_caller(workers, || {
            for run in loops() {
                let all = Rendezvous::of(current_num_threads());
                run(0..2000, &|i| _ = (i < 16).then(|| all.meet()));
            }
        });
    }
}

#[test]
fn every_thread_of_a_search_starts_at_the_front() {
    for workers in [1, 4, 64] {
        as_every_caller(workers, || {
            let workers = current_num_threads();
            for search in searches() {
                let all = Rendezvous::of(workers);
                let is_match = |i| {
                    assert!(i < workers, "a thread began at {i}");
                    all.meet();
                    true
                };
                assert_eq!(search(0..1_000_000, &is_match), Some(0));
            }
        });
    }
}

#[test]
fn a_search_goes_beyond_its_match_in_proportion_to_the_way_there() {
    as_every_caller(8, || {
        for search in searches() {
            for first in [20_000, 400, 10] {
                let furthest = AtomicUsize::new(0);
                let is_match = |i| {
                    furthest.fetch_max(i, SeqCst);
                    if i % 64 == 0 {
                        thread::yield_now();
                    }
                    i >= first
                };
                assert_eq!(search(0..1_000_000, &is_match), Some(first));
                assert!(furthest.into_inner() <= 2 * first + 16);
            }
        }
    });
}

#[test]
fn a_search_helps_a_thread_that_it_has_overtaken() {
    as_every_caller(2, || {
        for search in searches() {
            let next_ran = Gate::new();
            let is_match = |i| {
                match i {
                    5000 => next_ran.wait(),
                    5001 => next_ran.open(),
                    _ => {}
                }
                i == 5001
            };
            assert_eq!(search(max_batch(0..usize::MAX, 1), &is_match), Some(5001));
        }
    });
}

#[test]
fn a_loop_runs_on_no_more_threads_than_the_pools_size() {
    for workers in [1, 3] {
        as_every_caller(workers, || {
            for run in loops() {
                let threads = Mutex::new(HashSet::new());
                run(0..24, &|_| {
                    threads.lock().unwrap().insert(thread::current().id());
                    thread::sleep(Duration::from_micros(200));
                });
                assert!(threads.into_inner().unwrap().len() <= current_num_threads());
            }
        });
    }
}

/// It holds a lock that the queued task wants, as the initialiser of a `OnceLock` does.
#[test]
fn a_waiting_caller_starts_nothing_unrelated() {
    as_every_caller(2, || {
        for run in loops() {
            let (caller, both) = (thread::current().id(), Rendezvous::of(2));
            let (tell, told) = std::sync::mpsc::channel();
            let has_ended = Gate::new();
            run(max_batch(0..2, 1), &|_| {
                both.meet();
                if thread::current().id() == caller {
                    let (tell, has_ended) = (tell.clone(), has_ended.clone());
                    let is_too_early =
                        move || thread::current().id() == caller && !has_ended.is_open();
                    forkpool::spawn(move || tell.send(is_too_early()).unwrap());
                } else {
                    // Time for the caller to look for other work.
                    thread::sleep(Duration::from_millis(3));
                }
            });
            has_ended.open();
            assert_eq!(forkpool::blocking(|| told.recv()), Ok(false));
        }
    });
}

#[test]
fn a_waiting_worker_helps_with_the_loops_inside_its_own() {
    on_pools(&[2], |pool| {
        let (outer, inner) = (Rendezvous::of(2), Rendezvous::of(2));
        let item = |i| {
            outer.meet();
            if i == 1 {
                parallel::for_each(max_batch(0..2, 1), |_| inner.meet());
            }
        };
        pool.install(|| parallel::for_each(max_batch(0..2, 1), item));
    });
}

/// Such a worker finds its own loop's helpers in its queue.
#[test]
fn items_that_wait_for_another_pool_overlap_and_nest_no_deeper_than_the_pools_size() {
    thread_local!(static DEPTH: AtomicUsize = const { AtomicUsize::new(0) });
    on_pools(&[2, 8], |pool| {
        let workers = pool.current_num_threads();
        let other = ThreadPool::builder().num_threads(workers).build().unwrap();
        let (all, runs) = (Rendezvous::of(workers), AtomicUsize::new(0));
        let item = |_| {
            assert!(DEPTH.with(|depth| depth.fetch_add(1, SeqCst)) < workers);
            other.install(|| all.meet());
            DEPTH.with(|depth| depth.fetch_sub(1, SeqCst));
            runs.fetch_add(1, SeqCst);
        };
        pool.install(|| parallel::for_each(max_batch(0..200, 1), item));
        assert_eq!(runs.into_inner(), 200);
    });
}

#[test]
fn a_state_of_48_kib_fits_on_a_default_stack_at_any_length() {
    type Histogram = [u32; 3 * 4096];
    static EMPTY: Histogram = [0; 3 * 4096];
    fn count(bins: &mut Histogram, n: usize) {
        bins[n % bins.len()] += 1;
    }
    fn reduce(length: usize) -> u32 {
        let fold = |mut bins, n| (count(&mut bins, n), bins).1;
        let merge = |mut a: Histogram, b: Histogram| {
            a.iter_mut().zip(&b).for_each(|(a, b)| *a += b);
            a
        };
        parallel::reduce(0..length, || EMPTY, fold, merge)
            .iter()
            .sum()
    }
    as_every_caller(2, || {
        for length in [1, 10_000] {
            assert_eq!(reduce(length), length as u32);
            let states = parallel::fold(0..length, || EMPTY, count);
            assert_eq!(states.iter().flatten().sum::<u32>(), length as u32);
            parallel::for_each_with(0..length, || EMPTY, |bins, n| count(black_box(bins), n));
        }
    });
}
