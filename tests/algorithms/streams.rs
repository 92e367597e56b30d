//! A stream keeps its order and its window, and keeps moving.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use fastrand::Rng;
use forkpool::parallel::{self, stream};

use crate::common::{Gate, PATIENCE, Rendezvous, join_apart, panic_message, wait_until};
use crate::{everywhere, in_pools};

pub fn collect<T: Send, R: Send>(
    source: impl Iterator<Item = T> + Send,
    window: usize,
    map: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::new();
    let Ok(()) = stream(source, window, map, |result| {
        results.push(result);
        Ok::<_, Infallible>(())
    });
    results
}

/// Gives other threads a turn at about one call in `odds`.
fn stumble(seed: usize, odds: u32) {
    if Rng::with_seed(seed as u64).u32(..odds) == 0 {
        thread::yield_now();
    }
}

#[test]
fn results_arrive_in_order_and_within_the_window() {
    everywhere(|workers| {
        let mut rng = Rng::with_seed(workers as u64);
        for window in [1, 2, 3, 17, 1024, usize::MAX] {
            for length in [0, 1, 2, rng.usize(..100), rng.usize(1000..3000)] {
                let [in_source, in_map, in_sink] = [(); 3].map(|()| rng.u32(50..1000));
                let delivered = AtomicUsize::new(0);
                let source = (0..length).inspect(|&index| {
                    assert!(index - delivered.load(SeqCst) < window);
                    stumble(index, in_source);
                });
                let map = |index| {
                    stumble(index + length, in_map);
                    index * 3
                };
                let Ok(()) = stream(source, window, map, |result| {
                    stumble(result, in_sink);
                    assert_eq!(result, delivered.fetch_add(1, SeqCst) * 3);
                    Ok::<_, Infallible>(())
                });
                assert_eq!(delivered.into_inner(), length);
            }
        }
    });
}

/// A batch that was sized for cheap items gives its rest back when it meets slow ones.
#[test]
fn items_that_turn_slow_keep_their_order() {
    everywhere(|_| {
        let map = |index| {
            if index % 1000 >= 970 {
                thread::sleep(Duration::from_micros(100));
            }
            index
        };
        assert!(collect(0..10_000, 4096, map).into_iter().eq(0..10_000));
    });
}

#[test]
fn items_may_be_zero_sized_large_or_not_sync() {
    everywhere(|_| {
        assert_eq!(collect(iter::repeat_n((), 3000), 64, |()| ()).len(), 3000);

        let large = collect((0..200).map(|i| [i; 1024]), 64, |item| [item[1023]; 2048]);
        assert!(large.into_iter().eq((0..200).map(|i| [i; 2048])));

        let mut cells = Vec::from_iter((0..1000).map(Cell::new));
        let old = collect(cells.iter_mut(), 64, |cell| Cell::new(cell.replace(0)));
        assert!(old.iter().map(Cell::get).eq(0..1000));
        assert!(cells.iter().all(|cell| cell.get() == 0));
    });
}

#[test]
fn the_source_is_not_asked_again_after_its_end() {
    everywhere(|_| {
        let mut calls = 0;
        let source = iter::from_fn(|| {
            calls += 1;
            (calls != 500).then_some(calls)
        });
        assert!(collect(source, 32, |x| x).into_iter().eq(1..500));
        assert_eq!(calls, 500);
    });
}

#[test]
fn a_window_of_zero_panics() {
    let message = panic_message(|| collect(0..0, 0, |x| x));
    assert_eq!(message, "a stream's `window` must be at least 1");
}

#[test]
fn every_worker_maps_at_once() {
    in_pools(&[2, 8, 64], |workers| {
        let all = Rendezvous::of(workers);
        assert_eq!(collect(0..workers, workers, |_| all.meet()).len(), workers);
    });
}

#[test]
fn the_window_fills_behind_a_held_item_or_sink() {
    in_pools(&[2, 8, 64], |_| {
        for holds_sink in [false, true] {
            let mapped = AtomicUsize::new(0);
            let hold = |index, others| {
                if index == 0 {
                    wait_until("the window is full", || mapped.load(SeqCst) == others);
                }
            };
            let map = |index| {
                if !holds_sink {
                    hold(index, 99);
                }
                mapped.fetch_add(1, SeqCst);
                index
            };
            let outcome = stream(0.., 100, map, |index| {
                hold(index, 100);
                Err(index)
            });
            assert_eq!((outcome, mapped.into_inner()), (Err(0), 100));
        }
    });
}

/// Each burst of requests is sent only when all before it have been answered.
pub fn requests_and_replies() {
    let (reply, replies) = mpsc::channel();
    let (mut rng, mut answered) = (Rng::with_seed(7), 0);
    let source = (0..2000).inspect(move |&request| {
        if request < 10 || rng.u8(..20) == 0 {
            while answered < request {
                assert_eq!(replies.recv_timeout(PATIENCE), Ok(answered));
                answered += 1;
            }
        }
    });
    let Ok(()) = stream(
        source,
        1024,
        |request| request,
        |request| {
            // The source is gone before the last replies.
            _ = reply.send(request);
            Ok::<_, Infallible>(())
        },
    );
}

#[test]
fn results_reach_the_sink_while_the_source_blocks() {
    everywhere(|_| requests_and_replies());
}

#[test]
fn idle_helpers_go_back_to_the_pool_and_are_called_again() {
    in_pools(&[2, 8], |workers| {
        let before = Rendezvous::of(workers);
        let after = Rendezvous::of(workers);
        let delivered = AtomicUsize::new(0);
        let source = (0..2 * workers).inspect(|&index| {
            if index == workers {
                wait_until("all are delivered", || delivered.load(SeqCst) == workers);
                // Every other worker takes part in this, while the stream has nothing for it.
                forkpool::broadcast(|_| ());
            }
        });
        let map = |index| if index < workers { &before } else { &after }.meet();
        let Ok(()) = stream(source, 2 * workers, map, |()| {
            delivered.fetch_add(1, SeqCst);
            Ok::<_, Infallible>(())
        });
        assert_eq!(delivered.into_inner(), 2 * workers);
    });
}

#[test]
fn the_source_the_map_and_the_sink_may_be_parallel_themselves() {
    everywhere(|_| {
        let sum = |x: usize| {
            let (a, b) = forkpool::join(
                || parallel::reduce(0..x, || 0, |sum, i| sum + i, |a, b| a + b),
                || collect(0..x % 5, 4, |i| i).len(),
            );
            a + b
        };
        let plain = |x: usize| (0..x).sum::<usize>() + x % 5;
        let mut expected = (0..40).map(plain).map(plain).map(|x| plain(x % 100));
        let Ok(()) = stream((0..40).map(sum), 8, sum, |x| {
            assert_eq!(Some(sum(x % 100)), expected.next());
            Ok::<_, Infallible>(())
        });
        assert_eq!(expected.next(), None);
    });
}

/// The caller is held in its first item. The job that feeds the source waits in a `join`.
#[test]
fn a_helper_does_not_bury_the_job_that_feeds_the_source() {
    in_pools(&[3], |_| {
        let (sender, receiver) = mpsc::channel();
        let [is_waiting, is_mapping, has_sent] = [(); 3].map(|()| Gate::new());
        sender.send(0).unwrap();
        forkpool::scope(|scope| {
            scope.spawn(|_| {
                let stolen_half = || {
                    is_waiting.open();
                    is_mapping.wait();
                    // Time for the waiter to take the helper, if it may.
                    (0..100).for_each(|_| thread::yield_now());
                };
                join_apart(|| (), stolen_half);
                sender.send(1).unwrap();
                has_sent.open();
            });
            is_waiting.wait();
            let source = (0..2).map(move |_| receiver.recv_timeout(PATIENCE).unwrap());
            let map = |item| {
                is_mapping.open();
                has_sent.wait();
                item
            };
            assert_eq!(collect(source, 8, map), [0, 1]);
        });
    });
}

/// The caller is held in its first item, so a helper is the one that blocks.
#[test]
fn a_source_or_sink_may_wait_for_a_job_of_the_pool() {
    in_pools(&[2], |_| {
        let wait_for_a_job = |is_blocked: &Gate| {
            let ran = Gate::new();
            forkpool::spawn(ran.opener());
            ran.wait();
            is_blocked.open();
        };
        let done = Gate::new();
        let source = (0..2).inspect(|&index| {
            if index == 1 {
                wait_for_a_job(&done);
            }
        });
        collect(source, 2, |_| done.wait());

        // Here the caller is held in the source, with the helper in the second item.
        let (caller, done) = (thread::current().id(), Gate::new());
        let (both, is_reading) = (Rendezvous::of(2), Gate::new());
        let source = (0..3).inspect(|&index| {
            if index == 2 {
                is_reading.open();
                done.wait();
            }
        });
        let map = |index| {
            both.meet();
            if thread::current().id() != caller {
                is_reading.wait();
            }
            index
        };
        let Ok(()) = stream(source, 8, map, |index| {
            if index == 1 {
                wait_for_a_job(&done);
            }
            Ok::<_, Infallible>(())
        });
    });
}

/// The other worker is held, so only a yield could start the stream's helper.
#[test]
fn a_yield_in_map_does_not_bury_the_item_that_the_source_waits_for() {
    in_pools(&[2], |_| {
        let (reply, replies) = mpsc::channel();
        let source = (0..3).inspect(move |&request| {
            if request > 0 {
                assert_eq!(replies.recv_timeout(PATIENCE), Ok(request - 1));
            }
        });
        let map = |request| {
            while forkpool::yield_now() == Some(forkpool::Yield::Executed) {}
            request
        };
        let done = Gate::new();
        let run = || {
            let Ok(()) = stream(source, 8, map, |request| {
                _ = reply.send(request);
                Ok::<_, Infallible>(())
            });
            done.open();
        };
        join_apart(run, || done.wait());
    });
}

#[test]
fn helpers_do_not_count_as_submitted_tasks() {
    in_pools(&[2, 8], |workers| {
        let everyone = Rendezvous::of(workers);
        collect(0..workers, workers, |_| everyone.meet());
        let stats = forkpool::stats();
        assert_eq!((stats.submitted, stats.completed), (0, 0));
    });
}
