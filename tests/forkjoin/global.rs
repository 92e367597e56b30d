//! The global pool and the environment, each case in a fresh process.

use std::thread;

use forkpool::{Executor, ThreadPoolBuilder, current_num_threads, current_thread_index};

use crate::common::*;

fn cpus() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn child_with(variables: &[(&str, &str)]) -> Child {
    variables
        .iter()
        .fold(Child::new(), |child, (name, value)| child.env(name, value))
}

#[test]
fn the_default_size_follows_the_environment() {
    let cases: [(&[_], _); 6] = [
        (&[], cpus()),
        (&[("RAYON_NUM_THREADS", "5")], 5),
        (&[("RAYON_NUM_THREADS", "0")], cpus()),
        (&[("RAYON_NUM_THREADS", "many")], cpus()),
        (&[("FORKPOOL_NUM_THREADS", "3")], 3),
        (
            &[("FORKPOOL_NUM_THREADS", "3"), ("RAYON_NUM_THREADS", "5")],
            3,
        ),
    ];
    for (variables, expected) in cases {
        child_with(variables).run(|| {
            let size = |builder: ThreadPoolBuilder| builder.build().unwrap().current_num_threads();
            assert_eq!(size(ThreadPoolBuilder::new()), expected);
            assert_eq!(size(ThreadPoolBuilder::new().num_threads(0)), expected);
            assert_eq!(size(ThreadPoolBuilder::new().num_threads(7)), 7);
            assert_eq!(current_num_threads(), expected);
            assert_eq!(forkpool::broadcast(|_| ()).len(), expected);
        });
    }
}

#[test]
fn a_bad_variable_fails_a_build_and_makes_the_global_pool_warn() {
    let cases = [
        ("FORKPOOL_NUM_THREADS", "many"),
        ("FORKPOOL_NUM_THREADS", "-1"),
        ("FORKPOOL_NUM_THREADS", "1000000"),
        ("FORKPOOL_PUBLISHING", "sometimes"),
    ];
    for (name, value) in cases {
        Child::new().env(name, value).prints(name).run(|| {
            let message = ThreadPoolBuilder::new().build().unwrap_err().to_string();
            assert!(
                message.contains(name) && message.contains(value),
                "{message}"
            );
            assert_eq!((fib(10), current_num_threads()), (55, cpus()));
        });
    }
}

#[test]
fn the_environment_selects_the_publishing_mode() {
    let probe = || ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    Child::new().env("FORKPOOL_PUBLISHING", "eager").run(|| {
        let pool = probe();
        (0..100).for_each(|_| behind_busy_workers(&pool, needs_a_thief));
        assert_eq!(pool.stats().barriers, 0);
    });
    for child in [
        Child::new(),
        Child::new().env("FORKPOOL_PUBLISHING", "on-demand"),
    ] {
        child.run(|| {
            let pool = probe();
            wait_until("a fork is rescued", || {
                behind_busy_workers(&pool, needs_a_thief);
                pool.stats().rescues > 0 && pool.stats().barriers > 0
            });
        });
    }
}

#[test]
fn build_global_works_once_and_only_before_first_use() {
    in_child(|| {
        // None of these needs the global pool.
        assert_eq!(
            (current_thread_index(), forkpool::yield_now()),
            (None, None)
        );
        assert!(!forkpool::blocking(forkpool::is_cancelled));
        assert_eq!(
            forkpool::executors::work_stealing_with(2).install(|| fib(10)),
            55
        );

        let named = ThreadPoolBuilder::new()
            .num_threads(3)
            .thread_name(|_| "global".into());
        named.build_global().unwrap();
        let names = forkpool::broadcast(|_| thread::current().name().unwrap().to_owned());
        assert_eq!(names, ["global"; 3]);
        let error = ThreadPoolBuilder::new().build_global().unwrap_err();
        assert!(error.to_string().contains("already"), "{error}");
        assert!(std::error::Error::source(&error).is_none());
    });
    in_child(|| {
        assert_eq!(fib(5), 5);
        assert!(ThreadPoolBuilder::new().build_global().is_err());
    });
}

#[test]
fn of_racing_builders_exactly_one_wins() {
    in_child(|| {
        let start = Rendezvous::of(8);
        let contenders = [1, 2, 3, 4, 5, 6, 7, 8].map(|size| {
            let start = start.clone();
            thread::spawn(move || {
                start.meet();
                let won = ThreadPoolBuilder::new()
                    .num_threads(size)
                    .build_global()
                    .is_ok();
                assert_eq!(won, current_num_threads() == size);
                won
            })
        });
        let wins = contenders.map(|contender| contender.join().unwrap());
        assert_eq!(wins.iter().filter(|&&won| won).count(), 1);
    });
}

#[test]
fn start_handlers_may_fork_while_the_global_pool_is_being_built() {
    in_child(|| {
        let started = DropCounter::new();
        let counter = started.clone();
        let builder = ThreadPoolBuilder::new()
            .num_threads(4)
            .start_handler(move |_| {
                assert_eq!(fib(8), 21);
                drop(counter.token());
            });
        builder.build_global().unwrap();
        wait_until("all start handlers have run", || started.dropped() == 4);
    });
}

#[test]
fn the_global_pool_may_be_elastic_or_borrow_the_caller() {
    in_child(|| {
        let builder = ThreadPoolBuilder::new().num_threads(3).keep_alive(HOUR);
        builder.build_global().unwrap();
        assert_eq!((fib(15), current_num_threads()), (610, 3));
    });
    in_child(|| {
        let builder = ThreadPoolBuilder::new().num_threads(1).use_current_thread();
        builder.build_global().unwrap();
        let ran = Gate::new();
        forkpool::spawn(ran.opener());
        assert_eq!(forkpool::yield_now(), Some(forkpool::Yield::Executed));
        assert!(ran.is_open());
        assert_eq!((fib(15), current_thread_index()), (610, Some(0)));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_global_pool_starts_at_first_use() {
    let child = child_with(&[
        ("FORKPOOL_NUM_THREADS", "3"),
        ("FORKPOOL_PUBLISHING", "eager"),
    ]);
    child.run(|| {
        let before = process::thread_count();
        assert_eq!(current_thread_index(), None);
        assert_eq!(process::thread_count(), before);
        assert_eq!(forkpool::join(|| 1, || 2), (1, 2));
        // The workers, and the thread that starts spares.
        assert_eq!(process::thread_count(), before + 3 + 1);
    });
}
