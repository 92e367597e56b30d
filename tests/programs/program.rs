//! A program as data: some pools, and a tree of nodes for each thread that calls them.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use forkpool::{Priority, Publishing};

use crate::dialect::Dialect;

pub struct Program {
    pub seed: u64,
    pub dialect: Dialect,
    pub pools: Vec<PoolPlan>,
    pub bounded_threads: usize,
    /// A caller with less stack than a pool's threads hands its calls and loops over.
    pub caller_stack: usize,
    pub callers: Vec<Arc<Node>>,
    /// Every `NodeId` is below this.
    pub nodes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct PoolPlan {
    pub workers: usize,
    pub publishing: Publishing,
    /// Makes the pool elastic.
    pub keep_alive: Option<Duration>,
    pub caller_joins: bool,
    /// Makes it a group of an earlier pool. The fields above then say what comes of that.
    pub group: Option<GroupPlan>,
}

#[derive(Clone, Copy, Debug)]
pub struct GroupPlan {
    pub pool: Pool,
    pub priority: Priority,
    pub max_workers: Option<usize>,
}

/// Nodes are numbered in preorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub struct NodeId(pub usize);

/// An index into `Program::pools`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool(pub usize);

/// Whatever takes tasks with handles.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    ForkJoin(Pool),
    /// An executor that starts a thread for each task that finds none idle.
    Cached,
    /// An executor with `Program::bounded_threads` threads.
    Bounded,
}

#[derive(Clone, Copy, Debug)]
pub enum Order {
    Lifo,
    Fifo,
}

/// Where a scope's body runs.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    InPool,
    InPlace,
}

/// A mutex of the whole program, and how a node takes it.
#[derive(Clone, Copy, Debug)]
pub enum Lock {
    /// For the jobs of a pool with one worker, which must always find it free.
    Worker(Pool),
    /// For any job. The holder waits only in `isolate`, or only in loops.
    Jobs,
    /// For the own closures of submitted tasks. The holder waits in any way.
    Tasks,
    /// The same mutex, waited for inside `blocking`.
    TasksInBlocking,
}

/// How a loop's batches are sized.
#[derive(Clone, Copy, Debug)]
pub enum Batches {
    /// A loop whose call site has been quick runs on its caller alone.
    ByTime,
    OfOneItem,
}

/// How a batch of handles is waited for.
#[derive(Clone, Copy, Debug)]
pub enum Collect {
    Join,
    InvokeAll,
    Completions,
}

/// What a token is when its node starts. A live one is for `Op::Cancel` to cancel.
#[derive(Clone, Copy, Debug)]
pub enum Token {
    Fresh,
    /// Of the token around it, if there is one.
    Child,
    Cancelled,
    TimedOut,
}

pub struct Node {
    pub id: NodeId,
    /// The last of the nodes that descend from this one, or else `id`.
    pub last: NodeId,
    /// The pool whose worker runs the node, if that is certain.
    pub pool: Option<Pool>,
    pub op: Op,
}

/// Each child runs exactly once, even if another panics, unless a cancelled scope drops it.
pub enum Op {
    Nothing,
    /// Leaves the others time to steal, or to fall asleep.
    Nap(Duration),
    Panic,
    Yield,
    /// Cancels the innermost token, if there is one.
    Cancel,
    Token(Token, Arc<Node>),
    Sequence(Vec<Arc<Node>>),
    Locked(Lock, Arc<Node>),
    Isolate(Arc<Node>),
    Blocking(Arc<Node>),
    Install(Pool, Arc<Node>),
    Join(Pool, [Arc<Node>; 2]),
    Scope(Scope),
    /// A parallel loop with a node for each item.
    Loop(Batches, Vec<Arc<Node>>),
    Spawn(Pool, Order, Arc<Node>),
    /// Spawns the node, and blocks until it has run.
    SpawnAndBlock(Pool, Arc<Node>),
    /// A node for each worker, by index.
    Broadcast(Pool, Vec<Arc<Node>>),
    SpawnBroadcast(Pool, Vec<Arc<Node>>),
    /// Submits tasks, and waits for them.
    Submit(Target, Collect, Vec<Arc<Node>>),
    /// Submits a task, and leaves its handle for a `JoinTask`.
    Start(Target, Arc<Node>),
    JoinTask(NodeId),
}

pub struct Scope {
    pub pool: Pool,
    pub order: Order,
    pub place: Place,
    pub tasks: Vec<Arc<Node>>,
    /// So many empty tasks come after those, and make the wait long.
    pub padding: usize,
    /// A node for each worker, or none.
    pub broadcast: Vec<Arc<Node>>,
    /// Whether the body cancels the scope, once it has spawned the others.
    pub cancels: bool,
    /// The body runs this once it has spawned the others.
    pub body: Arc<Node>,
}

impl Op {
    pub fn children(&self) -> Vec<&Arc<Node>> {
        match self {
            Self::Nothing
            | Self::Nap(_)
            | Self::Panic
            | Self::Yield
            | Self::Cancel
            | Self::JoinTask(_) => Vec::new(),
            Self::Locked(_, node)
            | Self::Start(_, node)
            | Self::Token(_, node)
            | Self::Isolate(node)
            | Self::Blocking(node)
            | Self::Install(_, node)
            | Self::Spawn(_, _, node)
            | Self::SpawnAndBlock(_, node) => vec![node],
            Self::Sequence(nodes)
            | Self::Loop(_, nodes)
            | Self::Broadcast(_, nodes)
            | Self::SpawnBroadcast(_, nodes)
            | Self::Submit(_, _, nodes) => nodes.iter().collect(),
            Self::Join(_, halves) => halves.iter().collect(),
            Self::Scope(scope) => {
                let spawned = scope.tasks.iter().chain(&scope.broadcast);
                spawned.chain([&scope.body]).collect()
            }
        }
    }

    /// The children that have ended when it returns, and whose panics it passes on.
    pub fn awaited_children(&self) -> Vec<&Arc<Node>> {
        match self {
            Self::Spawn(..)
            | Self::SpawnAndBlock(..)
            | Self::SpawnBroadcast(..)
            | Self::Start(..) => Vec::new(),
            _ => self.children(),
        }
    }

    /// Whether a panic comes out of it, given which nodes have run.
    pub fn panics(&self, has_run: &dyn Fn(NodeId) -> bool) -> bool {
        let panics = |child: &Arc<Node>| has_run(child.id) && child.op.panics(has_run);
        matches!(self, Self::Panic) || self.awaited_children().into_iter().any(panics)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => write!(f, "nothing"),
            Self::Nap(time) => write!(f, "nap {time:?}"),
            Self::Panic => write!(f, "panic"),
            Self::Yield => write!(f, "yield_now"),
            Self::Cancel => write!(f, "cancel the token"),
            Self::Token(token, _) => write!(f, "run under a token, {token:?}"),
            Self::Sequence(_) => write!(f, "sequence"),
            Self::Locked(lock, _) => write!(f, "hold the lock {lock:?}"),
            Self::Isolate(_) => write!(f, "isolate"),
            Self::Blocking(_) => write!(f, "blocking"),
            Self::Install(pool, _) => write!(f, "install on {pool:?}"),
            Self::Join(pool, _) => write!(f, "join on {pool:?}"),
            Self::Scope(scope) => {
                let (tasks, shares) = (scope.tasks.len(), scope.broadcast.len());
                let (pool, order, place) = (scope.pool, scope.order, scope.place);
                write!(f, "scope on {pool:?}, {order:?}, {place:?}: ")?;
                let cancel = if scope.cancels { "cancel, " } else { "" };
                write!(
                    f,
                    "{tasks} tasks, {} empty ones, a broadcast to {shares}, {cancel}the body",
                    scope.padding
                )
            }
            Self::Loop(batches, _) => write!(f, "loop, {batches:?}"),
            Self::Spawn(pool, order, _) => write!(f, "spawn on {pool:?}, {order:?}"),
            Self::SpawnAndBlock(pool, _) => write!(f, "spawn on {pool:?} and block"),
            Self::Broadcast(pool, _) => write!(f, "broadcast on {pool:?}"),
            Self::SpawnBroadcast(pool, _) => write!(f, "spawn_broadcast on {pool:?}"),
            Self::Submit(target, collect, _) => write!(f, "submit to {target:?}, {collect:?}"),
            Self::Start(target, _) => write!(f, "submit to {target:?}, and keep the handle"),
            Self::JoinTask(task) => write!(f, "join the handle of #{}", task.0),
        }
    }
}

impl Program {
    /// The program as an indented tree, with a note after each node.
    pub fn listing(&self, note: &dyn Fn(NodeId) -> &'static str) -> String {
        fn list(
            text: &mut String,
            node: &Node,
            indent: usize,
            note: &dyn Fn(NodeId) -> &'static str,
        ) {
            let Node { id, op, .. } = node;
            writeln!(text, "{:indent$}#{} {op}{}", "", id.0, note(*id)).unwrap();
            for child in op.children() {
                list(text, child, indent + 2, note);
            }
        }
        let mut text = format!(
            "{:?}, callers with {} bytes of stack\nBounded: {} threads\n",
            self.dialect, self.caller_stack, self.bounded_threads
        );
        for (index, plan) in self.pools.iter().enumerate() {
            writeln!(text, "{:?}: {plan:?}", Pool(index)).unwrap();
        }
        for root in &self.callers {
            text.push_str("caller\n");
            list(&mut text, root, 2, note);
        }
        text
    }
}
