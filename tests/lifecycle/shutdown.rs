//! From shutdown to termination.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, RejectReason, RunState, Task, TaskError};

use crate::common::{DropCounter, Gate, PATIENCE, WORKER_COUNTS, terminate, wait_until};
use crate::{Kind, Plan, occupy, suite};

suite! {
    p18_p19_shutdown_refuses_new_tasks_and_runs_the_queued_ones,
    p20_j10_shutdown_now_runs_nothing_more_and_asks_running_tasks_to_stop,
    p24_awaiting_termination_starts_no_shutdown,
    p6_with_submitters_racing_a_shutdown_each_task_has_one_fate,
    termination_waits_for_thread_local_destructors,
    w14_a_task_does_not_wait_for_its_own_pool,
    w14_a_task_may_drop_its_own_pool,
    dropping_a_pool_runs_its_tasks_and_frees_everything,
}

fn p18_p19_shutdown_refuses_new_tasks_and_runs_the_queued_ones(kind: Kind) {
    for threads in WORKER_COUNTS {
        let pool = kind.pool(threads);
        let gate = occupy(&pool, threads);
        let queued = pool.submit(forkpool::is_cancelled).unwrap();
        for _ in 0..2 {
            pool.shutdown();
            assert_eq!(pool.run_state(), RunState::ShuttingDown);
        }
        assert_eq!(
            pool.execute(|| {}).unwrap_err().reason(),
            RejectReason::ShutDown
        );
        assert!(!pool.await_termination(Duration::ZERO));
        gate.open();
        assert!(pool.await_termination(Duration::MAX));
        assert!(!queued.join().unwrap());
        assert!(pool.shutdown_now().is_empty());
        let stats = pool.stats();
        assert_eq!(
            (pool.run_state(), stats.threads, stats.rejected),
            (RunState::Terminated, 0, 1)
        );
    }
}

fn p20_j10_shutdown_now_runs_nothing_more_and_asks_running_tasks_to_stop(kind: Kind) {
    let (pool, started, finish) = (kind.pool(1), Gate::new(), Gate::new());
    let (start, wait) = (started.opener(), finish.waiter());
    let running = pool.submit(move || {
        start();
        let slept = forkpool::sleep(Duration::MAX);
        wait();
        slept
    });
    started.wait();
    let captures = DropCounter::new();
    let queued = [(); 3]
        .map(|()| captures.token())
        .map(|token| pool.submit(|| token).unwrap());
    let unstarted = pool.shutdown_now().len();
    assert_eq!(unstarted, if kind == Kind::Stealing { 0 } else { 3 });
    for handle in queued {
        assert!(matches!(handle.join(), Err(TaskError::ShutDown)));
    }
    assert_eq!(captures.live(), 0);
    finish.await_arrivals(1);
    pool.shutdown();
    assert_eq!(pool.run_state(), RunState::Stopping);
    finish.open();
    assert!(running.unwrap().join().unwrap().is_err());
    assert!(pool.await_termination(PATIENCE));
}

fn p24_awaiting_termination_starts_no_shutdown(kind: Kind) {
    let pool = kind.pool(1);
    assert!(!pool.await_termination(Duration::from_millis(2)));
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
}

fn p6_with_submitters_racing_a_shutdown_each_task_has_one_fate(kind: Kind) {
    for round in 0..64 {
        let (pool, ran) = (
            kind.pool(WORKER_COUNTS[round / 2 % 4]),
            Arc::new(AtomicUsize::new(0)),
        );
        let submit_until_refused = || {
            let mut handles = Vec::new();
            loop {
                let ran = Arc::clone(&ran);
                let (task, handle) = Task::with_handle(move || ran.fetch_add(1, SeqCst));
                if pool.execute_task(task).is_err() {
                    assert!(matches!(handle.join(), Err(TaskError::ShutDown)));
                    return handles;
                }
                handles.push(handle);
                thread::yield_now();
            }
        };
        let mut handed_back = 0;
        let accepted = thread::scope(|scope| {
            let submitters = [(); 3].map(|()| scope.spawn(submit_until_refused));
            wait_until("tasks flow", || ran.load(SeqCst) >= round);
            match round % 2 {
                0 => pool.shutdown(),
                _ => handed_back = pool.shutdown_now().len(),
            }
            Vec::from_iter(
                submitters
                    .into_iter()
                    .flat_map(|submitter| submitter.join().unwrap()),
            )
        });
        assert!(pool.await_termination(PATIENCE));
        let total = accepted.len();
        let unrun = accepted
            .into_iter()
            .filter_map(|handle| handle.join_timeout(Duration::ZERO).unwrap().err());
        let unrun = unrun
            .inspect(|error| assert!(matches!(error, TaskError::ShutDown)))
            .count();
        assert_eq!(ran.load(SeqCst) + unrun, total);
        // A work-stealing pool drops what the others hand back.
        assert!(unrun == handed_back || kind == Kind::Stealing && round % 2 == 1);
        assert_eq!(
            (pool.stats().completed, pool.stats().rejected),
            ((total - unrun) as u64, 3)
        );
    }
}

fn termination_waits_for_thread_local_destructors(kind: Kind) {
    struct Slow(Gate);
    impl Drop for Slow {
        fn drop(&mut self) {
            self.0.wait();
        }
    }
    thread_local!(static SLOW: Cell<Option<Slow>> = const { Cell::new(None) });

    let (pool, destructor) = (kind.pool(1), Gate::new());
    let slow = Slow(destructor.clone());
    pool.execute(|| SLOW.set(Some(slow))).unwrap();
    pool.shutdown();
    destructor.await_arrivals(1);
    assert!(!pool.await_termination(Duration::from_millis(2)));
    assert_ne!(pool.run_state(), RunState::Terminated);
    destructor.open();
    assert!(pool.await_termination(PATIENCE));
}

fn w14_a_task_does_not_wait_for_its_own_pool(kind: Kind) {
    let pool = kind.pool(2);
    let own = Arc::clone(&pool);
    let waits = pool.submit(move || {
        own.shutdown();
        (
            own.await_termination(Duration::MAX),
            own.await_idle(Duration::MAX),
        )
    });
    assert_eq!(waits.unwrap().join().unwrap(), (false, false));
    terminate(&pool);
}

fn w14_a_task_may_drop_its_own_pool(kind: Kind) {
    let (exited, last_owner) = (Gate::new(), Gate::new());
    let exit = exited.opener();
    let pool = kind.build(Plan {
        on_exit: Box::new(move |_| exit()),
        ..Plan::of(1)
    });
    let (own, wait) = (Arc::clone(&pool), last_owner.waiter());
    let dropper = pool.submit(move || {
        wait();
        drop(own);
    });
    let behind = pool.submit(|| 2).unwrap();
    drop(pool);
    last_owner.open();
    dropper.unwrap().join().unwrap();
    assert_eq!(behind.join().unwrap(), 2);
    exited.wait();
}

fn dropping_a_pool_runs_its_tasks_and_frees_everything(kind: Kind) {
    let (hooks, exits) = (DropCounter::new(), Arc::new(AtomicUsize::new(0)));
    let (token, count) = (hooks.token(), Arc::clone(&exits));
    let on_exit = Box::new(move |_| {
        let _held_by_the_pool = &token;
        count.fetch_add(1, SeqCst);
    });
    let pool = kind.build(Plan {
        on_exit,
        ..Plan::of(2)
    });
    occupy(&pool, 2).open();
    let handles = Vec::from_iter((0..100).map(|n| pool.submit(move || n).unwrap()));
    drop(pool);
    // As in rayon, dropping a work-stealing pool does not wait.
    assert!(kind == Kind::Stealing || exits.load(SeqCst) == 2);
    wait_until("the pool is freed, though its handles are not", || {
        hooks.live() == 0
    });
    assert!(
        handles
            .into_iter()
            .map(|handle| handle.join().unwrap())
            .eq(0..100)
    );
}
