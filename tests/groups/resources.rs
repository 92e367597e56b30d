//! Groups are cheap: a service may have one for each tenant.

use std::thread;
use std::time::Duration;

use forkpool::{Executor, Priority, parallel};

use crate::common::*;
use crate::{group, occupy};

#[test]
fn the_threads_of_idle_groups_retire_whatever_the_pool_s_keep_alive() {
    watchdog(|| {
        let builders = [builder(MODES[0], 8), builder(MODES[1], 8).keep_alive(HOUR)];
        let pools = builders.map(|builder| builder.stack_size(128 << 10).build().unwrap());
        let ten_of = |pool| [(); 10].map(|()| group(pool, Priority::Normal));
        let tenants = Vec::from_iter(pools.iter().flat_map(ten_of));
        for tenant in &tenants {
            assert_eq!(tenant.stats().threads, 0);
            let all = Rendezvous::of(8);
            tenant.install(|| for_each_leaf(0..8, &|_| all.meet()));
        }
        wait_until("the groups have no threads", || {
            tenants.iter().all(|tenant| tenant.stats().threads == 0)
        });
        for tenant in &tenants {
            assert_eq!(tenant.install(|| fib(5)), 5);
        }
    });
}

#[test]
fn a_group_starts_no_threads_that_its_share_leaves_idle() {
    on_pools(&[16], |pool| {
        let busy = occupy(&group(pool, Priority::High), 16);
        let low = group(pool, Priority::Low);
        let nap = |_| thread::sleep(Duration::from_millis(2));
        low.install(|| parallel::for_each(0..64, nap));
        // The group counts as stalled, and may start one more, while the system is slow to start the first.
        let threads = low.stats().largest;
        assert!(threads < 8, "{threads} threads for a share of one worker");
        busy.open();
    });
}

/// A cost that grew with the number of groups would make the ratio about 40.
#[test]
#[cfg(target_os = "linux")]
fn building_and_dropping_a_group_takes_the_same_work_however_many_there_are() {
    fn cpu_time() -> Duration {
        // SAFETY: all zeroes are a valid `timespec`, which the call fills in.
        unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        }
    }
    watchdog(|| {
        let pool = pool(MODES[0], 2);
        let build = |count| Vec::from_iter((0..count).map(|_| group(&pool, Priority::Normal)));
        let batch = |_| {
            let start = cpu_time();
            drop(build(50));
            cpu_time() - start
        };
        let among_few = (0..10).map(batch).min().unwrap();
        let _many = build(10_000);
        let among_many = (0..10).map(batch).min().unwrap();
        assert!(
            among_many < 5 * among_few,
            "{among_few:?}, then {among_many:?}"
        );
    });
}

#[test]
#[cfg(target_os = "linux")]
fn dropped_groups_leave_no_thread_stack_or_memory() {
    const GROUPS: usize = 400;
    let mappings = || {
        std::fs::read_to_string("/proc/self/maps")
            .unwrap()
            .lines()
            .count()
    };
    // Each arena of malloc is two mappings that stay.
    Child::new().env("MALLOC_ARENA_MAX", "2").run(|| {
        let pool = builder(MODES[1], 2).stack_size(128 << 10).build().unwrap();
        let (threads, bytes) = (process::thread_count(), allocator::live_bytes());
        let before = mappings();
        let burst = Vec::from_iter((0..GROUPS).map(|_| group(&pool, Priority::Normal)));
        burst.iter().for_each(|group| group.install(|| ()));
        drop(burst);
        wait_until("the threads have ended", || {
            process::thread_count() <= threads
        });
        // The C library keeps up to 40 MiB of stacks for reuse, with two mappings each.
        wait_until("the stacks are unmapped", || {
            mappings() < before + GROUPS / 2
        });
        // What crossbeam-epoch keeps for a thread is freed only by later work.
        wait_until("the memory is freed", || {
            crossbeam_epoch::pin().flush();
            allocator::live_bytes() < bytes + GROUPS * 256
        });
    });
}
