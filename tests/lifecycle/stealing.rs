//! Where a work-stealing pool differs from the others.

use std::sync::Arc;
use std::thread;

use forkpool::{Executor, RunState, executors};

use crate::common::{Gate, PATIENCE, WORKER_COUNTS, fib, join_apart, watchdog};

#[test]
fn j9_after_shutdown_running_tasks_may_still_fork_and_submit() {
    watchdog(|| {
        for threads in WORKER_COUNTS {
            let (pool, closed, spawned) = (
                Arc::new(executors::work_stealing_with(threads)),
                Gate::new(),
                Gate::new(),
            );
            let (own, wait, spawn) = (Arc::clone(&pool), closed.waiter(), spawned.opener());
            let late = pool.submit(move || {
                wait();
                own.spawn(spawn);
                own.submit(|| fib(12)).unwrap().join().unwrap()
            });
            pool.shutdown();
            assert!(pool.execute(|| {}).is_err());
            assert_eq!(pool.run_state(), RunState::ShuttingDown);
            closed.open();
            assert!(pool.await_termination(PATIENCE) && spawned.is_open());
            assert_eq!(late.unwrap().join().unwrap(), 144);
        }
    });
}

#[test]
fn j9_a_fork_after_shutdown_still_finds_a_thief() {
    let (pool, closed) = (executors::work_stealing_with(2), Gate::new());
    let wait = closed.waiter();
    let late = pool.submit(move || {
        wait();
        join_apart(|| thread::current().id(), || thread::current().id())
    });
    pool.shutdown();
    closed.open();
    let (a, b) = late.unwrap().join().unwrap();
    assert_ne!(a, b);
}

#[test]
fn j3_one_worker_runs_one_submitter_s_tasks_in_order() {
    let (pool, (log, entries)) = (executors::work_stealing_with(1), std::sync::mpsc::channel());
    for (n, log) in vec![log; 1000].into_iter().enumerate() {
        pool.execute(move || log.send(n).unwrap()).unwrap();
    }
    assert!(watchdog(move || entries.iter().eq(0..1000)));
}

#[test]
fn join_inside_an_executor_s_task_uses_the_global_pool() {
    let pool = executors::single();
    let indices = pool.submit(|| {
        forkpool::join(
            forkpool::current_thread_index,
            forkpool::current_num_threads,
        )
    });
    let (index, threads) = indices.unwrap().join().unwrap();
    assert!(index.is_some());
    assert_eq!(
        (threads, pool.stats().largest),
        (forkpool::current_num_threads(), 1)
    );
}
