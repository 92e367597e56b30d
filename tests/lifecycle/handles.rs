//! A handle always resolves, and once.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use forkpool::{Cancellation, Executor, TaskError};

use crate::common::{Bomb, DropCounter, Gate, PATIENCE, WORKER_COUNTS, terminate, throw};
use crate::{Kind, Plan, Pool, occupy, suite};

suite! {
    f1_a_handle_can_be_awaited,
    only_the_latest_waker_is_woken_and_its_panic_costs_no_worker,
    f2_a_wait_that_times_out_leaves_the_task_alone,
    w6_a_panic_goes_to_the_handle_or_else_to_the_handler_once,
    a_detached_task_runs_and_its_result_s_destructor_may_panic,
    f3_cancelling_a_queued_task_prevents_it_and_frees_its_closure,
    f4_w10_cancelling_a_running_task_releases_its_waiter_and_spares_the_next_task,
    cancelling_ends_a_sleep_and_reaches_the_joins_below_that_task_alone,
    a_cancel_that_races_the_worker_tells_the_truth,
    a_task_can_join_its_child_twenty_levels_deep,
    a_lone_worker_can_invoke_tasks_on_its_own_pool,
}

fn f1_a_handle_can_be_awaited(kind: Kind) {
    let pool = kind.pool(2);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    for n in 0..200 {
        assert_eq!(
            runtime.block_on(pool.submit(move || n).unwrap()).unwrap(),
            n
        );
    }
}

fn only_the_latest_waker_is_woken_and_its_panic_costs_no_worker(kind: Kind) {
    struct Throws(AtomicUsize);
    impl Wake for Throws {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
            throw("waker");
        }
    }
    let (pool, gate) = (kind.pool(1), Gate::new());
    let mut handle = pool.submit(gate.waiter()).unwrap();
    let wakers = [(); 2].map(|()| Arc::new(Throws(AtomicUsize::new(0))));
    for waker in wakers.clone().map(Waker::from) {
        assert!(
            Pin::new(&mut handle)
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
    }
    gate.open();
    pool.submit(|| {}).unwrap().join().unwrap();
    assert_eq!(wakers.map(|waker| waker.0.load(SeqCst)), [0, 1]);
    handle.join().unwrap();
}

fn f2_a_wait_that_times_out_leaves_the_task_alone(kind: Kind) {
    let (pool, gate) = (kind.pool(1), Gate::new());
    let mut handle = pool.submit(gate.waiter()).unwrap();
    for timeout in [Duration::ZERO, Duration::from_millis(2)] {
        handle = handle.join_timeout(timeout).unwrap_err();
    }
    gate.open();
    handle.join_timeout(Duration::MAX).unwrap().unwrap();
}

fn w6_a_panic_goes_to_the_handle_or_else_to_the_handler_once(kind: Kind) {
    let plan = Plan::of(1);
    let (panics, pool) = (plan.panics.clone(), kind.build(plan));
    let gate = occupy(&pool, 1);
    let [read, early, late] =
        ["read", "early", "late"].map(|text| pool.submit(move || throw(text)).unwrap());
    drop(early);
    gate.open();
    match read.join() {
        Err(TaskError::Panicked(panic)) => {
            assert_eq!(panic.into_payload().downcast_ref(), Some(&"read"))
        }
        other => panic!("{other:?}"),
    }
    terminate(&pool);
    assert_eq!(panics.texts(), ["early"]);
    drop(late);
    assert_eq!(panics.texts(), ["early", "late"]);
    assert_eq!(pool.stats().panicked, 3);
}

fn a_detached_task_runs_and_its_result_s_destructor_may_panic(kind: Kind) {
    let (pool, results) = (kind.pool(1), DropCounter::new());
    let (gate, counter) = (occupy(&pool, 1), results.clone());
    drop(pool.submit(move || (counter.token(), Bomb)));
    gate.open();
    pool.submit(|| {}).unwrap().join().unwrap();
    assert_eq!((results.made(), results.dropped()), (1, 1));
}

fn f3_cancelling_a_queued_task_prevents_it_and_frees_its_closure(kind: Kind) {
    let (pool, captures) = (kind.pool(1), DropCounter::new());
    let (gate, token) = (occupy(&pool, 1), captures.token());
    let handle = pool.submit(|| token).unwrap();
    assert_eq!(
        [handle.cancel(), handle.cancel()],
        [Cancellation::Prevented, Cancellation::TooLate]
    );
    assert!(handle.is_finished());
    assert_eq!((captures.live(), pool.stats().queued), (0, 0));
    assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
    gate.open();
    terminate(&pool);
    assert_eq!(pool.stats().completed, 1);
}

fn f4_w10_cancelling_a_running_task_releases_its_waiter_and_spares_the_next_task(kind: Kind) {
    let (pool, gate, results) = (kind.pool(1), Gate::new(), DropCounter::new());
    let (wait, counter) = (gate.waiter(), results.clone());
    let handle = pool.submit(move || {
        wait();
        forkpool::is_cancelled().then(|| counter.token())
    });
    let (handle, next) = (
        handle.unwrap(),
        pool.submit(forkpool::is_cancelled).unwrap(),
    );
    gate.await_arrivals(1);
    assert_eq!(
        [handle.cancel(), handle.cancel()],
        [Cancellation::Requested, Cancellation::TooLate]
    );
    assert!(!handle.is_finished());
    assert!(matches!(handle.join(), Err(TaskError::Cancelled)));
    gate.open();
    assert!(!next.join().unwrap());
    assert_eq!((results.made(), results.dropped()), (1, 1));
}

fn cancelling_ends_a_sleep_and_reaches_the_joins_below_that_task_alone(kind: Kind) {
    let (pool, started) = (kind.pool(3), Gate::new());
    let (stopped, go_on) = (Gate::new(), Gate::new());
    let (start, stop, wait) = (started.opener(), stopped.opener(), go_on.waiter());
    // It starts first, or the victim's worker might run it while it waits in its `join`.
    let bystander = pool.submit(move || {
        wait();
        forkpool::join(forkpool::is_cancelled, forkpool::is_cancelled)
    });
    go_on.await_arrivals(1);
    let victim = pool.submit(move || {
        start();
        let sleep = || forkpool::sleep(Duration::MAX).is_err();
        if forkpool::join(sleep, sleep) == (true, true) {
            stop();
        }
    });
    started.wait();
    victim.unwrap().cancel();
    stopped.wait();
    go_on.open();
    assert_eq!(bystander.unwrap().join().unwrap(), (false, false));
}

fn a_cancel_that_races_the_worker_tells_the_truth(kind: Kind) {
    for threads in WORKER_COUNTS {
        let (pool, ran) = (kind.pool(threads), Arc::new(AtomicUsize::new(0)));
        let mut started = 0;
        for round in 0..1000 {
            let ran = Arc::clone(&ran);
            let handle = pool.submit(move || ran.fetch_add(1, SeqCst)).unwrap();
            (0..round % 100).for_each(|_| std::hint::spin_loop());
            let answer = handle.cancel();
            started += usize::from(answer != Cancellation::Prevented);
            assert_eq!(handle.join().is_ok(), answer == Cancellation::TooLate);
        }
        terminate(&pool);
        assert_eq!((ran.load(SeqCst), pool.stats().queued), (started, 0));
    }
}

fn a_task_can_join_its_child_twenty_levels_deep(kind: Kind) {
    fn descend(pool: Pool, levels: u32) -> u32 {
        let inner = Arc::clone(&pool);
        let child = move || {
            if levels == 0 {
                0
            } else {
                1 + descend(inner, levels - 1)
            }
        };
        pool.submit(child).unwrap().join().unwrap()
    }
    for threads in WORKER_COUNTS {
        let pool = kind.pool(threads);
        assert_eq!(descend(Arc::clone(&pool), 20), 20);
        assert!(pool.await_idle(PATIENCE));
        assert_eq!((pool.stats().completed, pool.stats().queued), (21, 0));
    }
}

fn a_lone_worker_can_invoke_tasks_on_its_own_pool(kind: Kind) {
    let pool = kind.pool(1);
    let own = Arc::clone(&pool);
    let batches = pool.submit(move || {
        let all = own.invoke_all((0..4).map(|n| move || n)).unwrap();
        let any = own.invoke_any((0..4).map(|n| move || if n == 2 { Ok(n) } else { Err(()) }));
        (Vec::from_iter(all.into_iter().flatten()), any.unwrap())
    });
    assert_eq!(batches.unwrap().join().unwrap(), (vec![0, 1, 2, 3], 2));
}
