//! With less than the nominal size left of an enlarged stack, a wait starts only the jobs that it waits for, and
//! broadcasts. So no backlog overflows the stack. An overflow kills the process, so each case has its own.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use forkpool::{Executor, Publishing, ThreadPool};

use crate::common::*;

const STACK: usize = 256 << 10;
const ENLARGED: usize = 8 * STACK;
const FRAME: usize = 8 << 10;
/// More frames than this would leave a job less than the nominal stack.
const MAX_NESTING: usize = (ENLARGED - STACK) / FRAME + 1;

thread_local!(static NESTING: Cell<usize> = const { Cell::new(0) });

fn small_stacks(mode: Publishing, workers: usize) -> ThreadPool {
    builder(mode, workers).stack_size(STACK).build().unwrap()
}

/// Counts the jobs that have started, and the most that were ever on one stack.
#[derive(Default)]
struct Jobs {
    started: AtomicUsize,
    peak: AtomicUsize,
}

impl Jobs {
    fn await_standstill(&self) {
        wait_until("the waiters take no more jobs", || {
            let before = self.started.load(SeqCst);
            thread::sleep(std::time::Duration::from_millis(10));
            before > 2 && self.started.load(SeqCst) == before
        });
    }

    /// Queues `count` jobs that each call `wait` under a big frame, and calls `meanwhile`.
    fn run(
        &self,
        pool: &ThreadPool,
        count: usize,
        wait: impl Fn(usize) + Sync,
        meanwhile: impl FnOnce(),
    ) -> usize {
        let job = || {
            let mut frame = [0u8; FRAME];
            black_box(&mut frame);
            NESTING.set(NESTING.get() + 1);
            self.peak.fetch_max(NESTING.get(), SeqCst);
            wait(self.started.fetch_add(1, SeqCst));
            NESTING.set(NESTING.get() - 1);
            black_box(&mut frame);
        };
        pool.in_place_scope(|scope| {
            (0..count).for_each(|_| scope.spawn(|_| job()));
            meanwhile();
        });
        let peak = self.peak.load(SeqCst);
        assert_eq!(self.started.load(SeqCst), count);
        assert!(peak <= MAX_NESTING, "{count} jobs nested {peak} deep");
        peak
    }
}

fn in_children(test: fn(Publishing)) {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            test(mode);
        });
    }
}

/// Gives other threads a few turns to make `condition` true.
fn linger(condition: impl Fn() -> bool) {
    (0..20)
        .take_while(|_| !condition())
        .for_each(|_| thread::yield_now());
}

#[test]
fn waiting_joins_do_not_pile_up() {
    in_children(|mode| {
        for count in [400, 10_000] {
            let jobs = Jobs::default();
            // The owner waits to be robbed, and the thief until the owner has taken another job.
            let wait = |number| {
                let (stolen, owner) = (Gate::new(), thread::current().id());
                let a = || linger(|| number >= 400 || stolen.is_open());
                let b = || {
                    stolen.open();
                    linger(|| {
                        thread::current().id() == owner || jobs.started.load(SeqCst) > number + 1
                    });
                };
                forkpool::join(a, b);
            };
            jobs.run(&small_stacks(mode, 2), count, wait, || ());
        }
    });
}

#[test]
fn waits_on_another_pool_do_not_pile_up() {
    in_children(|mode| {
        for count in [400, 10_000] {
            let (home, away) = (small_stacks(mode, 2), small_stacks(mode, 1));
            let (jobs, gate) = (Jobs::default(), Gate::new());
            away.spawn(gate.waiter());
            gate.await_arrivals(1);
            let release = || {
                jobs.await_standstill();
                gate.open();
            };
            let peak = jobs.run(&home, count, |_| away.install(|| ()), release);
            assert!(peak > 1, "waiters with stack to spare should help");
        }
    });
}

#[test]
fn waits_of_a_stand_in_do_not_pile_up() {
    in_children(|mode| {
        let (home, third) = (small_stacks(mode, 1), small_stacks(mode, 1));
        let away = threadless_builder(mode, 1).build().unwrap();
        let (jobs, gate) = (Jobs::default(), Gate::new());
        third.spawn(gate.waiter());
        gate.await_arrivals(1);
        let release = || {
            jobs.await_standstill();
            gate.open();
        };
        let call = |_| away.install(|| third.install(|| ()));
        jobs.run(&home, 1_000, call, release);
    });
}

#[test]
fn calls_that_come_back_from_another_pool_are_served_by_a_deep_waiter() {
    in_children(|mode| {
        let (home, away) = (small_stacks(mode, 1), small_stacks(mode, 1));
        let there_and_back = |_| assert_eq!(away.install(|| home.install(|| fib(3))), 2);
        Jobs::default().run(&home, 3000, there_and_back, || ());
    });
}

#[test]
fn two_pools_full_of_calls_to_each_other_finish() {
    in_children(|mode| {
        for workers in [1, 3] {
            let (a, b) = (small_stacks(mode, workers), small_stacks(mode, workers));
            for call in CALLS {
                thread::scope(|threads| {
                    for (here, there) in [(&a, &b), (&b, &a)] {
                        let wait = move |_| call(here, there);
                        threads.spawn(move || Jobs::default().run(here, 300, wait, || ()));
                    }
                });
            }
        }
    });
}

/// Calls a worker's `f` with about two thirds of the nominal size left.
fn deep_down(f: impl FnOnce()) {
    under_frame::<{ ENLARGED - STACK * 3 / 4 }, _>(f);
}

#[test]
fn a_deep_waiter_serves_a_confined_one_that_it_depends_on() {
    type Confine = fn(&dyn Fn());
    const DEEP: Confine = |f| deep_down(f);
    const ISOLATED: Confine = |f| forkpool::isolate(f);
    in_children(|mode| {
        let (a, b) = (small_stacks(mode, 1), small_stacks(mode, 1));
        for (call, other) in CALLS
            .into_iter()
            .flat_map(|call| [(call, DEEP), (call, ISOLATED)])
        {
            let both = Rendezvous::of(2);
            let side = |here: &ThreadPool, there, confine: Confine| {
                here.install(|| confine(&|| (both.meet(), call(here, there)).1));
            };
            thread::scope(|threads| {
                threads.spawn(|| side(&a, &b, DEEP));
                side(&b, &a, other);
            });
        }
    });
}

#[test]
fn jobs_that_each_broadcast_finish() {
    in_children(|mode| {
        let wait = |_| assert_eq!(forkpool::broadcast(|_| ()).len(), 2);
        Jobs::default().run(&small_stacks(mode, 2), 3000, wait, || ());
    });
}

#[test]
fn yields_do_not_pile_up() {
    in_children(|mode| {
        let (pool, queued) = (small_stacks(mode, 1), Gate::new());
        pool.spawn(queued.waiter());
        let peak = Jobs::default().run(
            &pool,
            10_000,
            |_| _ = forkpool::yield_now(),
            || queued.open(),
        );
        assert!(peak > 1 && pool.stats().panicked == 0);
    });
}

#[test]
fn a_program_that_is_deep_by_itself_still_forks_and_waits() {
    let fork_and_wait = || {
        join_apart(|| (), || needs_a_thief(&Gate::new()));
        assert_eq!(forkpool::broadcast(|_| fib(5)), [5; 3]);
    };
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            small_stacks(mode, 3).install(|| deep_down(fork_and_wait));
        });
    }
}

#[test]
fn a_deep_wait_or_yield_starts_nothing_unrelated() {
    in_children(|mode| {
        let (home, away) = (small_stacks(mode, 1), small_stacks(mode, 1));
        let ran = Gate::new();
        home.install(|| {
            forkpool::spawn(ran.opener());
            deep_down(|| {
                assert_eq!(forkpool::yield_now(), Some(forkpool::Yield::Idle));
                assert_eq!(forkpool::yield_local(), Some(forkpool::Yield::Idle));
                away.install(tempt);
                for nest in &NESTS {
                    let nested = Gate::new();
                    nest(&nested.opener());
                    assert!(nested.is_open());
                }
            });
            assert!(!ran.is_open());
        });
        ran.wait();
    });
}

/// rayon's programs would hang at such a limit.
#[test]
fn a_spawn_handler_s_own_stack_has_no_limit() {
    const JOBS: usize = 2 * MAX_NESTING;
    in_children(|mode| {
        let builder = builder(mode, 1).stack_size(STACK).spawn_handler(|worker| {
            assert_eq!(worker.stack_size(), Some(ENLARGED));
            let thread = thread::Builder::new().stack_size(8 * ENLARGED);
            thread.spawn(|| worker.run()).map(drop)
        });
        let jobs = Gauge::default();
        let job = || jobs.during(|| under_frame::<FRAME, _>(forkpool::yield_now));
        let pool = builder.build().unwrap();
        pool.scope(|scope| (0..JOBS).for_each(|_| scope.spawn(|_| _ = job())));
        assert_eq!(jobs.take_peak(), JOBS);
    });
}
