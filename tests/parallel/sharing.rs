//! Who runs a loop's items, and that none is stranded.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use forkpool::parallel::max_batch;
use forkpool::{Executor, Publishing, executors, parallel};

use crate::common::*;

fn sum_below(end: u64) -> u64 {
    parallel::reduce(0..end, || 0, |sum, x| sum + x, |a, b| a + b)
}

#[test]
fn as_many_slow_items_as_workers_all_run_at_once() {
    let all_meet = || {
        let workers = forkpool::current_num_threads();
        let all = Rendezvous::of(workers);
        parallel::for_each(max_batch(0..workers, 1), |_| all.meet());
    };
    on_pools(&WORKER_COUNTS, move |pool| pool.install(all_meet));
    crate::on_joining_pools(&WORKER_COUNTS, move |pool| pool.install(all_meet));
    in_child(|| (0..20).for_each(|_| all_meet()));
}

#[test]
fn one_slow_item_holds_up_only_its_batch() {
    const LENGTH: usize = 4096;
    crate::on_joining_pools(&[2, 8], |pool| {
        for slow in [0, 1, LENGTH / 3, LENGTH / 2, LENGTH - 1] {
            let done = AtomicUsize::new(0);
            let most_are_done = || done.load(Relaxed) >= LENGTH - 16;
            crate::await_idle(pool);
            pool.install(|| {
                parallel::for_each(max_batch(0..LENGTH, 16), |i| {
                    if i == slow {
                        wait_until("the other items have run", most_are_done);
                    }
                    done.fetch_add(1, Relaxed);
                });
            });
        }
    });
}

#[test]
fn a_worker_that_comes_late_gets_a_share() {
    on_pools(&[2], |pool| {
        behind_busy_workers(pool, |other| {
            let last_ran = Gate::new();
            parallel::for_each(max_batch(0..1000, 1000), |i| match i {
                0 => (other.open(), last_ran.wait()).1,
                999 => last_ran.open(),
                _ => {}
            });
        });
    });
}

#[test]
fn a_loop_on_an_executors_only_thread_can_join_that_executors_tasks() {
    watchdog(|| {
        let pool = std::sync::Arc::new(forkpool::executors::fixed(1));
        let own = pool.clone();
        let item = move |i| {
            if i == 0 {
                own.submit(|| 7).unwrap().join().unwrap()
            } else {
                i
            }
        };
        let results = pool.submit(move || parallel::map(0..2, item)).unwrap();
        assert_eq!(results.join().unwrap(), [7, 1]);
    });
}

#[test]
fn state_is_made_once_for_each_piece() {
    on_pools(&[1], |pool| {
        let drops = DropCounter::new();
        pool.install(|| parallel::for_each_with(0..100_000, || drops.token(), |_, _| ()));
        assert_eq!((drops.made(), drops.live()), (1, 0));
    });
}

#[test]
fn the_caller_does_it_all_while_the_pool_is_busy_and_runs_nothing_else() {
    in_child(|| {
        pool_builder(2).build_global().unwrap();
        let (busy, queued) = (Gate::new(), Gate::new());
        (0..2).for_each(|_| forkpool::spawn(busy.waiter()));
        busy.await_arrivals(2);
        forkpool::spawn(queued.opener());
        let me = thread::current().id();
        parallel::for_each(0..1000, |_| {
            assert_eq!(sum_below(10), 45);
            assert_eq!(
                (thread::current().id(), forkpool::current_thread_index()),
                (me, None)
            );
            forkpool::yield_now();
        });
        assert!(!queued.is_open());
        busy.open();
        queued.wait();
    });
}

fn pool_builder(workers: usize) -> forkpool::ThreadPoolBuilder {
    builder(Publishing::OnDemand, workers)
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_loop_ends_where_no_thread_can_start() {
    for workers in [1, 4] {
        in_child(|| {
            threadless_builder(Publishing::OnDemand, workers)
                .build_global()
                .unwrap();
            let spawned = Gate::new();
            assert_eq!(parallel::map(0..100, |_| sum_below(100)), [4950; 100]);
            parallel::for_each(0..2, |_| forkpool::spawn(spawned.opener()));
            spawned.wait();
        });
    }
}

#[test]
fn a_loop_in_an_executors_task_sees_its_cancellation() {
    in_child(|| {
        pool_builder(2).build_global().unwrap();
        let (executor, all) = (executors::single(), Rendezvous::of(3));
        let (meeting, ended) = (all.clone(), Gate::new());
        let end = ended.opener();
        let task = executor.submit(move || {
            parallel::for_each(max_batch(0..2, 1), |_| {
                meeting.meet();
                wait_until("the task is cancelled", forkpool::is_cancelled);
            });
            end();
        });
        all.meet();
        task.unwrap().cancel();
        ended.wait();
    });
}

#[test]
fn many_threads_loop_at_once() {
    watchdog(|| {
        for callers in [40, 3] {
            let all = Rendezvous::of(callers);
            let call = || {
                parallel::for_each(0..2, |i| {
                    if i == 0 {
                        all.meet()
                    }
                });
                (0..50).for_each(|_| assert_eq!(sum_below(1000), 499_500));
            };
            thread::scope(|threads| (0..callers).for_each(|_| _ = threads.spawn(call)));
        }
    });
}
