//! A pool that a child process inherits has no threads there.

use std::time::Duration;

use forkpool::{Executor, RejectReason, TaskError};

use crate::common::{in_child, watchdog};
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
    // SAFETY: the child uses only the allocator, which survives a fork, and leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only arms a timer, which ends a child that hangs.
        unsafe { libc::alarm(20) };
        let refusal = pool.execute(|| {}).err().map(|rejected| rejected.reason());
        let checks = [
            refusal == Some(RejectReason::Inherited),
            matches!(queued.join(), Err(TaskError::ShutDown)),
            pool.stats().threads == 0,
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
