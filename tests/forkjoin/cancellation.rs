//! A task's cancellation is seen by all the work that it forks, and by nothing else.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use forkpool::{Executor, ThreadPool, is_cancelled, isolate, sleep};

use crate::common::*;

/// Submits `body`, cancels it once it runs, and only then lets it go on. Returns its result.
fn while_cancelled<R: Send + 'static>(
    pool: &ThreadPool,
    body: impl FnOnce() -> R + Send + 'static,
) -> R {
    let (cancelled, (sender, result)) = (Gate::new(), mpsc::channel());
    let wait = cancelled.waiter();
    let task = pool.submit(move || {
        assert!(!is_cancelled());
        wait();
        sender.send(body()).unwrap();
    });
    cancelled.await_arrivals(1);
    task.unwrap().cancel();
    cancelled.open();
    result.recv().unwrap()
}

#[test]
fn outside_a_task_nothing_is_cancelled_and_sleep_takes_its_time() {
    let (start, nap) = (Instant::now(), Duration::from_millis(5));
    std::thread::current().unpark();
    assert_eq!(
        (is_cancelled(), sleep(nap), sleep(Duration::ZERO)),
        (false, Ok(()), Ok(()))
    );
    assert!(start.elapsed() >= nap);
}

#[test]
fn cancelling_one_of_two_deep_trees_stops_that_one_alone() {
    /// Far too big to finish. Returns whether it ran into a cancellation.
    fn search(depth: u32, visited: &AtomicUsize, stop: &Gate) -> bool {
        visited.fetch_add(1, SeqCst);
        if is_cancelled() || stop.is_open() || depth == 0 {
            return is_cancelled();
        }
        let half = || search(depth - 1, visited, stop);
        forkpool::join(half, half) != (false, false)
    }
    on_pools(&[2, 8], |pool| {
        let (stop, started) = (Gate::new(), Rendezvous::of(2));
        let start = || {
            let (visited, (sender, result)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel());
            let (counter, stop, started) = (Arc::clone(&visited), stop.clone(), started.clone());
            let task = pool.submit(move || {
                // Isolated, or a worker could bury the end of one tree under a part of the other.
                started.meet();
                sender
                    .send(isolate(|| search(50, &counter, &stop)))
                    .unwrap();
            });
            (task.unwrap(), visited, result)
        };
        let (doomed, doomed_visits, doomed_result) = start();
        let (_spared, spared_visits, spared_result) = start();
        wait_until("both trees grow", || {
            doomed_visits.load(SeqCst).min(spared_visits.load(SeqCst)) > 500
        });
        doomed.cancel();
        assert!(doomed_result.recv().unwrap());
        let goal = spared_visits.load(SeqCst) + 500;
        wait_until("the other tree goes on", || {
            spared_visits.load(SeqCst) > goal
        });
        stop.open();
        assert!(!spared_result.recv().unwrap());
    });
}

#[test]
fn forked_work_sees_the_cancellation_on_any_thread() {
    in_both_modes(|mode| {
        let (home, away) = (pool(mode, 2), pool(mode, 1));
        let seen = while_cancelled(&home, move || {
            let (mut lifo, mut fifo, mut in_place) = (false, false, false);
            forkpool::scope(|scope| scope.spawn(|_| lifo = is_cancelled()));
            forkpool::scope_fifo(|scope| scope.spawn_fifo(|_| fifo = is_cancelled()));
            away.in_place_scope(|scope| scope.spawn(|_| in_place = is_cancelled()));
            [
                lifo,
                fifo,
                in_place,
                join_apart(|| (), is_cancelled).1,
                join_apart(|| (), || join_apart(|| (), is_cancelled).1).1,
                isolate(|| join_apart(|| (), is_cancelled).1),
                forkpool::blocking(is_cancelled),
                away.install(is_cancelled),
                forkpool::broadcast(|_| is_cancelled()) == [true; 2],
                sleep(Duration::MAX).is_err(),
            ]
        });
        assert_eq!(seen, [true; 10]);
        assert_eq!(home.broadcast(|_| is_cancelled()), [false; 2]);
    });
}

#[test]
fn a_task_that_a_cancelled_one_runs_meanwhile_is_unaffected() {
    on_pools(&[1], |pool| {
        let seen = while_cancelled(pool, || {
            let (sender, inner) = mpsc::channel();
            forkpool::spawn(move || {
                sender
                    .send(forkpool::join(is_cancelled, is_cancelled))
                    .unwrap()
            });
            forkpool::yield_now();
            (inner.try_recv(), is_cancelled())
        });
        assert_eq!(seen, (Ok((false, false)), true));
    });
}

#[test]
fn a_fork_keeps_its_own_answer_when_another_task_runs_above_it() {
    on_pools(&[1], |pool| {
        let seen = while_cancelled(pool, || {
            let a = || {
                // This task, which is not cancelled, ends up running `b`.
                forkpool::spawn(|| _ = forkpool::yield_now());
                forkpool::yield_now();
            };
            forkpool::join(a, is_cancelled).1
        });
        assert!(seen);
    });
}

#[test]
fn a_rescued_fork_sees_the_cancellation() {
    in_both_modes(|mode| {
        let pool = Arc::new(pool(mode, 2));
        let inner = Arc::clone(&pool);
        let seen = while_cancelled(&pool, move || {
            behind_busy_workers(&inner, |others| {
                let b_ran = Gate::new();
                let b = || (is_cancelled(), b_ran.open()).0;
                forkpool::join(|| (others.open(), b_ran.wait()), b).1
            })
        });
        assert!(seen);
    });
}

#[test]
fn cancelling_wakes_every_sleeper_below_the_task() {
    on_pools(&[4], |pool| {
        let (leaves, (sender, naps)) = (Rendezvous::of(5), mpsc::channel());
        let all = leaves.clone();
        let task = pool.submit(move || {
            for_each_leaf(0..4, &|_| {
                all.meet();
                sender.send(sleep(HOUR)).unwrap();
            });
        });
        leaves.meet();
        task.unwrap().cancel();
        assert_eq!(naps.iter().filter(Result::is_err).count(), 4);
    });
}

#[test]
fn shutdown_now_cancels_what_runs_and_drops_what_waits() {
    on_pools(&[2], |pool| {
        let (running, drops) = (Rendezvous::of(3), DropCounter::new());
        let (sender, naps) = mpsc::channel();
        let nap = |running: &Rendezvous, sender: &mpsc::Sender<_>| {
            running.meet();
            sender.send(sleep(HOUR).is_err()).unwrap();
        };
        std::thread::scope(|threads| {
            // One worker is taken first, or it could steal the second half before the shutdown.
            let (running_there, sender_there, taken) =
                (running.clone(), sender.clone(), Gate::new());
            let announce = taken.opener();
            pool.spawn(move || {
                announce();
                nap(&running_there, &sender_there);
            });
            taken.wait();
            // Borrowed work must still run, since its owner waits for it.
            let installed = threads.spawn(|| pool.join(|| nap(&running, &sender), is_cancelled).1);
            running.meet();
            for token in (0..10).map(|_| drops.token()) {
                pool.spawn(move || std::mem::forget(token));
            }
            assert!(pool.shutdown_now().is_empty());
            assert!(installed.join().unwrap());
        });
        terminate(pool);
        assert_eq!(
            (Vec::from_iter(naps.try_iter()), drops.live()),
            (vec![true; 2], 0)
        );
    });
}

#[test]
fn shutdown_now_lets_every_scope_and_waiting_caller_finish() {
    on_pools(&[1, 2], |pool| {
        let (gate, ran) = (Gate::new(), AtomicUsize::new(0));
        let count = || _ = ran.fetch_add(1, SeqCst);
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|scope, _| {
                gate.wait();
                scope.spawn(|_| count());
            });
            gate.await_arrivals(pool.current_num_threads());
            (0..10).for_each(|_| scope.spawn(|_| count()));
            pool.shutdown_now();
            gate.open();
        });
        assert_eq!(ran.into_inner(), 10 + pool.current_num_threads());
    });
}
