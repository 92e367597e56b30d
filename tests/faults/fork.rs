//! After `fork()` the global pool works again, and an inherited pool refuses and never hangs.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use forkpool::{Executor, Publishing, RejectReason, ThreadPoolBuilder};

use crate::common::*;
use crate::kinds::{KINDS, Kind, assert_staffed};

/// Runs `body` in a forked copy of this process, which must neither fail nor hang.
#[track_caller]
fn in_fork(body: impl FnOnce()) {
    // SAFETY: the copy runs only `body`, and leaves by `_exit`. `status` is a valid place.
    let status = unsafe {
        let copy = libc::fork();
        assert!(copy >= 0);
        if copy == 0 {
            libc::alarm(2 * PATIENCE.as_secs() as u32);
            libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(copy, &mut status, 0), copy);
        status
    };
    assert_ne!(status, libc::SIGALRM, "the forked process hangs");
    assert_eq!(status, 0, "the forked process failed");
}

fn assert_global_pool_works() {
    let workers = forkpool::current_num_threads();
    let (leaves, spawned) = (Rendezvous::of(workers), Gate::new());
    for_each_leaf(0..workers, &|_| leaves.meet());
    assert_eq!(forkpool::broadcast(|_| fib(10)), vec![55; workers]);
    forkpool::spawn(spawned.opener());
    spawned.wait();
}

/// Runs `body` while another thread keeps calling `load`, so that a fork may find any lock held.
fn under_load(load: impl Fn() + Sync, body: impl FnOnce()) {
    let (running, stop) = (Gate::new(), Gate::new());
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !stop.is_open() {
                load();
                running.open();
            }
        });
        running.wait();
        let outcome = catch_unwind(AssertUnwindSafe(body));
        stop.open();
        outcome.unwrap();
    });
}

#[test]
fn the_global_pool_works_in_children_and_grandchildren() {
    for mode in ["on-demand", "eager"] {
        Child::new()
            .env("FORKPOOL_PUBLISHING", mode)
            .env("FORKPOOL_NUM_THREADS", "3")
            .run(|| {
                await_mode(Publishing::OnDemand);
                assert_global_pool_works();
                in_fork(|| {
                    await_mode(Publishing::OnDemand);
                    assert_global_pool_works();
                    in_fork(assert_global_pool_works);
                });
                under_load(
                    || assert_eq!(fib(8), 21),
                    || (0..10).for_each(|_| in_fork(assert_global_pool_works)),
                );
                assert_global_pool_works();
            });
    }
}

#[test]
fn a_child_may_configure_its_own_global_pool() {
    in_child(|| {
        await_mode(Publishing::OnDemand);
        assert_global_pool_works();
        in_fork(|| {
            ThreadPoolBuilder::new()
                .num_threads(5)
                .build_global()
                .unwrap();
            assert_eq!(forkpool::current_num_threads(), 5);
            assert_global_pool_works();
        });
    });
}

#[test]
fn a_fork_on_a_worker_leaves_the_child_a_working_global_pool() {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            let pool = pool(mode, 2);
            pool.broadcast(|_| ());
            behind_busy_workers(&pool, |others| {
                in_fork(assert_global_pool_works);
                others.open();
            });
        });
    }
}

#[test]
fn a_child_that_is_forked_in_a_task_can_sleep() {
    in_child(|| {
        await_mode(Publishing::OnDemand);
        let (pool, stop) = (forkpool::executors::fixed(2), Gate::new());
        let (sleeping, stopped) = (Gate::new(), stop.clone());
        let nap = || forkpool::sleep(Duration::ZERO).unwrap();
        let started = sleeping.opener();
        // Each sleep takes the lock on the pool's list of sleepers.
        let sleeper = move || {
            started();
            while !stopped.is_open() {
                nap();
            }
        };
        pool.execute(sleeper).unwrap();
        sleeping.wait();
        let forks = pool.submit(move || (0..100).for_each(|_| in_fork(nap)));
        let outcome = forks.unwrap().join();
        stop.open();
        outcome.unwrap();
    });
}

#[test]
fn an_inherited_pool_refuses_tasks_and_can_be_dropped() {
    for kind in KINDS {
        in_child(|| {
            await_mode(Publishing::OnDemand);
            let pool = kind.build(2);
            assert_staffed(&pool, 2);
            let in_the_copy = || {
                assert_eq!(
                    pool.execute(|| ()).unwrap_err().reason(),
                    RejectReason::Inherited
                );
                assert_eq!(pool.stats().threads, 0);
                pool.await_idle(HOUR);
                pool.shutdown();
                assert!(pool.shutdown_now().is_empty() && pool.await_termination(HOUR));
                // SAFETY: this is the only owner, and the copy exits without touching it again.
                drop(unsafe { Arc::from_raw(Arc::as_ptr(&pool)) });
                assert_staffed(&kind.build(2), 2);
            };
            // Asking for the statistics takes the pool's lock, and starts no thread.
            under_load(
                || _ = pool.stats(),
                || (0..5).for_each(|_| in_fork(in_the_copy)),
            );
            assert_staffed(&pool, 2);
        });
    }
}

#[test]
fn an_inherited_handle_does_not_wait_for_ever() {
    for kind in KINDS {
        in_child(|| {
            await_mode(Publishing::OnDemand);
            let (pool, gate) = (kind.build(1), Gate::new());
            let mut running = Some(pool.submit(gate.waiter()).unwrap());
            gate.await_arrivals(1);
            in_fork(|| assert!(running.take().unwrap().join().is_err()));
            gate.open();
            running.unwrap().join().unwrap();
        });
    }
}

#[test]
fn a_child_that_returns_from_a_task_runs_no_queued_one() {
    let kinds = KINDS.into_iter();
    for kind in kinds.filter(|kind| !matches!(kind, Kind::Cached)) {
        Child::new().prints("returned to the pool").run(|| {
            await_mode(Publishing::OnDemand);
            let (pool, queued) = (kind.build(1), Gate::new());
            let (mut runs, mut run) = UnixStream::pair().unwrap();
            let wait = queued.waiter();
            let copy = pool.submit(move || {
                wait();
                // SAFETY: the copy only goes back to the pool, which must end it.
                unsafe { libc::fork() }
            });
            queued.await_arrivals(1);
            pool.execute(move || run.write_all(b"run").unwrap())
                .unwrap();
            queued.open();
            // It ends once both processes have closed their copy of the task.
            let mut written = String::new();
            runs.read_to_string(&mut written).unwrap();
            assert_eq!(written, "run");
            assert!(copy.unwrap().join().unwrap() > 0);
        });
    }
}

#[test]
fn a_child_that_is_forked_in_a_join_never_runs_the_second_half() {
    let uses_of_the_pool: [fn(); 4] = [
        || forkpool::parallel::for_each(forkpool::parallel::max_batch(0..100, 1), |_| ()),
        || assert_eq!(fib(10), 55),
        || _ = forkpool::yield_now(),
        assert_global_pool_works,
    ];
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            let pool = pool(mode, 1);
            for in_the_copy in uses_of_the_pool {
                let has_run = Gate::new();
                let first = || {
                    in_fork(|| {
                        in_the_copy();
                        assert!(!has_run.is_open());
                    });
                };
                let published = || forkpool::join(first, || has_run.open());
                pool.install(|| forkpool::join(published, || has_run.open()));
                assert!(has_run.is_open());
            }
        });
    }
}

#[test]
fn a_child_that_is_forked_in_isolate_can_join_whatever_the_other_workers_were_doing() {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            let (started, done) = (Gate::new(), Gate::new());
            // Each of these waits signs up with the region, under the region's lock.
            let waiter = || {
                let (_task, handle) = forkpool::Task::with_handle(|| ());
                let mut handle = Some(handle);
                while !done.is_open() {
                    handle = handle.and_then(|it| it.join_timeout(Duration::from_micros(1)).err());
                    started.open();
                }
            };
            let forker = || {
                started.wait();
                let in_the_copy = || {
                    let global = ThreadPoolBuilder::new().num_threads(2);
                    global.build_global().unwrap();
                    join_apart(|| (), || ());
                };
                (0..20).for_each(|_| in_fork(in_the_copy));
                done.open();
            };
            pool(mode, 2).install(|| forkpool::isolate(|| forkpool::join(forker, waiter)));
        });
    }
}

#[test]
fn an_inherited_fork_join_pool_panics_clearly() {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            let pool = builder(mode, 2).keep_alive(HOUR).build().unwrap();
            pool.broadcast(|_| ());
            let in_the_copy = || {
                for call in entry_points() {
                    let message = panic_message(|| call(&pool, DropCounter::new().token()));
                    assert!(message.contains("fork()"), "{message}");
                }
                assert!(pool.set_parallelism(1).is_err());
                assert!(pool.parallelism() <= 2 && !format!("{pool:?}").is_empty());
            };
            under_load(
                || _ = pool.stats(),
                || (0..10).for_each(|_| in_fork(in_the_copy)),
            );
        });
    }
}

#[test]
fn loops_work_in_a_child_that_was_forked_inside_one() {
    let sum = || forkpool::parallel::reduce(0..1000, || 0, |sum, x| sum + x, |a, b| a + b);
    in_child(|| {
        let in_loop = |_| in_fork(|| assert_eq!(sum(), 499_500));
        let load = || assert_eq!(sum(), 499_500);
        under_load(load, || forkpool::parallel::for_each(0..8, in_loop));
    });
}

#[test]
fn an_inherited_group_refuses_work_and_never_hangs() {
    for mode in MODES {
        in_child(|| {
            await_mode(mode);
            let pool = pool(mode, 2);
            let group = pool.group().build().unwrap();
            group.install(|| forkpool::broadcast(|_| ()));
            let in_the_copy = || {
                let refusal = group.execute(|| ()).unwrap_err();
                assert_eq!(refusal.reason(), RejectReason::Inherited);
                assert!(panic_message(|| group.install(|| ())).contains("fork()"));
                let error = pool.group().build().unwrap_err();
                assert_eq!(error, forkpool::SettingsError::Inherited);
                group.shutdown();
                pool.shutdown();
                assert!(pool.await_idle(HOUR) && pool.await_termination(HOUR));
                futures::executor::block_on(pool.terminated());
            };
            // This takes the lock on the pool's list of groups, and the arbiter's.
            under_load(
                || _ = pool.await_idle(Duration::ZERO),
                || (0..10).for_each(|_| in_fork(in_the_copy)),
            );
            assert_eq!(group.install(|| fib(8)), 21);
        });
    }
}

/// The C library gives the child's new threads the places of the parent's old ones.
#[test]
fn dropping_an_inherited_pool_detaches_none_of_the_childs_threads() {
    in_child(|| {
        let builder = forkpool::ThreadPoolExecutor::builder().core_timeout(true);
        let pool = builder
            .keep_alive(Duration::from_millis(1))
            .build()
            .unwrap();
        let threads = process::thread_count();
        pool.submit(|| ()).unwrap().join().unwrap();
        wait_until("the worker is gone", || process::thread_count() == threads);
        in_fork(|| {
            let gate = Gate::new();
            let own = [(); 8].map(|()| std::thread::spawn(gate.waiter()));
            drop(pool);
            gate.open();
            own.into_iter().for_each(|thread| thread.join().unwrap());
        });
    });
}
