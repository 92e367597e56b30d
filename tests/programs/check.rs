//! Recording what a running program does, and judging it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};

use crate::common::{PATIENCE, payload_text};
use crate::dialect::Dialect;
use crate::nesting::{Layer, Lineage, Role};
use crate::program::{Node, NodeId, Program};

/// The payload of the panics that a program raises on purpose.
pub struct Planned;

/// A node's start, and the node on top of which it started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Start {
    pub node: NodeId,
    pub below: Option<NodeId>,
}

#[derive(Default)]
struct Runs {
    started: AtomicUsize,
    ended: AtomicUsize,
}

/// The record of one run of a program. Its counts are relaxed, so that they hide no missing fence.
pub struct Ledger {
    runs: Vec<Runs>,
    unfinished: AtomicUsize,
    all_ended: mpsc::Sender<()>,
    end: Mutex<mpsc::Receiver<()>>,
    faults: Mutex<Vec<String>>,
    /// Kept only where one thread runs every node, since the lock would hide a missing fence.
    trace: Option<Mutex<Vec<Start>>>,
}

impl Ledger {
    pub fn new(program: &Program) -> Self {
        let nodes = program.nodes;
        let (all_ended, end) = mpsc::channel();
        Self {
            runs: (0..nodes).map(|_| Runs::default()).collect(),
            unfinished: AtomicUsize::new(nodes),
            all_ended,
            end: Mutex::new(end),
            faults: Mutex::default(),
            trace: (program.dialect == Dialect::LoneWorker).then(Mutex::default),
        }
    }

    fn fault(&self, node: NodeId, what: &str) {
        let text = format!("#{} {what}", node.0);
        self.faults.lock().unwrap().push(text);
    }

    /// Calls `body` as the run of `node`.
    pub fn record(&self, node: &Node, role: Role, lineage: &Lineage, body: impl FnOnce()) {
        let (id, runs) = (node.id, &self.runs[node.id.0]);
        if runs.started.fetch_add(1, Relaxed) > 0 {
            self.fault(id, "ran again");
        }
        let below = Layer::top();
        if let Some(breach) = below.and_then(|below| below.forbids(id, role, lineage)) {
            self.fault(id, &breach);
        }
        if let Some(trace) = &self.trace {
            let below = below.map(|below| below.node);
            trace.lock().unwrap().push(Start { node: id, below });
        }

        let layer = Layer::of(node, lineage);
        let outcome = layer.during(|| catch_unwind(AssertUnwindSafe(body)));

        match (&outcome, node.op.panics(&|node| self.has_started(node))) {
            (Err(payload), _) if !payload.is::<Planned>() => {
                self.fault(id, &format!("panicked: {}", payload_text(&**payload)));
            }
            (Err(_), false) => self.fault(id, "passed on a panic that is not its own"),
            (Ok(()), true) => self.fault(id, "lost a panic"),
            _ => {}
        }
        let awaited = node.op.awaited_children();
        if let Some(child) = awaited.iter().find(|child| !self.has_ended(child.id)) {
            self.fault(id, &format!("returned before #{} had ended", child.id.0));
        }
        self.end(id);
        resume(outcome);
    }

    /// Notes that `node` will not run, and so nor will anything in it.
    pub fn record_drop(&self, node: &Node, is_cancelled: bool) {
        if !is_cancelled {
            self.fault(node.id, "was dropped, though its scope is not cancelled");
        }
        (node.op.children().iter()).for_each(|child| self.record_drop(child, true));
        self.end(node.id);
    }

    fn end(&self, node: NodeId) {
        if self.runs[node.0].ended.fetch_add(1, Relaxed) > 0 {
            self.fault(node, "ended again");
        } else if self.unfinished.fetch_sub(1, Relaxed) == 1 {
            self.all_ended.send(()).unwrap();
        }
    }

    pub fn has_started(&self, node: NodeId) -> bool {
        self.runs[node.0].started.load(Relaxed) > 0
    }

    pub fn has_ended(&self, node: NodeId) -> bool {
        self.runs[node.0].ended.load(Relaxed) > 0
    }

    /// Waits for every node to end.
    pub fn await_end(&self) -> Result<(), String> {
        let ended = self.end.lock().unwrap().recv_timeout(PATIENCE);
        self.verdict()?;
        ended.map_err(|_| format!("it hangs, with no end after {PATIENCE:?}"))
    }

    pub fn verdict(&self) -> Result<(), String> {
        match &self.faults.lock().unwrap()[..] {
            [] => Ok(()),
            faults => Err(faults.join("; ")),
        }
    }

    pub fn trace(&self) -> Vec<Start> {
        let starts = |trace: &Mutex<Vec<Start>>| trace.lock().unwrap().clone();
        self.trace.as_ref().map(starts).unwrap_or_default()
    }

    /// How far `node` has got, for a listing.
    pub fn note(&self, node: NodeId) -> &'static str {
        if self.has_ended(node) {
            ""
        } else if self.has_started(node) {
            "  <- RUNNING"
        } else {
            "  <- not started"
        }
    }
}

pub fn resume(outcome: Result<(), Box<dyn Any + Send>>) {
    outcome.unwrap_or_else(|payload| resume_unwind(payload));
}
