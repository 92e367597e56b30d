//! What a task does: a random tree of every kind of fork, which counts its own nodes.

use std::cell::Cell;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use forkpool::{Publishing, ThreadPool, ThreadPoolBuilder};

use crate::pools::{Kind, Pool};

/// The detached tasks that trees have spawned and that have not been dropped yet.
pub static DETACHED: AtomicU64 = AtomicU64::new(0);

/// Pools that last for the whole run, for trees to call into.
pub struct Helpers([Arc<ThreadPool>; 3]);

impl Helpers {
    pub fn start() -> &'static Self {
        // Spares of a plain pool linger, which would blur the count of threads between rounds.
        let plain = || ThreadPoolBuilder::new().num_threads(2).max_spare_threads(0);
        plain().build_global().unwrap();
        let keep_alive = Duration::from_micros(500);
        let elastic = |size| {
            ThreadPoolBuilder::new()
                .num_threads(size)
                .keep_alive(keep_alive)
        };
        let builders = [
            plain().publishing(Publishing::Eager),
            elastic(4),
            elastic(1),
        ];
        Box::leak(Box::new(Self(
            builders.map(|builder| builder.build().unwrap().into()),
        )))
    }

    pub fn pools(&self) -> [Pool; 3] {
        let [plain, large, small] = self.0.clone();
        [
            Kind::Plain(plain),
            Kind::Elastic(large),
            Kind::Elastic(small),
        ]
        .map(Pool::new)
    }
}

pub fn nap(rng: &mut Rng, most_micros: u64) {
    thread::sleep(Duration::from_micros(rng.u64(..most_micros)));
}

/// Unwinds without calling the panic hook.
pub fn planned_panic() {
    resume_unwind(Box::new("planned"));
}

/// Runs the tree of `seed`, and says whether any part of it saw a cancellation.
pub fn run(seed: u64, helpers: &Helpers) -> bool {
    let tree = Tree {
        helpers,
        forked: AtomicU64::new(1),
        ran: AtomicU64::new(0),
        saw_cancellation: AtomicBool::new(false),
    };
    let mut rng = Rng::with_seed(seed);
    tree.visit(Node {
        depth: rng.u32(..7),
        rng,
        isolated: false,
    });
    assert_eq!(
        tree.ran.into_inner(),
        tree.forked.into_inner(),
        "each fork runs once"
    );
    tree.saw_cancellation.into_inner()
}

struct Tree<'a> {
    helpers: &'a Helpers,
    forked: AtomicU64,
    ran: AtomicU64,
    saw_cancellation: AtomicBool,
}

struct Node {
    rng: Rng,
    depth: u32,
    isolated: bool,
}

impl Tree<'_> {
    fn child(&self, parent: &mut Node) -> impl FnOnce() + Send + use<'_> {
        self.forked.fetch_add(1, Relaxed);
        let node = Node {
            rng: parent.rng.fork(),
            depth: parent.depth - 1,
            isolated: parent.isolated,
        };
        move || self.visit(node)
    }

    fn join(&self, node: &mut Node) {
        forkpool::join(self.child(node), self.child(node));
    }

    fn visit(&self, mut node: Node) {
        self.ran.fetch_add(1, Relaxed);
        self.saw_cancellation
            .fetch_or(forkpool::is_cancelled(), Relaxed);
        if node.depth == 0 {
            return leaf(&mut node.rng);
        }
        let node = &mut node;
        match node.rng.u8(..16) {
            0 => forkpool::scope(|scope| {
                for child in [(); 3].map(|()| self.child(node)) {
                    scope.spawn(|_| child());
                }
            }),
            1 => forkpool::in_place_scope_fifo(|scope| {
                for child in [(); 3].map(|()| self.child(node)) {
                    scope.spawn_fifo(|_| child());
                }
            }),
            2 => {
                node.isolated = true;
                forkpool::isolate(|| self.join(node));
            }
            3 => forkpool::blocking(|| self.join(node)),
            4 => {
                let (a, b) = (self.child(node), self.child(node));
                let failing = || forkpool::join(|| (a(), planned_panic()), b);
                assert!(catch_unwind(AssertUnwindSafe(failing)).is_err());
            }
            5 => {
                // Isolated calls need spares to be safe, and the first helper has none.
                let helper = node.rng.usize(usize::from(node.isolated)..3);
                self.helpers.0[helper].install(|| self.join(node));
            }
            // Two isolated broadcasts would wait for each other.
            6 if !node.isolated => {
                let child = Mutex::new(Some(self.child(node)));
                let first_come = || child.lock().unwrap().take();
                let indices = forkpool::broadcast(|context| {
                    first_come().into_iter().for_each(|child| child());
                    context.index()
                });
                assert!(indices.into_iter().eq(0..forkpool::current_num_threads()));
            }
            7 => on_a_deep_stack(|| self.join(node)),
            _ => self.join(node),
        }
    }
}

/// Runs `f` where a waiter is too deep in its stack to take unrelated work.
fn on_a_deep_stack(f: impl FnOnce()) {
    thread_local!(static IS_PADDED: Cell<bool> = const { Cell::new(false) });
    #[inline(never)]
    fn below_padding(f: impl FnOnce()) {
        let mut padding = MaybeUninit::<[u8; 300 << 10]>::uninit();
        black_box(&mut padding);
        f();
        black_box(&mut padding);
    }
    if IS_PADDED.replace(true) {
        return f();
    }
    below_padding(f);
    IS_PADDED.set(false);
}

fn leaf(rng: &mut Rng) {
    match rng.u8(..40) {
        0 => nap(rng, 200),
        1 => forkpool::blocking(|| nap(rng, 200)),
        2 => _ = forkpool::sleep(Duration::from_micros(rng.u64(..200))),
        3 => _ = forkpool::yield_now(),
        4..8 => {
            let detached = Detached::new();
            forkpool::spawn(|| drop(detached));
        }
        _ => (0..rng.u32(..200)).for_each(|_| std::hint::spin_loop()),
    }
}

struct Detached(());

impl Detached {
    fn new() -> Self {
        DETACHED.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        DETACHED.fetch_sub(1, Relaxed);
    }
}
