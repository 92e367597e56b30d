//! Detached tasks: their panics, their order, and their fate when the pool is dropped.

use std::sync::mpsc;

use forkpool::{Executor, SpawnOrder, ThreadPool};

use crate::common::*;

#[test]
fn tasks_from_many_threads_all_run_and_are_counted() {
    on_pools(&WORKER_COUNTS, |pool| {
        let (sender, numbers) = mpsc::channel();
        std::thread::scope(|threads| {
            for first in [0, 250, 500, 750] {
                let sender = sender.clone();
                threads.spawn(move || {
                    for number in first..first + 250 {
                        let sender = sender.clone();
                        pool.spawn(move || {
                            forkpool::spawn_fifo(move || sender.send(number).unwrap())
                        });
                    }
                });
            }
        });
        drop(sender);
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort();
        assert!(numbers.into_iter().eq(0..1000));
        terminate(pool);
        assert_eq!((pool.stats().completed, pool.stats().queued), (2000, 0));
    });
}

/// Each task waits until the next has started, and until the one before has ended.
#[test]
fn tasks_from_outside_start_in_the_order_given() {
    const TASKS: usize = 200;
    type Spawn = fn(&ThreadPool, Box<dyn FnOnce() + Send>);
    const SPAWNS: [Spawn; 4] = [
        |pool, task| pool.spawn(task),
        |pool, task| pool.spawn_fifo(task),
        |pool, task| pool.execute(task).unwrap(),
        |pool, task| drop(pool.submit(task).unwrap()),
    ];
    on_pools(&[2, 8], |pool| {
        for spawn in SPAWNS {
            let (held, workers) = (Gate::new(), pool.current_num_threads());
            (0..workers).for_each(|_| pool.spawn(held.waiter()));
            held.await_arrivals(workers);
            let gates = || Vec::from_iter((0..=TASKS).map(|_| Gate::new()));
            let (started, turns) = (gates(), gates());
            for n in 0..TASKS {
                let steps: [Box<dyn Fn() + Send>; 4] = [
                    Box::new(started[n].opener()),
                    Box::new(started[n + 1].waiter()),
                    Box::new(turns[n].waiter()),
                    Box::new(turns[n + 1].opener()),
                ];
                spawn(pool, Box::new(move || steps.iter().for_each(|step| step())));
            }
            started[TASKS].open();
            turns[0].open();
            held.open();
            turns[TASKS].wait();
        }
    });
}

#[test]
fn a_panic_goes_to_the_handler_and_costs_no_worker() {
    in_both_modes(|mode| {
        let (sender, messages) = mpsc::channel();
        let handler = move |payload: Box<_>| sender.send(payload_text(&*payload)).unwrap();
        let pool = builder(mode, 1).panic_handler(handler).build().unwrap();
        let worker = pool.install(|| std::thread::current().id());
        pool.spawn(|| throw("lifo"));
        pool.spawn_fifo(|| throw("fifo"));
        assert_eq!(Vec::from_iter(messages.iter().take(2)), ["lifo", "fifo"]);
        assert_eq!(pool.install(|| std::thread::current().id()), worker);
        assert_eq!(pool.stats().panicked, 2);
    });
}

#[test]
fn a_panic_does_not_reach_the_join_that_happened_to_run_the_task() {
    in_both_modes(|mode| {
        let pool = builder(mode, 1).panic_handler(drop).build().unwrap();
        let results = pool.join(|| forkpool::spawn(|| throw("detached")), || 2);
        assert_eq!(results, ((), 2));
        terminate(&pool);
        assert_eq!(pool.stats().panicked, 1);
    });
}

#[test]
fn dropping_a_pool_does_not_block_and_its_tasks_still_run() {
    in_both_modes(|mode| {
        for workers in WORKER_COUNTS {
            let (exited, exits) = mpsc::channel();
            let pool =
                builder(mode, workers).exit_handler(move |index| exited.send(index).unwrap());
            let (pool, gate, ran) = (pool.build().unwrap(), Gate::new(), Gate::new());
            ran.open();
            for _ in 0..100 {
                let (gate, ran) = (gate.clone(), ran.clone());
                pool.spawn(move || {
                    gate.wait();
                    forkpool::spawn(ran.waiter());
                });
            }
            drop(pool);
            gate.open();
            // Ends when the pool has dropped its handler.
            assert_eq!(exits.iter().count(), workers);
            assert_eq!(ran.arrivals(), 100);
        }
    });
}

#[test]
fn a_dropped_pool_keeps_its_workers_for_a_task_that_forks_later() {
    in_both_modes(|mode| {
        for builder in [builder(mode, 4), builder(mode, 4).keep_alive(HOUR)] {
            let (pool, dropped) = (builder.build().unwrap(), Gate::new());
            let (sender, answer) = mpsc::channel();
            let wait = dropped.waiter();
            pool.spawn(move || {
                wait();
                let leaves = Rendezvous::of(4);
                for_each_leaf(0..4, &|_| leaves.meet());
                sender
                    .send(forkpool::broadcast(|context| context.index()))
                    .unwrap();
            });
            drop(pool);
            dropped.open();
            assert_eq!(answer.recv().unwrap(), [0, 1, 2, 3]);
        }
    });
}

#[test]
fn a_pool_can_be_dropped_by_its_own_task() {
    in_both_modes(|mode| {
        let (exited, exits) = mpsc::channel();
        let pool = builder(mode, 2).exit_handler(move |index| exited.send(index).unwrap());
        let pool = pool.build().unwrap();
        let (give, take) = mpsc::channel::<ThreadPool>();
        pool.spawn(move || drop(take.recv().unwrap()));
        give.send(pool).unwrap();
        assert_eq!(exits.iter().count(), 2);
    });
}

/// The order in which one worker runs five tasks that it spawned itself.
pub fn local_order(pool: &ThreadPool) -> Vec<u32> {
    let (sender, order) = mpsc::channel();
    pool.install(move || {
        for number in 0..5 {
            let sender = sender.clone();
            forkpool::spawn(move || sender.send(number).unwrap());
        }
    });
    order.iter().collect()
}

#[test]
fn spawn_order_decides_which_local_task_is_next() {
    in_both_modes(|mode| {
        let order = |order| local_order(&builder(mode, 1).spawn_order(order).build().unwrap());
        assert_eq!(order(SpawnOrder::Lifo), [4, 3, 2, 1, 0]);
        assert_eq!(order(SpawnOrder::Fifo), [0, 1, 2, 3, 4]);
        assert_eq!(local_order(&pool(mode, 1)), [4, 3, 2, 1, 0]);
    });
}

#[test]
fn stats_show_the_running_and_the_queued_tasks() {
    on_pools(&[1, 2, 8], |pool| {
        let (workers, gate) = (pool.current_num_threads(), Gate::new());
        (0..workers + 5).for_each(|_| pool.spawn(gate.waiter()));
        gate.await_arrivals(workers);
        let stats = pool.stats();
        assert_eq!((stats.active, stats.idle, stats.queued), (workers, 0, 5));
        gate.open();
        wait_until("all are idle", || {
            pool.stats().idle == workers && pool.stats().completed == workers as u64 + 5
        });
    });
}

#[test]
fn a_pool_that_is_shut_down_refuses_outside_work_with_a_clear_panic() {
    on_pools(&[2], |pool| {
        terminate(pool);
        let drops = DropCounter::new();
        for call in entry_points() {
            let message = panic_message(|| call(pool, drops.token()));
            assert!(message.contains("shut down"), "{message}");
        }
        assert_eq!(drops.live(), 0);
    });
}
