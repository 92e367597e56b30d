//! The process-wide barrier is missing, is taken away later, or is deadly.

use forkpool::Publishing::{Eager, OnDemand};
use forkpool::{Executor, ThreadPool, executors, join};

use crate::common::*;
use crate::kinds::assert_staffed;
use crate::sandbox;

const BARRIER: &[libc::c_long] = &[libc::SYS_membarrier];

fn assert_nothing_is_stranded(pool: &ThreadPool) {
    let workers = pool.current_num_threads();
    for _ in 0..10 {
        behind_busy_workers(pool, needs_a_thief);
        let leaves = Rendezvous::of(workers);
        pool.install(|| for_each_leaf(0..workers, &|_| leaves.meet()));
        assert_eq!(pool.install(|| fib(12)), 144);
    }
    await_rest(pool);
}

#[test]
fn refused_from_the_start() {
    for errno in [libc::ENOSYS, libc::EPERM, libc::EINVAL] {
        in_child(|| {
            sandbox::refuse(BARRIER, errno);
            for workers in [2, 8] {
                let pool = pool(OnDemand, workers);
                assert_nothing_is_stranded(&pool);
                assert_eq!(pool.stats().barriers, 0);
                assert!(pool.stats().rescues > 0);
                terminate(&pool);
            }
        });
    }
}

#[test]
fn refused_later_while_the_pool_is_idle() {
    in_child(|| {
        await_mode(OnDemand);
        let old = pool(OnDemand, 4);
        assert_nothing_is_stranded(&old);
        assert!(old.stats().barriers > 0);

        sandbox::refuse(BARRIER, libc::EPERM);
        meet_the_refusal(&old);
        let barriers = old.stats().barriers;
        assert_nothing_is_stranded(&old);
        assert_eq!(old.stats().barriers, barriers);
        assert_nothing_is_stranded(&pool(OnDemand, 4));
        terminate(&old);
    });
}

/// Has the pool find out while the owner of its private fork goes on forking, and so can answer.
fn meet_the_refusal(pool: &ThreadPool) {
    wait_until("a fork is rescued without a barrier", || {
        let before = pool.stats().rescues;
        behind_busy_workers(pool, fork_until_robbed);
        pool.stats().rescues > before
    });
}

/// Holds a private fork while it opens `others`, and forks now and then until that one has run.
fn fork_until_robbed(others: &Gate) {
    let b_ran = Gate::new();
    let a = || {
        others.open();
        // Time for the others to try the barrier.
        std::thread::sleep(std::time::Duration::from_millis(20));
        wait_until("the fork is stolen", || join(|| b_ran.is_open(), || ()).0);
    };
    join(a, || b_ran.open());
}

#[test]
fn refused_later_under_load() {
    in_child(|| {
        await_mode(OnDemand);
        let pool = pool(OnDemand, 8);
        let leaf = |number| {
            if number == 300 {
                sandbox::refuse(BARRIER, libc::EPERM);
            }
            assert_eq!(fib(6), 8);
            std::thread::yield_now();
        };
        pool.install(|| for_each_leaf(0..1000, &leaf));
        meet_the_refusal(&pool);
        assert_nothing_is_stranded(&pool);
        terminate(&pool);
    });
}

#[test]
fn eager_pools_and_executors_never_make_the_call() {
    in_child(|| {
        sandbox::kill_on(BARRIER);
        assert_nothing_is_stranded(&pool(Eager, 4));
        assert_staffed(&executors::fixed(2), 2);
        assert_staffed(&executors::scheduled(2), 2);
    });
    Child::new().env("FORKPOOL_PUBLISHING", "eager").run(|| {
        sandbox::kill_on(BARRIER);
        assert_eq!(fib(15), 610);
        assert_nothing_is_stranded(&executors::work_stealing_with(4));
    });
}
