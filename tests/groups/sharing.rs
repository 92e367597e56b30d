//! How many of a group's jobs run at once. The jobs sleep, and so stand for work on cores that may not be there.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, Priority, ThreadPool, blocking, parallel, spawn_fifo};

use crate::common::*;
use crate::{group, occupy};

const WORKERS: usize = 6;

/// Where the workers of an endless load can step back.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Spawns,
    ScopedTasks,
    Loop,
}

#[derive(Default)]
struct State {
    steps: Gauge,
    /// A step waits a while for so many to be under way, since a busy machine seldom runs them together.
    expected: AtomicUsize,
    /// How many steps were under way during each one.
    readings: Mutex<Vec<usize>>,
    stop: AtomicBool,
}

impl State {
    /// Says whether the load goes on.
    fn step(&self) -> bool {
        self.steps.during(|| {
            let is_early = |_: &u32| self.steps.under_way() < self.expected.load(Relaxed);
            (0..20)
                .take_while(is_early)
                .for_each(|_| thread::sleep(Duration::from_millis(1)));
            self.readings.lock().unwrap().push(self.steps.under_way());
            thread::sleep(Duration::from_millis(1));
        });
        !self.stop.load(Relaxed)
    }

    fn respawn(self: Arc<Self>) {
        if self.step() {
            spawn_fifo(|| self.respawn());
        }
    }

    fn respawn_in<'scope>(&'scope self, scope: &forkpool::ScopeFifo<'scope>) {
        if self.step() {
            scope.spawn_fifo(|scope| self.respawn_in(scope));
        }
    }

    fn run(self: Arc<Self>, shape: Shape) {
        let chains = 0..2 * WORKERS;
        match shape {
            Shape::Spawns => {
                for state in chains.map(|_| Arc::clone(&self)) {
                    spawn_fifo(|| state.respawn());
                }
            }
            Shape::ScopedTasks => forkpool::scope_fifo(|scope| {
                chains.for_each(|_| scope.spawn_fifo(|scope| self.respawn_in(scope)));
            }),
            Shape::Loop => {
                _ = parallel::try_for_each(0..u32::MAX, |_| self.step().then_some(()).ok_or(()))
            }
        }
    }
}

/// Has work for every worker of a group, until it is dropped.
struct Load(Arc<State>);

impl Load {
    fn on(executor: &impl Executor, shape: Shape) -> Self {
        let load = Self(Arc::default());
        let state = Arc::clone(&load.0);
        executor.execute(move || state.run(shape)).unwrap();
        load
    }

    /// How many steps are under way at once, over the next few. The highest readings are left out, since a group
    /// that seems to have stalled may now and then start one job beyond its share.
    fn running(&self) -> usize {
        let readings = || self.0.readings.lock().unwrap();
        readings().clear();
        wait_until("the load gets on", || readings().len() >= 2 * WORKERS);
        let mut sorted = readings().clone();
        sorted.sort_unstable();
        sorted[sorted.len() * 3 / 4]
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.stop.store(true, Relaxed);
    }
}

/// Waits until each load has stayed within its share for several looks in a row, and then used all of it.
#[track_caller]
fn await_shares(shares: &[(&Load, usize)]) {
    for (number, &(load, share)) in shares.iter().enumerate() {
        load.0.expected.store(share, Relaxed);
        let (mut looks_within, mut last) = (0, None);
        wait_until(&format!("load {number} runs {share} workers"), || {
            let running = load.running();
            if last.replace(running) != Some(running) {
                println!("load {number} runs {running}, for a share of {share}");
            }
            looks_within = if running <= share {
                looks_within + 1
            } else {
                0
            };
            looks_within > 3 && running == share
        });
    }
}

fn on_a_pool(test: impl Fn(&ThreadPool) + Send + 'static) {
    in_both_modes(move |mode| {
        let pool = builder(mode, WORKERS).keep_alive(HOUR).build().unwrap();
        test(&pool);
        terminate(&pool);
    });
}

#[test]
fn a_lower_group_steps_back_and_returns() {
    on_a_pool(|pool| {
        for shape in [Shape::Spawns, Shape::ScopedTasks, Shape::Loop] {
            println!("{shape:?}");
            let high = group(pool, Priority::High);
            let low = Load::on(&group(pool, Priority::Low), shape);
            await_shares(&[(&low, WORKERS)]);
            let some = occupy(&high, 2);
            await_shares(&[(&low, WORKERS - 2)]);
            let rest = occupy(&high, WORKERS - 2);
            await_shares(&[(&low, 1)]);
            some.open();
            rest.open();
            await_shares(&[(&low, WORKERS)]);
        }
    });
}

#[test]
fn equals_share_evenly_and_the_pool_is_one_of_them() {
    on_a_pool(|pool| {
        // This load is under way before the pool has any group.
        let own = Load::on(pool, Shape::Spawns);
        let first = Load::on(&group(pool, Priority::Normal), Shape::Spawns);
        await_shares(&[(&own, 3), (&first, 3)]);
        let second = Load::on(&group(pool, Priority::Normal), Shape::Loop);
        await_shares(&[(&own, 2), (&first, 2), (&second, 2)]);
        drop(own);
        await_shares(&[(&first, 3), (&second, 3)]);
    });
}

#[test]
fn the_most_urgent_group_gets_the_whole_pool_and_each_other_one_worker() {
    on_a_pool(|pool| {
        for shape in [Shape::Spawns, Shape::Loop] {
            println!("{shape:?}");
            let low = Load::on(&group(pool, Priority::Low), shape);
            let own = Load::on(pool, shape);
            await_shares(&[(&low, 1), (&own, WORKERS)]);
            let high = Load::on(&group(pool, Priority::High), shape);
            await_shares(&[(&low, 1), (&own, 1), (&high, WORKERS)]);
            drop((low, own, high));
            crate::await_idle(pool);
        }
    });
}

#[test]
fn a_worker_in_blocking_takes_no_share() {
    on_a_pool(|pool| {
        let low = Load::on(&group(pool, Priority::Low), Shape::Spawns);
        let (high, before, inside) = (group(pool, Priority::High), Gate::new(), Gate::new());
        for _ in 0..2 {
            let (before, inside) = (before.waiter(), inside.waiter());
            high.spawn(move || {
                before();
                blocking(inside);
            });
        }
        await_shares(&[(&low, WORKERS - 2)]);
        before.open();
        await_shares(&[(&low, WORKERS)]);
        inside.open();
    });
}

#[test]
fn groups_follow_the_pools_parallelism() {
    on_a_pool(|pool| {
        pool.set_parallelism(4).unwrap();
        let load = Load::on(&group(pool, Priority::High), Shape::Spawns);
        await_shares(&[(&load, 4)]);
        for parallelism in [2, WORKERS] {
            pool.set_parallelism(parallelism).unwrap();
            await_shares(&[(&load, parallelism)]);
        }
    });
}
