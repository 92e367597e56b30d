//! Running a program's nodes on real pools.

use std::convert::identity;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use forkpool::{CancelToken, Completions, Executor, TaskError, TaskHandle, parallel};

use crate::cancel::{Causes, Request};
use crate::check::{Ledger, Planned, resume};
use crate::common::ForkJoin;
use crate::dialect::Dialect;
use crate::nesting::{Lineage, Role};
use crate::pools::{AnyPool, Pools, Runtime};
use crate::program::*;
use crate::shared::Shared;

/// Runs nodes of one lineage.
#[derive(Clone)]
pub struct Runner {
    dialect: Dialect,
    pools: Arc<Pools>,
    ledger: Arc<Ledger>,
    shared: Arc<Shared>,
    lineage: Lineage,
    causes: Causes,
}

/// Goes with the closure of a scope's task, and reports the nodes that it has not run when it is dropped.
struct Dropped<'a> {
    ledger: &'a Ledger,
    nodes: &'a [Arc<Node>],
    request: &'a Request,
}

impl Dropped<'_> {
    /// A method, so that a closure captures the whole value.
    fn nodes(&self) -> &[Arc<Node>] {
        self.nodes
    }
}

impl Drop for Dropped<'_> {
    fn drop(&mut self) {
        for node in self
            .nodes
            .iter()
            .filter(|node| !self.ledger.has_started(node.id))
        {
            self.ledger.record_drop(node, self.request.has_begun());
        }
    }
}

impl Runner {
    pub fn new(program: &Program, pools: &Arc<Pools>, ledger: &Arc<Ledger>) -> Self {
        Self {
            dialect: program.dialect,
            pools: Arc::clone(pools),
            ledger: Arc::clone(ledger),
            shared: Arc::new(Shared::new(program)),
            lineage: Lineage::default(),
            causes: Causes::default(),
        }
    }

    fn pool(&self, pool: Pool) -> &AnyPool {
        self.pools.get(pool)
    }

    fn with(&self, lineage: Lineage) -> Self {
        Self {
            lineage,
            ..self.clone()
        }
    }

    fn under(&self, causes: Causes) -> Self {
        Self {
            causes,
            ..self.clone()
        }
    }

    /// For a task that is outside every region, token and scope.
    fn outside(&self) -> Self {
        self.with(Lineage::default()).under(Causes::default())
    }

    /// A task that runs `node` outside every region.
    pub fn detached(&self, node: &Arc<Node>) -> impl FnOnce() + Send + use<> {
        let (runner, node) = (self.outside(), Arc::clone(node));
        move || runner.run(&node)
    }

    fn run(&self, node: &Node) {
        self.run_as(Role::Job, node);
    }

    fn run_as(&self, role: Role, node: &Node) {
        let body = || {
            // forkpool's own calls may start spares, whose indices are out of range.
            let pool = node.pool.filter(|_| self.dialect.runs_on_rayon());
            let index = |pool| self.pool(pool).current_thread_index();
            let _index = pool.map(|pool| self.shared.use_index(pool, index(pool)));
            self.causes.check();
            self.perform(node);
            self.causes.check();
        };
        self.ledger.record(node, role, &self.lineage, body);
    }

    fn perform(&self, node: &Node) {
        match &node.op {
            Op::Nothing => {}
            Op::Nap(time) => thread::sleep(*time),
            Op::Panic => resume_unwind(Box::new(Planned)),
            Op::Yield if self.pools.runtime == Runtime::RayonCore => _ = rayon_core::yield_now(),
            Op::Yield => _ = forkpool::yield_now(),
            Op::Cancel => self.causes.cancel_innermost_token(),
            Op::Token(token, inner) => self.token(*token, inner),
            Op::Sequence(steps) => {
                let step = |step: &Arc<Node>| catch_unwind(AssertUnwindSafe(|| self.run(step)));
                let outcomes = Vec::from_iter(steps.iter().map(step));
                outcomes.into_iter().for_each(resume);
            }
            Op::Locked(lock, inner) => {
                let _held = self.shared.lock(*lock);
                self.run(inner);
            }
            Op::Isolate(inner) => {
                forkpool::isolate(|| self.with(self.lineage.inside(node.id)).run(inner));
            }
            Op::Blocking(inner) => forkpool::blocking(|| self.run(inner)),
            Op::Install(pool, inner) => self.pool(*pool).install(|| self.run(inner)),
            Op::Join(pool, [a, b]) => self.pool(*pool).join(|| self.run(a), || self.run(b)),
            Op::Scope(scope) => {
                let request = Arc::default();
                let tasks = self.under(self.causes.in_scope(&request));
                self.scope(scope, &tasks, &request);
            }
            Op::Loop(batches, items) => self.parallel_loop(*batches, items),
            Op::Spawn(pool, order, task) => self.pool(*pool).spawn(*order, self.detached(task)),
            Op::SpawnAndBlock(pool, task) => {
                let (task, (alive, ended)) = (self.detached(task), mpsc::channel::<()>());
                self.pool(*pool).spawn(Order::Lifo, move || {
                    let _alive = alive;
                    task();
                });
                _ = forkpool::blocking(|| ended.recv());
            }
            Op::Broadcast(pool, shares) => {
                self.pool(*pool)
                    .broadcast(|index| self.share(shares, index));
            }
            Op::SpawnBroadcast(pool, shares) => {
                let (runner, shares) = (self.outside(), shares.clone());
                let share = move |index| runner.share(&shares, index);
                self.pool(*pool).spawn_broadcast(share);
            }
            Op::Submit(target, collect, tasks) => self.submit(node.id, *target, *collect, tasks),
            Op::Start(target, task) => {
                let (runner, node) = (self.outside(), Arc::clone(task));
                let run = move || runner.run_as(Role::Task, &node);
                let handle = self.pools.executor(*target).submit(run).unwrap();
                self.shared.keep_handle(task.id, handle);
            }
            Op::JoinTask(task) => {
                let outcome = self.shared.take_handle(*task).join();
                assert!(matches!(outcome, Ok(()) | Err(TaskError::Panicked(_))));
                assert!(self.ledger.has_ended(*task), "the task has not ended");
            }
        }
    }

    /// A panic would have the loop skip items, so it is passed on afterwards.
    fn parallel_loop(&self, batches: Batches, items: &[Arc<Node>]) {
        let run = |item: &Arc<Node>| catch_unwind(AssertUnwindSafe(|| self.run(item)));
        let outcomes = match batches {
            Batches::ByTime => parallel::map(items, run),
            Batches::OfOneItem => parallel::map(parallel::max_batch(items, 1), run),
        };
        outcomes.into_iter().for_each(resume);
    }

    fn share(&self, shares: &[Arc<Node>], index: usize) {
        self.run_as(Role::Broadcast, &shares[index]);
    }

    fn token(&self, plan: Token, inner: &Node) {
        let (mut token, request) = (CancelToken::new(), Arc::<Request>::default());
        match plan {
            Token::Fresh => {}
            Token::Child => token = self.causes.token().map_or(token, CancelToken::child),
            Token::Cancelled => request.make(|| token.cancel()),
            Token::TimedOut => request.make(|| token = token.child().with_timeout(Duration::ZERO)),
        }
        token.run(|| self.under(self.causes.under(&token, &request)).run(inner));
    }

    fn scope<'a>(&'a self, plan: &'a Scope, tasks: &'a Self, request: &'a Request) {
        let ledger = &*self.ledger;
        let dropped = |nodes| Dropped {
            ledger,
            nodes,
            request,
        };
        macro_rules! body {
            ($face:ty, $spawn:ident, $cancel:expr, $shares:expr) => {
                |scope: &$face| {
                    for task in plan.tasks.chunks(1).map(dropped) {
                        scope.$spawn(move |_| tasks.run(&task.nodes()[0]));
                    }
                    (0..plan.padding).for_each(|_| scope.$spawn(|_| ()));
                    if !plan.broadcast.is_empty() {
                        let shares = $shares(dropped(&plan.broadcast));
                        scope.spawn_broadcast(move |_, at| tasks.share(shares.nodes(), at.index()));
                    }
                    if plan.cancels {
                        request.make(|| $cancel(scope));
                        scope.$spawn(|_| panic!("a task that came after the cancellation ran"));
                    }
                    self.run(&plan.body);
                }
            };
        }
        macro_rules! on_pool {
            ($pool:ident, $lifo:expr, $fifo:expr) => {
                match (plan.order, plan.place) {
                    (Order::Lifo, Place::InPool) => $pool.scope($lifo),
                    (Order::Lifo, Place::InPlace) => $pool.in_place_scope($lifo),
                    (Order::Fifo, Place::InPool) => $pool.scope_fifo($fifo),
                    (Order::Fifo, Place::InPlace) => $pool.in_place_scope_fifo($fifo),
                }
            };
        }
        let lifo = body!(
            forkpool::Scope<'a>,
            spawn,
            forkpool::Scope::cancel,
            identity
        );
        let fifo = body!(
            forkpool::ScopeFifo<'a>,
            spawn_fifo,
            forkpool::ScopeFifo::cancel,
            identity
        );
        match self.pool(plan.pool) {
            AnyPool::Forkpool(ForkJoin::Pool(pool)) => on_pool!(pool, lifo, fifo),
            AnyPool::Forkpool(ForkJoin::Group(group)) => match plan.order {
                Order::Lifo => group.scope(lifo),
                Order::Fifo => group.install(|| forkpool::scope_fifo(fifo)),
            },
            // rayon-core may drop a broadcast's closure after the scope has returned, when its borrows are gone.
            AnyPool::RayonCore(pool) => on_pool!(
                pool,
                body!(
                    rayon_core::Scope<'a>,
                    spawn,
                    cannot_cancel,
                    ManuallyDrop::new
                ),
                body!(
                    rayon_core::ScopeFifo<'a>,
                    spawn_fifo,
                    cannot_cancel,
                    ManuallyDrop::new
                )
            ),
        }
    }

    fn submit(&self, submitter: NodeId, target: Target, collect: Collect, nodes: &[Arc<Node>]) {
        let executor = self.pools.executor(target);
        let tasks = nodes.iter().cloned().map(|node| {
            let runner = self.under(Causes::default());
            move || {
                let lineage = runner.lineage.for_task_of(submitter);
                runner.with(lineage).run_as(Role::Task, &node);
            }
        });
        let outcomes: Vec<_> = match collect {
            Collect::Join => {
                let handles = Vec::from_iter(tasks.map(|task| executor.submit(task).unwrap()));
                handles.into_iter().rev().map(TaskHandle::join).collect()
            }
            Collect::InvokeAll => executor.invoke_all(tasks).unwrap(),
            Collect::Completions => {
                let mut set = Completions::new();
                tasks.for_each(|task| _ = set.submit(executor, task).unwrap());
                set.map(|(_, outcome)| outcome).collect()
            }
        };
        for outcome in outcomes {
            match outcome {
                Err(TaskError::Panicked(panic)) => resume_unwind(panic.into_payload()),
                other => other.unwrap(),
            }
        }
    }
}

fn cannot_cancel<S>(_: &S) {
    panic!("rayon-core has no such call");
}
