//! Whole pools: getting in, retiring, broadcasts, shutdown, and the global pool.

use std::sync::Arc;
use std::time::Duration;

use super::setup::{fleeting_workers, job, workers};
use super::{Event, Preemptions, Runs, check, clean_up, terminate};
use crate::lifecycle::{Pending, Source, Taker};
use crate::sync::thread;
use crate::{Executor, TaskError, ThreadPoolBuilder, current_num_threads, in_place_scope};

#[test]
fn park_and_retire_against_install() {
    for workers in [workers, fleeting_workers] {
        check(Preemptions(2), move || {
            let (pool, runs) = (workers(1).build(), Runs::default());
            (0..2).for_each(|_| pool.install(|| runs.add()));
            assert_eq!(runs.get(), 2);
            clean_up(&pool);
        });
    }
}

#[test]
fn park_and_retire_against_broadcast() {
    for workers in [workers, fleeting_workers] {
        check(Preemptions(2), move || {
            let pool = workers(1).build();
            pool.install(|| ());
            assert_eq!(pool.broadcast(|context| context.index()), [0]);
            clean_up(&pool);
        });
    }
}

#[test]
fn a_job_behind_one_that_blocks_is_not_stranded() {
    check(Preemptions(2), || {
        let (pool, second_ran) = (workers(2).build(), Event::default());
        pool.spawn(second_ran.waiter());
        pool.spawn(second_ran.setter());
        second_ran.wait();
        clean_up(&pool);
    });
}

#[test]
fn a_broadcast_against_a_failed_start() {
    check(Preemptions(2), || {
        let pool = fleeting_workers(1).build();
        let lifecycle = &pool.registry.lifecycle;
        let reservation = lifecycle.lock().reserve().unwrap();
        let shared = Arc::clone(&pool);
        let caller = thread::spawn(move || shared.broadcast(|context| context.index()));
        lifecycle.dismiss(reservation);
        lifecycle.work_if_unstaffed();
        assert_eq!(caller.join().unwrap(), [0]);
        clean_up(&pool);
    });
}

#[test]
fn shutdown_against_submit() {
    for workers in [workers, fleeting_workers] {
        check(Preemptions(2), move || {
            let (pool, runs) = (workers(1).build(), Runs::default());
            let (shared, task) = (Arc::clone(&pool), runs.adder());
            let submitter = thread::spawn(move || shared.execute(task).is_ok());
            terminate(&pool);
            let ran = runs.get();
            assert_eq!(ran, usize::from(submitter.join().unwrap()));
        });
    }
}

#[test]
fn shutdown_now_settles_a_handle() {
    check(Preemptions(1), || {
        let (pool, runs) = (workers(1).build(), Runs::default());
        let shared = Arc::clone(&pool);
        let stopper = thread::spawn(move || shared.shutdown_now());
        let ran = match pool.submit(runs.adder()).map(|handle| handle.join()) {
            Ok(Ok(())) => 1,
            Ok(Err(TaskError::ShutDown)) | Err(_) => 0,
            Ok(Err(other)) => panic!("{other}"),
        };
        loom::skip_branch();
        stopper.join().unwrap();
        assert!(pool.await_termination(Duration::MAX));
        assert_eq!(runs.get(), ran);
    });
}

#[test]
fn shutdown_now_spares_a_scoped_task() {
    check(Preemptions(1), || {
        let (pool, runs) = (workers(1).build(), Runs::default());
        pool.in_place_scope(|scope| {
            scope.spawn(|_| _ = (loom::skip_branch(), runs.add()));
            pool.shutdown_now();
        });
        assert_eq!(runs.get(), 1);
        assert!(pool.await_termination(Duration::MAX));
    });
}

/// The gate by itself, without the fence that a producer happens to issue while it holds its pass.
#[test]
fn a_returned_pass_shows_the_job_of_its_holder() {
    check(Preemptions(4), || {
        let pool = fleeting_workers(1).build();
        let registry = Arc::clone(&pool.registry);
        let pass = pool.registry.enter();
        registry.gate.close();
        let closer = thread::spawn(move || {
            assert!(registry.pending(None, 1) != Pending::Nothing);
        });
        pool.registry.reclaim(job(|| ()));
        drop(pass);
        closer.join().unwrap();
        loom::skip_branch();
        pool.registry.lifecycle.notify(Taker::Any);
        terminate(&pool);
    });
}

#[test]
fn one_of_two_builders_makes_the_global_pool() {
    fn build_and_use(num_threads: usize) -> (bool, usize) {
        let builder = ThreadPoolBuilder::new().num_threads(num_threads);
        let won = builder.keep_alive(Duration::ZERO).build_global().is_ok();
        // It panics if the pool is the loser's, which has been shut down.
        in_place_scope(|_| ());
        (won, current_num_threads())
    }
    check(Preemptions(3), || {
        let rival = thread::spawn(|| build_and_use(2));
        let outcomes = [build_and_use(1), rival.join().unwrap()];
        assert!(matches!(
            outcomes,
            [(true, 1), (false, 1)] | [(false, 2), (true, 2)]
        ));
    });
}
