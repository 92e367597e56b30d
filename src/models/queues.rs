//! The injector's front and back, the mailboxes' one order, and the queue of submitted tasks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::setup::{as_adopted, job, run_next, spawn_adopted, workers};
use super::{Event, Preemptions, Runs, check, clean_up, unexplored};
use crate::job::{Class, Work};
use crate::lifecycle::Source;
use crate::runtime::{Caller, Job, Submitter, Worker};
use crate::sync::thread;
use crate::{ThreadPool, current_thread_index};

/// What has run, in which order. Unseen by loom, so it orders nothing.
#[derive(Clone, Default)]
struct Log(Arc<std::sync::Mutex<Vec<usize>>>);

impl Log {
    fn add(&self, entry: usize) {
        self.0.lock().unwrap().push(entry);
    }

    fn job(&self, entry: usize) -> Job {
        let log = self.clone();
        job(move || log.add(entry))
    }

    fn entries(&self) -> Vec<usize> {
        self.0.lock().unwrap().clone()
    }
}

/// Queues in the injector's back, where later jobs must then go too.
fn call(pool: &ThreadPool, job: Job) {
    // SAFETY: there is no region to keep.
    unsafe { pool.registry.inject_call(Caller::at(pool), None, job) };
}

/// Without the fence of a wake-up, which would hide what the injector lacks.
fn inject_quietly(pool: &ThreadPool, job: Job) {
    pool.registry.reclaim(job);
}

fn run_all(worker: &Worker) {
    while run_next(worker) {}
}

#[test]
fn injected_jobs_keep_their_order() {
    check(Preemptions(4), || {
        let (pool, log) = (workers(1).adopted(1).build(), Log::default());
        let taker = spawn_adopted(&pool, 0, |worker| (0..2).for_each(|_| _ = run_next(worker)));
        inject_quietly(&pool, log.job(0));
        call(&pool, log.job(1));
        (2..4).for_each(|entry| inject_quietly(&pool, log.job(entry)));
        taker.join().unwrap();
        loom::skip_branch();
        as_adopted(&pool, 0, run_all);
        assert_eq!(log.entries(), [0, 1, 2, 3]);
        clean_up(&pool);
    });
}

#[test]
fn tasks_and_jobs_keep_one_order() {
    check(Preemptions(3), || {
        let (pool, log) = (workers(1).adopted(1).build(), Log::default());
        let taker = spawn_adopted(&pool, 0, |worker| (0..2).for_each(|_| _ = run_next(worker)));
        inject_quietly(&pool, log.job(0));
        pool.registry.queue_task(log.job(1), Submitter::Outside);
        inject_quietly(&pool, log.job(2));
        pool.registry.queue_task(log.job(3), Submitter::Outside);
        taker.join().unwrap();
        loom::skip_branch();
        as_adopted(&pool, 0, run_all);
        assert_eq!(log.entries(), [0, 1, 2, 3]);
        clean_up(&pool);
    });
}

/// Nobody announces the move, so a last look must see the other two tasks on one side or the other, also after a
/// later push.
#[test]
fn a_task_that_moves_to_the_outbox_stays_in_sight() {
    check(Preemptions(4), || {
        let pool = workers(1).adopted(1).build();
        unexplored(|| {
            (0..3).for_each(|_| pool.registry.queue_task(job(|| ()), Submitter::Outside))
        });
        let registry = Arc::clone(&pool.registry);
        let mover = spawn_adopted(&pool, 0, move |worker| {
            assert!(run_next(worker));
            registry.queue_task(job(|| ()), Submitter::Outside);
        });
        // On the newest thread, which loom runs last. It would not move a first look behind the mover's loads.
        let registry = Arc::clone(&pool.registry);
        let looker = thread::spawn(move || assert!(registry.queued_tasks() >= 2));
        [mover, looker]
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        loom::skip_branch();
        as_adopted(&pool, 0, run_all);
        clean_up(&pool);
    });
}

#[test]
fn a_job_behind_a_call_that_blocks_is_not_stranded() {
    check(Preemptions(2), || {
        let (pool, second_ran) = (workers(2).build(), Event::default());
        call(&pool, job(second_ran.waiter()));
        pool.registry.inject(job(second_ran.setter()));
        second_ran.wait();
        clean_up(&pool);
    });
}

#[test]
fn all_workers_see_two_broadcasts_in_one_order() {
    check(Preemptions(3), || {
        let (pool, logs) = (workers(2).adopted(2).build(), <[Log; 2]>::default());
        let send = |entry| {
            let (pool, logs) = (Arc::clone(&pool), logs.clone());
            move || pool.spawn_broadcast(move |_| logs[current_thread_index().unwrap()].add(entry))
        };
        let rival = thread::spawn(send(0));
        send(1)();
        rival.join().unwrap();
        loom::skip_branch();
        (0..2).for_each(|slot| as_adopted(&pool, slot, run_all));
        let [first, second] = logs.map(|log| log.entries());
        assert_eq!((first.len(), &first), (2, &second));
        clean_up(&pool);
    });
}

/// Counts its end, whether it is swept out or taken.
struct Tombstone(Runs);

impl Work<Worker> for Tombstone {
    const CLASS: Class = Class::Detached;

    fn run(self, worker: &Worker) {
        worker.registry.tombstones.fetch_sub(1, Relaxed);
        self.0.add();
    }

    fn discard(self) {
        self.0.add();
    }

    fn is_tombstone(&self) -> bool {
        true
    }
}

#[test]
fn a_sweep_against_a_taker() {
    const TOMBSTONES: usize = 256;
    check(Preemptions(2), || {
        let pool = workers(1).adopted(1).build();
        let (registry, [first, buried, last]) = (&pool.registry, <[Runs; 3]>::default());
        unexplored(|| {
            registry.queue_task(Job::owned(Tombstone(buried.clone())), Submitter::Outside);
            registry.queue_task(job(first.adder()), Submitter::Outside);
        });
        // As if there were enough for a sweep.
        registry
            .tombstones
            .fetch_add(1 + TOMBSTONES as isize, Relaxed);
        let taker = spawn_adopted(&pool, 0, |taker| _ = run_next(taker));
        registry.queue_task(job(last.adder()), Submitter::Outside);
        taker.join().unwrap();
        loom::skip_branch();
        assert_eq!(
            buried.get(),
            1,
            "the sweep or the taker has met the tombstone"
        );
        as_adopted(&pool, 0, run_all);
        assert_eq!([first, buried, last].map(|runs| runs.get()), [1; 3]);
        assert_eq!(registry.tombstones.load(Relaxed), TOMBSTONES as isize);
        clean_up(&pool);
    });
}
