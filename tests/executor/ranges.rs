//! An error states the range that is accepted.

use forkpool::{
    ScheduledExecutor, SettingsError, ThreadPoolBuilder, ThreadPoolExecutor, executors,
};

use crate::common::HOUR;

/// The ends of the range are accepted, and the error for their neighbours gives the range.
#[track_caller]
fn assert_range(setting: &str, least: usize, set: impl Fn(usize) -> Result<(), SettingsError>) {
    let most = forkpool::max_num_threads();
    assert_eq!([set(least), set(most)], [Ok(()), Ok(())]);
    for value in least.checked_sub(1).into_iter().chain([most + 1]) {
        assert_eq!(
            set(value).unwrap_err().to_string(),
            format!("{setting} must be from {least} to {most}, not {value}")
        );
    }
}

#[test]
fn the_sizes_of_executors() {
    let (executor, scheduler) = (ThreadPoolExecutor::builder, ScheduledExecutor::builder);
    assert_range("core_threads", 0, |n| {
        executor().core_threads(n).build().map(drop)
    });
    assert_range("max_threads", 1, |n| {
        executor().max_threads(n).build().map(drop)
    });
    assert_range("max_threads", 1, |n| {
        scheduler().max_threads(n).build().map(drop)
    });
    assert_range("max_threads", 1, |n| executors::cached().set_max_threads(n));
    assert_range("max_threads", 1, |n| {
        executors::scheduled(1).set_max_threads(n)
    });
}

#[test]
fn the_sizes_of_a_fork_join_pool() {
    let most = forkpool::max_num_threads();
    for (setting, set) in [
        (
            "num_threads",
            ThreadPoolBuilder::num_threads as fn(_, _) -> _,
        ),
        ("max_spare_threads", ThreadPoolBuilder::max_spare_threads),
    ] {
        let build = |value| set(ThreadPoolBuilder::new().keep_alive(HOUR), value).build();
        assert!(build(0).is_ok() && build(most).is_ok());
        assert_eq!(
            build(most + 1).unwrap_err().to_string(),
            format!("{setting} must be from 0 to {most}, not {}", most + 1)
        );
    }
}
