//! A pool that a child process inherits has no threads there.

use std::time::{Duration, Instant};

use forkpool::{Completions, Executor, RejectReason, Task, TaskError};
use futures::FutureExt;
use futures::executor::block_on;

use crate::common::{HOUR, in_child, watchdog};
use crate::{Kind, occupy};

#[test]
fn an_inherited_pool_refuses_tasks_and_never_hangs() {
    for kind in [Kind::Executor, Kind::Scheduled, Kind::Stealing] {
        in_child(|| watchdog(move || inherit(kind)));
    }
}

fn inherit(kind: Kind) {
    let pool = kind.pool(1);
    let gate = occupy(&pool, 1);
    let queued = pool.submit(|| 1).unwrap();
    let mut sets = [(); 3].map(|()| Completions::new());
    (sets.iter_mut()).for_each(|set| _ = set.submit(&pool, || 2).unwrap());
    // The parent has an alarm thread, which the child lacks.
    let (unsubmitted, mut awaited) = Task::with_handle(|| ());
    let unsubmitted = unsubmitted.deadline(Instant::now() + HOUR);
    assert!((&mut awaited).now_or_never().is_none());
    // SAFETY: the child uses only the allocator, which survives a fork, and leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only arms a timer, which ends a child that hangs.
        unsafe { libc::alarm(20) };
        let refusal = pool.execute(|| {}).err().map(|rejected| rejected.reason());
        let own_pool = kind.pool(1);
        let stray = own_pool.execute_task(unsubmitted).err();
        let [blocking, polled, reused] = &mut sets;
        let is_error = |next| matches!(next, Some((0, Err(TaskError::ShutDown))));
        let (late, own_handle) = Task::with_handle(|| ());
        let _late = late.deadline(Instant::now() + Duration::from_millis(5));
        let checks = [
            stray.is_some_and(|rejected| rejected.reason() == RejectReason::Inherited),
            matches!(block_on(awaited), Err(TaskError::ShutDown)),
            matches!(block_on(own_handle), Err(TaskError::TimedOut)),
            is_error(blocking.next()) && blocking.next().is_none(),
            is_error(block_on(polled.next_async())),
            reused.submit(&own_pool, || 3).is_ok() && is_error(reused.next()),
            matches!(reused.next(), Some((1, Ok(3)))),
            refusal == Some(RejectReason::Inherited),
            matches!(queued.join(), Err(TaskError::ShutDown)),
            pool.stats().threads == 0 && pool.dump().workers.is_empty(),
            pool.await_idle(Duration::MAX),
            pool.shutdown_now().is_empty(),
            pool.await_termination(Duration::MAX),
        ];
        drop(pool);
        let failed = checks.iter().position(|&passed| !passed);
        // SAFETY: it ends the process.
        unsafe { libc::_exit(failed.map_or(0, |check| check as i32 + 1)) };
    }
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(
        status,
        0,
        "{kind:?} failed check {}",
        libc::WEXITSTATUS(status)
    );
    gate.open();
    assert_eq!(queued.join().unwrap(), 1);
}
