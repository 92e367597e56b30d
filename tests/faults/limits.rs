//! Sizes beyond the stated limits are refused at once, with a message that names the setting.

use forkpool::{Executor, ThreadPoolBuilder, ThreadPoolExecutor, executors, max_num_threads};

use crate::common::*;

fn beyond() -> [usize; 2] {
    [max_num_threads() + 1, usize::MAX]
}

#[track_caller]
fn assert_names(message: String, setting: &str) {
    let limit = max_num_threads().to_string();
    assert!(
        message.contains(setting) && message.contains(&limit),
        "{message}"
    );
}

#[test]
fn builders_refuse_too_many_threads() {
    for size in beyond() {
        let no_spawn = |_| panic!("no thread may be started");
        let slots = ThreadPoolBuilder::new()
            .num_threads(size)
            .spawn_handler(no_spawn)
            .build();
        assert_names(slots.unwrap_err().to_string(), "num_threads");
        let spares = ThreadPoolBuilder::new().max_spare_threads(size).build();
        assert_names(spares.unwrap_err().to_string(), "max_spare_threads");
        let executor = ThreadPoolExecutor::builder()
            .core_threads(1)
            .max_threads(size)
            .build();
        assert_names(executor.unwrap_err().to_string(), "max_threads");
    }
}

#[test]
fn presets_panic_on_too_many_threads() {
    for size in beyond() {
        assert_names(panic_message(|| executors::work_stealing_with(size)), "");
        assert_names(panic_message(|| executors::fixed(size)), "");
        assert_names(panic_message(|| executors::scheduled(size)), "");
    }
}

#[test]
fn the_largest_elastic_pool_works() {
    in_both_modes(|mode| {
        let most = max_num_threads();
        let pool = builder(mode, most)
            .max_spare_threads(most)
            .keep_alive(HOUR)
            .build()
            .unwrap();
        pool.set_parallelism(4).unwrap();
        assert_eq!(
            (pool.current_num_threads(), pool.stats().threads),
            (most, 0)
        );
        assert_eq!(pool.install(|| fib(12)), 144);
        let all = Rendezvous::of(6);
        pool.install(|| for_each_leaf(0..6, &|_| forkpool::blocking(|| all.meet())));
        terminate(&pool);
    });
}
