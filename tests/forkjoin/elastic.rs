//! Pools whose threads come and go, and whose parallelism changes while they run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, ThreadPool, executors};

use crate::common::*;
use crate::spawn::local_order;

#[test]
fn the_work_stealing_preset_starts_lazily_and_is_first_in_first_out() {
    watchdog(|| {
        let pool = executors::work_stealing_with(1);
        assert_eq!((pool.current_num_threads(), pool.stats().threads), (1, 0));
        assert_eq!(local_order(&pool), [0, 1, 2, 3, 4]);
        assert_eq!(pool.stats().threads, 1);
        assert!(!panic_message(|| executors::work_stealing_with(0)).is_empty());
    });
    in_child(|| {
        let pool = executors::work_stealing();
        let cpus = thread::available_parallelism().unwrap().get();
        assert_eq!(
            (pool.current_num_threads(), pool.stats().threads),
            (cpus, 0)
        );
    });
}

#[test]
fn the_pool_falls_to_no_threads_and_comes_back_over_and_over() {
    in_both_modes(|mode| {
        for workers in WORKER_COUNTS {
            let pool = builder(mode, workers).keep_alive(Duration::from_micros(300));
            let (pool, drops) = (pool.build().unwrap(), DropCounter::new());
            for _ in 0..15 {
                for token in (0..20).map(|_| drops.token()) {
                    pool.spawn(|| forkpool::spawn(|| drop(token)));
                }
                assert_eq!(pool.install(|| fib(12)), 144);
                wait_until("no thread is left", || pool.stats().threads == 0);
                assert_eq!((drops.live(), pool.current_num_threads()), (0, workers));
            }
            assert_eq!(pool.stats().completed, 15 * 40);
            assert!(pool.stats().largest <= workers);
        }
    });
}

#[test]
fn work_that_arrives_as_the_last_thread_retires_is_not_lost() {
    in_both_modes(|mode| {
        for workers in [1, 2] {
            let pool = builder(mode, workers)
                .keep_alive(Duration::ZERO)
                .build()
                .unwrap();
            let mut rng = fastrand::Rng::with_seed(7);
            for _ in 0..200 {
                let ran = Gate::new();
                pool.spawn(ran.opener());
                ran.wait();
                (0..rng.u32(..2000)).for_each(|_| std::hint::spin_loop());
            }
        }
    });
}

#[test]
fn a_trickle_of_work_lets_the_other_threads_age_out() {
    in_both_modes(|mode| {
        let pool = builder(mode, 8)
            .keep_alive(Duration::from_millis(30))
            .build()
            .unwrap();
        pool.broadcast(|_| ());
        wait_until("few threads are left", || {
            pool.install(|| ());
            pool.stats().threads <= 2
        });
    });
}

#[test]
fn the_longest_keep_alive_is_accepted() {
    in_both_modes(|mode| {
        let pool = builder(mode, 2).keep_alive(Duration::MAX).build().unwrap();
        pool.broadcast(|_| ());
        await_rest(&pool);
        assert_eq!(pool.stats().threads, 2);
        terminate(&pool);
    });
}

#[test]
fn parallelism_changes_only_on_an_elastic_pool_and_within_its_slots() {
    in_both_modes(|mode| {
        let elastic = builder(mode, 4).keep_alive(HOUR).build().unwrap();
        for bad in [0, 5, usize::MAX] {
            let message = elastic.set_parallelism(bad).unwrap_err().to_string();
            assert!(message.contains("parallelism"), "{message}");
            assert_eq!(elastic.parallelism(), 4);
        }
        elastic.set_parallelism(1).unwrap();
        assert_eq!(
            (elastic.parallelism(), elastic.current_num_threads()),
            (1, 4)
        );

        let plain = pool(mode, 4);
        let message = plain.set_parallelism(2).unwrap_err().to_string();
        assert!(message.contains("keep_alive"), "{message}");
        assert_eq!(plain.parallelism(), 4);
    });
}

#[test]
fn growing_puts_new_workers_on_the_forks_that_already_wait() {
    in_both_modes(|mode| {
        let pool = builder(mode, 8).keep_alive(HOUR).build().unwrap();
        pool.set_parallelism(1).unwrap();
        let leaves = Gate::new();
        thread::scope(|threads| {
            threads.spawn(|| pool.install(|| for_each_leaf(0..8, &|_| leaves.wait())));
            leaves.await_arrivals(1);
            assert_eq!(pool.stats().threads, 1);
            pool.set_parallelism(8).unwrap();
            leaves.await_arrivals(8);
            leaves.open();
        });
    });
}

#[test]
fn surplus_workers_hand_over_their_deques() {
    in_both_modes(|mode| {
        let pool = builder(mode, 8).keep_alive(HOUR).build().unwrap();
        let (filled, drops) = (Gate::new(), DropCounter::new());
        let (all, wait, counter) = (Rendezvous::of(8), filled.waiter(), drops.clone());
        pool.spawn_broadcast(move |_| {
            all.meet();
            for token in (0..50).map(|_| counter.token()) {
                forkpool::spawn(|| drop(token));
            }
            wait();
        });
        filled.await_arrivals(8);
        pool.set_parallelism(2).unwrap();
        filled.open();
        wait_until("every task has run", || drops.dropped() == 400);
        wait_until("the surplus has left", || pool.stats().threads == 2);
    });
}

/// Tasks that each fork, count themselves and spawn their successor.
#[derive(Default)]
struct Load {
    stop: Gate,
    tokens: DropCounter,
    ran: AtomicUsize,
}

impl Load {
    fn start(pool: &ThreadPool) -> Arc<Self> {
        let load = Arc::new(Self::default());
        pool.install(|| (0..32).for_each(|_| Arc::clone(&load).respawn()));
        load
    }

    fn respawn(self: Arc<Self>) {
        let token = self.tokens.token();
        forkpool::spawn(move || {
            assert_eq!(fib(8), 21);
            thread::yield_now();
            self.ran.fetch_add(1, SeqCst);
            if !self.stop.is_open() {
                self.respawn();
            }
            drop(token);
        });
    }

    fn await_progress(&self) {
        let goal = self.ran.load(SeqCst) + 20;
        wait_until("the load moves on", || self.ran.load(SeqCst) >= goal);
    }

    fn finish(&self, pool: &ThreadPool) {
        self.stop.open();
        terminate(pool);
        assert_eq!(
            (self.ran.load(SeqCst), self.tokens.live()),
            (self.tokens.made(), 0)
        );
    }
}

#[test]
fn shrinking_under_constant_load_loses_nothing() {
    in_both_modes(|mode| {
        let pool = builder(mode, 8).keep_alive(HOUR).build().unwrap();
        let load = Load::start(&pool);
        wait_until("all eight work", || pool.stats().threads == 8);
        pool.set_parallelism(2).unwrap();
        wait_until("two are left", || pool.stats().threads == 2);
        load.await_progress();
        assert_eq!(pool.stats().threads, 2);
        load.finish(&pool);
    });
}

#[test]
fn resizing_at_random_under_load_loses_nothing() {
    in_both_modes(|mode| {
        let pool = builder(mode, 8)
            .keep_alive(Duration::from_millis(1))
            .build()
            .unwrap();
        let pool = Arc::new(pool);
        let (load, mut rng) = (Load::start(&pool), fastrand::Rng::with_seed(3));
        for round in 0..40 {
            pool.set_parallelism(rng.usize(1..=8)).unwrap();
            if round % 4 == 0 {
                // Endless spawns starve `install`, but no submitted task.
                let (same, size) = (Arc::clone(&pool), rng.usize(1..=8));
                let from_inside = pool.submit(move || same.set_parallelism(size));
                from_inside.unwrap().join().unwrap().unwrap();
                load.await_progress();
            }
        }
        load.finish(&pool);
    });
}
