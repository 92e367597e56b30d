//! Every way in which a thread outside a pool queues a job in it.

use std::thread;

use forkpool::Executor;

use super::ForkJoin;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Spawn,
    SpawnFifo,
    Install,
    Join,
    Execute,
    Submit,
}

impl Entry {
    pub const ALL: [Self; 6] = [
        Self::Spawn,
        Self::SpawnFifo,
        Self::Install,
        Self::Join,
        Self::Execute,
        Self::Submit,
    ];
    /// The entries that make a submitted task.
    pub const TASKS: [Self; 2] = [Self::Execute, Self::Submit];

    /// Does not wait for the job. A call that would wait is made on a new thread.
    pub fn queue<'scope>(
        self,
        threads: &'scope thread::Scope<'scope, '_>,
        home: &'scope ForkJoin,
        job: impl FnOnce() + Send + 'static,
    ) {
        match self {
            Self::Spawn => home.spawn(job),
            Self::SpawnFifo => home.spawn_fifo(job),
            Self::Install => _ = threads.spawn(|| home.install(job)),
            Self::Join => _ = threads.spawn(|| home.join(job, || ())),
            Self::Execute => home.executor().execute(job).unwrap(),
            Self::Submit => _ = home.executor().submit(job).unwrap(),
        }
    }
}
