//! Thread factories that fail.

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::{io, thread};

use forkpool::{Executor, Queue, RejectReason, Rejection, ThreadPoolExecutor};

use crate::common::{Gate, PATIENCE, throw, watchdog};
use crate::failing_factory::FailingFactory;
use crate::{nothing, occupy, with_threads};

#[test]
fn p17_w7_no_accepted_task_is_stranded_and_the_pool_grows_again() {
    for threads in [0, 1, 3] {
        for queue in [Queue::unbounded(), Queue::bounded(2), Queue::synchronous()] {
            let (factory, gate) = (FailingFactory::after(threads), Gate::new());
            let builder = with_threads(5)
                .queue(queue)
                .spawn_handler(factory.spawner());
            let pool = builder.build().unwrap();
            let mut accepted = 0;
            for _ in 0..8 {
                match pool.execute(gate.waiter()) {
                    Ok(()) => accepted += 1,
                    Err(rejected) => {
                        assert_eq!(rejected.reason(), RejectReason::NoThread);
                        assert_eq!(
                            rejected.source().unwrap().to_string(),
                            FailingFactory::ERROR
                        );
                    }
                }
            }
            assert!(accepted >= threads && (accepted == 0) == (threads == 0));
            gate.open();
            assert!(pool.await_idle(PATIENCE));
            let stats = pool.stats();
            assert_eq!(
                (stats.completed, stats.threads, stats.largest),
                (accepted as u64, threads, threads)
            );

            factory.recover();
            let all = Gate::new();
            (0..5).for_each(|_| pool.execute_waiting(all.waiter()).unwrap());
            all.await_arrivals(5);
            all.open();
        }
    }
}

#[test]
fn a_flaky_factory_under_racing_submitters_strands_nothing() {
    watchdog(|| {
        let calls = AtomicUsize::new(0);
        let builder = with_threads(0).max_threads(3).queue(Queue::bounded(2));
        let builder = builder.keep_alive(std::time::Duration::ZERO);
        let builder = builder.spawn_handler(move |worker| match calls.fetch_add(1, SeqCst) % 3 {
            0 => thread::Builder::new().spawn(|| worker.run()),
            1 => Err(io::Error::other("not now")),
            _ => throw("not now"),
        });
        let pool = builder.build().unwrap();
        let submit = || {
            (0..300)
                .filter_map(|_| pool.submit(|| 1).ok())
                .map(|one| one.join().unwrap())
                .sum()
        };
        let ran: u64 = thread::scope(|scope| {
            let submitters = [(); 4].map(|()| scope.spawn(submit));
            submitters
                .map(|submitter| -> u64 { submitter.join().unwrap() })
                .iter()
                .sum()
        });
        pool.shutdown();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!(
            (pool.stats().completed, pool.stats().rejected),
            (ran, 1200 - ran)
        );
    });
}

#[test]
fn a_spawner_that_panics_or_drops_the_worker_is_a_failure() {
    let panics = with_threads(1).spawn_handler(|_| throw("out of luck"));
    let drops = with_threads(1).spawn_handler(|worker| {
        drop(worker);
        thread::Builder::new().spawn(|| {})
    });
    let bad_name = with_threads(1).thread_name(|_| throw("no name"));
    let nul_in_name = with_threads(1).thread_name(|_| "a\0b".to_owned());
    for (builder, cause) in [
        (panics, "out of luck"),
        (drops, "dropped"),
        (bad_name, "no name"),
        (nul_in_name, "`thread_name` returned \"a\\0b\""),
    ] {
        let pool = builder.build().unwrap();
        let rejected = pool.execute_waiting(nothing()).unwrap_err();
        assert!(rejected.source().unwrap().to_string().contains(cause));
        assert!(!pool.prestart_core_thread());
        pool.shutdown();
        assert!(pool.await_termination(PATIENCE));
    }
}

#[test]
fn tasks_still_run_if_a_thread_starts_but_never_runs_its_worker() {
    let gate = Gate::new();
    let wait = gate.waiter();
    let builder = with_threads(1).spawn_handler(move |worker| {
        let wait = wait.clone();
        thread::Builder::new().spawn(move || {
            wait();
            drop(worker);
        })
    });
    let pool = builder.build().unwrap();
    let handles = [1, 2].map(|n| pool.submit(move || n).unwrap());
    gate.open();
    assert_eq!(
        handles.map(|handle| handle.join_timeout(PATIENCE).unwrap().unwrap()),
        [1, 2]
    );
}

#[test]
fn caller_runs_covers_for_a_missing_thread() {
    let builder = with_threads(1).spawn_handler(FailingFactory::after(0).spawner());
    let pool = builder.rejection(Rejection::CallerRuns).build().unwrap();
    let ran_on = pool.submit(|| thread::current().id()).unwrap().join();
    assert_eq!(ran_on.unwrap(), thread::current().id());
}

#[test]
fn a_factory_that_submits_to_its_own_pool_neither_recurses_nor_hangs() {
    watchdog(|| {
        let (slot, answers) = (
            Arc::new(OnceLock::<Weak<ThreadPoolExecutor>>::new()),
            crate::Log::new(),
        );
        let (own_pool, log) = (Arc::clone(&slot), answers.clone());
        let builder = with_threads(2).spawn_handler(move |worker| {
            let answer = own_pool.get().unwrap().upgrade().unwrap().execute(|| {});
            log.push(answer.map_err(|rejected| rejected.reason()));
            thread::Builder::new().spawn(|| worker.run())
        });
        let pool = Arc::new(builder.build().unwrap());
        slot.set(Arc::downgrade(&pool)).unwrap();
        [occupy(&pool), occupy(&pool)].iter().for_each(Gate::open);
        assert_eq!(answers.entries(), [Err(RejectReason::NoThread), Ok(())]);
    });
}
