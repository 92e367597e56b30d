//! No worker sleeps in mid-job for the sake of another group, since it may hold a lock at any fork.

use std::sync::{Barrier, Mutex, RwLock};
use std::thread;

use forkpool::{Group, Priority, broadcast, isolate, join, parallel, scope};

use crate::common::*;
use crate::{group, occupy};

const WORKERS: usize = 4;

/// How often the calling thread has gone to sleep. A yield does not count.
fn sleeps() -> libc::c_long {
    // SAFETY: all zeroes are a valid `rusage`, which the call fills in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
        usage.ru_nvcsw
    }
}

/// Runs `test` with a group whose neighbour, of equal and then of higher priority, has a task for every worker.
fn beside_a_busy_neighbour(test: impl Fn(&Group) + Send + 'static) {
    on_pools(&[WORKERS], move |pool| {
        for priority in [Priority::Normal, Priority::High] {
            println!("neighbour: {priority:?}");
            let busy = occupy(&group(pool, priority), WORKERS);
            test(&group(pool, Priority::Normal));
            busy.open();
        }
    });
}

#[test]
fn workers_beyond_the_share_do_not_sleep_at_a_fork_or_in_a_wait() {
    const FORKS: [fn(); 5] = [
        || _ = join(|| (), || ()),
        || scope(|scope| scope.spawn(|_| ())),
        || forkpool::scope_fifo(|scope| scope.spawn_fifo(|_| ())),
        || _ = isolate(|| join(|| (), || ())),
        || _ = forkpool::yield_local(),
    ];
    beside_a_busy_neighbour(|own| {
        for (number, fork) in FORKS.into_iter().enumerate() {
            // No worker is free in between, so nobody waits for a thief.
            let (start, end) = (Rendezvous::of(WORKERS), Rendezvous::of(WORKERS));
            let forks = || {
                start.meet();
                let before = sleeps();
                let is_awake = (0..1000).all(|_| (fork(), sleeps() - before < 100).1);
                end.meet();
                is_awake
            };
            let awake = own.install(|| broadcast(|_| forks()));
            assert_eq!(awake, [true; WORKERS], "fork {number}");
        }
    });
}

#[test]
fn a_group_s_tasks_take_turns_at_a_lock_that_they_hold_across_forks() {
    beside_a_busy_neighbour(|own| {
        let total = Mutex::new(0);
        let task = || {
            let mut total = total.lock().unwrap();
            isolate(|| join(thread::yield_now, thread::yield_now));
            *total += 1;
        };
        own.scope(|scope| (0..400).for_each(|_| scope.spawn(|_| task())));
        assert_eq!(total.into_inner().unwrap(), 400);
    });
}

/// A broadcast ignores the share. If each body had to wait for the group to stall, this would trip the watchdog.
#[test]
fn the_bodies_of_a_broadcast_meet_at_a_barrier() {
    beside_a_busy_neighbour(|own| {
        let everyone = Barrier::new(WORKERS);
        let leaders = |_| broadcast(|_| usize::from(everyone.wait().is_leader()));
        assert_eq!(
            own.install(|| (0..500).flat_map(leaders).sum::<usize>()),
            500
        );
    });
}

#[test]
fn background_readers_do_not_sleep_on_a_lock_that_urgent_writers_want() {
    on_pools(&[WORKERS], |pool| {
        let (low, high) = (group(pool, Priority::Low), group(pool, Priority::High));
        let (index, reading, writing) = (RwLock::new(0), Gate::new(), Gate::new());
        let end = Rendezvous::of(WORKERS);
        let read = || {
            let index = index.read().unwrap();
            reading.wait();
            let before = sleeps();
            let fork = || isolate(|| join(|| *index, || *index));
            let is_awake = (0..1000).all(|_| fork() == (0, 0) && sleeps() - before < 100);
            end.meet();
            is_awake
        };
        let write = |_| {
            writing.wait();
            *index.write().unwrap() += 1;
        };
        writing.open();
        thread::scope(|threads| {
            let readers = threads.spawn(|| low.install(|| broadcast(|_| read())));
            reading.await_arrivals(WORKERS);
            threads.spawn(|| high.install(|| parallel::for_each(0..500, write)));
            writing.await_arrivals(1);
            reading.open();
            assert_eq!(readers.join().unwrap(), [true; WORKERS]);
        });
        assert_eq!(index.into_inner().unwrap(), 500);
    });
}
