//! Seeing inside a pool: dumps, names, and the time of tasks that are still running.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use forkpool::WorkerStatus::{Blocked, Idle, Running, Waiting};
use forkpool::{Dump, Executor, Priority, Publishing, Queue, RunState, ScheduledExecutor};
use forkpool::{SettingsError, Task, ThreadPool, ThreadPoolExecutor, WorkerStatus, blocking};
use futures::FutureExt;

use crate::common::*;
use crate::{Kind, Pool, occupy, suite};

suite! {
    each_worker_shows_its_state_and_its_tasks_text,
    a_task_that_is_run_by_its_joiner_shows_until_it_ends,
    a_task_that_is_still_running_shows_its_time,
    busy_time_never_falls_nor_outruns_the_threads,
}

const NAP: Duration = Duration::from_millis(5);

fn measuring(kind: Kind, threads: usize) -> Pool {
    macro_rules! build {
        ($builder:expr) => {
            Arc::new($builder.measure_time(true).build().unwrap())
        };
    }
    match kind {
        Kind::Executor => build!(ThreadPoolExecutor::builder().core_threads(threads)),
        Kind::Scheduled => build!(ScheduledExecutor::builder().max_threads(threads)),
        Kind::Stealing => build!(ThreadPool::builder().num_threads(threads)),
    }
}

fn status_of(dump: &Dump, tag: &str) -> Option<WorkerStatus> {
    let mut workers = dump.workers.iter();
    Some(
        workers
            .find(|worker| worker.tag.as_deref() == Some(tag))?
            .status,
    )
}

fn count(dump: &Dump, status: WorkerStatus) -> usize {
    dump.workers
        .iter()
        .filter(|worker| worker.status == status)
        .count()
}

fn each_worker_shows_its_state_and_its_tasks_text(kind: Kind) {
    let (pool, gate) = (kind.pool(5), Gate::new());
    let (unrun, never) = Task::with_handle(|| ());
    let wait = gate.waiter();
    let tasks = [
        Task::new(gate.waiter()).tagged("literal"),
        Task::new(|| blocking(wait)).tagged(format!("string {}", 1)),
        Task::new(|| drop(never.join_timeout(HOUR))).tagged("joiner"),
        Task::new(gate.waiter()).tagged(7),
    ];
    (tasks.into_iter()).for_each(|task| pool.execute_task(task).unwrap());
    gate.await_arrivals(3);
    wait_until("the joiner sleeps", || {
        status_of(&pool.dump(), "joiner") == Some(Waiting)
    });
    let dump = pool.dump();
    assert_eq!(status_of(&dump, "literal"), Some(Running));
    assert_eq!(status_of(&dump, "string 1"), Some(Blocked));
    assert_eq!(
        (count(&dump, Running), dump.max_workers, dump.queued),
        (2, 5, 0)
    );
    assert!(dump.workers.iter().all(|worker| worker.elapsed.is_none()));
    let text = dump.to_string();
    assert!(
        text.starts_with("pool: priority Normal, share 5 of 5, queued 0\n"),
        "{text}"
    );
    assert!(text.contains(r#": blocked in "string 1""#), "{text}");

    gate.open();
    drop(unrun);
    assert!(pool.await_idle(PATIENCE));
    let dump = pool.dump();
    assert!(count(&dump, Idle) >= 4 && count(&dump, Idle) == dump.workers.len());
    assert!(dump.workers.iter().all(|worker| worker.tag.is_none()));
    terminate(&pool);
    assert_eq!(
        (pool.dump().run_state, pool.dump().workers),
        (RunState::Terminated, vec![])
    );
}

fn a_task_that_is_run_by_its_joiner_shows_until_it_ends(kind: Kind) {
    let pool = kind.pool(1);
    let own = Arc::clone(&pool);
    let (outer, seen) = Task::with_handle(move || {
        let tag = |pool: &Pool| pool.dump().workers[0].tag.clone().unwrap();
        let inner_pool = Arc::clone(&own);
        let (inner, seen) = Task::with_handle(move || tag(&inner_pool));
        own.execute_task(inner.tagged("inner")).unwrap();
        [seen.join().unwrap(), tag(&own)]
    });
    pool.execute_task(outer.tagged("outer")).unwrap();
    assert_eq!(seen.join().unwrap(), ["inner", "outer"]);
}

fn a_task_that_is_still_running_shows_its_time(kind: Kind) {
    let (pool, start) = (measuring(kind, 2), Instant::now());
    let gate = occupy(&pool, 2);
    thread::sleep(NAP);
    let (busy_time, dump, whole) = (pool.stats().busy_time, pool.dump(), start.elapsed());
    assert!((2 * NAP..=2 * whole).contains(&busy_time), "{busy_time:?}");
    let times = dump.workers.iter().filter_map(|worker| worker.elapsed);
    assert_eq!(
        times.filter(|time| (NAP..=whole).contains(time)).count(),
        2,
        "{dump}"
    );
    gate.open();
}

fn busy_time_never_falls_nor_outruns_the_threads(kind: Kind) {
    let pool = measuring(kind, 2);
    let (mut before, mut earlier) = (Duration::ZERO, Instant::now());
    for _ in 0..2000 {
        pool.execute(|| _ = fib(4)).unwrap();
        let (asked, busy_time) = (Instant::now(), pool.stats().busy_time);
        assert!((before..=before + 2 * earlier.elapsed()).contains(&busy_time));
        (before, earlier) = (busy_time, asked);
    }
}

#[test]
fn a_pools_dump_has_its_groups_and_their_queues() {
    watchdog(|| {
        let pool = builder(Publishing::OnDemand, 2)
            .measure_time(true)
            .build()
            .unwrap();
        let low = pool.group().priority(Priority::Low).build().unwrap();
        let queries = pool.group().name("queries").priority(Priority::High);
        let queries = queries.max_queued(1).build().unwrap();
        let gates = [&queries, &queries, &low].map(|group| occupy(group, 1));
        queries.execute(|| ()).unwrap();
        let mut waiter = queries.execute_async(|| ()).boxed();
        assert!((&mut waiter).now_or_never().is_none());

        wait_until("the low group has given way", || low.dump().share == 1);
        let dump = pool.dump();
        let text = dump.to_string();
        for line in [
            r#"group "queries": priority High, share 2 of 2, queued 1 of 1, 1 in line for room"#,
            "group: priority Low, share 1 of 2, queued 0",
        ] {
            assert!(text.lines().any(|found| found == line), "{text}");
        }
        let running = Vec::from_iter(dump.groups.iter().map(|group| count(group, Running)));
        assert_eq!((running, dump.queued), (vec![2, 1], 0));
        assert_eq!(queries.dump().name.as_deref(), Some("queries"));
        assert!(pool.stats().busy_time > Duration::ZERO);
        gates.iter().for_each(Gate::open);
    });
}

#[test]
fn an_executors_dump_has_its_bound_and_answers_while_its_factory_is_stuck() {
    watchdog(|| {
        let gate = Gate::new();
        let wait = gate.waiter();
        let builder = ThreadPoolExecutor::builder().queue(Queue::bounded(3));
        let builder = builder.spawn_handler(move |worker| {
            wait();
            thread::Builder::new().spawn(|| worker.run())
        });
        let pool = builder.build().unwrap();
        thread::scope(|threads| {
            threads.spawn(|| pool.execute(|| ()).unwrap());
            gate.await_arrivals(1);
            assert_eq!(pool.dump().max_queued, Some(3));
            gate.open();
        });
    });
}

#[test]
fn a_dump_says_when_the_cap_on_spares_is_reached() {
    watchdog(|| {
        let pool = builder(Publishing::OnDemand, 1)
            .max_spare_threads(2)
            .build()
            .unwrap();
        let gate = Gate::new();
        for (blocked, is_at_cap) in [(1, false), (2, true), (3, true)] {
            let wait = gate.waiter();
            pool.execute(|| blocking(wait)).unwrap();
            gate.await_arrivals(blocked);
            let dump = pool.dump();
            assert_eq!(
                (count(&dump, Blocked), dump.is_at_spare_cap),
                (blocked, is_at_cap)
            );
            assert_eq!(dump.to_string().contains("cap on spares"), is_at_cap);
        }
        gate.open();
        assert!(pool.await_idle(PATIENCE) && !pool.dump().is_at_spare_cap);
    });
}

#[test]
fn a_worker_that_waits_for_a_stolen_fork_shows_as_waiting() {
    on_pools(&[2], |pool| {
        let thief = || {
            wait_until("the owner sleeps", || {
                count(&forkpool::dump(), Waiting) == 1
            })
        };
        pool.install(|| join_apart(|| (), thief));
    });
}

#[test]
fn a_groups_name_is_in_its_threads_names() {
    on_pools(&[1], |pool| {
        let name = || thread::current().name().unwrap().to_owned();
        let group = pool.group().name("queries").build().unwrap();
        let spare = || blocking(|| group.submit(name).unwrap().join_timeout(PATIENCE));
        let (own, spare) = group.install(|| (name(), spare().unwrap().unwrap()));
        assert_eq!([own, spare], ["queries-0", "queries-spare-1"]);

        let unnamed = pool.group().build().unwrap();
        assert_eq!(unnamed.install(name), "fp-group-0");
        let dump = unnamed.install(forkpool::dump);
        assert!(dump.is_group && dump.to_string().starts_with("group: "));

        let error = pool.group().name("a\0b").build().unwrap_err();
        assert_eq!(error, SettingsError::NulInName);
        assert!(error.to_string().contains("name"));
    });
}
