//! Ending a group, by itself or with its pool.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use forkpool::{Executor, Group, Priority, RejectReason, RunState, TaskError, ThreadPool};
use futures::FutureExt;
use futures::executor::block_on;

use crate::common::*;
use crate::{PRIORITIES, await_idle, group, occupy};

const MOMENT: Duration = Duration::from_millis(2);

#[test]
fn a_group_shuts_down_by_itself() {
    on_pools(&WORKER_COUNTS, |pool| {
        let (group, sibling) = (group(pool, Priority::Low), group(pool, Priority::Low));
        let busy = occupy(&group, pool.current_num_threads());
        let queued = group.submit(|| fib(8)).unwrap();
        group.clone().shutdown();
        assert_eq!(group.run_state(), RunState::ShuttingDown);
        let refusal = sibling.install(|| group.execute(|| ()).unwrap_err());
        assert_eq!(refusal.reason(), RejectReason::ShutDown);
        assert!(panic_message(|| group.install(|| ())).contains("shut down"));

        busy.open();
        assert_eq!(queued.join().unwrap(), 21);
        block_on(group.terminated());
        assert_eq!(group.run_state(), RunState::Terminated);
        assert_eq!(sibling.install(|| pool.install(|| fib(8))), 21);
    });
}

#[test]
fn shutdown_now_stops_a_group_or_all() {
    on_pools(&[1, 8], |pool| {
        let groups = [(); 2].map(|()| pool.group().max_workers(1).build().unwrap());
        let [first, second] = groups.each_ref().map(|group| {
            let started = Gate::new();
            let start = started.opener();
            let running = group.submit(move || (start(), forkpool::sleep(Duration::MAX)).1);
            started.wait();
            (running.unwrap(), group.submit(|| ()).unwrap())
        });
        groups[0].shutdown_now();
        assert!(first.0.join().unwrap().is_err());
        assert!(matches!(first.1.join(), Err(TaskError::ShutDown)));
        assert!(!second.0.is_finished() && !second.1.is_finished());
        pool.shutdown_now();
        assert!(second.0.join().unwrap().is_err());
        assert!(matches!(second.1.join(), Err(TaskError::ShutDown)));
    });
}

#[test]
fn the_pools_waits_cover_its_groups() {
    on_pools(&WORKER_COUNTS, |pool| {
        let mut terminated = pool.terminated();
        let group = group(pool, Priority::Low);
        assert!(!group.install(|| pool.await_idle(HOUR) || pool.await_termination(HOUR)));
        let busy = occupy(&group, 1);
        assert!(!pool.await_idle(MOMENT));
        pool.shutdown();
        assert!(group.execute(|| ()).is_err());
        assert!(!pool.await_termination(MOMENT));
        assert!((&mut terminated).now_or_never().is_none());
        assert_eq!(pool.run_state(), RunState::ShuttingDown);
        busy.open();
        block_on(terminated);
        assert_eq!(
            [pool.run_state(), group.run_state()],
            [RunState::Terminated; 2]
        );
    });
}

#[test]
fn termination_includes_the_destructors_of_a_dropped_groups_threads() {
    struct Slow(Gate);
    impl Drop for Slow {
        fn drop(&mut self) {
            self.0.wait();
        }
    }
    thread_local!(static SLOW: Cell<Option<Slow>> = const { Cell::new(None) });

    on_pools(&[1, 2], |pool| {
        let ending = Gate::new();
        group(pool, Priority::Low).install(|| SLOW.set(Some(Slow(ending.clone()))));
        ending.await_arrivals(1);
        drop(group(pool, Priority::Low));
        pool.shutdown();
        assert!(!pool.await_termination(10 * MOMENT));
        assert!(pool.terminated().now_or_never().is_none());
        assert_eq!(pool.run_state(), RunState::ShuttingDown);
        ending.open();
    });
}

/// Passes a task on from group to group, and through the pool, so many times.
fn relay(pool: Arc<ThreadPool>, groups: [Group; 3], hops: usize) {
    let (here, there) = (Arc::clone(&pool), groups.get(hops % 4).cloned());
    let next = move || relay(pool, groups, hops - 1);
    match there {
        _ if hops == 0 => {}
        Some(group) => group.execute(next).unwrap(),
        None => here.spawn(next),
    }
}

#[test]
fn tasks_go_on_calling_other_groups_after_the_pools_shutdown() {
    in_both_modes(|mode| {
        for workers in WORKER_COUNTS {
            let pool = Arc::new(pool(mode, workers));
            let groups = PRIORITIES.map(|priority| group(&pool, priority));
            let gate = Gate::new();
            let (shared, all, wait) = (Arc::clone(&pool), groups.clone(), gate.waiter());
            pool.spawn(move || {
                wait();
                relay(shared, all, 200);
            });
            pool.shutdown();
            gate.open();
            assert!(pool.await_termination(PATIENCE));
            assert_eq!(pool.stats().completed, 201);
        }
    });
}

#[test]
fn await_idle_sees_work_that_moves_between_groups() {
    in_both_modes(|mode| {
        let pool = Arc::new(pool(mode, 2));
        let groups = PRIORITIES.map(|priority| group(&pool, priority));
        for round in 1..=20 {
            relay(Arc::clone(&pool), groups.clone(), 20);
            await_idle(&pool);
            assert_eq!(pool.stats().completed, round * 20);
        }
        terminate(&pool);
    });
}

#[test]
fn await_idle_does_not_wait_for_an_exit_handler() {
    in_both_modes(|mode| {
        let exits = Gate::new();
        let held = exits.clone();
        let builder = builder(mode, 2).exit_handler(move |_| held.wait());
        let pool = builder.build().unwrap();
        let group = group(&pool, Priority::Low);
        group.install(|| ());
        group.shutdown();
        exits.await_arrivals(1);
        await_idle(&pool);
        exits.open();
        terminate(&pool);
    });
}

#[test]
fn await_idle_sees_a_job_that_a_group_leaves_for_the_adopted_thread() {
    in_both_modes(|mode| {
        let adopted = move || {
            let pool = Arc::new(builder(mode, 1).use_current_thread().build().unwrap());
            let (group, shared) = (group(&pool, Priority::Low), Arc::clone(&pool));
            let done = group.submit(move || shared.spawn(|| ())).unwrap();
            assert!(!pool.await_idle(MOMENT * 10));
            // A `join` could start a spare, which would run the job.
            wait_until("the group has spawned", || done.is_finished());
            assert_eq!(pool.yield_now(), Some(forkpool::Yield::Executed));
            await_idle(&*pool);
        };
        std::thread::spawn(adopted).join().unwrap();
    });
}

#[test]
fn a_group_lasts_as_long_as_its_handles_and_its_work() {
    in_both_modes(|mode| {
        let drops = DropCounter::new();
        let token = drops.token();
        let pool = builder(mode, 2).exit_handler(move |_| _ = &token);
        let pool = pool.build().unwrap();
        let (first, terminated) = (group(&pool, Priority::Low), pool.terminated());
        let last = first.clone();
        drop((pool, first));
        assert_eq!(last.install(|| fib(8)), 21);

        let busy = occupy(&last, 2);
        let queued = last.submit(|| 42).unwrap();
        drop(last);
        busy.open();
        assert_eq!(queued.join().unwrap(), 42);
        block_on(terminated);
        wait_until("nothing holds the handlers", || drops.dropped() == 1);
    });
}
