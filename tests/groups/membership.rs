//! Work stays in its group, and a group's workers run no other.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use forkpool::{
    Executor, Priority, broadcast, current_num_threads, current_thread_index, parallel, scope,
    spawn, spawn_fifo, yield_now,
};

use crate::common::*;
use crate::{PRIORITIES, await_idle, group};

/// The threads of the current group.
fn workers() -> HashSet<ThreadId> {
    HashSet::from_iter(broadcast(|_| thread::current().id()))
}

/// Forks in every way, and returns the threads that took part.
fn fork_in_every_way() -> HashSet<ThreadId> {
    let seen = Mutex::new(HashSet::new());
    let note = || {
        seen.lock().unwrap().insert(thread::current().id());
        yield_now();
    };
    for_each_leaf(0..100, &|_| note());
    scope(|scope| (0..100).for_each(|_| scope.spawn(|_| note())));
    parallel::for_each(0..100, |_| note());
    // These show in the count of completed tasks.
    spawn(|| ());
    spawn_fifo(|| ());
    seen.into_inner().unwrap()
}

#[test]
fn forked_work_stays_in_its_group() {
    on_pools(&WORKER_COUNTS, |pool| {
        let groups = PRIORITIES.map(|priority| group(pool, priority));
        let mut all = Vec::from_iter(groups.iter().map(|group| group.install(workers)));
        all.push(pool.install(workers));
        let distinct = HashSet::<_>::from_iter(all.iter().flatten());
        assert_eq!(distinct.len(), 4 * pool.current_num_threads());

        let executors = groups.iter().map(|group| group as &dyn Executor);
        let executors = Vec::from_iter(executors.chain([pool as _]));
        let runs = executors.iter().map(|each| each.submit(fork_in_every_way));
        for (run, own) in Vec::from_iter(runs).into_iter().zip(&mut all) {
            // Threads may have retired meanwhile, and others have started.
            own.extend(run.unwrap().join().unwrap());
        }
        let distinct = HashSet::<_>::from_iter(all.iter().flatten());
        assert_eq!(distinct.len(), all.iter().map(HashSet::len).sum::<usize>());
        await_idle(pool);
        assert!(groups.iter().all(|group| group.stats().completed == 3));
        assert_eq!(pool.stats().completed, 4 * 3);
    });
}

#[test]
fn a_waiter_starts_no_work_of_another_group() {
    on_pools(&[2, 8], |pool| {
        let queries = group(pool, Priority::High);
        let indexing = pool.group().max_workers(1).build().unwrap();
        let (busy, waiting) = (crate::occupy(&indexing, 1), Gate::new());
        let long_task = indexing.submit(|| thread::current().id()).unwrap();
        queries.install(|| {
            join_apart(waiting.opener(), || {
                waiting.wait();
                // The other half has nothing to do now, but to wait or to take the long task.
                std::thread::sleep(std::time::Duration::from_millis(5));
            });
            assert_eq!(yield_now(), Some(forkpool::Yield::Idle));
            assert!(!long_task.is_finished());
            // Nor does a wait for the task itself run it.
            busy.open();
            assert!(!workers().contains(&long_task.join().unwrap()));
        });
    });
}

#[test]
fn indices_count_from_zero_in_each_group() {
    on_pools(&WORKER_COUNTS, |pool| {
        let group = pool.group().max_workers(5).build().unwrap();
        let size = pool.current_num_threads().min(5);
        let indices = group.install(|| {
            broadcast(|context| {
                assert_eq!((context.num_threads(), current_num_threads()), (size, size));
                assert_eq!(pool.current_thread_index(), None);
                current_thread_index().unwrap()
            })
        });
        assert_eq!(indices, Vec::from_iter(0..size));
    });
}

#[test]
fn groups_and_their_pool_call_one_another() {
    on_pools(&WORKER_COUNTS, |pool| {
        let [low, normal, high] = PRIORITIES.map(|priority| group(pool, priority));
        let round_trip =
            || high.install(|| pool.install(|| normal.install(|| low.install(|| fib(8)))));
        assert_eq!(low.join(round_trip, round_trip), (21, 21));
        let mut results = [0; 4];
        high.scope(|scope| {
            for result in &mut results {
                scope.spawn(|_| *result = round_trip());
            }
        });
        assert_eq!(results, [21; 4]);
    });
}
