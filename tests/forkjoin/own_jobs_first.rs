//! A waiter takes jobs in rayon-core's order: its own before any from outside, however long its own last, and
//! those from outside at once when it has none.

use std::sync::Arc;
use std::thread;

use forkpool::{Yield, isolate, parallel, scope, scope_fifo, yield_local, yield_now};

use crate::common::*;

/// More than any count of jobs after which outside work gets a turn between jobs.
const MANY: usize = 1100;

fn long_scope() {
    scope(|scope| (0..MANY).for_each(|_| scope.spawn(|_| ())));
}

fn yield_through_own_jobs(step: fn() -> Option<Yield>) {
    scope(|scope| {
        (0..MANY).for_each(|_| scope.spawn(|_| ()));
        (0..MANY).for_each(|_| assert_eq!(step(), Some(Yield::Executed)));
    });
}

/// Each keeps a lone worker in waits or yields, with a job of its own always at hand.
const LONG_WAITS: [fn(); 9] = [
    long_scope,
    || scope_fifo(|scope| (0..MANY).for_each(|_| scope.spawn_fifo(|_| ()))),
    || (0..MANY).for_each(|_| forkpool::in_place_scope(|scope| scope.spawn(|_| ()))),
    // The spawned jobs lie on top of the second half.
    || _ = forkpool::join(|| (0..MANY).for_each(|_| forkpool::spawn(|| ())), || ()),
    || (0..MANY).for_each(|_| _ = forkpool::broadcast(|_| ())),
    || yield_through_own_jobs(yield_now),
    || yield_through_own_jobs(yield_local),
    || isolate(long_scope),
    || parallel::for_each(0..2, |_| long_scope()),
];

/// So each job may hold a lock across its waits, and has the whole stack.
#[test]
fn a_lone_worker_ends_a_job_before_it_starts_the_next_from_outside() {
    on_every_flavor(&[1], |home| {
        for (number, wait) in LONG_WAITS.into_iter().enumerate() {
            let (jobs, queued) = (Arc::<Gauge>::default(), Gate::new());
            let job = |wait: fn()| {
                let (jobs, queued) = (Arc::clone(&jobs), queued.clone());
                move || jobs.during(|| (queued.wait(), wait()).1)
            };
            thread::scope(|threads| {
                // Under `caller_joins` the first job runs on its caller.
                Entry::Install.queue(threads, home, job(wait));
                queued.await_arrivals(1);
                let before = home.executor().stats().queued;
                for entry in Entry::ALL {
                    entry.queue(threads, home, job(|| ()));
                }
                wait_until("the other jobs are queued", || {
                    home.executor().stats().queued >= before + Entry::ALL.len()
                });
                queued.open();
            });
            wait_until("the jobs have ended", || jobs.ended() > Entry::ALL.len());
            assert_eq!(jobs.take_peak(), 1, "wait {number}");
        }
    });
}

/// A waiter starts another job only while a thief holds its last task, which does not happen 100 times in a row.
#[test]
fn a_backlog_of_jobs_with_long_scopes_stays_queued() {
    on_pools(&[2], |pool| {
        let (jobs, held) = (Gauge::default(), Gate::new());
        pool.in_place_scope(|backlog| {
            (0..2).for_each(|_| backlog.spawn(|_| held.wait()));
            held.await_arrivals(2);
            (0..130).for_each(|_| backlog.spawn(|_| jobs.during(long_scope)));
            held.open();
        });
        let peak = jobs.take_peak();
        assert!(peak < 100, "{peak} jobs were half done on 2 workers");
    });
}

/// Together the jobs take 1.5 MiB, which fits the default stack of a rayon-core worker.
const PILE: usize = 24;
const PILE_FRAME: usize = 64 << 10;

#[test]
fn a_yield_starts_an_unrelated_job_at_once_on_a_pile_of_them() {
    on_every_flavor(&[1], |home| {
        let (jobs, held) = (Arc::<Gauge>::default(), Gate::new());
        home.spawn(held.waiter());
        for _ in 0..PILE {
            let jobs = Arc::clone(&jobs);
            home.spawn(move || _ = jobs.during(|| under_frame::<PILE_FRAME, _>(yield_now)));
        }
        held.open();
        wait_until("the jobs have ended", || jobs.ended() == PILE);
        assert_eq!(jobs.take_peak(), PILE);
    });
}

#[test]
fn a_lone_worker_hands_a_whole_pile_of_jobs_to_a_pool_that_waits_for_all() {
    on_every_flavor(&[1], |home| {
        let batcher = pool(MODES[0], PILE);
        for _ in 0..20 {
            let batch = Rendezvous::of(PILE);
            let job = || under_frame::<PILE_FRAME, _>(|| batcher.install(|| batch.meet()));
            home.install(|| scope(|scope| (0..PILE).for_each(|_| scope.spawn(|_| job()))));
        }
        assert_eq!(home.executor().stats().spares, 0);
    });
}
