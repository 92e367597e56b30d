//! Seeded random programs on one worker give the same trace as on rayon-core.

use std::sync::{Arc, mpsc};

use fastrand::Rng;

use crate::common::*;

#[derive(Clone, Copy, Debug)]
enum Verb {
    Join,
    JoinContext,
    Scope,
    ScopeFifo,
    InPlaceScope,
    InPlaceScopeFifo,
    /// Into one of the scopes that are open around the step.
    SpawnScoped,
    Spawn,
    SpawnFifo,
    Broadcast,
    SpawnBroadcast,
    YieldNow,
    YieldLocal,
    AskPending,
}
use Verb::*;

#[derive(Debug)]
struct Step {
    id: usize,
    verb: Verb,
    blocks: [Block; 2],
}

type Block = Arc<[Step]>;

fn block(rng: &mut Rng, verbs: &[Verb], depth: u32, next_id: &mut usize) -> Block {
    let length = if depth == 0 { 0 } else { rng.usize(1..=3) };
    let step = |_| {
        *next_id += 1;
        let (id, verb) = (*next_id, verbs[rng.usize(..verbs.len())]);
        let depths = match verb {
            Join | JoinContext => [depth - 1; 2],
            YieldNow | YieldLocal | AskPending => [0; 2],
            _ => [depth - 1, 0],
        };
        let blocks = depths.map(|depth| block(rng, verbs, depth, next_id));
        Step { id, verb, blocks }
    };
    (0..length).map(step).collect()
}

type Trace = mpsc::Sender<String>;

/// The same interpreter for either crate.
macro_rules! interpreter {
    ($module:ident, $runtime:ident) => {
        mod $module {
            use super::{Block, Step, Trace, Verb};
            use $runtime as runtime;

            #[derive(Clone, Copy)]
            enum Open<'a> {
                Lifo(&'a runtime::Scope<'static>),
                Fifo(&'a runtime::ScopeFifo<'static>),
            }

            pub fn trace(pool: &runtime::ThreadPool, program: &Block) -> Vec<String> {
                let (trace, events) = std::sync::mpsc::channel();
                pool.install(move || run(0, program, &[], &trace));
                events.iter().collect()
            }

            fn run(id: usize, block: &Block, open: &[Open<'_>], trace: &Trace) {
                trace.send(format!("{id} begins")).unwrap();
                block.iter().for_each(|next| step(next, open, trace));
                trace.send(format!("{id} ends")).unwrap();
            }

            fn step(step: &Step, open: &[Open<'_>], trace: &Trace) {
                let (id, [first, second]) = (step.id, &step.blocks);
                let note = |value: &dyn std::fmt::Debug| {
                    trace.send(format!("{id} sees {value:?}")).unwrap()
                };
                let within = |scope: Open<'_>| run(id, first, &[open, &[scope]].concat(), trace);
                let (body, sender) = (first.clone(), trace.clone());
                let task = move |open: &[Open<'_>]| run(id, &body, open, &sender);
                match step.verb {
                    Verb::Join => _ = runtime::join(|| task(open), || run(id, second, open, trace)),
                    Verb::JoinContext => {
                        let half = |block, context: runtime::FnContext| {
                            note(&context.migrated());
                            run(id, block, open, trace);
                        };
                        runtime::join_context(
                            |context| half(first, context),
                            |context| half(second, context),
                        );
                    }
                    Verb::Scope => runtime::scope(|scope| within(Open::Lifo(scope))),
                    Verb::ScopeFifo => runtime::scope_fifo(|scope| within(Open::Fifo(scope))),
                    Verb::InPlaceScope => {
                        runtime::in_place_scope(|scope| within(Open::Lifo(scope)))
                    }
                    Verb::InPlaceScopeFifo => {
                        runtime::in_place_scope_fifo(|scope| within(Open::Fifo(scope)))
                    }
                    Verb::SpawnScoped => match open.get(id % open.len().max(1)) {
                        Some(Open::Lifo(scope)) => {
                            scope.spawn(move |scope| task(&[Open::Lifo(scope)]))
                        }
                        Some(Open::Fifo(scope)) => {
                            scope.spawn_fifo(move |scope| task(&[Open::Fifo(scope)]))
                        }
                        None => task(open),
                    },
                    Verb::Spawn => runtime::spawn(move || task(&[])),
                    Verb::SpawnFifo => runtime::spawn_fifo(move || task(&[])),
                    Verb::Broadcast => _ = runtime::broadcast(|_| task(open)),
                    Verb::SpawnBroadcast => runtime::spawn_broadcast(move |_| task(&[])),
                    Verb::YieldNow => note(&runtime::yield_now()),
                    Verb::YieldLocal => note(&runtime::yield_local()),
                    Verb::AskPending => note(&runtime::current_thread_has_pending_tasks()),
                }
            }
        }
    };
}

interpreter!(ours, forkpool);
interpreter!(theirs, rayon_core);

/// Small programs come first, so that a failure shows a short one.
fn compare(verbs: &'static [Verb]) {
    in_both_modes(move |mode| {
        // Enough that no waiter is held back by its stack, which rayon-core has no rule for.
        let stack = 64 << 20;
        let peer = rayon_core::ThreadPoolBuilder::new()
            .num_threads(1)
            .stack_size(stack)
            .build()
            .unwrap();
        for seed in 0..120 {
            // A worker that has been busy for long lets a broadcast go first, which rayon-core's never does.
            let pool = builder(mode, 1).stack_size(stack).build().unwrap();
            let program = block(
                &mut Rng::with_seed(seed),
                verbs,
                2 + seed as u32 / 35,
                &mut 0,
            );
            let (ours, theirs) = (ours::trace(&pool, &program), theirs::trace(&peer, &program));
            assert_eq!(ours, theirs, "seed {seed}: {program:?}");
        }
    });
}

#[test]
fn lifo_nestings() {
    compare(&[Join, Scope, InPlaceScope, SpawnScoped, SpawnScoped, Spawn]);
}

#[test]
fn fifo_nestings() {
    compare(&[
        Join,
        ScopeFifo,
        InPlaceScopeFifo,
        SpawnScoped,
        SpawnScoped,
        SpawnFifo,
    ]);
}

#[test]
fn mixed_nestings() {
    compare(&[
        Join,
        Scope,
        ScopeFifo,
        SpawnScoped,
        SpawnScoped,
        SpawnScoped,
        Spawn,
        SpawnFifo,
    ]);
}

#[test]
fn yields_and_pending_tasks() {
    compare(&[
        Join,
        Join,
        Scope,
        ScopeFifo,
        SpawnScoped,
        Spawn,
        SpawnFifo,
        YieldNow,
        YieldLocal,
        AskPending,
    ]);
}

#[test]
fn broadcasts() {
    compare(&[
        Join,
        Scope,
        SpawnScoped,
        Spawn,
        Broadcast,
        SpawnBroadcast,
        YieldLocal,
    ]);
}

/// Without yields: rayon-core calls a half that a yield runs migrated, even on its own thread.
#[test]
fn migration() {
    compare(&[
        JoinContext,
        JoinContext,
        Scope,
        ScopeFifo,
        SpawnScoped,
        Spawn,
    ]);
}
