//! The pools that take whole tasks, behind statically dispatched traits.

use forkpool::{Executor, ThreadPoolExecutor, executors};

use crate::kernels::{Forkpool, Rayon, Runtime};
use crate::tally;

/// A pool with a fixed number of workers.
pub trait Pool: 'static {
    /// The pool's name in reports.
    const NAME: &str;

    fn start(workers: usize) -> Self;
}

/// A pool that takes a task and gives nothing back.
pub trait Spawn: Pool + Sync {
    fn spawn(&self, task: impl FnOnce() + Send + 'static);
}

/// A pool with rayon-core's interface.
pub trait ForkJoin: Spawn {
    fn install(&self, task: impl FnOnce() -> u64 + Send) -> u64;

    /// Spawns the tiny tasks `0..tasks` into one scope.
    fn fill_scope(&self, tasks: u64);
}

/// A pool that gives a handle for each task.
pub trait Submit: Pool {
    /// Submits the tasks `0..tasks`, each of which returns its number, in batches. Waits for each
    /// batch before the next, and returns the sum.
    fn sum_in_batches(&self, tasks: u64, batch: u64) -> u64;
}

macro_rules! fork_join_pool {
    ($pool:ty, $runtime:ty, $settings:expr) => {
        impl Pool for $pool {
            const NAME: &str = <$runtime>::NAME;

            fn start(workers: usize) -> Self {
                $settings.pool(workers)
            }
        }

        impl Spawn for $pool {
            fn spawn(&self, task: impl FnOnce() + Send + 'static) {
                <$pool>::spawn(self, task);
            }
        }

        impl ForkJoin for $pool {
            fn install(&self, task: impl FnOnce() -> u64 + Send) -> u64 {
                <$pool>::install(self, task)
            }

            fn fill_scope(&self, tasks: u64) {
                self.scope(|scope| {
                    for task in 0..tasks {
                        scope.spawn(move |_| tally::mark(task));
                    }
                });
            }
        }
    };
}

fork_join_pool!(forkpool::ThreadPool, Forkpool, Forkpool::DEFAULT);
fork_join_pool!(rayon_core::ThreadPool, Rayon, Rayon);

impl Pool for ThreadPoolExecutor {
    const NAME: &str = Forkpool::NAME;

    fn start(workers: usize) -> Self {
        executors::fixed(workers)
    }
}

impl Spawn for ThreadPoolExecutor {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task).expect("the queue has no bound");
    }
}

impl Submit for ThreadPoolExecutor {
    fn sum_in_batches(&self, tasks: u64, batch: u64) -> u64 {
        let submit = |task| self.submit(move || task).expect("the queue has no bound");
        let mut handles = Vec::new();
        let mut sum = 0;
        for first in (0..tasks).step_by(batch as usize) {
            handles.extend((first..first + batch).map(submit));
            for handle in handles.drain(..) {
                sum += handle.join().expect("the task returns");
            }
        }
        sum
    }
}

impl Pool for threadpool::ThreadPool {
    const NAME: &str = "threadpool";

    fn start(workers: usize) -> Self {
        Self::new(workers)
    }
}

impl Spawn for threadpool::ThreadPool {
    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Pool for tokio::runtime::Runtime {
    const NAME: &str = "tokio";

    /// With no async workers and no I/O driver, a finished task wakes the caller directly.
    fn start(workers: usize) -> Self {
        tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(workers)
            .build()
            .expect("the runtime starts")
    }
}

impl Submit for tokio::runtime::Runtime {
    fn sum_in_batches(&self, tasks: u64, batch: u64) -> u64 {
        let submit = |task| self.spawn_blocking(move || task);
        self.block_on(async {
            let mut handles = Vec::new();
            let mut sum = 0;
            for first in (0..tasks).step_by(batch as usize) {
                handles.extend((first..first + batch).map(submit));
                for handle in handles.drain(..) {
                    sum += handle.await.expect("the task returns");
                }
            }
            sum
        })
    }
}
