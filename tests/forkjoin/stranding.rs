//! A forked half never waits for its busy owner while a worker is free.

use forkpool::{Executor, Publishing, ThreadPool, join, scope};

use crate::common::*;

/// Calls `innermost` in the first half of `depth` nested joins.
fn nested(depth: usize, innermost: &(impl Fn() + Sync), b: &(impl Fn() + Sync)) {
    match depth {
        0 => innermost(),
        _ => drop(join(|| nested(depth - 1, innermost, b), b)),
    }
}

/// The ways in which an owner comes to block on its own fork. Each opens the gate just before.
const SHAPES: [fn(&Gate); 4] = [
    needs_a_thief,
    |others| nested(40, &|| needs_a_thief(others), &|| ()),
    |others| {
        fib(15);
        needs_a_thief(others);
    },
    |others| {
        let halves = Gate::new();
        halves.open();
        let await_all = || {
            others.open();
            halves.await_arrivals(40);
        };
        nested(40, &await_all, &|| halves.wait());
    },
];

#[test]
fn a_worker_that_becomes_free_rescues_the_fork() {
    in_both_modes(|mode| {
        for workers in [2, 8, 64] {
            let pool = pool(mode, workers);
            for (number, shape) in SHAPES.into_iter().enumerate() {
                let rescues = behind_busy_workers(&pool, |others| {
                    let before = pool.stats().rescues;
                    shape(others);
                    before
                });
                // The rescuer may count after it has published.
                let what = format!("shape {number} shows a rescue on {workers} workers");
                wait_until(&what, || pool.stats().rescues > rescues);
            }
            if mode == Publishing::Eager {
                assert_eq!(pool.stats().barriers, 0);
            }
        }
    });
}

fn run_shapes(pool: &ThreadPool, rounds: usize, before_each: impl Fn()) {
    for shape in SHAPES.iter().cycle().take(rounds * SHAPES.len()) {
        before_each();
        pool.install(|| shape(&Gate::new()));
    }
}

#[test]
fn a_sleeping_worker_is_woken_for_the_fork() {
    on_pools(&[2, 8, 64], |pool| run_shapes(pool, 2, || await_rest(pool)));
}

#[test]
fn a_worker_on_its_way_to_sleep_does_not_miss_the_fork() {
    on_pools(&[2, 3, 8], |pool| run_shapes(pool, 25, || ()));
}

#[test]
fn an_elastic_pool_starts_a_thread_for_the_fork() {
    in_both_modes(|mode| {
        let pool = builder(mode, 2)
            .keep_alive(std::time::Duration::ZERO)
            .build()
            .unwrap();
        run_shapes(&pool, 5, || {
            wait_until("no thread is left", || pool.stats().threads == 0)
        });
        run_shapes(&pool, 10, || ());
    });
}

#[test]
fn every_leaf_of_a_join_tree_gets_a_worker_of_its_own() {
    in_both_modes(|mode| {
        for workers in [2, 8, 32, 64] {
            let elastic = builder(mode, workers).keep_alive(HOUR).build().unwrap();
            for pool in [pool(mode, workers), elastic] {
                for _ in 0..3 {
                    let leaves = Rendezvous::of(workers);
                    pool.install(|| for_each_leaf(0..workers, &|_| leaves.meet()));
                }
            }
        }
    });
}

#[test]
fn every_half_of_a_lopsided_tree_gets_a_worker_of_its_own() {
    on_pools(&[2, 8, 64], |pool| {
        let workers = pool.current_num_threads();
        let leaves = Rendezvous::of(workers);
        pool.install(|| nested(workers - 1, &|| leaves.meet(), &|| leaves.meet()));
    });
}

#[test]
fn every_scoped_task_gets_a_worker_of_its_own() {
    on_pools(&[2, 8, 64], |pool| {
        let workers = pool.current_num_threads();
        let tasks = Rendezvous::of(workers);
        pool.install(|| {
            scope(|scope| {
                (1..workers).for_each(|_| scope.spawn(|_| tasks.meet()));
                tasks.meet();
            });
        });
    });
}

#[test]
fn a_worker_that_waits_in_a_join_takes_its_thiefs_fork() {
    fn back_and_forth(turns: usize) {
        if turns > 0 {
            join_apart(|| (), || back_and_forth(turns - 1));
        }
    }
    on_pools(&[2], |pool| pool.install(|| back_and_forth(20)));
}

#[test]
fn forks_are_not_stranded_while_their_owner_waits_on_another_pool() {
    in_both_modes(|mode| {
        let (home, away) = (pool(mode, 2), pool(mode, 1));
        behind_busy_workers(&home, |others| {
            let b_ran = Gate::new();
            join(|| away.install(|| b_ran.wait()), || b_ran.open());
            others.open();
        });
    });
}

/// As on rayon-core, a thief takes the oldest job. A newer one might block until that has run.
#[test]
fn a_rescued_fork_is_stolen_before_the_jobs_that_its_owner_queued_later() {
    on_pools(&[2], |pool| {
        behind_busy_workers(pool, |others| {
            let (first_stolen, spawned, second_ran) = (Gate::new(), Gate::new(), Gate::new());
            let innermost = || {
                // One rescue takes both forks, and the thief is then held in the oldest.
                others.open();
                first_stolen.wait();
                let (wait, ended) = (second_ran.waiter(), Gate::new());
                let end = ended.opener();
                forkpool::spawn(move || {
                    wait();
                    end();
                });
                spawned.open();
                ended.wait();
            };
            let hold_the_thief = || {
                first_stolen.open();
                spawned.wait();
            };
            join(|| join(innermost, || second_ran.open()), hold_the_thief);
        });
    });
}
