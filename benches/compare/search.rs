//! Kernels that walk an implicit tree, with no cut-off.

use std::hint::black_box;
use std::time::Duration;

use crate::kernels::{Kernel, Runtime, sum_below, timed};

/// Sums `child` over `first..first + count`, halving the range by `join`.
fn sum_children<R: Runtime>(
    cx: &mut R::Context<'_>,
    first: u64,
    count: u64,
    child: &(impl Fn(&mut R::Context<'_>, u64) -> u64 + Sync),
) -> u64 {
    match count {
        0 => 0,
        1 => child(cx, first),
        _ => {
            let half = count / 2;
            let (a, b) = R::join(
                cx,
                |cx| sum_children::<R>(cx, first, half, child),
                |cx| sum_children::<R>(cx, first + half, count - half, child),
            );
            a + b
        }
    }
}

/// Skynet: every task starts ten more, down to this many leaves, which return their own number.
pub struct Skynet(pub u64);

impl Kernel for Skynet {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(sum_below(self.0), || skynet::<R>(cx, 0, black_box(self.0)))
    }
}

fn skynet<R: Runtime>(cx: &mut R::Context<'_>, first: u64, leaves: u64) -> u64 {
    if leaves == 1 {
        return first;
    }
    let share = leaves / 10;
    sum_children::<R>(cx, 0, 10, &|cx, i| {
        skynet::<R>(cx, first + i * share, share)
    })
}

/// Counts the ways to place 11 queens.
pub struct Queens;

impl Queens {
    const SIZE: u64 = 11;
    const SOLUTIONS: u64 = 2680;
}

/// The squares of the next row that are under attack, one bit each.
#[derive(Clone, Copy, Default)]
struct Attacks {
    columns: u32,
    rising: u32,
    falling: u32,
}

impl Kernel for Queens {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(Self::SOLUTIONS, || {
            queens::<R>(cx, black_box(Attacks::default()))
        })
    }
}

fn queens<R: Runtime>(cx: &mut R::Context<'_>, attacks: Attacks) -> u64 {
    if attacks.columns == (1 << Queens::SIZE) - 1 {
        return 1;
    }
    sum_children::<R>(cx, 0, Queens::SIZE, &|cx, column| {
        let queen = 1 << column;
        if queen & (attacks.columns | attacks.rising | attacks.falling) != 0 {
            return 0;
        }
        let next = Attacks {
            columns: attacks.columns | queen,
            rising: (attacks.rising | queen) << 1,
            falling: (attacks.falling | queen) >> 1,
        };
        queens::<R>(cx, next)
    })
}

/// Unbalanced tree search: counts the nodes of a random tree in which a node has either four
/// children or none, 0.99 on average. Most subtrees are a single node and a few are huge.
pub struct TreeSearch {
    nodes: u64,
}

impl TreeSearch {
    const ROOTS: u64 = 5000;

    pub fn new() -> Self {
        let mut pending: Vec<u64> = (0..Self::ROOTS).collect();
        let mut nodes = 0;
        while let Some(node) = pending.pop() {
            nodes += 1;
            let children = Children::of(node);
            pending.extend(children.first..children.first + children.count);
        }
        Self { nodes }
    }
}

struct Children {
    first: u64,
    count: u64,
}

impl Children {
    fn of(node: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(node);
        let count = if rng.u32(..10_000) < 2475 { 4 } else { 0 };
        let first = rng.u64(..) >> 1;
        Self { first, count }
    }
}

impl Kernel for TreeSearch {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(self.nodes, || {
            sum_children::<R>(cx, 0, black_box(Self::ROOTS), &count_nodes::<R>)
        })
    }
}

fn count_nodes<R: Runtime>(cx: &mut R::Context<'_>, node: u64) -> u64 {
    let children = Children::of(node);
    1 + sum_children::<R>(cx, children.first, children.count, &count_nodes::<R>)
}

/// This many `join`s, each inside the first half of the last, so that all are pending at once.
pub struct Chain(pub u64);

impl Kernel for Chain {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        timed(sum_below(self.0), || chain::<R>(cx, black_box(self.0)))
    }
}

fn chain<R: Runtime>(cx: &mut R::Context<'_>, depth: u64) -> u64 {
    let Some(below) = depth.checked_sub(1) else {
        return 0;
    };
    let (a, b) = R::join(cx, |cx| chain::<R>(cx, below), |_| black_box(below));
    a + b
}
