//! Seeded random trees of every kind of fork. Each closure runs once, each value is dropped once,
//! each panic arrives where it should, and no isolated wait runs unrelated work.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use forkpool::{Executor, Scope, ScopeFifo, ThreadPool, ThreadPoolBuilder};

use crate::common::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fork {
    Join,
    Scope,
    ScopeFifo,
    InPlaceScope,
    /// Into the nearest scope, which may be outside the current region. With none, as `Spawn`.
    SpawnScoped,
    Spawn,
    SpawnFifo,
    Isolate,
    Blocking,
    Yield,
    InstallHome,
    InstallAway,
}

const BASIC: &[Fork] = &[
    Fork::Join,
    Fork::Join,
    Fork::Scope,
    Fork::SpawnScoped,
    Fork::Spawn,
];
const ALL: &[Fork] = {
    use Fork::*;
    &[
        Join,
        Join,
        Scope,
        ScopeFifo,
        SpawnScoped,
        Spawn,
        SpawnFifo,
        Isolate,
        Isolate,
        Blocking,
        Yield,
        InstallHome,
        InPlaceScope,
        InstallAway,
    ]
};

/// Forks its children, if it has any, and then panics or returns a token.
struct Node {
    fork: Fork,
    children: Option<[Arc<Node>; 2]>,
    panics: bool,
    runs: AtomicUsize,
}

/// What a sequential reading of a tree predicts.
#[derive(Default)]
struct Forecast {
    unwinds: bool,
    fails_its_scope: bool,
    unhandled: u64,
}

impl Node {
    fn grow(rng: &mut Rng, depth: u32, forks: &[Fork], panic_rate: f32) -> Arc<Self> {
        let forks_again = depth > 0 && rng.u8(..8) > 0;
        Arc::new(Self {
            fork: forks[rng.usize(..forks.len())],
            children: forks_again
                .then(|| [(); 2].map(|()| Self::grow(rng, depth - 1, forks, panic_rate))),
            panics: rng.f32() < panic_rate,
            runs: AtomicUsize::new(0),
        })
    }

    fn forecast(&self, in_scope: bool) -> Forecast {
        let mut sum = Forecast {
            unwinds: self.panics,
            ..Forecast::default()
        };
        for child in self.children.iter().flatten() {
            let part;
            match self.fork {
                Fork::Scope | Fork::ScopeFifo | Fork::InPlaceScope => {
                    part = child.forecast(true);
                    sum.unwinds |= part.unwinds || part.fails_its_scope;
                }
                Fork::SpawnScoped if in_scope => {
                    part = child.forecast(true);
                    sum.fails_its_scope |= part.unwinds || part.fails_its_scope;
                }
                Fork::SpawnScoped | Fork::Spawn | Fork::SpawnFifo => {
                    part = child.forecast(false);
                    sum.unhandled += u64::from(part.unwinds);
                }
                _ => {
                    part = child.forecast(in_scope);
                    sum.unwinds |= part.unwinds;
                    sum.fails_its_scope |= part.fails_its_scope;
                }
            }
            sum.unhandled += part.unhandled;
        }
        sum
    }

    fn all_ran_once(&self) -> bool {
        let mut children = self.children.iter().flatten();
        self.runs.load(SeqCst) == 1 && children.all(|child| child.all_ran_once())
    }
}

struct World {
    home: ThreadPool,
    away: ThreadPool,
    drops: DropCounter,
    intrusions: AtomicUsize,
}

/// An isolated region, named by the address of the node that opened it.
type Region = usize;

thread_local!(static CONFINED_TO: Cell<Option<Region>> = const { Cell::new(None) });

#[derive(Clone, Copy)]
enum Nearest<'a> {
    None,
    Lifo(&'a Scope<'static>, Option<Region>),
    Fifo(&'a ScopeFifo<'static>, Option<Region>),
}

/// What a node's closure owns.
struct Visit {
    node: Arc<Node>,
    world: Arc<World>,
    /// The regions that it descends from.
    lineage: Vec<Region>,
    token: Token,
}

impl Visit {
    fn run(self, scope: Nearest<'_>, region: Option<Region>) -> Token {
        let outer = CONFINED_TO.replace(region);
        if outer.is_some_and(|outer| !self.lineage.contains(&outer)) {
            self.world.intrusions.fetch_add(1, SeqCst);
        }
        self.node.runs.fetch_add(1, SeqCst);
        let forked = catch_unwind(AssertUnwindSafe(|| match &self.node.children {
            Some(children) => self.fork(
                children.each_ref().map(|child| self.visit(child)),
                scope,
                region,
            ),
            None => std::thread::yield_now(),
        }));
        CONFINED_TO.set(outer);
        forked.unwrap_or_else(|payload| resume_unwind(payload));
        if self.node.panics {
            resume_unwind(Box::new(self.world.drops.token()));
        }
        self.token
    }

    fn visit(&self, child: &Arc<Node>) -> Self {
        Self {
            node: Arc::clone(child),
            world: Arc::clone(&self.world),
            lineage: self.lineage.clone(),
            token: self.world.drops.token(),
        }
    }

    fn fork(&self, mut children: [Self; 2], scope: Nearest<'_>, region: Option<Region>) {
        let join = |[a, b]: [Self; 2], region| {
            forkpool::join(|| a.run(scope, region), || b.run(scope, region));
        };
        match self.node.fork {
            Fork::Join => join(children, region),
            Fork::Scope => {
                forkpool::scope(|scope| Self::spawn(children, Nearest::Lifo(scope, region)))
            }
            Fork::ScopeFifo => {
                forkpool::scope_fifo(|scope| Self::spawn(children, Nearest::Fifo(scope, region)))
            }
            Fork::InPlaceScope => (self.world.away)
                .in_place_scope(|scope| Self::spawn(children, Nearest::Lifo(scope, region))),
            Fork::SpawnScoped => Self::spawn(children, scope),
            Fork::Spawn => Self::spawn(children, Nearest::None),
            Fork::SpawnFifo => {
                for child in children {
                    forkpool::spawn_fifo(|| drop(child.run(Nearest::None, None)));
                }
            }
            Fork::Isolate => {
                let inner = Arc::as_ptr(&self.node).addr();
                children
                    .iter_mut()
                    .for_each(|child| child.lineage.push(inner));
                CONFINED_TO.set(Some(inner));
                forkpool::isolate(|| join(children, Some(inner)));
            }
            Fork::Blocking => forkpool::blocking(|| join(children, region)),
            Fork::Yield => {
                forkpool::yield_now();
                join(children, region);
                forkpool::yield_local();
            }
            Fork::InstallHome => self.world.home.install(|| join(children, region)),
            Fork::InstallAway => self.world.away.install(|| join(children, region)),
        }
    }

    fn spawn(children: [Self; 2], scope: Nearest<'_>) {
        for child in children {
            match scope {
                Nearest::None => forkpool::spawn(|| drop(child.run(Nearest::None, None))),
                Nearest::Lifo(scope, region) => {
                    scope.spawn(move |scope| drop(child.run(Nearest::Lifo(scope, region), region)))
                }
                Nearest::Fifo(scope, region) => scope
                    .spawn_fifo(move |scope| drop(child.run(Nearest::Fifo(scope, region), region))),
            }
        }
    }
}

fn check_tree(world: &Arc<World>, node: Arc<Node>, seed: u64) {
    let unhandled = || world.home.stats().panicked + world.away.stats().panicked;
    let forecast = node.forecast(false);
    let expected = unhandled() + forecast.unhandled;
    let root = Visit {
        node: Arc::clone(&node),
        world: Arc::clone(world),
        lineage: Vec::new(),
        token: world.drops.token(),
    };
    let run = || world.home.install(|| root.run(Nearest::None, None));
    let unwound = catch_unwind(AssertUnwindSafe(run)).is_err();
    assert_eq!(unwound, forecast.unwinds, "seed {seed}");
    wait_until(&format!("all values of seed {seed} are dropped"), || {
        world.drops.live() == 0
    });
    assert!(node.all_ran_once(), "seed {seed}");
    assert_eq!(unhandled(), expected, "seed {seed}");
    assert_eq!(world.intrusions.load(SeqCst), 0, "seed {seed}");
}

fn check_trees(
    forks: &'static [Fork],
    panic_rate: f32,
    tune: fn(ThreadPoolBuilder) -> ThreadPoolBuilder,
) {
    in_both_modes(move |mode| {
        for workers in WORKER_COUNTS {
            println!("workers: {workers}");
            let build = |size| {
                tune(builder(mode, size))
                    .panic_handler(drop)
                    .build()
                    .unwrap()
            };
            let world = Arc::new(World {
                home: build(workers),
                away: build(workers.min(2)),
                drops: DropCounter::new(),
                intrusions: AtomicUsize::new(0),
            });
            for seed in (0..12).map(|round| 1000 * workers as u64 + round) {
                let node = Node::grow(&mut Rng::with_seed(seed), 7, forks, panic_rate);
                check_tree(&world, node, seed);
            }
            terminate(&world.home);
            terminate(&world.away);
        }
    });
}

#[test]
fn joins_scopes_and_spawns() {
    check_trees(BASIC, 0.0, |builder| builder);
}

#[test]
fn joins_scopes_and_spawns_that_panic() {
    check_trees(BASIC, 0.05, |builder| builder);
}

#[test]
fn every_kind_of_fork() {
    check_trees(ALL, 0.0, |builder| builder);
}

#[test]
fn every_kind_of_fork_with_panics() {
    check_trees(ALL, 0.05, |builder| builder);
}

/// Isolated calls between two pools need a spare, so these stay in one.
#[test]
fn forks_within_one_pool_that_runs_out_of_spares() {
    let within_one_pool = ALL.strip_suffix(&[Fork::InPlaceScope, Fork::InstallAway]);
    check_trees(within_one_pool.unwrap(), 0.05, |builder| {
        builder.max_spare_threads(2)
    });
}

#[test]
fn every_kind_of_fork_while_threads_come_and_go() {
    check_trees(ALL, 0.02, |builder| {
        builder
            .keep_alive(Duration::ZERO)
            .spawn_order(forkpool::SpawnOrder::Fifo)
    });
}
