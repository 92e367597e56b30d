//! Groups: sharing out workers, and shutting down together.
//!
//! The clock ticks only where a model says so. Elsewhere, whoever makes room has to wake the worker that was held back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::setup::{fleeting_workers, workers};
use super::{Event, Preemptions, Runs, check, clean_up, terminate, unexplored};
use crate::job::forks::Forks;
use crate::runtime::Worker;
use crate::sync::thread;
use crate::{Executor, Group, Priority, RejectReason, Task, ThreadPool, join, parallel};

/// A group whose threads have not started.
fn group(pool: &ThreadPool, priority: Priority) -> Group {
    unexplored(|| pool.group().priority(priority).build().unwrap())
}

/// A pool of two that has no threads of its own, since a model can have only a few.
fn pool_of_two() -> Arc<ThreadPool> {
    workers(2).adopted(2).build()
}

/// Has a worker of `group` wait inside a task, until the event.
fn occupy(group: &Group) -> Event {
    let (started, release) = <(Event, Event)>::default();
    let (start, wait) = (started.setter(), release.waiter());
    group.spawn(|| {
        start();
        wait();
    });
    started.wait();
    release
}

/// The second job can only run beside the first, which there is room for once the other group is idle.
#[test]
fn a_held_back_job_starts_when_another_group_goes_idle() {
    check(Preemptions(2), || {
        let pool = pool_of_two();
        let (low, high) = (group(&pool, Priority::Low), group(&pool, Priority::High));
        let (urgent, first) = unexplored(|| (occupy(&high), occupy(&low)));
        let second_ran = Event::default();
        low.spawn(second_ran.setter());
        urgent.set();
        second_ran.wait();
        first.set();
        clean_up(&pool);
    });
}

/// The other group stays busy, so the second job waits for the first one's worker.
#[test]
fn a_full_share_strands_no_job() {
    check(Preemptions(2), || {
        let pool = pool_of_two();
        let (low, high) = (group(&pool, Priority::Low), group(&pool, Priority::High));
        let (urgent, first) = unexplored(|| (occupy(&high), occupy(&low)));
        let second_ran = Event::default();
        low.spawn(second_ran.setter());
        first.set();
        second_ran.wait();
        urgent.set();
        clean_up(&pool);
    });
}

/// Either worker may stop, with a half of the `join` in hand or in its deque.
#[test]
fn a_join_against_the_arrival_of_urgent_work() {
    check(Preemptions(1), || {
        let pool = pool_of_two();
        let (low, high) = (group(&pool, Priority::Low), group(&pool, Priority::High));
        let (runs, done) = (<[Runs; 2]>::default(), Event::default());
        let ([a, b], finish) = (runs.each_ref().map(Runs::adder), done.setter());
        low.spawn(|| {
            join(a, b);
            finish();
        });
        let urgent = occupy(&high);
        done.wait();
        assert_eq!(runs.map(|runs| runs.get()), [1, 1]);
        urgent.set();
        clean_up(&pool);
    });
}

/// The first job ends only after the second, for which the share has no room.
#[test]
fn a_stalled_group_gets_a_worker_beyond_its_share() {
    check(Preemptions(1), || {
        // The pool's own work stands for an urgent group, which saves a thread.
        let pool = fleeting_workers(2).caller_joins().build();
        let low = group(&pool, Priority::Low);
        let second_ran = Event::default();
        pool.install(|| {
            let first = unexplored(|| occupy(&low));
            low.spawn(second_ran.setter());
            // As if the clock's thread had slept through so many ticks.
            (0..3).for_each(|_| pool.registry.groups.arbiter.tick());
            second_ran.wait();
            first.set();
        });
        clean_up(&pool);
    });
}

/// The helper may step back after its first item, while the caller is inside an item that needs the last one.
#[test]
fn a_loops_helper_that_steps_back_leaves_a_successor() {
    check(Preemptions(1), || {
        let pool = fleeting_workers(2).caller_joins().build();
        let low = group(&pool, Priority::Low);
        let [is_helping, is_outranked, last_ran, done] = <[Event; 4]>::default();
        let events = [&is_helping, &is_outranked, &last_ran, &done].map(Event::clone);
        unexplored(|| {
            low.spawn(move || {
                let [is_helping, is_outranked, last_ran, done] = events;
                let helped = AtomicBool::new(false);
                parallel::for_each(parallel::max_batch(0..3, 1), |item| match item {
                    0 => last_ran.wait(),
                    _ if helped.swap(true, Relaxed) => last_ran.conclude(),
                    _ => (is_helping.set(), is_outranked.wait()).1,
                });
                done.set();
            });
            is_helping.wait();
        });
        // The pool's own work stands for an urgent group, which saves a thread.
        pool.install(|| is_outranked.set());
        done.wait();
        clean_up(&pool);
    });
}

/// A worker lowers its flag just as an urgent group gets work. Its next fork must not take the fast path.
#[test]
fn urgent_work_against_a_lowered_flag() {
    check(Preemptions(2), || {
        // Adopted workers would outrank the low group from the start.
        let pool = fleeting_workers(2).build();
        let low = unexplored(|| {
            pool.group()
                .priority(Priority::Low)
                .max_workers(1)
                .build()
                .unwrap()
        });
        let high = group(&pool, Priority::High);
        let [ready, go, is_forking, is_outranked, done] = <[Event; 5]>::default();
        unexplored(|| {
            let (start, announce_fork, finish) =
                (ready.setter(), is_forking.setter(), done.setter());
            let (go, is_outranked) = (go.waiter(), is_outranked.waiter());
            low.spawn(|| {
                Worker::with_current(|low| assert!(!low.unwrap().registry.groups.is_outranked()));
                start();
                go();
                announce_fork();
                let first_half = || {
                    is_outranked();
                    join(|| assert!(Forks::current().is_open()), || ());
                };
                join(first_half, || ());
                finish();
            });
            ready.wait();
        });
        go.set();
        // So the fork comes first in loom's first schedule. From the other order, loom never reaches this one.
        is_forking.wait();
        let urgent = occupy(&high);
        is_outranked.set();
        done.wait();
        urgent.set();
        clean_up(&pool);
    });
}

#[test]
fn a_call_between_groups_against_the_pools_shutdown() {
    check(Preemptions(1), || {
        let pool = pool_of_two();
        let (first, second) = (group(&pool, Priority::Low), group(&pool, Priority::High));
        let runs = Runs::default();
        let (run, callee) = (runs.adder(), second.clone());
        first.spawn(move || callee.spawn(run));
        terminate(&pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_new_group_against_the_pools_shutdown() {
    check(Preemptions(2), || {
        let (pool, runs) = (pool_of_two(), Runs::default());
        let (shared, run) = (Arc::clone(&pool), runs.adder());
        let builder = thread::spawn(move || {
            let group = shared.group().build().ok();
            let is_accepted = (group.as_ref()).is_some_and(|group| group.execute(run).is_ok());
            (group, is_accepted)
        });
        terminate(&pool);
        let ran = runs.get();
        let (group, is_accepted) = builder.join().unwrap();
        assert_eq!(ran, usize::from(is_accepted));
        assert!(group.is_none_or(|group| group.await_termination(Duration::MAX)));
    });
}

#[test]
fn a_cancelled_task_frees_one_place() {
    check(Preemptions(2), || {
        let pool = pool_of_two();
        let group = unexplored(|| pool.group().max_workers(1).max_queued(1).build().unwrap());
        let busy = unexplored(|| occupy(&group));
        let handle = group.submit(|| ()).unwrap();
        busy.set();
        handle.cancel();
        loom::skip_branch();
        group.install(|| {
            assert!(group.execute(|| ()).is_ok());
            assert_eq!(
                group.execute(|| ()).unwrap_err().reason(),
                RejectReason::Full
            );
        });
        clean_up(&pool);
    });
}

#[test]
fn a_cancel_against_its_task_s_admission_frees_the_place() {
    check(Preemptions(2), || {
        let pool = pool_of_two();
        let group = unexplored(|| pool.group().max_workers(1).max_queued(1).build().unwrap());
        let busy = unexplored(|| occupy(&group));
        let (task, handle) = Task::with_handle(|| ());
        let canceller = thread::spawn(move || handle.cancel());
        group.execute_task(task).unwrap();
        canceller.join().unwrap();
        loom::skip_branch();
        assert!(group.execute(|| ()).is_ok());
        busy.set();
        clean_up(&pool);
    });
}
