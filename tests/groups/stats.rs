//! A pool's statistics cover its groups, so that a service which is stuck does not look idle.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use forkpool::{Executor, Priority, Stats};

use crate::common::*;
use crate::{await_idle, group, occupy};

#[test]
fn a_stuck_group_shows_in_the_pool_s_figures() {
    on_pools(&[2], |pool| {
        let tenant = || pool.group().max_workers(1).max_queued(2).build().unwrap();
        let tenants = [tenant(), tenant()];
        let stuck = tenants.each_ref().map(|tenant| occupy(tenant, 1));
        for tenant in &tenants {
            (0..5).for_each(|_| _ = tenant.execute(|| ()));
        }
        let figures = |stats: Stats| (stats.active, stats.queued, stats.submitted, stats.rejected);
        assert_eq!(figures(tenants[0].stats()), (1, 2, 3, 3));
        assert_eq!(figures(pool.stats()), (2, 4, 6, 6));
        assert_eq!(pool.stats().threads, 4);
        stuck.iter().for_each(Gate::open);
        await_idle(pool);
        assert_eq!(pool.stats().completed, 6);
    });
}

#[test]
fn the_pool_s_totals_never_fall_as_groups_come_and_go() {
    const GROUPS: u64 = 100;
    on_pools(&[2], |pool| {
        let totals = || {
            let stats = pool.stats();
            let Stats {
                submitted,
                completed,
                panicked,
                parks,
                largest,
                ..
            } = stats;
            [submitted, completed, panicked, parks, largest as u64]
        };
        let is_done = AtomicBool::new(false);
        let watch = || {
            let mut before = totals();
            while !is_done.load(Relaxed) {
                let now = totals();
                let have_held = now.iter().zip(&before).all(|(now, before)| now >= before);
                assert!(have_held, "from {before:?} to {now:?}");
                before = now;
                thread::yield_now();
            }
        };
        thread::scope(|threads| {
            threads.spawn(watch);
            for _ in 0..GROUPS {
                let tenant = group(pool, Priority::Normal);
                tenant.execute(|| ()).unwrap();
                let failed = tenant.submit(|| throw("planned")).unwrap().join();
                assert!(failed.is_err());
            }
            is_done.store(true, Relaxed);
        });
        terminate(pool);
        assert_eq!(totals()[..3], [2 * GROUPS, 2 * GROUPS, GROUPS]);
    });
}
