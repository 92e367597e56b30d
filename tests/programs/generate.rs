//! Making a program from a seed.
//!
//! These shapes can deadlock on any scheduler that keeps the crate's promises, and are left out:
//!
//! 1. A broadcast needs every worker, and a worker inside `isolate` need not run one from outside its
//!    region. So the regions that wait for broadcasts must all lie inside one another.
//! 2. A submitted task belongs to no region. So one that a region waits for must not wait for a
//!    broadcast. Nor may it wait or yield on a worker, outside an `isolate` of its own, in a program
//!    that has a waited broadcast anywhere: it could start that job, and lie buried under it.
//! 3. Only a task's own closure joins a handle that it did not submit. Any other job could lie on top of that task.
//! 4. All threads of a bounded executor could be waiting for work that waits for that executor. So
//!    either its tasks never wait, or only the callers' own threads wait for them.
//! 5. A thread that blocks runs no broadcast, so it blocks only for a task that never waits.
//!
//! `dialect.rs` has the limits that come with locks.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::dialect::{Dialect, Kind};
use crate::plans::{self, pick};
use crate::pools::STACK;
use crate::program::*;
use crate::site::{Region, Site, Thread};

/// Each of these nodes can call for one spare, so no pool comes near the default cap of 256.
const MAX_INNER_NODES: usize = 80;
const MAX_DEPTH: usize = 9;
/// More than any count of jobs after which outside work gets a turn between jobs.
const LONG_SCOPE: usize = 1100;

/// The two ways to avoid shape 4.
#[derive(Clone, Copy, PartialEq)]
enum BoundedUse {
    TasksNeverWait,
    OnlyCallersWait,
}

/// The two sides of shape 2. The first that a program uses shuts out the other.
#[derive(Clone, Copy, PartialEq)]
enum Hazard {
    WaitedBroadcast,
    OpenWaitUnderRegion,
}

struct Generator {
    random: Rng,
    dialect: Dialect,
    pools: Vec<PoolPlan>,
    /// Each kind, as often as its weight in this program.
    menu: Vec<Kind>,
    bounded_use: BoundedUse,
    hazard: Option<Hazard>,
    /// The innermost region that waits for a broadcast, and those around it.
    broadcasting: Vec<Region>,
    /// How many more inner nodes the current caller may have.
    budget: usize,
    nodes: usize,
    regions: usize,
}

pub fn program(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    let dialect = pick(&mut random, &Dialect::MIX);
    let pools = plans::pools(&mut random, dialect);
    // Each program favours some kinds and lacks others, which finds more than an even mix does.
    let mut menu = Vec::new();
    for (kind, weight) in Kind::WEIGHTS {
        let factor = pick(&mut random, &[0, 1, 1, 3]) * usize::from(dialect.has(kind));
        menu.resize(menu.len() + weight * factor, kind);
    }
    let uses = [BoundedUse::TasksNeverWait, BoundedUse::OnlyCallersWait];
    let (callers, bounded_threads) = (random.usize(1..=4), random.usize(1..=2));
    let caller_stack = pick(&mut random, &[STACK / 2, 2 * STACK, 2 * STACK]);
    let mut generator = Generator {
        bounded_use: pick(&mut random, &uses),
        random,
        dialect,
        pools,
        menu,
        hazard: None,
        broadcasting: Vec::new(),
        budget: 0,
        nodes: 0,
        regions: 0,
    };
    let callers = Vec::from_iter((0..callers).map(|_| {
        generator.budget = generator.random.usize(4..=MAX_INNER_NODES / callers);
        generator.root()
    }));
    Program {
        seed,
        dialect,
        pools: generator.pools,
        bounded_threads,
        caller_stack,
        callers,
        nodes: generator.nodes,
    }
}

impl Generator {
    fn root(&mut self) -> Arc<Node> {
        let site = Site::default();
        match self.dialect {
            Dialect::LoneWorker => self.node(&site.on(Pool(0))),
            dialect if dialect.has_siblings() => self.numbered(&site, |this| this.siblings(&site)),
            _ => self.node(&site),
        }
    }

    fn node(&mut self, site: &Site) -> Arc<Node> {
        let site = Site {
            depth: site.depth + 1,
            ..site.clone()
        };
        self.numbered(&site, |this| {
            this.inner(&site).unwrap_or_else(|| this.leaf())
        })
    }

    fn numbered(&mut self, site: &Site, make: impl FnOnce(&mut Self) -> Op) -> Arc<Node> {
        let id = NodeId(self.nodes);
        self.nodes += 1;
        let op = make(self);
        let (last, pool) = (NodeId(self.nodes - 1), site.pool());
        Arc::new(Node { id, last, pool, op })
    }

    fn nodes(&mut self, count: usize, site: &Site) -> Vec<Arc<Node>> {
        (0..count).map(|_| self.node(site)).collect()
    }

    fn inner(&mut self, site: &Site) -> Option<Op> {
        let deep_enough = site.depth > self.random.usize(2..=MAX_DEPTH + 6).min(MAX_DEPTH);
        if self.budget == 0 || self.menu.is_empty() || deep_enough {
            return None;
        }
        self.budget -= 1;
        (0..8).find_map(|_| {
            let kind = pick(&mut self.random, &self.menu);
            self.make(kind, site)
        })
    }

    fn may_stand(&self, kind: Kind, site: &Site) -> bool {
        self.dialect.has(kind) && site.only.is_none_or(|kinds| kinds.contains(&kind))
    }

    /// Makes a node of one kind, or `None` if none may stand there.
    fn make(&mut self, kind: Kind, site: &Site) -> Option<Op> {
        match kind {
            _ if !self.may_stand(kind, site) => None,
            Kind::Yield => self.allow_wait(site).map(|()| Op::Yield),
            Kind::Sequence => Some(self.sequence(site)),
            Kind::Locked => self.locked(site),
            Kind::Isolate => Some(self.isolate(site)),
            Kind::Token => Some(self.token(site)),
            Kind::Blocking => Some(Op::Blocking(self.node(site))),
            Kind::Install => self.install(site),
            Kind::Join => self.join(site),
            Kind::Scope => self.scope(site),
            Kind::Loop => self.parallel_loop(site),
            Kind::Spawn => Some(self.spawn(site)),
            Kind::SpawnAndBlock => self.spawn_and_block(site),
            Kind::Broadcast => self.broadcast(site),
            Kind::SpawnBroadcast => Some(self.spawn_broadcast(site)),
            Kind::Submit => self.submit(site),
        }
    }

    fn leaf(&mut self) -> Op {
        match self.random.u8(..24) {
            0 => Op::Panic,
            1..10 => Op::Nap(Duration::from_micros(self.random.u64(1..400))),
            10..13 => Op::Cancel,
            _ => Op::Nothing,
        }
    }

    /// So many nodes, of which only `trees` may be more than nothing, so that they do not use up the budget.
    fn padded(&mut self, trees: usize, count: usize, site: &Site) -> Vec<Arc<Node>> {
        let mut nodes = self.nodes(trees.min(count), site);
        nodes.resize_with(count, || self.numbered(site, |_| Op::Nothing));
        self.random.shuffle(&mut nodes);
        nodes
    }

    /// A node for each worker.
    fn shares(&mut self, pool: Pool, site: &Site) -> Vec<Arc<Node>> {
        self.padded(3, self.pools[pool.0].workers, site)
    }

    fn pool(&mut self, site: &Site) -> Pool {
        let stays = site.only.is_some() || self.dialect == Dialect::SelfReliantSiblings;
        match site.pool() {
            Some(own) if stays || self.random.bool() => own,
            _ => Pool(self.random.usize(..self.pools.len())),
        }
    }

    fn order(&mut self) -> Order {
        pick(&mut self.random, &[Order::Lifo, Order::Fifo])
    }

    fn take_hazard(&mut self, hazard: Hazard) -> bool {
        *self.hazard.get_or_insert(hazard) == hazard
    }

    /// Asks to wait on `site`'s thread, which would run other jobs meanwhile as a worker, or in a worker's place.
    fn allow_wait(&mut self, site: &Site) -> Option<()> {
        let works = site.is_on_worker() || self.pools.iter().any(|plan| plan.caller_joins);
        let is_hazard = works && site.regions.is_empty() && site.awaited_by_region;
        let allowed =
            !site.must_not_wait && (!is_hazard || self.take_hazard(Hazard::OpenWaitUnderRegion));
        allowed.then_some(())
    }

    /// Asks to wait for a broadcast.
    fn allow_broadcast(&mut self, site: &Site) -> Option<()> {
        let is_further_in = site.regions.starts_with(&self.broadcasting);
        let allowed = self.may_stand(Kind::Broadcast, site)
            && (is_further_in || self.broadcasting.starts_with(&site.regions))
            && !site.awaited_by_region
            && !site.must_not_wait
            && self.take_hazard(Hazard::WaitedBroadcast);
        if allowed && is_further_in {
            self.broadcasting.clone_from(&site.regions);
        }
        allowed.then_some(())
    }

    fn sequence(&mut self, site: &Site) -> Op {
        let count = self.random.usize(2..=3);
        Op::Sequence(self.nodes(count, site))
    }

    fn locked(&mut self, site: &Site) -> Option<Op> {
        use Kind::*;
        let pool = site.pool().filter(|_| !site.must_not_wait)?;
        let limited = |kinds| Site {
            only: Some(kinds),
            ..site.clone()
        };
        if self.dialect.runs_on_rayon() {
            // These always leave a lone worker a job of its own, newer than any that could want the lock.
            let inside = limited(&[Sequence, Install, Join, Scope]);
            let is_lone = self.pools[pool.0].workers == 1;
            return is_lone.then(|| Op::Locked(Lock::Worker(pool), self.node(&inside)));
        }
        let held = if self.random.bool() {
            self.node(&limited(&[Sequence, Token, Loop]))
        } else {
            let inside = limited(&[Sequence, Token, Loop, Isolate, Install, Join, Scope]);
            self.numbered(site, |this| this.isolate(&inside))
        };
        Some(Op::Locked(Lock::Jobs, held))
    }

    fn isolate(&mut self, site: &Site) -> Op {
        let mut inside = site.clone();
        inside.regions.push(Region(self.regions));
        self.regions += 1;
        Op::Isolate(self.node(&inside))
    }

    fn token(&mut self, site: &Site) -> Op {
        let tokens = [
            Token::Fresh,
            Token::Child,
            Token::Cancelled,
            Token::TimedOut,
        ];
        Op::Token(
            pick(&mut self.random, &tokens),
            self.node(&site.cancellable()),
        )
    }

    fn install(&mut self, site: &Site) -> Option<Op> {
        self.allow_wait(site)?;
        let pool = self.pool(site);
        Some(Op::Install(pool, self.node(&site.on(pool))))
    }

    fn join(&mut self, site: &Site) -> Option<Op> {
        let pool = self.pool(site);
        let inside = site.on(pool);
        self.allow_wait(&inside)?;
        Some(Op::Join(pool, [self.node(&inside), self.node(&inside)]))
    }

    fn scope(&mut self, site: &Site) -> Option<Op> {
        let is_rayon_s = self.dialect.runs_on_rayon();
        let cancels = !is_rayon_s && self.random.u8(..4) == 0;
        let site = &if cancels {
            site.cancellable()
        } else {
            site.clone()
        };
        let pool = self.pool(site);
        let place = match self.pools[pool.0].group {
            Some(_) => Place::InPool,
            None => pick(&mut self.random, &[Place::InPool, Place::InPlace]),
        };
        let body = match place {
            Place::InPool => site.on(pool),
            Place::InPlace => site.clone(),
        };
        self.allow_wait(&body)?;
        let (job, count) = (site.on(pool), self.random.usize(1..=4));
        let broadcasts = self.random.u8(..5) == 0 && self.allow_broadcast(site).is_some();
        let broadcast = broadcasts.then(|| self.shares(pool, &job));
        let is_long = self.random.u8(..if is_rayon_s { 6 } else { 60 }) == 0;
        Some(Op::Scope(Scope {
            pool,
            place,
            order: self.order(),
            cancels,
            broadcast: broadcast.unwrap_or_default(),
            tasks: self.nodes(count, &job),
            padding: if is_long { LONG_SCOPE } else { 0 },
            body: self.node(&body),
        }))
    }

    fn parallel_loop(&mut self, site: &Site) -> Option<Op> {
        let mut inside = site.clone();
        if !site.is_on_worker() {
            inside.thread = Thread::GlobalWorker;
        }
        self.allow_wait(&inside)?;
        let trees = self.random.usize(2..=3);
        let length = pick(&mut self.random, &[trees, 8, 100]);
        let batches = pick(&mut self.random, &[Batches::ByTime, Batches::OfOneItem]);
        Some(Op::Loop(batches, self.padded(trees, length, &inside)))
    }

    fn spawn(&mut self, site: &Site) -> Op {
        let (pool, order) = (self.pool(site), self.order());
        Op::Spawn(pool, order, self.node(&site.detached_on(pool)))
    }

    fn spawn_and_block(&mut self, site: &Site) -> Option<Op> {
        let pool = self.pool(site);
        let task = Site {
            must_not_wait: true,
            ..site.detached_on(pool)
        };
        (!site.must_not_wait).then(|| Op::SpawnAndBlock(pool, self.node(&task)))
    }

    fn broadcast(&mut self, site: &Site) -> Option<Op> {
        self.allow_broadcast(site)?;
        let pool = self.pool(site);
        Some(Op::Broadcast(pool, self.shares(pool, &site.on(pool))))
    }

    fn spawn_broadcast(&mut self, site: &Site) -> Op {
        let pool = self.pool(site);
        Op::SpawnBroadcast(pool, self.shares(pool, &site.detached_on(pool)))
    }

    fn submit(&mut self, site: &Site) -> Option<Op> {
        self.allow_wait(site)?;
        let tasks_never_wait = self.bounded_use == BoundedUse::TasksNeverWait;
        let target = match self.random.u8(..5) {
            0 if tasks_never_wait || site.thread == Thread::Caller => Target::Bounded,
            0 | 1 => Target::Cached,
            _ => Target::ForkJoin(self.pool(site)),
        };
        let task = Site {
            awaited_by_region: site.awaited_by_region || !site.regions.is_empty(),
            must_not_wait: tasks_never_wait && matches!(target, Target::Bounded),
            ..site.task_on(target)
        };
        let ways: &[Collect] = match site.may_be_cancelled {
            // `invoke_all` would cancel its tasks.
            true => &[Collect::Join, Collect::Completions],
            false => &[Collect::Join, Collect::Completions, Collect::InvokeAll],
        };
        let (collect, count) = (pick(&mut self.random, ways), self.random.usize(1..=3));
        Some(Op::Submit(target, collect, self.nodes(count, &task)))
    }

    /// A caller that submits tasks one after another, and at last joins those that no later task has joined.
    fn siblings(&mut self, site: &Site) -> Op {
        let (mut steps, mut unjoined) = (Vec::new(), Vec::new());
        for _ in 0..self.random.usize(2..=6) {
            let target = match self.random.u8(..6) {
                0 if self.dialect == Dialect::Siblings => Target::Cached,
                0..3 => Target::ForkJoin(Pool(0)),
                _ => Target::ForkJoin(self.pool(site)),
            };
            steps.push(self.numbered(site, |this| {
                let inside = site.task_on(target);
                let task = this.numbered(&inside, |this| this.sibling(&inside, &mut unjoined));
                unjoined.push(task.id);
                Op::Start(target, task)
            }));
            steps.push(match self.random.u8(..4) {
                0 => self.node(site),
                _ => self.numbered(site, Self::leaf),
            });
        }
        steps.extend(
            unjoined
                .into_iter()
                .map(|task| self.numbered(site, |_| Op::JoinTask(task))),
        );
        Op::Sequence(steps)
    }

    /// A task's own closure, which may take handles out of `unjoined`.
    fn sibling(&mut self, site: &Site, unjoined: &mut Vec<NodeId>) -> Op {
        let lock = match self.dialect {
            Dialect::SelfReliantSiblings => Lock::Tasks,
            _ => Lock::TasksInBlocking,
        };
        let steps = (0..self.random.usize(1..=3)).map(|_| match self.random.u8(..3) {
            0 if !unjoined.is_empty() => {
                let earlier = unjoined.swap_remove(self.random.usize(..unjoined.len()));
                self.numbered(site, |_| Op::JoinTask(earlier))
            }
            1 => self.numbered(site, |this| Op::Locked(lock, this.node(site))),
            _ => self.node(site),
        });
        Op::Sequence(steps.collect())
    }
}
