//! Goes once through each part of the crate that has `unsafe` code, on inputs that are small enough for Miri.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use forkpool::{
    CancelToken, Executor, Priority, Publishing, ThreadPool, executors, isolate, join, parallel,
};

/// The results are on the heap, so that Miri sees one that is lost or dropped twice.
fn fib(n: u32) -> Box<u32> {
    if n < 2 {
        return Box::new(n);
    }
    let (a, b) = join(|| fib(n - 1), || fib(n - 2));
    Box::new(*a + *b)
}

fn assert_panics<R>(f: impl FnOnce() -> R) {
    assert!(catch_unwind(AssertUnwindSafe(f)).is_err());
}

fn fail() {
    resume_unwind(Box::new("on purpose"));
}

fn forks() {
    assert_eq!(*fib(6), 8);
    assert_eq!(*isolate(|| fib(5)), 5);
    assert_eq!(*forkpool::blocking(|| fib(3)), 2);
    assert!(CancelToken::new().run(|| !join(|| (), forkpool::is_cancelled).1));
    assert_panics(|| join(fail, || fib(3)));
    assert_panics(|| join(|| fib(3), fail));
}

fn scopes() {
    let count = &AtomicUsize::new(0);
    let add = move |amount| _ = count.fetch_add(amount, Relaxed);
    // Too large to be stored inside a job.
    let large = [1; 16];
    forkpool::scope(|scope| {
        scope.spawn(move |scope| scope.spawn(move |_| add(1)));
        scope.spawn(move |_| add(large.iter().sum()));
        scope.spawn_broadcast(move |_, _| add(100));
    });
    forkpool::scope_fifo(|scope| (0..3).for_each(|_| scope.spawn_fifo(move |_| add(1))));
    assert_eq!(count.load(Relaxed), 220);
    assert_eq!(forkpool::broadcast(|at| at.index()), [0, 1]);
    assert_panics(|| forkpool::scope(|scope| scope.spawn(|_| fail())));
}

fn loops() {
    let words = || Vec::from_iter((0..12).map(|number: u32| number.to_string()));
    let shared = || parallel::max_batch(words(), 2);
    assert_eq!(parallel::map(shared(), |word| word), words());
    let found = parallel::find_first(shared(), |word| word == "5");
    assert_eq!(found.as_deref(), Some("5"));
    assert_panics(|| parallel::map(shared(), |word| ((word == "7").then(fail), word)));
    let mut numbers = [0; 12];
    parallel::for_each(parallel::enumerate(&mut numbers[..]), |(at, number)| {
        *number = at
    });
    assert!(numbers.into_iter().eq(0..12));
}

fn tasks(executor: &dyn Executor) {
    let handles = [3, 4].map(|n| executor.submit(move || Box::new(n)).unwrap());
    executor.submit(|| Box::new(5)).unwrap().cancel();
    assert_eq!(handles.map(|handle| *handle.join().unwrap()), [3, 4]);
    executor.shutdown();
    assert!(executor.await_termination(Duration::from_secs(3600)));
}

fn main() {
    for mode in [Publishing::OnDemand, Publishing::Eager] {
        let builder = ThreadPool::builder().num_threads(2).publishing(mode);
        let pool = builder
            .caller_joins(mode == Publishing::Eager)
            .build()
            .unwrap();
        let group = pool.group().priority(Priority::High).build().unwrap();
        for part in [forks, scopes, loops] {
            pool.install(part);
        }
        assert_eq!(
            *pool.install(|| group.install(|| pool.install(|| fib(4)))),
            3
        );
        tasks(&pool);
    }
    tasks(&executors::fixed(2));
    tasks(&executors::scheduled(1));
    println!("the small set passed");
}
