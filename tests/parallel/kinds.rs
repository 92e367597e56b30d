//! Every loop function and every kind of caller, for what must hold for all of them.

use forkpool::parallel::{self, Source};
use forkpool::{Executor, ThreadPool, executors};

use crate::common::in_child;

pub type Visit<'a> = &'a (dyn Fn(usize) + Sync);
pub type IsMatch<'a> = &'a (dyn Fn(usize) -> bool + Sync);

/// Each way to visit all items of a source. Each is a call site of its own.
pub fn loops<S: Source<Item = usize>>() -> [fn(S, Visit<'_>); 11] {
    [
        |items, visit| parallel::for_each(items, visit),
        |items, visit| parallel::for_each_with(items, || (), |(), i| visit(i)),
        |items, visit| _ = parallel::map(items, visit),
        |items, visit| parallel::reduce(items, || (), |(), i| visit(i), |(), ()| ()),
        |items, visit| _ = parallel::fold(items, || (), |(), i| visit(i)),
        |items, visit| _ = parallel::sum(items, |i| (visit(i), i).1),
        |items, visit| _ = parallel::filter_map(items, |i| (visit(i), Some(i)).1),
        |items, visit| _ = parallel::flat_map(items, |i| (visit(i), [i, i]).1),
        |items, visit| _ = parallel::find_first(items, |&i| (visit(i), false).1),
        |items, visit| _ = parallel::try_for_each(items, |i| (visit(i), Ok::<_, ()>(())).1),
        |items, visit| _ = parallel::try_map(items, |i| (visit(i), Ok::<_, ()>(i)).1),
    ]
}

/// Each way to find the first match.
pub fn searches<S: Source<Item = usize>>() -> [fn(S, IsMatch<'_>) -> Option<usize>; 3] {
    fn fail_if(is_match: bool, i: usize) -> Result<(), usize> {
        if is_match { Err(i) } else { Ok(()) }
    }
    [
        |items, is_match| parallel::find_first(items, |&i| is_match(i)),
        |items, is_match| parallel::try_for_each(items, |i| fail_if(is_match(i), i)).err(),
        |items, is_match| parallel::try_map(items, |i| fail_if(is_match(i), i)).err(),
    ]
}

/// Runs `test` as each kind of caller, with a pool of so many workers. Each run has a process of its own, so no
/// call site has a history.
pub fn as_every_caller(workers: usize, test: fn()) {
    let builder = || ThreadPool::builder().num_threads(workers);
    let with_global = |call: fn(fn())| {
        in_child(|| {
            builder().build_global().unwrap();
            call(test);
        });
    };
    with_global(|test| test());
    with_global(forkpool::isolate);
    with_global(|test| executors::single().submit(test).unwrap().join().unwrap());
    with_global(|test| forkpool::scope(|_| test()));
    with_global(|test| forkpool::scope(|_| forkpool::isolate(test)));
    in_child(|| builder().caller_joins(true).build().unwrap().install(test));
    in_child(|| {
        let pool = builder().build().unwrap();
        let group = pool.group().build().unwrap();
        group.submit(test).unwrap().join().unwrap();
    });
}
