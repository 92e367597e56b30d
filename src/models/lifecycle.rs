//! The worker lifecycle, fed by a source that has no ordering of its own to hide a missing fence.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::{Event, Preemptions, Runs, check, unexplored};
use crate::clock::{Clock, Deadline};
use crate::lifecycle::{
    Config, Drain, Growth, Lifecycle, Limits, Look, Pending, Source, Spawner, Taker, WorkerState,
};
use crate::stats::RunState;
use crate::sync::deque::Injector;
use crate::sync::thread;

const KEEP_ALIVE: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

loom::thread_local!(static SLOT: Cell<usize> = Cell::new(0));

struct Pool {
    lifecycle: Lifecycle<Self>,
    jobs: Injector<Job>,
}

impl AsRef<Self> for WorkerState {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Source for Pool {
    const GROWTH: Growth = Growth::OnDemand;
    const DRAIN: Drain = Drain::Together;

    type Job = Job;
    type Local = WorkerState;
    type Guarded = ();

    fn lifecycle(&self) -> &Lifecycle<Self> {
        &self.lifecycle
    }

    fn attend(self: &Arc<Self>, worker: WorkerState, work: impl FnOnce(&WorkerState)) {
        SLOT.with(|slot| slot.set(worker.slot));
        work(&worker);
    }

    fn find(&self, _: &WorkerState, look: Look) -> Option<Job> {
        (look != Look::Mail).then(|| self.jobs.steal().success())?
    }

    fn run(&self, _: &WorkerState, job: &mut Option<Job>) {
        job.take().unwrap()();
    }

    fn flush_before_idle(&self, _: &WorkerState) {}

    fn pending(&self, _: Option<&()>, _: usize) -> Pending {
        match self.jobs.len() {
            0 => Pending::Nothing,
            jobs => Pending::Ready(jobs),
        }
    }

    fn reclaim(&self, job: Job) {
        self.jobs.push(job);
    }
}

fn limits(max: usize) -> Limits {
    let (keep, keep_alive) = (0, KEEP_ALIVE);
    Limits {
        keep,
        max,
        keep_alive,
    }
}

impl Pool {
    /// An elastic pool with no threads yet, whose clock stands still.
    fn new(slots: usize, adjust: impl FnOnce(&mut Config)) -> Arc<Self> {
        let mut config = Config {
            slots,
            clock: Clock::manual(),
            ..Config::default()
        };
        adjust(&mut config);
        Arc::new_cyclic(|pool| Self {
            lifecycle: Lifecycle::new(pool.clone(), config, limits(slots), ()),
            jobs: Injector::new(),
        })
    }

    fn with_parked_workers(slots: usize, adjust: impl FnOnce(&mut Config)) -> Arc<Self> {
        unexplored(|| {
            let pool = Self::new(slots, adjust);
            for _ in 0..slots {
                let reservation = pool.lifecycle.lock().reserve().unwrap();
                assert!(pool.lifecycle.launch(reservation, None).is_ok());
            }
            assert!(pool.lifecycle.await_idle(Deadline::Never));
            pool
        })
    }

    fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.jobs.push(Box::new(job));
        self.lifecycle.notify(Taker::Any);
        self.lifecycle.work_if_unstaffed();
    }

    fn run_one(&self) {
        let done = Event::default();
        self.submit(done.setter());
        done.wait();
    }

    fn terminate(&self) {
        let lifecycle = &self.lifecycle;
        lifecycle.lock().shut_down(RunState::ShuttingDown);
        lifecycle.after_shutdown();
        assert!(lifecycle.await_termination(Deadline::Never));
    }

    fn clean_up(&self) {
        loom::skip_branch();
        self.terminate();
    }
}

#[test]
fn park_against_submit() {
    check(Preemptions(4), || {
        let pool = Pool::new(1, |_| ());
        pool.run_one();
        pool.run_one();
        pool.clean_up();
    });
}

#[test]
fn the_last_searcher_wakes_a_successor() {
    check(Preemptions(3), || {
        let pool = Pool::with_parked_workers(2, |_| ());
        let second_ran = Event::default();
        pool.submit(second_ran.waiter());
        pool.submit(second_ran.setter());
        second_ran.wait();
        pool.clean_up();
    });
}

#[test]
fn retire_against_submit() {
    check(Preemptions(3), || {
        let pool = Pool::with_parked_workers(1, |_| ());
        let timed = Arc::clone(&pool);
        let clock = thread::spawn(move || timed.lifecycle.advance_clock(KEEP_ALIVE));
        pool.run_one();
        clock.join().unwrap();
        pool.clean_up();
    });
}

#[test]
fn shrink_against_submit() {
    check(Preemptions(2), || {
        let pool = Pool::with_parked_workers(2, |_| ());
        let done = Event::default();
        pool.submit(done.setter());
        pool.lifecycle.lock().resize(1);
        pool.run_one();
        done.wait();
        pool.clean_up();
    });
}

#[test]
fn a_failed_start_against_submit() {
    check(Preemptions(3), || {
        let has_failed = AtomicBool::new(false);
        let pool = Pool::new(1, |config| {
            config.spawner = Spawner::Custom(Box::new(move |thread| {
                if has_failed.swap(true, Relaxed) {
                    thread.spawn()
                } else {
                    Err(io::ErrorKind::WouldBlock.into())
                }
            }));
        });
        let shared = Arc::clone(&pool);
        let rival = thread::spawn(move || shared.run_one());
        pool.run_one();
        rival.join().unwrap();
        pool.clean_up();
    });
}

/// A job that blocks until `event`, with a spare in its place.
fn blocker(pool: &Arc<Pool>, event: &Event) -> impl FnOnce() + Send + 'static {
    let (pool, event) = (Arc::clone(pool), event.clone());
    move || {
        let slot = SLOT.with(Cell::get);
        pool.lifecycle.set_blocked(slot, true);
        event.wait();
        pool.lifecycle.set_blocked(slot, false);
    }
}

#[test]
fn a_spare_against_submit() {
    check(Preemptions(1), || {
        let pool = Pool::with_parked_workers(1, |config| config.spares = 1);
        let second_ran = Event::default();
        pool.submit(blocker(&pool, &second_ran));
        pool.submit(second_ran.setter());
        second_ran.wait();
        // The spare steps back meanwhile, and must not take the call for this job with it.
        pool.run_one();
        pool.clean_up();
    });
}

#[test]
fn a_spare_retires_against_its_recall() {
    check(Preemptions(2), || {
        let pool = Pool::with_parked_workers(1, |config| config.spares = 1);
        let block_once = || {
            let second_ran = Event::default();
            pool.submit(blocker(&pool, &second_ran));
            pool.submit(second_ran.setter());
            second_ran.wait();
        };
        unexplored(|| {
            let keep_regular = Limits {
                keep: 1,
                ..limits(1)
            };
            pool.lifecycle.lock().set_limits(keep_regular);
            block_once();
            assert!(pool.lifecycle.await_idle(Deadline::Never));
        });
        pool.lifecycle.advance_clock(KEEP_ALIVE);
        block_once();
        pool.clean_up();
    });
}

#[test]
fn termination_waits_for_work_that_a_job_adds() {
    check(Preemptions(2), || {
        let pool = Pool::with_parked_workers(2, |_| ());
        let (shared, runs) = (Arc::clone(&pool), Runs::default());
        let count = runs.adder();
        pool.submit(move || {
            // Only the other worker can run it, so that one must not have left.
            shared.run_one();
            count();
        });
        pool.terminate();
        assert_eq!(runs.get(), 1);
    });
}
