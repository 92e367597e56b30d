//! The calls that users are promised, as they would write them.

use std::cell::Cell;
use std::error::Error;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use forkpool::{
    AfterShutdown, CancelToken, Cancellation, Cancelled, Canceller, Completions, Executor,
    InvokeError, MissedRuns, Periodic, Queue, RejectReason, Rejection, RejectionHandler, Settings,
    Task, TaskError, TaskHandle, TaskInfo, ThreadPoolBuilder, ThreadPoolExecutor, executors,
};

use crate::common::PATIENCE;

#[test]
fn the_tour_compiles_and_runs() -> Result<(), Box<dyn Error + Send + Sync>> {
    let second = Duration::from_secs(1);

    let (a, b) = forkpool::join(|| 1, || 2);
    forkpool::spawn(|| {});
    forkpool::isolate(|| {});
    forkpool::blocking(|| {});
    let elastic = ThreadPoolBuilder::new()
        .num_threads(4)
        .keep_alive(second)
        .build()?;
    assert_eq!((a, b, elastic.current_num_threads()), (1, 2, 4));

    let pool = ThreadPoolExecutor::builder()
        .core_threads(2)
        .max_threads(8)
        .keep_alive(second)
        .queue(Queue::bounded(100))
        .rejection(Rejection::CallerRuns)
        .build()?;
    pool.execute(|| {})?;
    let answer: Result<u32, TaskError> = pool.submit(|| 42)?.join();
    let live: usize = pool.stats().threads;
    pool.shutdown();
    let done: bool = pool.await_termination(PATIENCE);
    assert_eq!((answer?, live, done), (42, 2, true));

    let (fixed, single, cached) = (
        executors::fixed(4),
        executors::single(),
        executors::cached(),
    );
    let stealing: forkpool::ThreadPool = executors::work_stealing();
    let timer = executors::scheduled(1);
    let once = timer.schedule(second / 100, || 42)?;
    let ticks = timer.schedule_at_fixed_rate(second, second, || {})?;
    ticks.cancel();
    assert_eq!(once.join()?, 42);

    let pools: [&dyn Executor; 5] = [&fixed, &single, &cached, &stealing, &timer];
    for pool in pools {
        assert_eq!(pool.submit(|| 42)?.join()?, 42);
    }
    Ok(())
}

#[test]
fn the_tour_of_cancellation_compiles_and_runs() -> Result<(), Box<dyn Error + Send + Sync>> {
    fn search_until(should_stop: impl Fn() -> bool) -> usize {
        (0..10).take_while(|_| !should_stop()).count()
    }
    let (queries, instant) = (executors::work_stealing_with(2), std::time::Instant::now());

    let hits = queries.submit(|| 42)?.cancel_on_drop();
    let token = CancelToken::new().with_timeout(PATIENCE);
    let partial = token.child().run(|| search_until(forkpool::is_cancelled));
    forkpool::scope(|s| s.cancel());
    let (task, handle) = Task::with_handle(|| 42);
    queries.execute_task(task.deadline(instant))?;
    let stats = forkpool::stats();

    assert_eq!((hits.join()?, partial), (42, 10));
    assert!(matches!(handle.join(), Err(TaskError::TimedOut)));
    assert!(stats.threads > 0);
    Ok(())
}

#[test]
fn a_library_can_take_any_executor_in_any_way() {
    fn generic(pool: impl Executor) -> u32 {
        pool.submit(|| 1).unwrap().join().unwrap()
    }
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(
        ThreadPoolExecutor,
        forkpool::ScheduledExecutor,
        forkpool::ThreadPool,
    )>();
    shareable::<(TaskHandle<u32>, forkpool::Rejected, TaskError)>();

    let boxed: Box<dyn Executor> = Box::new(executors::single());
    let shared: Arc<dyn Executor> = Arc::new(executors::work_stealing_with(1));
    assert_eq!(
        generic(&*boxed) + generic(boxed) + generic(shared) + generic(executors::scheduled(1)),
        4
    );
}

#[test]
fn a_dyn_executor_can_be_printed() {
    let pool = executors::single();
    let borrowing: &dyn Executor = &&pool;
    assert!(format!("{borrowing:?}").starts_with("Executor { run_state: Running, stats: "));
}

#[test]
fn types_keep_the_traits_that_users_rely_on() {
    fn shareable<T: Send + Sync>() {}
    fn unpin<T: Unpin>() {}
    fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    fn key<T: Hash + Eq>() {}
    shareable::<(
        CancelToken,
        Canceller,
        Completions<u32>,
        TaskInfo,
        InvokeError<u32>,
        RejectionHandler,
    )>();
    unpin::<TaskHandle<PhantomPinned>>();
    unwind_safe::<(TaskHandle<Cell<u32>>, Canceller, CancelToken)>();
    key::<(Cancellation, Cancelled, RejectReason, Settings)>();
    key::<(AfterShutdown, MissedRuns, Periodic)>();
    const CANCELLED: Cancelled = Cancelled::new();
    assert_eq!(CANCELLED, Cancelled::default());
}

#[test]
fn the_future_of_execute_async_is_send_whatever_the_task_is_made_from() {
    struct Local(Rc<u32>);
    impl From<Local> for Task {
        fn from(local: Local) -> Self {
            Self::new(|| {}).tagged(*local.0)
        }
    }
    fn send(_: impl Send) {}
    let pool = executors::single();
    send(pool.execute_async(|| {}));
    send(pool.submit_async(|| Cell::new(1)));
    send(Completions::<Cell<u32>>::new().next_async());
    send(pool.execute_async(Local(Rc::new(1))));
}

#[test]
fn the_tour_of_loops_and_groups_compiles_and_runs() -> Result<(), Box<dyn Error + Send + Sync>> {
    use std::collections::HashSet;
    use std::io::{BufRead, Write};

    use forkpool::parallel;

    let (mut values, lines) = (Vec::from_iter((0..7_u64).rev()), ["1", "2 3"]);
    let hits: Vec<u64> = parallel::filter_map(&values[..], |x| (x % 3 == 0).then_some(*x));
    let words: Vec<&str> = parallel::flat_map(&lines[..], |line| line.split(' '));
    let numbers: Result<Vec<u32>, _> = parallel::try_map(&lines[..], |line| line.parse());
    let energy: f64 = parallel::sum(&values[..], |x| *x as f64);
    let tables: Vec<HashSet<u64>> =
        parallel::fold(&values[..], HashSet::new, |seen, x| _ = seen.insert(*x));
    assert_eq!((hits, words), (vec![6, 3, 0], vec!["1", "2", "3"]));
    assert!(numbers.is_err());
    assert_eq!((energy, tables.iter().flatten().count()), (21.0, 7));
    parallel::for_each(parallel::step_by(0..10, 4), |i| assert_eq!(i % 4, 0));
    parallel::for_each(parallel::max_batch(&values[..], 1), |x| assert!(*x < 7));

    parallel::sort(&mut values);
    assert!(values.is_sorted());
    values.reverse();
    parallel::sort_unstable(&mut values);
    assert!(values.is_sorted());

    let (reader, mut out) = ("one\nthree\n".as_bytes(), Vec::new());
    let digest = |line: std::io::Result<String>| line.map_or(0, |line| line.len());
    parallel::stream(reader.lines(), 1024, digest, |digest| {
        writeln!(out, "{digest}")
    })?;
    assert_eq!(out, b"3\n5\n");

    let pool = ThreadPoolBuilder::new().num_threads(2).build()?;
    let queries = pool.group().name("queries").max_queued(64).build()?;
    let handle = futures::executor::block_on(queries.submit_async(|| 42))?;
    assert_eq!(handle.join()?, 42);
    assert!(pool.dump().to_string().contains("queries"));
    Ok(())
}
