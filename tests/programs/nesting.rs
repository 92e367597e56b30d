//! Which nodes may start on top of which, on one thread's stack.

use std::cell::Cell;

use crate::program::{Node, NodeId, Op, Place};

/// What a node is to the scheduler.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A plain call, a forked half, a scoped task, a loop's item or a `spawn`.
    Job,
    Task,
    Broadcast,
}

/// The `isolate` nodes that a node descends from, outermost first.
#[derive(Clone, Default)]
pub struct Lineage(Vec<NodeId>);

impl Lineage {
    pub fn inside(&self, region: NodeId) -> Self {
        Self([&self.0[..], &[region]].concat())
    }

    /// For a task of the node `submitter`: the task stays in these regions only if its joiner runs it.
    pub fn for_task_of(&self, submitter: NodeId) -> Self {
        match Layer::top() {
            Some(top) if top.node == submitter => self.clone(),
            _ => Self::default(),
        }
    }
}

/// What a node does while others start on top of it.
#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Yields,
    Loops,
    JoinsOwnTasks,
    JoinsTask(NodeId),
    Other,
}

/// A node on a thread's stack.
#[derive(Clone, Copy)]
pub struct Layer {
    pub node: NodeId,
    last: NodeId,
    activity: Activity,
    region: Option<NodeId>,
}

thread_local!(static TOP: Cell<Option<Layer>> = const { Cell::new(None) });

/// Whether a `join` or a scope below `node` may be handed to another thread. That can be a loop's waiting caller,
/// which then waits as those calls do anywhere, with no layer to show it.
fn may_hand_over_a_wait(node: &Node) -> bool {
    let is_handed_over = match &node.op {
        Op::Join(pool, _) => node.pool != Some(*pool),
        Op::Scope(scope) => matches!(scope.place, Place::InPool) && node.pool != Some(scope.pool),
        _ => false,
    };
    is_handed_over || (node.op.children().into_iter()).any(|child| may_hand_over_a_wait(child))
}

impl Layer {
    pub fn of(node: &Node, lineage: &Lineage) -> Self {
        Self {
            node: node.id,
            last: node.last,
            activity: match node.op {
                Op::Yield => Activity::Yields,
                Op::Loop(..) if !may_hand_over_a_wait(node) => Activity::Loops,
                Op::Submit(..) => Activity::JoinsOwnTasks,
                Op::JoinTask(task) => Activity::JoinsTask(task),
                _ => Activity::Other,
            },
            region: lineage.0.last().copied(),
        }
    }

    pub fn top() -> Option<Self> {
        TOP.get()
    }

    /// Makes this the top layer while `f` runs, which must not unwind.
    pub fn during<R>(self, f: impl FnOnce() -> R) -> R {
        let below = TOP.replace(Some(self));
        let result = f();
        TOP.set(below);
        result
    }

    /// Says which rule `node` breaks by starting on top of this layer.
    pub fn forbids(self, node: NodeId, role: Role, lineage: &Lineage) -> Option<String> {
        if let Some(region) = self.region.filter(|region| !lineage.0.contains(region)) {
            return Some(format!("started inside the isolate #{}", region.0));
        }
        let descends = (self.node..=self.last).contains(&node);
        let is_allowed = match (self.activity, role) {
            (Activity::Yields, _) | (_, Role::Broadcast) => true,
            (Activity::Loops, Role::Job) | (Activity::JoinsOwnTasks, Role::Task) => descends,
            (Activity::JoinsTask(task), Role::Task) => task == node,
            (Activity::Other, Role::Job) => true,
            _ => false,
        };
        (!is_allowed).then(|| format!("started inside the wait of #{}", self.node.0))
    }
}
