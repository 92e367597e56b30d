//! Sizes, keep-alive and presets.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use forkpool::{Executor, Queue, SettingsError, ThreadPoolExecutor, executors};

use crate::common::{
    Gate, PATIENCE, Rendezvous, WORKER_COUNTS, panic_message, throw, wait_until, watchdog,
};
use crate::{Log, occupy, with_threads};

#[test]
fn p1_invalid_settings_are_named() {
    let builder = ThreadPoolExecutor::builder;
    for (invalid, name) in [
        (builder().max_threads(0), "max_threads"),
        (builder().max_threads(usize::MAX), "max_threads"),
        (builder().core_threads(usize::MAX), "core_threads"),
        (builder().core_threads(3).max_threads(2), "core_threads (3)"),
        (
            builder().core_timeout(true).keep_alive(Duration::ZERO),
            "keep_alive",
        ),
        (builder().queue(Queue::bounded(0)), "capacity"),
    ] {
        let error = invalid.build().unwrap_err().to_string();
        assert!(error.contains(name), "{error}");
    }
}

#[test]
fn p2_core_timeout_and_zero_keep_alive_exclude_each_other() {
    let pool = with_threads(1).keep_alive(Duration::ZERO).build().unwrap();
    assert_eq!(
        pool.set_core_timeout(true),
        Err(SettingsError::ZeroKeepAlive)
    );
    pool.set_keep_alive(PATIENCE).unwrap();
    pool.set_core_timeout(true).unwrap();
    let before = pool.settings();
    assert_eq!(
        pool.set_keep_alive(Duration::ZERO),
        Err(SettingsError::ZeroKeepAlive)
    );
    assert_eq!(pool.settings(), before);
}

#[test]
fn w16_one_call_changes_several_settings_or_none() {
    let pool = executors::fixed(2);
    for size in [8, 1] {
        let resize = pool.reconfigure(|new| (new.core_threads, new.max_threads) = (size, size));
        assert_eq!(resize, Ok(()));
        assert_eq!(
            (pool.settings().core_threads, pool.settings().max_threads),
            (size, size)
        );
    }
    let before = pool.settings();
    let invalid = pool.reconfigure(|new| (new.keep_alive, new.core_threads) = (PATIENCE, 9));
    assert!(matches!(invalid, Err(SettingsError::CoreAboveMax { .. })));
    assert_eq!(pool.settings(), before);
}

#[test]
fn concurrent_changes_are_not_lost() {
    let pool = executors::fixed(1);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..500).for_each(|_| pool.reconfigure(|new| new.max_threads += 1).unwrap())
            });
        }
    });
    assert_eq!(pool.settings().max_threads, 2001);
}

#[test]
fn p8_a_task_that_arrives_as_the_last_worker_retires_still_runs() {
    watchdog(|| {
        for queue in [Queue::unbounded(), Queue::synchronous()] {
            let builder = with_threads(0).keep_alive(Duration::ZERO).queue(queue);
            let pool = builder.build().unwrap();
            for n in 0..500 {
                let (task, handle) = forkpool::Task::with_handle(move || n);
                pool.execute_waiting(task).unwrap();
                assert_eq!(handle.join().unwrap(), n);
            }
            wait_until("the worker has retired", || pool.stats().threads == 0);
        }
    });
}

#[test]
fn growing_before_queueing_reuses_then_grows_then_queues() {
    let builder = with_threads(1).max_threads(3).grow_before_queueing(true);
    let pool = builder.build().unwrap();
    occupy(&pool).open();
    assert!(pool.await_idle(PATIENCE));
    let gate = Gate::new();
    for (threads, queued) in [(1, 0), (2, 0), (3, 0), (3, 1)] {
        pool.execute(gate.waiter()).unwrap();
        gate.await_arrivals(threads);
        assert_eq!(
            (pool.stats().threads, pool.stats().queued),
            (threads, queued)
        );
    }
    gate.open();
}

#[test]
fn a_hand_off_is_honoured_though_the_maximum_drops_at_once() {
    for _ in 0..100 {
        let pool = with_threads(2).queue(Queue::synchronous()).build().unwrap();
        let gate = occupy(&pool);
        assert!(pool.prestart_core_thread());
        let handed_off = pool.submit(|| 7).unwrap();
        pool.reconfigure(|new| (new.core_threads, new.max_threads) = (1, 1))
            .unwrap();
        assert_eq!(handed_off.join_timeout(PATIENCE / 2).unwrap().unwrap(), 7);
        wait_until("the surplus has left", || pool.stats().threads == 1);
        gate.open();
    }
}

#[test]
fn resizing_under_load_loses_nothing() {
    watchdog(|| {
        let pool = with_threads(4)
            .keep_alive(Duration::from_micros(50))
            .build()
            .unwrap();
        let mut random = fastrand::Rng::with_seed(3);
        let handles = Vec::from_iter((0..5000).map(|n| {
            if n % 50 == 0 {
                let max = random.usize(1..8);
                let core = random.usize(0..=max);
                pool.reconfigure(|new| (new.core_threads, new.max_threads) = (core, max))
                    .unwrap();
            }
            pool.submit(move || n).unwrap()
        }));
        assert!(
            handles
                .into_iter()
                .map(|handle| handle.join().unwrap())
                .eq(0..5000)
        );
    });
}

#[test]
fn e1_fixed_runs_exactly_its_size_at_once() {
    for threads in WORKER_COUNTS {
        let (pool, gate) = (executors::fixed(threads), Gate::new());
        (0..threads + 5).for_each(|_| pool.execute(gate.waiter()).unwrap());
        gate.await_arrivals(threads);
        let stats = pool.stats();
        assert_eq!(
            (stats.threads, stats.active, stats.idle, stats.queued),
            (threads, threads, 0, 5)
        );
        gate.open();
        assert!(pool.await_idle(PATIENCE));
        let stats = pool.stats();
        assert_eq!(
            (stats.idle, stats.largest, stats.completed),
            (threads, threads, threads as u64 + 5)
        );
    }
}

#[test]
fn e1_single_is_frozen_and_keeps_its_thread_and_order_across_a_panic() {
    let (pool, log) = (executors::single(), Log::new());
    assert_eq!(pool.set_max_threads(2), Err(SettingsError::Frozen));
    let handles = Vec::from_iter((0..100).map(|n| {
        let log = log.clone();
        let task = move || {
            log.push((n, thread::current().id()));
            if n % 10 == 3 {
                throw("planned");
            }
        };
        pool.submit(task).unwrap()
    }));
    drop(pool);
    assert_eq!(
        handles
            .into_iter()
            .filter_map(|handle| handle.join().err())
            .count(),
        10
    );
    let (order, threads): (Vec<_>, HashSet<_>) = log.entries().into_iter().unzip();
    assert_eq!((order, threads.len()), (Vec::from_iter(0..100), 1));
}

#[test]
fn e2_cached_grows_without_queueing_and_reuses_the_most_recently_idle_thread() {
    let (pool, all) = (executors::cached(), Rendezvous::of(8));
    assert_eq!(pool.settings().keep_alive, Duration::from_secs(60));
    for all in vec![all; 8] {
        pool.execute(move || all.meet()).unwrap();
    }
    let used = HashSet::<_>::from_iter((0..20).map(|_| {
        assert!(pool.await_idle(PATIENCE));
        pool.submit(|| thread::current().id())
            .unwrap()
            .join()
            .unwrap()
    }));
    assert_eq!((used.len(), pool.stats().threads), (1, 8));
}

#[test]
fn presets_panic_on_a_size_of_zero() {
    assert!(panic_message(|| executors::fixed(0)).contains("threads must be from 1"));
    assert!(panic_message(|| executors::scheduled(0)).contains("threads must be from 1"));
}

#[test]
fn every_duration_may_be_zero_or_the_largest() {
    watchdog(|| {
        for duration in [Duration::ZERO, Duration::MAX] {
            let builder = with_threads(0).max_threads(2).keep_alive(duration);
            let pool = builder.build().unwrap();
            pool.set_keep_alive(duration).unwrap();
            let patient = duration == Duration::MAX;
            let answer = pool.submit(|| 1).unwrap().join_timeout(duration);
            assert_eq!(answer.unwrap_or_else(|late| late.join()).unwrap(), 1);
            pool.execute_timeout(crate::nothing(), duration).unwrap();
            assert!(pool.transfer_timeout(crate::nothing(), duration).is_ok() || !patient);
            let all = pool.invoke_all_timeout([|| 1], duration).unwrap();
            assert_eq!(all[0].is_ok(), patient);
            assert!(
                pool.invoke_any_timeout([|| Ok::<_, ()>(1)], duration)
                    .is_ok()
                    || !patient
            );
            let mut set = forkpool::Completions::new();
            set.submit(&pool, || 1).unwrap();
            assert!(set.next_timeout(duration).is_some() || !patient);
            assert!(pool.await_idle(duration) || !patient);
            pool.shutdown();
            assert!(pool.await_termination(duration) || !patient);
        }
    });
}
