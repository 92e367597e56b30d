//! What holds for every kind of pool. Each test of `suite` runs once for each kind. Rules such as F1
//! and J9 are those of `tests/jdk/SEMANTICS.md`.

#[path = "../common/mod.rs"]
mod common;

mod api;
mod async_deadlines;
mod awaiting;
mod chains;
mod deadlines;
mod dumps;
#[cfg(all(unix, not(miri)))]
mod fork;
#[cfg(feature = "tracing")]
mod forked_spans;
mod handles;
mod metrics;
mod room;
mod shutdown;
#[cfg(feature = "tracing")]
mod spans;
mod stealing;
mod threads;
mod tokens;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use common::{Gate, HOUR, payload_text};
use forkpool::{Executor, ScheduledExecutor, SpawnOrder, ThreadPoolBuilder, ThreadPoolExecutor};

type Pool = Arc<dyn Executor>;
type ThreadHook = Box<dyn Fn(usize) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Executor,
    Scheduled,
    Stealing,
}

/// The settings that all kinds have.
struct Plan {
    threads: usize,
    keep_alive: Duration,
    on_start: ThreadHook,
    on_exit: ThreadHook,
    panics: Panics,
}

impl Plan {
    fn of(threads: usize) -> Self {
        Self {
            threads,
            keep_alive: HOUR,
            on_start: Box::new(drop),
            on_exit: Box::new(drop),
            panics: Panics::default(),
        }
    }
}

/// The texts that a panic handler has received.
#[derive(Clone, Default)]
struct Panics(Arc<Mutex<Vec<String>>>);

impl Panics {
    fn texts(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Kind {
    fn pool(self, threads: usize) -> Pool {
        self.build(Plan::of(threads))
    }

    fn build(self, plan: Plan) -> Pool {
        macro_rules! finish {
            ($builder:expr) => {{
                let builder = $builder
                    .keep_alive(plan.keep_alive)
                    .thread_name(|index| format!("worker-{index}"))
                    .start_handler(plan.on_start)
                    .exit_handler(plan.on_exit)
                    .panic_handler(move |panic| {
                        plan.panics.0.lock().unwrap().push(payload_text(&*panic))
                    });
                Arc::new(builder.build().unwrap())
            }};
        }
        match self {
            Self::Executor => finish!(
                ThreadPoolExecutor::builder()
                    .core_threads(plan.threads)
                    .core_timeout(true)
            ),
            Self::Scheduled => finish!(ScheduledExecutor::builder().max_threads(plan.threads)),
            Self::Stealing => finish!(
                ThreadPoolBuilder::new()
                    .num_threads(plan.threads)
                    .spawn_order(SpawnOrder::Fifo)
            ),
        }
    }
}

/// Holds `threads` workers inside tasks until the gate is opened.
fn occupy(pool: &impl Executor, threads: usize) -> Gate {
    let gate = Gate::new();
    (0..threads).for_each(|_| pool.execute(gate.waiter()).unwrap());
    gate.await_arrivals(threads);
    gate
}

/// Makes a test for each kind of pool out of each function, under the watchdog.
macro_rules! suite {
    ($($name:ident,)+) => {$(
        mod $name {
            use crate::Kind;
            use crate::common::watchdog;

            #[test]
            fn executor() {
                watchdog(|| super::$name(Kind::Executor));
            }

            #[test]
            fn scheduled() {
                watchdog(|| super::$name(Kind::Scheduled));
            }

            #[test]
            fn stealing() {
                watchdog(|| super::$name(Kind::Stealing));
            }
        }
    )+};
}
use suite;
