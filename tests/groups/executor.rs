//! A group as an executor: its bound, statistics, hooks and deadlines.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use forkpool::{CancelToken, Executor, Group, Priority, RejectReason, Stats, Task, TaskError};

use crate::common::*;
use crate::{await_idle, group, occupy};

/// Submits tasks until one is refused, and says how many were taken.
fn fill(group: &Group) -> usize {
    (0..).take_while(|_| group.execute(|| ()).is_ok()).count()
}

#[test]
fn past_max_queued_the_task_is_given_back() {
    on_pools(&WORKER_COUNTS, |pool| {
        let workers = pool.current_num_threads();
        let group = pool.group().max_queued(workers + 2).build().unwrap();
        for round in 1..=2 {
            let busy = occupy(&group, workers);
            assert_eq!(fill(&group), workers + 2);
            assert_eq!(
                group.submit(|| ()).unwrap_err().reason(),
                RejectReason::Full
            );
            let (task, handle) = Task::with_handle(|| 42);
            let task = group.execute_task(task).unwrap_err().into_task();
            pool.execute_task(task).unwrap();
            assert_eq!(handle.join().unwrap(), 42);
            group.spawn(|| ());
            busy.open();
            await_idle(&group);
            let stats = group.stats();
            let taken = round * (2 * workers as u64 + 3);
            assert_eq!((stats.submitted, stats.completed), (taken, taken));
            assert_eq!(stats.rejected, round * 3);
        }
    });
}

#[test]
fn a_task_frees_its_place_once_however_it_leaves() {
    on_pools(&[1], |pool| {
        let group = pool.group().max_queued(3).build().unwrap();
        group.install(|| {
            for _ in 0..1_000 {
                group.submit(|| ()).unwrap().cancel();
                group.submit(|| ()).unwrap().join().unwrap();
                let (task, handle) = Task::with_handle(|| ());
                handle.cancel();
                group.execute_task(task).unwrap();
            }
            let (task, handle) = Task::with_handle(|| ());
            group.execute_task(task.deadline(Instant::now())).unwrap();
            assert!(matches!(handle.join(), Err(TaskError::TimedOut)));
            assert_eq!(fill(&group), 3);
        });
        await_idle(&group);
        assert_eq!(group.install(|| fill(&group)), 3);
    });
}

#[test]
fn racing_submitters_do_not_exceed_the_bound() {
    on_pools(&[2], |pool| {
        let group = pool.group().max_queued(500).build().unwrap();
        let (busy, start, taken) = (occupy(&group, 2), Rendezvous::of(4), AtomicUsize::new(0));
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| {
                    start.meet();
                    taken.fetch_add(fill(&group), Relaxed);
                });
            }
        });
        assert_eq!((taken.into_inner(), group.stats().queued), (500, 500));
        busy.open();
    });
}

#[test]
fn a_group_has_the_pools_hooks_and_its_own_figures() {
    in_both_modes(|mode| {
        let (before, log) = mpsc::channel();
        let after = before.clone();
        let pool = builder(mode, 1)
            .measure_time(true)
            .before_task(move |task| before.send(("before", task.tag::<u8>().copied())).unwrap())
            .after_task(move |task, _| after.send(("after", task.tag::<u8>().copied())).unwrap())
            .build()
            .unwrap();
        let (group, sibling) = (group(&pool, Priority::High), group(&pool, Priority::Low));
        let nap = Duration::from_millis(2);
        group.install(|| {
            (group.execute_task(Task::new(|| ()).tagged(7_u8))).unwrap();
            (group.execute_task(Task::new(|| ()).deadline(Instant::now()))).unwrap();
            group.submit(|| ()).unwrap().cancel();
            thread::sleep(nap);
        });
        await_idle(&pool);

        assert!(log.try_iter().eq([("before", Some(7)), ("after", Some(7))]));
        let counts = |of: &Stats| [of.submitted, of.completed, of.timed_out, of.cancelled];
        for stats in [group.install(forkpool::stats), pool.stats()] {
            assert_eq!(counts(&stats), [3, 1, 1, 1]);
            assert!(stats.busy_time >= nap && stats.queue_wait >= nap);
        }
        let other = sibling.stats();
        assert_eq!((counts(&other), other.queue_wait), ([0; 4], Duration::ZERO));
        terminate(&pool);
    });
}

#[test]
fn cancellation_reaches_work_in_a_group() {
    on_pools(&WORKER_COUNTS, |pool| {
        let (low, high) = (group(pool, Priority::Low), group(pool, Priority::High));
        let endless = || forkpool::sleep(Duration::MAX).is_err();
        let token = CancelToken::new().with_timeout(Duration::from_millis(2));
        let stopped = token.run(|| high.install(|| low.join(endless, endless)));
        assert_eq!(stopped, (true, true));

        let (task, handle) = Task::with_handle(move || low.install(endless));
        let soon = Instant::now() + Duration::from_millis(2);
        high.execute_task(task.deadline(soon)).unwrap();
        assert!(matches!(handle.join(), Err(TaskError::TimedOut)));
        await_idle(pool);
    });
}
