//! The wait loop: whatever a waiter alone can run must wake it, and it runs nothing that it may not.

use std::sync::Arc;

use super::setup::{SharedLatch, as_adopted, find, missing_workers, spawn_adopted, workers};
use super::{Event, Preemptions, Runs, check, clean_up};
use crate::sync::thread;
use crate::{
    Executor, Task, ThreadPool, Yield, current_thread_index, in_place_scope, isolate, yield_now,
};

/// Runs `work` as the only worker of a pool.
fn alone(work: impl FnOnce(&Arc<ThreadPool>)) {
    let pool = workers(1).adopted(1).build();
    as_adopted(&pool, 0, |_| work(&pool));
    clean_up(&pool);
}

fn from_outside(pool: &Arc<ThreadPool>, work: impl FnOnce(&ThreadPool) + Send + 'static) {
    let pool = Arc::clone(pool);
    thread::spawn(move || work(&pool));
}

#[test]
fn a_waiter_against_spawn() {
    check(Preemptions(4), || {
        alone(|pool| {
            let done = SharedLatch::new();
            let finish = done.setter();
            from_outside(pool, |pool| pool.spawn(finish));
            done.wait_in(pool);
        });
    });
}

#[test]
fn a_waiter_against_a_broadcast() {
    check(Preemptions(3), || {
        alone(|pool| {
            let done = SharedLatch::new();
            let finish = done.setter();
            from_outside(pool, |pool| broadcast_once(pool, finish));
            done.wait_in(pool);
        });
    });
}

/// The waiter may not start the task, and must not keep the idle worker from being woken for it.
#[test]
fn a_task_against_a_searching_waiter() {
    check(Preemptions(2), || {
        let (pool, done) = (workers(2).adopted(1).build(), SharedLatch::new());
        let finish = done.setter();
        let task = || {
            assert_eq!(current_thread_index(), Some(1));
            finish();
        };
        from_outside(&pool, |pool| pool.execute(task).unwrap());
        as_adopted(&pool, 0, |_| done.wait_in(&pool));
        clean_up(&pool);
    });
}

/// The only worker waits for another pool, and that wait ends only after the task.
#[test]
fn a_task_against_a_wait_for_another_pool() {
    check(Preemptions(2), || {
        let (pool, other) = (
            workers(1).adopted(1).spares(1).build(),
            missing_workers(1).build(),
        );
        let done = SharedLatch::new();
        let finish = done.setter();
        from_outside(&pool, |pool| pool.execute(finish).unwrap());
        as_adopted(&pool, 0, |_| done.wait_in(&other));
        clean_up(&pool);
        clean_up(&other);
    });
}

/// For a pool of one worker.
fn broadcast_once(pool: &ThreadPool, task: impl FnOnce() + Send + 'static) {
    let task = std::sync::Mutex::new(Some(task));
    pool.spawn_broadcast(move |_| {
        let task = task.lock().unwrap().take();
        task.unwrap()();
    });
}

#[test]
fn a_handle_waiter_against_a_broadcast() {
    check(Preemptions(4), || {
        alone(|pool| {
            let ((task, handle), unrelated) = (Task::with_handle(|| ()), Runs::default());
            pool.spawn(unrelated.adder());
            from_outside(pool, |pool| broadcast_once(pool, || task.run()));
            handle.join().unwrap();
            assert_eq!(unrelated.get(), 0);
            assert_eq!(yield_now(), Some(Yield::Executed));
        });
    });
}

/// Has another pool's worker make `call` from inside the region of a waiter, which alone can answer.
fn call_back_into_a_region(call: fn(&ThreadPool, &Runs)) {
    let other = workers(1).build();
    alone(|pool| {
        let (runs, unrelated) = <(Runs, Runs)>::default();
        pool.spawn(unrelated.adder());
        isolate(|| other.install(|| call(pool, &runs)));
        assert_eq!((runs.get(), unrelated.get()), (1, 0));
        assert_eq!(yield_now(), Some(Yield::Executed));
    });
    clean_up(&other);
}

#[test]
fn a_restricted_waiter_against_a_broadcast() {
    check(Preemptions(2), || {
        call_back_into_a_region(|pool, runs| drop(pool.broadcast(|_| runs.add())));
    });
}

#[test]
fn a_restricted_waiter_against_a_call() {
    check(Preemptions(2), || {
        call_back_into_a_region(|pool, runs| pool.install(|| runs.add()));
    });
}

/// The waiter is no call sleeper here, so only its region's list can wake it.
#[test]
fn a_restricted_waiter_against_a_task_of_its_region() {
    check(Preemptions(2), || {
        let pool = workers(2).adopted(2).build();
        let mut thief = None;
        as_adopted(&pool, 0, |_| {
            let child_ran = Event::default();
            isolate(|| {
                in_place_scope(|scope| {
                    scope.spawn(|scope| {
                        scope.spawn(|_| child_ran.set());
                        child_ran.wait();
                    });
                    let stolen = Event::default();
                    let steal = stolen.setter();
                    thief = Some(spawn_adopted(&pool, 1, |thief| {
                        let task = find(thief).unwrap();
                        steal();
                        thief.run(task);
                    }));
                    stolen.wait();
                });
            });
        });
        thief.unwrap().join().unwrap();
        clean_up(&pool);
    });
}

/// The only worker of one pool stands in for the thread of another, and waits there for `send`.
fn wait_as_two_workers(send: fn(&ThreadPool, &ThreadPool, Box<dyn FnOnce() + Send>)) {
    let inner = missing_workers(1).build();
    alone(|outer| {
        let thread = loom::thread::current().id();
        inner.install(|| {
            assert_eq!(loom::thread::current().id(), thread);
            let (done, shared) = (SharedLatch::new(), Arc::clone(&inner));
            let finish = Box::new(done.setter());
            from_outside(outer, move |outer| send(outer, &shared, finish));
            done.wait_in(&inner);
        });
    });
    clean_up(&inner);
}

#[test]
fn a_thread_that_is_two_workers_against_spawn() {
    check(Preemptions(3), || {
        wait_as_two_workers(|outer, _, task| outer.spawn(task))
    });
    check(Preemptions(3), || {
        wait_as_two_workers(|_, inner, task| inner.spawn(task))
    });
}

#[test]
fn a_thread_that_is_two_workers_against_a_broadcast() {
    check(Preemptions(3), || {
        wait_as_two_workers(|outer, _, task| broadcast_once(outer, task))
    });
}
