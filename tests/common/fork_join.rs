//! A pool or a group behind the same calls, so that a test covers every place where fork-join work runs.

use forkpool::{BroadcastContext, Executor, Group, Publishing, ThreadPool, ThreadPoolBuilder};

use super::{HOUR, builder, in_both_modes, terminate};

pub enum ForkJoin {
    Pool(ThreadPool),
    /// A call for which a group has no method is made by the free function, from inside the group.
    Group(Group),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavor {
    Plain,
    Elastic,
    CallerJoins,
    /// The only group of a pool that has no other work.
    Group,
}

impl Flavor {
    pub const ALL: [Self; 4] = [Self::Plain, Self::Elastic, Self::CallerJoins, Self::Group];

    pub fn build(self, builder: ThreadPoolBuilder) -> ForkJoin {
        let builder = match self {
            Self::Plain | Self::Group => builder,
            Self::Elastic => builder.keep_alive(HOUR),
            Self::CallerJoins => builder.caller_joins(true),
        };
        let pool = builder.build().unwrap();
        match self {
            Self::Group => ForkJoin::Group(pool.group().build().unwrap()),
            _ => ForkJoin::Pool(pool),
        }
    }

    pub fn with_workers(self, mode: Publishing, workers: usize) -> ForkJoin {
        self.build(builder(mode, workers))
    }
}

/// Runs `test` on each flavor and size in each mode. The pool or group must then be able to terminate.
pub fn on_every_flavor(sizes: &'static [usize], test: impl Fn(&ForkJoin) + Send + 'static) {
    in_both_modes(move |mode| {
        for flavor in Flavor::ALL {
            for &workers in sizes {
                println!("{flavor:?}, workers: {workers}");
                let home = flavor.with_workers(mode, workers);
                test(&home);
                terminate(&home.executor());
            }
        }
    });
}

impl ForkJoin {
    pub fn executor(&self) -> &dyn Executor {
        match self {
            Self::Pool(pool) => pool,
            Self::Group(group) => group,
        }
    }

    pub fn workers(&self) -> usize {
        self.install(forkpool::current_num_threads)
    }

    pub fn install<R: Send>(&self, op: impl FnOnce() -> R + Send) -> R {
        match self {
            Self::Pool(pool) => pool.install(op),
            Self::Group(group) => group.install(op),
        }
    }

    pub fn join(&self, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
        match self {
            Self::Pool(pool) if pool.current_thread_index().is_some() => forkpool::join(a, b),
            Self::Pool(pool) => pool.join(a, b),
            Self::Group(group) => group.join(a, b),
        };
    }

    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Pool(pool) => pool.spawn(task),
            Self::Group(group) => group.spawn(task),
        }
    }

    pub fn spawn_fifo(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Pool(pool) => pool.spawn_fifo(task),
            Self::Group(group) => group.spawn(|| forkpool::spawn_fifo(task)),
        }
    }

    pub fn broadcast(&self, op: impl Fn(BroadcastContext<'_>) + Send + Sync) {
        match self {
            Self::Pool(pool) => pool.broadcast(op),
            Self::Group(group) => group.install(|| forkpool::broadcast(op)),
        };
    }

    pub fn spawn_broadcast(&self, op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static) {
        match self {
            Self::Pool(pool) => pool.spawn_broadcast(op),
            Self::Group(group) => group.spawn(|| forkpool::spawn_broadcast(op)),
        }
    }
}
