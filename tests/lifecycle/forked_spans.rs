//! Work runs in the span and dispatcher of the code that forked it, and in no other task's.

use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use forkpool::{Executor, Periodic, Publishing, Task, ThreadPool, executors};
use tracing::dispatcher::{self, with_default};
use tracing::{Dispatch, Span, info_span};
use tracing_subscriber::{Layer, Registry};

use crate::common::*;

/// Tells subscribers apart.
struct Label(&'static str);

impl Layer<Registry> for Label {}

fn subscriber(label: &'static str) -> Dispatch {
    Dispatch::new(Label(label).with_subscriber(Registry::default()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    subscriber: Option<&'static str>,
    span: Option<&'static str>,
}

fn here() -> Place {
    Place {
        subscriber: Dispatch::default()
            .downcast_ref::<Label>()
            .map(|label| label.0),
        span: Span::current().metadata().map(|span| span.name()),
    }
}

/// Reports the place in which it is called.
#[derive(Clone)]
struct Probe(mpsc::Sender<Place>);

impl Probe {
    fn report(&self) {
        self.0.send(here()).unwrap();
    }
}

/// Gives the probe to `fork`, and returns a check that all its reports are from the caller's place.
fn expect_here(fork: impl FnOnce(Probe)) -> impl FnOnce() + Send + 'static {
    let (expected, (probe, reports)) = (here(), mpsc::channel());
    fork(Probe(probe));
    move || {
        assert_eq!(reports.recv_timeout(PATIENCE), Ok(expected));
        reports.iter().for_each(|place| assert_eq!(place, expected));
    }
}

const ENTRY_POINTS: [fn(&ThreadPool, Probe); 14] = [
    |pool, probe| pool.execute(move || probe.report()).unwrap(),
    |pool, probe| drop(pool.submit(move || probe.report())),
    |pool, probe| pool.install(|| probe.report()),
    |pool, probe| _ = pool.install(|| join_apart(|| probe.report(), || probe.report())),
    |_, probe| _ = forkpool::join(|| probe.report(), || probe.report()),
    |pool, probe| pool.spawn(move || probe.report()),
    |pool, probe| pool.spawn_fifo(move || probe.report()),
    |pool, probe| pool.scope(|_| probe.report()),
    |pool, probe| pool.in_place_scope(|scope| scope.spawn(|_| probe.report())),
    |pool, probe| pool.in_place_scope_fifo(|scope| scope.spawn_fifo(|_| probe.report())),
    |pool, probe| pool.in_place_scope(|scope| scope.spawn_broadcast(|_, _| probe.report())),
    |pool, probe| pool.in_place_scope_fifo(|scope| scope.spawn_broadcast(|_, _| probe.report())),
    |pool, probe| drop(pool.broadcast(|_| probe.report())),
    |pool, probe| pool.spawn_broadcast(move |_| probe.report()),
];

/// Runs `test` outside any span, in one, and then the same under a dispatcher of its own.
fn in_each_place(test: impl Fn()) {
    let both = || {
        test();
        info_span!("outer").in_scope(|| info_span!("forker").in_scope(&test));
    };
    both();
    with_default(&subscriber("forker's"), both);
    with_default(&Dispatch::none(), &test);
}

fn with_and_without_a_global_subscriber(test: fn()) {
    in_child(test);
    in_child(|| {
        dispatcher::set_global_default(subscriber("global")).unwrap();
        test();
    });
}

#[test]
fn every_entry_point_carries_the_forker_s_place() {
    with_and_without_a_global_subscriber(|| {
        for mode in MODES {
            let pool = pool(mode, 2);
            for fork in ENTRY_POINTS {
                in_each_place(|| expect_here(|probe| fork(&pool, probe))());
            }
        }
    });
}

#[test]
fn a_scope_s_task_is_in_the_span_of_its_spawn() {
    with_and_without_a_global_subscriber(|| {
        pool(Publishing::Eager, 2).scope(|scope| {
            in_each_place(|| expect_here(|probe| scope.spawn(move |_| probe.report()))());
        });
    });
}

#[test]
fn the_leaves_of_a_join_in_an_executor_s_task_are_in_the_submitter_s_place() {
    with_and_without_a_global_subscriber(|| {
        let pools: [Arc<dyn Executor>; 2] = [
            Arc::new(executors::fixed(1)),
            Arc::new(executors::scheduled(1)),
        ];
        for pool in pools {
            let leaves = |probe: Probe| move || for_each_leaf(0..16, &|_| probe.report());
            in_each_place(|| expect_here(|probe| pool.execute(leaves(probe)).unwrap())());
        }
    });
}

/// Runs `test` while the one worker of `pool` takes work from inside two spans and `dispatch`.
fn above_a_waiting_task(pool: &ThreadPool, dispatch: Option<Dispatch>, test: impl FnOnce()) {
    let (waiting, done) = (Gate::new(), Gate::new());
    let (signal, is_done) = (waiting.opener(), done.clone());
    let task = pool.submit(move || {
        let _default = dispatch.as_ref().map(dispatcher::set_default);
        let outer = info_span!("waiter's outer").entered();
        let inner = info_span!("waiter's inner").entered();
        let before = here();
        signal();
        while !is_done.is_open() {
            forkpool::yield_now();
            assert_eq!(here(), before);
            std::thread::yield_now();
        }
        drop(inner);
        assert_eq!(Span::current(), *outer);
    });
    waiting.wait();
    test();
    done.open();
    task.unwrap().join().unwrap();
}

#[test]
fn work_does_not_see_the_place_of_the_task_that_waits_below_it() {
    in_child(|| {
        let pool = pool(Publishing::Eager, 1);
        dispatcher::set_global_default(subscriber("global")).unwrap();
        for dispatch in [None, Some(subscriber("waiter's"))] {
            above_a_waiting_task(&pool, dispatch, || {
                // The fourth needs two workers.
                for fork in ENTRY_POINTS[..3].iter().chain(&ENTRY_POINTS[4..]) {
                    in_each_place(|| expect_here(|probe| fork(&pool, probe))());
                }
            });
        }
    });
}

#[test]
fn work_from_no_dispatcher_does_not_see_that_of_its_runner() {
    in_child(|| {
        let task = || Task::with_handle(here);
        let (nowhere, before_any_subscriber) = (here(), task());
        let runner = subscriber("runner's");
        for (task, handle) in [before_any_subscriber, task()] {
            with_default(&runner, || info_span!("runner").in_scope(|| task.run()));
            assert_eq!(handle.join().unwrap(), nowhere);
        }
    });
}

#[test]
fn work_gets_its_span_although_that_is_entered_lower_down_and_a_panic_restores_all() {
    in_child(|| {
        dispatcher::set_global_default(subscriber("global")).unwrap();
        let _outer = info_span!("outer").entered();
        let (task, handle) = Task::with_handle(|| throw(here().span.unwrap()));
        let _inner = info_span!("inner").entered();
        task.run();
        let outcome: Result<(), _> = handle.join();
        assert!(outcome.unwrap_err().to_string().contains("outer"));
        assert_eq!(here().span, Some("inner"));
    });
}

#[test]
fn a_series_that_is_older_than_the_global_subscriber_reports_to_it() {
    in_child(|| {
        let (timer, soon) = (executors::scheduled(1), Duration::from_millis(1));
        let series = timer.schedule_periodic(Periodic::fixed_delay(soon, soon), || {
            here()
                .subscriber
                .map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        dispatcher::set_global_default(subscriber("global")).unwrap();
        let seen = series.unwrap().join_timeout(PATIENCE);
        assert_eq!(seen.unwrap().unwrap(), "global");
    });
}

#[test]
fn a_span_that_ends_with_its_task_releases_its_parent_to_its_own_subscriber() {
    in_child(|| {
        let own = subscriber("own");
        let (task, parent) = with_default(&own, || {
            let parent = info_span!("parent").entered();
            (
                info_span!("child").in_scope(|| Task::new(|| ())),
                parent.id().unwrap(),
            )
        });
        task.run();
        let registry = own.downcast_ref::<Registry>().unwrap();
        assert!(tracing_subscriber::registry::LookupSpan::span(registry, &parent).is_none());
    });
}

#[test]
fn a_fields_debug_may_fork() {
    struct Forks<'a>(&'a ThreadPool);

    impl std::fmt::Debug for Forks<'_> {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            forkpool::scope(|scope| scope.spawn(|_| assert_eq!(fib(5), 5)));
            forkpool::parallel::for_each(0..100, |_| ());
            let task = self.0.submit(|| forkpool::join(|| 1, || 2)).unwrap();
            // So that the worker starts the task that was spawned before this call.
            while forkpool::yield_now() == Some(forkpool::Yield::Executed) {}
            write!(f, "{:?}", task.join().unwrap())
        }
    }

    on_pools(&[1, 2], |pool| {
        let printer = tracing_subscriber::fmt().with_writer(std::io::sink);
        with_default(&Dispatch::new(printer.finish()), || {
            let log = || {
                let earlier = info_span!("earlier").in_scope(|| pool.submit(|| ()).unwrap());
                tracing::info!(field = ?Forks(pool));
                earlier.join().unwrap();
            };
            pool.install(log);
            log();
        });
        assert_eq!(pool.stats().panicked, 0);
    });
}
