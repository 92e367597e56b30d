//! How many of a group's threads run, as the kernel sees it. A worker that never blocks sleeps only if it
//! has stepped back.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use forkpool::{Executor, Priority, ThreadPool, blocking, join, scope, spawn};

use crate::common::*;
use crate::{group, occupy};

const WORKERS: usize = 6;

/// Where the workers of an endless load can step back.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Forks,
    ScopedTasks,
    SpawnedTasks,
}

#[derive(Default)]
struct State {
    threads: Mutex<BTreeSet<PathBuf>>,
    stop: AtomicBool,
}

impl State {
    fn enlist(&self) {
        let own = fs::canonicalize("/proc/thread-self").unwrap();
        self.threads.lock().unwrap().insert(own);
    }

    fn run(self: Arc<Self>, shape: Shape) {
        while !self.stop.load(Relaxed) {
            match shape {
                Shape::Forks => _ = join(thread::yield_now, || ()),
                Shape::ScopedTasks => scope(|scope| scope.spawn(|_| thread::yield_now())),
                Shape::SpawnedTasks => {
                    thread::yield_now();
                    return spawn(move || self.run(shape));
                }
            }
        }
    }
}

/// Keeps every worker of a group busy, until it is dropped.
struct Load(Arc<State>);

impl Load {
    fn on(executor: &impl Executor, shape: Shape) -> Self {
        let load = Self(Arc::default());
        let (state, all) = (Arc::clone(&load.0), Rendezvous::of(WORKERS));
        let start = move || {
            forkpool::spawn_broadcast(move |_| {
                state.enlist();
                all.meet();
                Arc::clone(&state).run(shape);
            });
        };
        executor.execute(start).unwrap();
        wait_until("all workers have started", || {
            load.threads().len() == WORKERS
        });
        load
    }

    fn threads(&self) -> BTreeSet<PathBuf> {
        self.0.threads.lock().unwrap().clone()
    }

    fn running(&self) -> usize {
        let is_running = |thread: &Path| {
            let stat = fs::read_to_string(thread.join("stat")).unwrap();
            stat.rsplit_once(") ").unwrap().1.starts_with('R')
        };
        self.threads()
            .iter()
            .filter(|each| is_running(each))
            .count()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.stop.store(true, Relaxed);
    }
}

/// Waits until each load has so many threads running, at several looks in a row.
#[track_caller]
fn await_shares(shares: &[(&Load, usize)]) {
    let mut streak = 0;
    wait_until("the groups run their shares", || {
        let is_met = shares.iter().all(|(load, share)| load.running() == *share);
        streak = if is_met { streak + 1 } else { 0 };
        streak == 4
    });
}

/// One at a time, since each keeps several cores busy.
fn on_a_pool(test: impl Fn(&ThreadPool) + Send + 'static) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    in_both_modes(move |mode| {
        let pool = builder(mode, WORKERS).keep_alive(HOUR).build().unwrap();
        test(&pool);
        terminate(&pool);
    });
}

#[test]
fn a_lower_group_steps_back_and_returns() {
    on_a_pool(|pool| {
        for shape in [Shape::Forks, Shape::ScopedTasks, Shape::SpawnedTasks] {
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
        // It is under way before the pool has any group.
        let own = Load::on(pool, Shape::Forks);
        let first = Load::on(&group(pool, Priority::Normal), Shape::Forks);
        await_shares(&[(&own, 3), (&first, 3)]);
        let second = Load::on(&group(pool, Priority::Normal), Shape::Forks);
        await_shares(&[(&own, 2), (&first, 2), (&second, 2)]);
        drop(own);
        await_shares(&[(&first, 3), (&second, 3)]);
    });
}

#[test]
fn higher_priority_goes_first() {
    on_a_pool(|pool| {
        let low = Load::on(&group(pool, Priority::Low), Shape::Forks);
        let own = Load::on(pool, Shape::Forks);
        await_shares(&[(&low, 1), (&own, 5)]);
        let high = Load::on(&group(pool, Priority::High), Shape::Forks);
        await_shares(&[(&low, 1), (&own, 1), (&high, 4)]);
    });
}

#[test]
fn a_worker_in_blocking_takes_no_share() {
    on_a_pool(|pool| {
        let low = Load::on(&group(pool, Priority::Low), Shape::Forks);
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
        let load = Load::on(&group(pool, Priority::High), Shape::Forks);
        await_shares(&[(&load, 4)]);
        for parallelism in [2, WORKERS] {
            pool.set_parallelism(parallelism).unwrap();
            await_shares(&[(&load, parallelism)]);
        }
    });
}
