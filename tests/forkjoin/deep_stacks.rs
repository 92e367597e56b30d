//! A pool's threads have several times the nominal stack, so programs nest deeper than on rayon-core. An overflow
//! kills the process, so each case has its own.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use forkpool::{
    Publishing, ThreadPool, Yield, current_thread_index, isolate, scope, yield_local, yield_now,
};

use crate::common::*;

const LARGE_FRAME: usize = 1_200_000;
/// Two of these fit the nominal stack.
const HALF_FRAME: usize = 900_000;
/// So many levels of `LEVEL_FRAME` fill three nominal stacks.
const LEVELS: usize = 192;
const LEVEL_FRAME: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
enum Threads {
    Plain,
    Elastic,
    NoSpares,
    FromHandler,
}

impl Threads {
    fn build(self, mode: Publishing, workers: usize) -> ThreadPool {
        let builder = builder(mode, workers);
        let built = match self {
            Self::Plain => builder.build(),
            Self::Elastic => builder.keep_alive(HOUR).build(),
            Self::NoSpares => builder.max_spare_threads(0).build(),
            Self::FromHandler => builder
                .spawn_handler(|worker| {
                    let thread = thread::Builder::new().stack_size(worker.stack_size().unwrap());
                    thread.spawn(|| worker.run()).map(drop)
                })
                .build(),
        };
        built.unwrap()
    }
}

/// Makes a pool with so many workers.
type Build<'a> = &'a dyn Fn(usize) -> ThreadPool;

fn in_children(test: impl Fn(Publishing)) {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            test(mode);
        });
    }
}

fn with_all_threads(test: impl Fn(Build<'_>)) {
    use Threads::*;
    in_children(|mode| {
        for threads in [Plain, Elastic, NoSpares, FromHandler] {
            eprintln!("{mode:?}, {threads:?}");
            test(&|workers| threads.build(mode, workers));
        }
    });
}

fn descend(nest: Nest, levels: usize, bottom: &(dyn Fn() + Sync)) {
    match levels {
        0 => bottom(),
        _ => under_frame::<LEVEL_FRAME, _>(|| nest(&|| descend(nest, levels - 1, bottom))),
    }
}

#[test]
fn scopes_nest_thousands_deep() {
    fn nest(levels: usize) -> usize {
        let mut below = 0;
        if levels > 0 {
            scope(|scope| scope.spawn(|_| below = nest(levels - 1) + 1));
        }
        below
    }
    in_children(|mode| {
        for workers in [1, 2] {
            assert_eq!(pool(mode, workers).install(|| nest(3000)), 3000);
        }
    });
}

#[test]
fn two_pools_install_into_each_other_thousands_deep() {
    fn bounce(here: &ThreadPool, there: &ThreadPool, levels: usize) -> usize {
        match levels {
            0 => 0,
            _ => there.install(|| bounce(there, here, levels - 1)) + 1,
        }
    }
    in_children(|mode| assert_eq!(bounce(&pool(mode, 1), &pool(mode, 1), 4000), 4000));
}

#[test]
fn every_kind_of_wait_nests_beyond_the_nominal_stack() {
    with_all_threads(|build| {
        let pool = build(1);
        for nest in NESTS {
            let bottom = Gate::new();
            pool.install(|| descend(nest, LEVELS, &bottom.opener()));
            assert!(bottom.is_open());
        }
    });
}

#[test]
fn calls_between_two_pools_nest_beyond_the_nominal_stack() {
    fn bounce(here: &ThreadPool, there: &ThreadPool, levels: usize) -> usize {
        let call = || there.install(|| bounce(there, here, levels - 1));
        match levels {
            0 => 0,
            _ => under_frame::<LEVEL_FRAME, _>(call) + 1,
        }
    }
    with_all_threads(|build| {
        let (a, b, levels) = (build(1), build(1), 2 * LEVELS);
        assert_eq!(bounce(&a, &b, levels), levels);
        assert_eq!(isolate(|| bounce(&a, &b, levels)), levels);
    });
}

#[test]
fn a_deep_job_keeps_its_thread_index_and_thread_locals() {
    thread_local!(static MARK: Cell<u32> = const { Cell::new(0) });
    with_all_threads(|build| {
        build(1).install(|| {
            let top = thread::current().id();
            MARK.set(1);
            descend(NESTS[0], LEVELS, &|| {
                assert_eq!(thread::current().id(), top);
                assert_eq!(current_thread_index(), Some(0));
                assert_eq!(MARK.replace(2), 1);
                assert_eq!(fib(5), 5);
            });
            assert_eq!(MARK.get(), 2);
        });
    });
}

#[test]
fn a_panic_comes_up_from_a_deep_job() {
    with_all_threads(|build| {
        let pool = build(1);
        for nest in NESTS {
            let fail = || pool.install(|| descend(nest, LEVELS, &|| throw("deep")));
            assert_eq!(panic_message(fail), "deep");
        }
    });
}

/// Queues `count` jobs. Each gets a gate that opens when the last has started.
fn run_overlapping(pool: &ThreadPool, count: usize, job: impl Fn(&Gate) + Sync) {
    let (started, ended, last) = (AtomicUsize::new(0), AtomicUsize::new(0), Gate::new());
    let counted = || {
        if started.fetch_add(1, SeqCst) + 1 == count {
            last.open();
        }
        job(&last);
        ended.fetch_add(1, SeqCst);
    };
    pool.in_place_scope(|scope| (0..count).for_each(|_| scope.spawn(|_| counted())));
    assert_eq!(ended.into_inner(), count);
}

fn yield_until(gate: &Gate) {
    wait_until("a yield has run the pending job", || {
        yield_now();
        gate.is_open()
    });
}

#[test]
fn jobs_with_large_frames_that_all_wait_at_once_finish() {
    with_all_threads(|build| {
        let (home, away) = (build(1), build(1));
        run_overlapping(&home, 3, |last| {
            under_frame::<LARGE_FRAME, _>(|| away.install(|| last.wait()));
        });
    });
}

#[test]
fn many_jobs_with_large_frames_that_each_wait_do_not_overflow() {
    let waits: [fn(&ThreadPool); 4] = [
        |away| away.install(|| ()),
        |_| scope(|scope| scope.spawn(|_| under_frame::<HALF_FRAME, _>(|| ()))),
        |_| _ = forkpool::broadcast(|_| ()),
        |_| _ = yield_now(),
    ];
    in_children(|mode| {
        // The pool does not know what stack a handler's thread has, and sets no limit there.
        for threads in [Threads::Plain, Threads::Elastic, Threads::NoSpares] {
            let (home, away) = (threads.build(mode, 2), threads.build(mode, 1));
            for wait in waits {
                run_overlapping(&home, 100, |_| under_frame::<HALF_FRAME, _>(|| wait(&away)));
            }
        }
    });
}

/// Together the jobs outgrow the nominal size of a small stack.
const OVERLAPPING_JOBS: usize = 40;
const OVERLAPPING_FRAME: usize = 20 << 10;

fn small_stack(mode: Publishing) -> ThreadPool {
    builder(mode, 1).stack_size(512 << 10).build().unwrap()
}

#[test]
fn jobs_that_all_wait_at_once_may_outgrow_the_nominal_stack() {
    in_children(|mode| {
        let away = pool(mode, 1);
        run_overlapping(&small_stack(mode), OVERLAPPING_JOBS, |last| {
            under_frame::<OVERLAPPING_FRAME, _>(|| away.install(|| last.wait()));
        });
    });
}

#[test]
fn jobs_that_all_yield_at_once_may_outgrow_the_nominal_stack() {
    in_children(|mode| {
        run_overlapping(&small_stack(mode), OVERLAPPING_JOBS, |last| {
            under_frame::<OVERLAPPING_FRAME, _>(|| yield_until(last));
        });
    });
}

fn yields_run_a_pending_job() {
    for step in [yield_now, yield_local] {
        let ran = Gate::new();
        forkpool::spawn(ran.opener());
        assert_eq!(step(), Some(Yield::Executed));
        assert!(ran.is_open());
    }
}

#[test]
fn a_yield_under_a_large_frame_runs_a_pending_job() {
    with_all_threads(|build| {
        build(1).install(|| {
            under_frame::<{ 600 << 10 }, _>(yields_run_a_pending_job);
            under_frame::<LARGE_FRAME, _>(yields_run_a_pending_job);
        });
    });
}

#[test]
fn a_job_that_a_yield_starts_has_room_for_a_large_frame() {
    with_all_threads(|build| {
        let ran = Gate::new();
        let open = ran.opener();
        build(1).install(|| {
            forkpool::spawn(|| under_frame::<LARGE_FRAME, _>(open));
            under_frame::<LARGE_FRAME, _>(|| yield_until(&ran));
        });
        assert!(ran.is_open());
    });
}

#[test]
#[cfg(target_os = "linux")]
fn yields_and_waits_run_jobs_on_a_stack_that_the_user_has_grown() {
    use forkpool::Executor;

    with_all_threads(|build| {
        let (home, away) = (build(1), build(1));
        let grown = || {
            yields_run_a_pending_job();
            CALLS.iter().for_each(|call| call(&home, &away));
            assert_eq!(home.submit(|| fib(5)).unwrap().join().unwrap(), 5);
        };
        home.install(|| stacker::grow(8 << 20, grown));
    });
}
