//! Thread options and hooks.

use std::sync::{Arc, OnceLock, Weak};
use std::thread;

use forkpool::{
    Executor, Queue, Rejection, RunState, Task, TaskError, TaskInfo, ThreadPoolExecutor,
};

use crate::common::{Bomb, Gate, PATIENCE, payload_text, throw, watchdog};
use crate::{Log, occupy, with_threads};

#[test]
fn p22_w6_hooks_surround_each_task_on_its_worker_and_see_every_panic() {
    let log = Log::new();
    let note = |what: &'static str| {
        let log = log.clone();
        move |detail: &str| {
            log.push(format!(
                "{}: {what} {detail}",
                thread::current().name().unwrap()
            ))
        }
    };
    let name = |task: &TaskInfo| *task.tag::<&str>().unwrap();
    let [start, before, run, after, exit] = ["start", "before", "run", "after", "exit"].map(note);
    let pool = with_threads(1)
        .thread_name(|index| format!("w{index}"))
        .start_handler(move |index| start(&index.to_string()))
        .before_task(move |task| before(name(task)))
        .after_task(move |task, panic| after(&panic.map_or(name(task).to_owned(), payload_text)))
        .exit_handler(move |index| exit(&index.to_string()))
        .panic_handler(drop)
        .build()
        .unwrap();
    pool.execute_task(Task::new(move || run("a")).tagged("a"))
        .unwrap();
    pool.execute_task(Task::new(|| throw("b failed")).tagged("b"))
        .unwrap();
    let (task, _unread) = Task::with_handle(|| throw("c failed"));
    pool.execute_task(task.tagged("c")).unwrap();
    drop(pool);
    let expected =
        "start 0,before a,run a,after a,before b,after b failed,before c,after c failed,exit 0";
    assert_eq!(
        log.entries(),
        Vec::from_iter(expected.split(',').map(|entry| format!("w0: {entry}")))
    );
}

#[test]
fn w8_a_panicking_hook_costs_neither_a_task_nor_a_worker() {
    let panics = Log::new();
    let pool = with_threads(1)
        .start_handler(|_| throw("start"))
        .before_task(|_| throw("before"))
        .after_task(|_, _| throw("after"))
        .exit_handler(|_| throw("exit"))
        .termination_handler(|| throw("terminated"))
        .panic_handler(panics.panic_handler())
        .build()
        .unwrap();
    let [first, second] = [(); 2].map(|()| pool.submit(|| thread::current().id()).unwrap());
    assert_eq!(first.join().unwrap(), second.join().unwrap());
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(
        panics.entries(),
        [
            "start",
            "before",
            "after",
            "before",
            "after",
            "exit",
            "terminated"
        ]
    );
    assert_eq!((pool.stats().completed, pool.stats().panicked), (2, 7));
}

#[test]
fn a_panicking_panic_handler_costs_no_worker() {
    let pool = with_threads(1)
        .panic_handler(|_| throw("handler"))
        .build()
        .unwrap();
    pool.execute(|| throw("task")).unwrap();
    assert_eq!(
        pool.submit(|| 1)
            .unwrap()
            .join_timeout(PATIENCE)
            .unwrap()
            .unwrap(),
        1
    );
}

#[test]
fn the_destructors_of_all_that_a_pool_was_given_may_panic() {
    fn keep(_: &Bomb) -> i64 {
        0
    }
    let [before, after, end, order, policy] = [(); 5].map(|()| Bomb);
    let builder = with_threads(1)
        .before_task(move |_| _ = keep(&before))
        .after_task(move |_, _| _ = keep(&after))
        .termination_handler(move || _ = keep(&end))
        .queue(Queue::ordered_by(move |_: &TaskInfo| keep(&order)))
        .rejection(Rejection::custom(move |refusal| {
            keep(&policy);
            Err(refusal)
        }));
    let pool = builder.build().unwrap();
    let answer = pool.submit(|| 1).unwrap();
    drop(pool);
    assert_eq!(answer.join().unwrap(), 1);
}

#[test]
fn p23_the_terminated_hook_runs_once_before_anyone_sees_termination() {
    let (hook, calls) = (Gate::new(), Log::new());
    let (wait, log) = (hook.waiter(), calls.clone());
    let builder = with_threads(2).termination_handler(move || {
        log.push(());
        wait();
    });
    let pool = builder.build().unwrap();
    let task = occupy(&pool);
    pool.shutdown();
    assert_eq!(hook.arrivals(), 0);
    task.open();
    hook.await_arrivals(1);
    pool.shutdown();
    assert!(!pool.await_termination(std::time::Duration::from_millis(2)));
    assert_eq!(pool.run_state(), RunState::ShuttingDown);
    hook.open();
    assert!(pool.await_termination(PATIENCE));
    drop(pool);
    assert_eq!(calls.entries().len(), 1);
}

#[test]
fn p23_an_unused_pool_terminates_on_the_caller() {
    let threads = Log::new();
    let log = threads.clone();
    let pool = with_threads(2).termination_handler(move || log.push(thread::current().id()));
    let pool = pool.build().unwrap();
    pool.shutdown();
    assert_eq!(threads.entries(), [thread::current().id()]);
    assert_eq!(pool.run_state(), RunState::Terminated);
}

#[test]
fn every_hook_may_use_its_pool() {
    watchdog(|| {
        let (slot, states) = (
            Arc::new(OnceLock::<Weak<ThreadPoolExecutor>>::new()),
            Log::new(),
        );
        let (own_pool, log) = (Arc::clone(&slot), states.clone());
        let look = move || {
            let pool = own_pool.get().unwrap().upgrade().unwrap();
            log.push((
                pool.stats().largest,
                pool.await_termination(std::time::Duration::MAX),
            ));
        };
        let [start, before, after, exit, end] = [(); 5].map(|()| look.clone());
        let builder = with_threads(1)
            .start_handler(move |_| start())
            .before_task(move |_| before())
            .after_task(move |_, _| after())
            .exit_handler(move |_| exit())
            .termination_handler(end);
        let pool = Arc::new(builder.build().unwrap());
        slot.set(Arc::downgrade(&pool)).unwrap();
        pool.execute(|| {}).unwrap();
        pool.shutdown();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!(states.entries(), [(1, false); 5]);
    });
}

#[test]
fn p21_a_task_that_a_worker_holds_when_the_pool_stops_runs_cancelled() {
    let held = Gate::new();
    let wait = held.waiter();
    let pool = with_threads(1)
        .start_handler(move |_| wait())
        .build()
        .unwrap();
    let first = pool.submit(forkpool::is_cancelled).unwrap();
    let second = pool.submit(forkpool::is_cancelled).unwrap();
    assert_eq!(pool.shutdown_now().len(), 1);
    held.open();
    assert!(first.join().unwrap());
    assert!(matches!(second.join(), Err(TaskError::ShutDown)));
}

#[test]
fn the_stack_size_is_applied() {
    let pool = with_threads(1).stack_size(32 << 20).build().unwrap();
    let deep = pool.submit(|| std::hint::black_box(&mut [1_u8; 4 << 20])[5]);
    assert_eq!(deep.unwrap().join().unwrap(), 1);
}

#[test]
fn detaching_does_not_wait_and_the_tasks_still_run() {
    let (log, ended) = (Log::new(), Gate::new());
    let pool = with_threads(1)
        .termination_handler(ended.opener())
        .build()
        .unwrap();
    let gate = occupy(&pool);
    pool.execute_task(log.task(1)).unwrap();
    pool.detach();
    assert!(!ended.is_open());
    gate.open();
    ended.wait();
    assert_eq!(log.entries(), [1]);
}
