//! Starting, waking and retiring.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, ThreadPoolBuilder, executors};

use crate::common::{
    PATIENCE, Rendezvous, WORKER_COUNTS, await_rest, terminate, throw, wait_until,
};
use crate::{Kind, Panics, Plan, occupy, suite};

suite! {
    threads_start_on_demand_retire_and_come_back,
    a_busy_worker_does_not_keep_idle_ones_alive,
    a_task_that_races_a_retirement_runs,
    a_burst_wakes_every_parked_worker,
    an_idle_pool_sleeps,
    hooks_pair_up_and_no_two_live_threads_share_an_index,
    j11_a_panic_goes_to_the_handler_and_costs_no_worker,
    j8_idle_means_nothing_queued_and_nothing_running,
}

fn threads_start_on_demand_retire_and_come_back(kind: Kind) {
    for threads in WORKER_COUNTS {
        let keep_alive = Duration::from_millis(2);
        let pool = kind.build(Plan {
            keep_alive,
            ..Plan::of(threads)
        });
        assert_eq!(pool.stats().threads, 0);
        for _ in 0..2 {
            let gate = occupy(&pool, threads);
            assert_eq!(
                (pool.stats().threads, pool.stats().largest),
                (threads, threads)
            );
            gate.open();
            wait_until("all have retired", || pool.stats().threads == 0);
        }
        terminate(&pool);
        assert_eq!(pool.stats().completed, 2 * threads as u64);
    }
}

fn a_busy_worker_does_not_keep_idle_ones_alive(kind: Kind) {
    let keep_alive = Duration::from_millis(2);
    let pool = kind.build(Plan {
        keep_alive,
        ..Plan::of(4)
    });
    let busy = occupy(&pool, 1);
    occupy(&pool, 3).open();
    wait_until("only the busy one is left", || pool.stats().threads == 1);
    busy.open();
}

fn a_task_that_races_a_retirement_runs(kind: Kind) {
    let keep_alive = Duration::from_nanos(1);
    for threads in [1, 2] {
        let pool = kind.build(Plan {
            keep_alive,
            ..Plan::of(threads)
        });
        for n in 0..300 {
            assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
            thread::sleep(Duration::from_micros(n % 7 * 20));
        }
        terminate(&pool);
    }
}

fn a_burst_wakes_every_parked_worker(kind: Kind) {
    for threads in WORKER_COUNTS {
        let pool = kind.pool(threads);
        for _ in 0..3 {
            let all = Rendezvous::of(threads);
            let meetings = pool.invoke_all(vec![move || all.meet(); threads]).unwrap();
            assert!(meetings.iter().all(Result::is_ok));
            assert!(pool.await_idle(PATIENCE));
        }
    }
}

fn an_idle_pool_sleeps(kind: Kind) {
    let pool = kind.pool(4);
    occupy(&pool, 4).open();
    assert!(pool.await_idle(PATIENCE));
    await_rest(&pool);
    let parks = pool.stats().parks;
    thread::sleep(Duration::from_millis(30));
    assert_eq!((pool.stats().parks, pool.stats().idle), (parks, 4));
}

fn hooks_pair_up_and_no_two_live_threads_share_an_index(kind: Kind) {
    let (live, starts) = (
        Arc::new(Mutex::new(HashSet::new())),
        Arc::new(AtomicUsize::new(0)),
    );
    let (entering, leaving, count) = (Arc::clone(&live), Arc::clone(&live), Arc::clone(&starts));
    let panics = Panics::default();
    let pool = kind.build(Plan {
        threads: 4,
        keep_alive: Duration::from_micros(50),
        on_start: Box::new(move |index| {
            count.fetch_add(1, SeqCst);
            assert_eq!(thread::current().name(), Some(&*format!("worker-{index}")));
            assert!(entering.lock().unwrap().insert(index));
        }),
        on_exit: Box::new(move |index| assert!(leaving.lock().unwrap().remove(&index))),
        panics: panics.clone(),
    });
    for _ in 0..10 {
        occupy(&pool, 4).open();
        wait_until("all have retired", || pool.stats().threads == 0);
    }
    terminate(&pool);
    assert_eq!(panics.texts(), [""; 0]);
    assert!(starts.load(SeqCst) >= 40 && live.lock().unwrap().is_empty());
}

fn j11_a_panic_goes_to_the_handler_and_costs_no_worker(kind: Kind) {
    let plan = Plan::of(1);
    let (panics, pool) = (plan.panics.clone(), kind.build(plan));
    let worker = || {
        pool.submit(|| thread::current().id())
            .unwrap()
            .join()
            .unwrap()
    };
    let before = worker();
    pool.execute(|| throw("planned")).unwrap();
    assert_eq!(worker(), before);
    terminate(&pool);
    assert_eq!(panics.texts(), ["planned"]);
    assert_eq!((pool.stats().panicked, pool.stats().completed), (1, 3));
}

fn j8_idle_means_nothing_queued_and_nothing_running(kind: Kind) {
    let pool = kind.pool(2);
    assert!(pool.await_idle(Duration::ZERO));
    let gate = occupy(&pool, 2);
    let handles = [(); 3].map(|()| pool.submit(|| {}).unwrap());
    let stats = pool.stats();
    assert_eq!((stats.active, stats.idle, stats.queued), (2, 0, 3));
    assert!(!pool.await_idle(Duration::from_millis(2)));
    gate.open();
    assert!(pool.await_idle(Duration::MAX));
    assert!(handles.iter().all(|handle| handle.is_finished()));
    let stats = pool.stats();
    assert_eq!(
        (stats.active, stats.idle, stats.queued, stats.completed),
        (0, 2, 0, 5)
    );
    assert_eq!(pool.run_state(), forkpool::RunState::Running);
}

#[test]
fn threads_have_default_names() {
    let name = || thread::current().name().map(str::to_owned);
    let plain = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let pools: [(&dyn Executor, _); 4] = [
        (&executors::single(), Some("fp-exec-0")),
        (&executors::scheduled(1), Some("fp-timer-0")),
        (&executors::work_stealing_with(1), Some("fp-steal-0")),
        (&plain, Some("fp-worker-0")),
    ];
    for (pool, expected) in pools {
        assert_eq!(
            pool.submit(name).unwrap().join().unwrap().as_deref(),
            expected
        );
    }
    let spare = plain.install(|| {
        let task = plain.submit(name).unwrap();
        forkpool::blocking(|| task.join_timeout(PATIENCE))
    });
    assert_eq!(spare.unwrap().unwrap().as_deref(), Some("fp-spare-1"));
}
