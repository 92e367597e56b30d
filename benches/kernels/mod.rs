//! Recursive workloads, each written once and compiled for every runtime.

mod runtime;

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

pub use runtime::{Chili, Forkpool, Rayon, Runtime, Sequential};

/// A workload made of `join`s.
pub trait Kernel: Send {
    /// Runs once, panics if the result is wrong, and returns the time that the joins took.
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration;
}

/// Times `compute`, and checks its result once the clock has stopped.
pub fn timed(expected: u64, compute: impl FnOnce() -> u64) -> Duration {
    let start = Instant::now();
    let result = black_box(compute());
    let elapsed = start.elapsed();
    assert_eq!(result, expected, "wrong result");
    elapsed
}

/// The sum of `0..n`.
pub fn sum_below(n: u64) -> u64 {
    n * n.saturating_sub(1) / 2
}

/// The Fibonacci number of this index, with a `join` in every call.
pub struct Fib(pub u32);

impl Fib {
    /// The answer, by iteration.
    pub fn value(&self) -> u64 {
        (0..self.0).fold((0, 1), |(a, b), _| (b, a + b)).0
    }
}

impl Kernel for Fib {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(self.value(), || fib::<R>(cx, black_box(self.0)))
    }
}

fn fib<R: Runtime>(cx: &mut R::Context<'_>, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = R::join(cx, |cx| fib::<R>(cx, n - 1), |cx| fib::<R>(cx, n - 2));
    a + b
}

/// Which child of a node comes first in memory. chili runs the right half of a `join` first and
/// the others the left, so beyond the cache each order favours one side.
#[derive(Clone, Copy)]
pub enum Allocation {
    LeftFirst,
    RightFirst,
}

struct Node {
    value: u64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

/// The sum of a full binary tree, with a `join` in every node.
pub struct TreeSum {
    root: Box<Node>,
    nodes: u64,
}

impl TreeSum {
    /// A tree of `2^levels - 1` nodes.
    pub fn new(levels: u32, order: Allocation) -> Self {
        let mut nodes = 0;
        let root = grow(levels, order, &mut nodes).expect("a tree has at least one level");
        Self { root, nodes }
    }
}

fn grow(levels: u32, order: Allocation, nodes: &mut u64) -> Option<Box<Node>> {
    let below = levels.checked_sub(1)?;
    let first = grow(below, order, nodes);
    let second = grow(below, order, nodes);
    let (left, right) = match order {
        Allocation::LeftFirst => (first, second),
        Allocation::RightFirst => (second, first),
    };
    let value = *nodes;
    *nodes += 1;
    Some(Box::new(Node { value, left, right }))
}

impl Kernel for TreeSum {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        // One pass over a small tree is so short that reading the clock would show.
        let passes = (100_000 / self.nodes).max(1);
        let all_passes = timed(passes * sum_below(self.nodes), || {
            (0..passes)
                .map(|_| tree_sum::<R>(cx, black_box(&self.root)))
                .sum()
        });
        all_passes / passes as u32
    }
}

fn tree_sum<R: Runtime>(cx: &mut R::Context<'_>, node: &Node) -> u64 {
    let (left, right) = R::join(
        cx,
        |cx| {
            node.left
                .as_deref()
                .map_or(0, |child| tree_sum::<R>(cx, child))
        },
        |cx| {
            node.right
                .as_deref()
                .map_or(0, |child| tree_sum::<R>(cx, child))
        },
    );
    node.value + left + right
}

/// The sum of this many numbers, split one to seven down to single numbers.
pub struct Unbalanced(pub u64);

impl Kernel for Unbalanced {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(sum_below(self.0), || {
            unbalanced::<R>(cx, 0, black_box(self.0))
        })
    }
}

fn unbalanced<R: Runtime>(cx: &mut R::Context<'_>, first: u64, count: u64) -> u64 {
    if count == 1 {
        return first;
    }
    let small = count.div_ceil(8);
    let (a, b) = R::join(
        cx,
        |cx| unbalanced::<R>(cx, first, small),
        |cx| unbalanced::<R>(cx, first + small, count - small),
    );
    a + b
}

/// This many leaves that each sleep 40 ms. With a worker for each, any time beyond 40 ms is work
/// that lay waiting beside an idle worker.
pub struct SleepingLeaves(pub u64);

impl Kernel for SleepingLeaves {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(self.0, || sleeping_leaves::<R>(cx, self.0))
    }
}

fn sleeping_leaves<R: Runtime>(cx: &mut R::Context<'_>, leaves: u64) -> u64 {
    if leaves == 1 {
        thread::sleep(Duration::from_millis(40));
        return 1;
    }
    let half = leaves / 2;
    let (a, b) = R::join(
        cx,
        |cx| sleeping_leaves::<R>(cx, half),
        |cx| sleeping_leaves::<R>(cx, leaves - half),
    );
    a + b
}
