//! Every way in which a worker waits for a closure that another thread runs.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use forkpool::{Executor, Publishing, parallel};

use super::{Flavor, ForkJoin, Gate, Rendezvous, join_apart};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Join,
    Scope,
    ScopeFifo,
    InPlaceScope,
    Broadcast,
    Loop,
    OtherPool,
    ScopeOnOtherPool,
    Group,
    Handle,
}

impl Wait {
    pub const ALL: [Self; 10] = [
        Self::Join,
        Self::Scope,
        Self::ScopeFifo,
        Self::InPlaceScope,
        Self::Broadcast,
        Self::Loop,
        Self::OtherPool,
        Self::ScopeOnOtherPool,
        Self::Group,
        Self::Handle,
    ];

    /// Has `remote` run on another thread, and waits for it. The caller is one of two workers, and the other
    /// one is free.
    pub fn run(self, elsewhere: &Elsewhere, remote: impl Fn() + Send + Sync + 'static) {
        let (waiter, started) = (thread::current().id(), Gate::new());
        let is_remote = || thread::current().id() != waiter;
        let task = || {
            started.open();
            remote();
        };
        match self {
            Self::Join => _ = join_apart(|| (), remote),
            Self::Scope => forkpool::scope(|scope| {
                scope.spawn(|_| task());
                started.wait();
            }),
            Self::ScopeFifo => forkpool::scope_fifo(|scope| {
                scope.spawn_fifo(|_| task());
                started.wait();
            }),
            Self::InPlaceScope => forkpool::in_place_scope(|scope| {
                scope.spawn(|_| task());
                started.wait();
            }),
            Self::Broadcast => _ = forkpool::broadcast(|_| is_remote().then(&remote)),
            Self::Loop => {
                let both = Rendezvous::of(2);
                parallel::for_each(parallel::max_batch(0..2, 1), |_| {
                    both.meet();
                    is_remote().then(&remote);
                });
            }
            Self::OtherPool => elsewhere.pool.install(remote),
            Self::ScopeOnOtherPool => {
                (elsewhere.pool).in_place_scope(|scope| scope.spawn(|_| remote()));
            }
            Self::Group => elsewhere.group.install(remote),
            Self::Handle => elsewhere.pool.submit(remote).unwrap().join().unwrap(),
        }
    }
}

/// A second pool and a group, with one worker each.
pub struct Elsewhere {
    pub pool: forkpool::ThreadPool,
    pub group: ForkJoin,
}

impl Elsewhere {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            pool: super::pool(Publishing::OnDemand, 1),
            group: Flavor::Group.with_workers(Publishing::OnDemand, 1),
        })
    }
}

/// Gives a waiter time to start a job that it must not start. No test fails because this is too short.
pub fn tempt() {
    thread::sleep(Duration::from_millis(3));
}

/// A stretch of one thread's code, in which certain jobs must not start.
#[derive(Default)]
pub struct Section(Mutex<Option<thread::ThreadId>>);

impl Section {
    pub fn around(&self, f: impl FnOnce()) {
        *self.0.lock().unwrap() = Some(thread::current().id());
        f();
        *self.0.lock().unwrap() = None;
    }

    /// Whether the calling job has started on top of the section.
    pub fn is_below(&self) -> bool {
        *self.0.lock().unwrap() == Some(thread::current().id())
    }
}
