//! A group's options, and what it takes from its pool.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, Group, Priority, SettingsError, ThreadPool, current_num_threads};

use crate::common::*;
use crate::{await_idle, group, occupy};

#[test]
fn a_bad_option_is_named() {
    let pool = pool(MODES[0], 2);
    let text = |result: Result<Group, SettingsError>| result.unwrap_err().to_string();
    for max_workers in [0, usize::MAX] {
        let text = text(pool.group().max_workers(max_workers).build());
        assert!(text.contains("max_workers"), "{text}");
    }
    assert!(text(pool.group().max_queued(0).build()).contains("max_queued"));

    let foreign = ThreadPool::builder()
        .num_threads(1)
        .spawn_handler(|worker| thread::Builder::new().spawn(|| worker.run()).map(drop));
    assert!(text(foreign.build().unwrap().group().build()).contains("spawn_handler"));

    pool.shutdown();
    assert_eq!(pool.group().build().unwrap_err(), SettingsError::ShutDown);
}

#[test]
fn a_group_is_a_shared_handle() {
    fn assert_traits<T: Clone + Send + Sync + Executor + std::fmt::Debug + 'static>(_: &T) {}
    let pool = pool(MODES[0], 2);
    let group = pool.group().build().unwrap();
    assert_traits(&group);
    assert!(format!("{group:?}").contains("Normal"));
    assert!(Priority::Low < Priority::Normal && Priority::Normal < Priority::High);
    assert_eq!(group.stats().threads, 0);
}

#[test]
fn max_workers_is_a_cap() {
    on_pools(&WORKER_COUNTS, |pool| {
        for max_workers in [1, 3, 100] {
            let size = pool.current_num_threads().min(max_workers);
            let group = pool.group().max_workers(max_workers).build().unwrap();
            assert_eq!(group.install(current_num_threads), size);
            let gate = occupy(&group, size);
            let last = group.submit(|| ()).unwrap();
            let last = last.join_timeout(Duration::from_millis(5)).unwrap_err();
            gate.open();
            last.join().unwrap();
            assert_eq!(group.stats().largest, size);
        }
    });
}

#[test]
fn threads_have_the_pools_settings() {
    const FRAME: usize = 3 << 20;
    in_both_modes(|mode| {
        let events = Arc::new(Mutex::new(Vec::new()));
        let log = |what: &'static str| {
            let events = Arc::clone(&events);
            move |index| (events.lock().unwrap()).push((what, index, thread::current().id()))
        };
        let (panics, panicked) = mpsc::channel();
        let pool = builder(mode, 2)
            .thread_name(|index| format!("shared-{index}"))
            .stack_size(4 * FRAME)
            .start_handler(log("start"))
            .exit_handler(log("exit"))
            .panic_handler(move |payload| panics.send(payload_text(&*payload).to_owned()).unwrap())
            .build()
            .unwrap();
        let group = pool.group().max_workers(1).build().unwrap();

        let worker = group.install(|| under_frame::<FRAME, _>(thread::current));
        assert_eq!(worker.name(), Some("shared-0"));
        let spare = group.install(|| {
            let (sender, receiver) = mpsc::channel();
            forkpool::spawn(move || sender.send(thread::current()).unwrap());
            forkpool::blocking(|| receiver.recv().unwrap())
        });
        assert_eq!(spare.name(), Some("fp-spare-1"));

        group.spawn(|| throw("in the group"));
        assert_eq!(panicked.recv_timeout(PATIENCE).unwrap(), "in the group");
        await_idle(&pool);
        assert_eq!((group.stats().panicked, pool.stats().panicked), (1, 1));

        terminate(&pool);
        let mut events = events.lock().unwrap();
        events.retain(|event| event.2 == worker.id());
        assert_eq!(
            *events,
            [("start", 0, worker.id()), ("exit", 0, worker.id())]
        );
    });
}

#[test]
fn the_threads_of_an_elastic_pools_group_retire() {
    in_both_modes(|mode| {
        let pool = builder(mode, 8).keep_alive(Duration::from_millis(1));
        let pool = pool.build().unwrap();
        let group = group(&pool, Priority::Low);
        for _ in 0..3 {
            occupy(&group, 8).open();
            wait_until("the threads retire", || group.stats().threads == 0);
        }
        terminate(&pool);
    });
}

#[test]
fn callers_join_the_pool_but_not_its_groups() {
    in_both_modes(|mode| {
        let pool = builder(mode, 2).caller_joins(true).build().unwrap();
        let here = || thread::current().id();
        let group = group(&pool, Priority::High);
        assert_eq!(pool.install(here), here());
        assert_ne!(pool.install(|| group.install(here)), here());
        assert_ne!(group.install(here), here());
        terminate(&pool);
    });
}

#[test]
fn a_pool_that_uses_the_current_thread_can_have_groups() {
    for mode in MODES {
        watchdog(move || {
            let pool = builder(mode, 2).use_current_thread().build().unwrap();
            let (group, both) = (group(&pool, Priority::Low), Rendezvous::of(2));
            group.join(|| both.meet(), || both.meet());
            assert_eq!(group.install(|| pool.install(|| fib(10))), 55);
            terminate(&pool);
        });
    }
}
