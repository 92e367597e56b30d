//! A program's pools, of forkpool or of rayon-core.

use forkpool::{Executor, Queue, ThreadPool, ThreadPoolExecutor};

use crate::common::{ForkJoin, PATIENCE, builder};
use crate::program::{GroupPlan, Order, Pool, PoolPlan, Program, Target};

/// The nominal stack size of every pool.
pub const STACK: usize = 2 << 20;

/// For the loops that are called outside a program's pools.
pub fn build_global_pool() {
    let builder = ThreadPool::builder().num_threads(3).stack_size(STACK);
    builder.build_global().unwrap();
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runtime {
    Forkpool,
    RayonCore,
}

pub enum AnyPool {
    Forkpool(ForkJoin),
    RayonCore(rayon_core::ThreadPool),
}

impl AnyPool {
    fn forkpool(&self) -> &ForkJoin {
        match self {
            Self::Forkpool(pool) => pool,
            Self::RayonCore(_) => panic!("rayon-core has no such call"),
        }
    }

    fn group(&self, plan: GroupPlan) -> Self {
        let ForkJoin::Pool(pool) = self.forkpool() else {
            panic!("a group has no groups");
        };
        let mut builder = pool.group().priority(plan.priority);
        if let Some(max_workers) = plan.max_workers {
            builder = builder.max_workers(max_workers);
        }
        Self::Forkpool(ForkJoin::Group(builder.build().unwrap()))
    }

    pub fn current_thread_index(&self) -> Option<usize> {
        match self {
            Self::Forkpool(ForkJoin::Pool(pool)) => pool.current_thread_index(),
            Self::Forkpool(ForkJoin::Group(_)) => panic!("a group has no such call"),
            Self::RayonCore(pool) => pool.current_thread_index(),
        }
    }

    pub fn install(&self, op: impl FnOnce() + Send) {
        match self {
            Self::Forkpool(pool) => pool.install(op),
            Self::RayonCore(pool) => pool.install(op),
        }
    }

    pub fn join(&self, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
        match self {
            Self::Forkpool(pool) => pool.join(a, b),
            Self::RayonCore(pool) => _ = pool.join(a, b),
        }
    }

    pub fn spawn(&self, order: Order, task: impl FnOnce() + Send + 'static) {
        match (self, order) {
            (Self::Forkpool(pool), Order::Lifo) => pool.spawn(task),
            (Self::Forkpool(pool), Order::Fifo) => pool.spawn_fifo(task),
            (Self::RayonCore(pool), Order::Lifo) => pool.spawn(task),
            (Self::RayonCore(pool), Order::Fifo) => pool.spawn_fifo(task),
        }
    }

    /// `share` gets the worker's index.
    pub fn broadcast(&self, share: impl Fn(usize) + Send + Sync) {
        match self {
            Self::Forkpool(pool) => pool.broadcast(|at| share(at.index())),
            Self::RayonCore(pool) => _ = pool.broadcast(|at| share(at.index())),
        }
    }

    pub fn spawn_broadcast(&self, share: impl Fn(usize) + Send + Sync + 'static) {
        match self {
            Self::Forkpool(pool) => pool.spawn_broadcast(move |at| share(at.index())),
            Self::RayonCore(pool) => pool.spawn_broadcast(move |at| share(at.index())),
        }
    }
}

pub struct Pools {
    pub runtime: Runtime,
    fork_join: Vec<AnyPool>,
    cached: ThreadPoolExecutor,
    bounded: ThreadPoolExecutor,
}

impl Pools {
    pub fn of(program: &Program, runtime: Runtime) -> Self {
        let seed = program.seed;
        let name = move |index| format!("seed {seed} worker {index}");
        // The ledger has judged a panic before the handler gets it.
        let forkpool = |plan: &PoolPlan| {
            let mut builder = builder(plan.publishing, plan.workers)
                .stack_size(STACK)
                .caller_joins(plan.caller_joins)
                .thread_name(name)
                .panic_handler(drop);
            if let Some(keep_alive) = plan.keep_alive {
                builder = builder.keep_alive(keep_alive);
            }
            ForkJoin::Pool(builder.build().unwrap())
        };
        let rayon_core = |plan: &PoolPlan| {
            let builder = rayon_core::ThreadPoolBuilder::new()
                .num_threads(plan.workers)
                .stack_size(STACK)
                .thread_name(name)
                .panic_handler(drop);
            builder.build().unwrap()
        };
        let mut fork_join = Vec::<AnyPool>::new();
        for plan in &program.pools {
            fork_join.push(match (plan.group, runtime) {
                (Some(group), _) => fork_join[group.pool.0].group(group),
                (None, Runtime::Forkpool) => AnyPool::Forkpool(forkpool(plan)),
                (None, Runtime::RayonCore) => AnyPool::RayonCore(rayon_core(plan)),
            });
        }
        let executor = || {
            let name = move |index| format!("seed {seed} executor {index}");
            let builder = ThreadPoolExecutor::builder().stack_size(STACK);
            builder.thread_name(name)
        };
        let cached = executor().core_threads(0).max_threads(program.nodes);
        let bounded = executor().core_threads(program.bounded_threads);
        Self {
            runtime,
            fork_join,
            cached: cached.queue(Queue::synchronous()).build().unwrap(),
            bounded: bounded.build().unwrap(),
        }
    }

    pub fn get(&self, pool: Pool) -> &AnyPool {
        &self.fork_join[pool.0]
    }

    pub fn executor(&self, target: Target) -> &dyn Executor {
        match target {
            Target::ForkJoin(pool) => self.get(pool).forkpool().executor(),
            Target::Cached => &self.cached,
            Target::Bounded => &self.bounded,
        }
    }

    fn targets(&self) -> impl Iterator<Item = Target> {
        let pools = match self.runtime {
            Runtime::Forkpool => self.fork_join.len(),
            Runtime::RayonCore => 0,
        };
        let fork_join = (0..pools).map(|index| Target::ForkJoin(Pool(index)));
        fork_join.chain([Target::Cached, Target::Bounded])
    }

    pub fn stats(&self) -> String {
        let line = |target| format!("{target:?}: {:?}", self.executor(target).stats());
        Vec::from_iter(self.targets().map(line)).join("\n")
    }

    pub fn terminate(&self) -> Result<(), String> {
        self.targets()
            .for_each(|pool| self.executor(pool).shutdown());
        let stays = |pool: &Target| !self.executor(*pool).await_termination(PATIENCE);
        match self.targets().find(stays) {
            Some(pool) => Err(format!("{pool:?} does not terminate")),
            None => Ok(()),
        }
    }
}
