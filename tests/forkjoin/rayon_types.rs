//! The public types have rayon-core's traits, and the functions ask no more of their arguments.

use std::marker::PhantomData;

/// Whether a type has a trait: an inherent constant wins over the blanket one where it applies.
macro_rules! implements {
    ($type:ty: $trait:path) => {{
        struct Probe<T>(PhantomData<T>);
        #[allow(dead_code)]
        trait Lacks {
            const ANSWER: bool = false;
        }
        impl<T> Lacks for Probe<T> {}
        #[allow(dead_code)]
        impl<T: $trait> Probe<T> {
            const ANSWER: bool = true;
        }
        <Probe<$type>>::ANSWER
    }};
}

/// For each public type and each of the traits: a description, and whether it holds.
macro_rules! trait_table {
    ($runtime:ident: $traits:tt) => {{
        use $runtime::*;
        [
            trait_table!(@row ThreadPool, $traits),
            trait_table!(@row ThreadPoolBuilder, $traits),
            trait_table!(@row ThreadPoolBuildError, $traits),
            trait_table!(@row ThreadBuilder, $traits),
            trait_table!(@row Scope<'static>, $traits),
            trait_table!(@row ScopeFifo<'static>, $traits),
            trait_table!(@row FnContext, $traits),
            trait_table!(@row BroadcastContext<'static>, $traits),
            trait_table!(@row Yield, $traits),
        ]
        .concat()
    }};
    (@row $type:ty, [$($trait:path),+]) => {
        [$((concat!(stringify!($type), ": ", stringify!($trait)), implements!($type: $trait))),+]
    };
}

#[test]
fn the_auto_traits_match() {
    let ours = trait_table!(forkpool: [Send, Sync, Unpin]);
    let theirs = trait_table!(rayon_core: [Send, Sync, Unpin]);
    assert!(
        theirs.contains(&("FnContext: Send", false))
            && theirs.contains(&("ThreadPool: Send", true))
    );
    let differences = Vec::from_iter(ours.iter().filter(|row| !theirs.contains(row)));
    assert!(differences.is_empty(), "{differences:?}");
}

#[test]
fn no_other_trait_is_missing() {
    use std::error::Error;
    use std::fmt::{Debug, Display};
    use std::panic::{RefUnwindSafe, UnwindSafe};
    macro_rules! table {
        ($runtime:ident) => {
            trait_table!($runtime: [UnwindSafe, RefUnwindSafe, Debug, Display, Error, Default, Clone, Copy, Eq])
        };
    }
    let (ours, theirs) = (table!(forkpool), table!(rayon_core));
    let missing = Vec::from_iter(theirs.iter().filter(|row| row.1 && !ours.contains(row)));
    assert!(missing.is_empty(), "{missing:?}");
}

/// Calls each function with its type arguments spelled out, and with the weakest bounds that
/// rayon-core takes. That it compiles for both crates is the test.
macro_rules! signatures {
    ($module:ident, $runtime:ident) => {
        #[allow(dead_code)]
        mod $module {
            use std::any::Any;
            use std::io;
            use $runtime::*;

            type Built<T> = Result<T, ThreadPoolBuildError>;

            fn joins<A: FnOnce() -> RA + Send, B: FnOnce() -> RB + Send, RA: Send, RB: Send>() {
                let _: fn(A, B) -> (RA, RB) = join::<A, B, RA, RB>;
                let _: fn(&ThreadPool, A, B) -> (RA, RB) = ThreadPool::join::<A, B, RA, RB>;
                let _: fn(&ThreadPool, A) -> RA = ThreadPool::install::<A, RA>;
            }

            fn contexts<
                A: FnOnce(FnContext) -> RA + Send,
                B: FnOnce(FnContext) -> RB + Send,
                RA: Send,
                RB: Send,
            >() {
                let _: fn(A, B) -> (RA, RB) = join_context::<A, B, RA, RB>;
                let _: fn(&FnContext) -> bool = FnContext::migrated;
            }

            fn spawns<F: FnOnce() + Send + 'static>() {
                let _: [fn(F); 2] = [spawn::<F>, spawn_fifo::<F>];
                let _: [fn(&ThreadPool, F); 2] =
                    [ThreadPool::spawn::<F>, ThreadPool::spawn_fifo::<F>];
            }

            fn scopes<'s, L, F, R: Send>()
            where
                L: FnOnce(&Scope<'s>) -> R + Send,
                F: FnOnce(&ScopeFifo<'s>) -> R + Send,
            {
                let _: (fn(L) -> R, fn(F) -> R) = (scope::<L, R>, scope_fifo::<F, R>);
                let _: fn(&ThreadPool, L) -> R = ThreadPool::scope::<L, R>;
                let _: fn(&ThreadPool, F) -> R = ThreadPool::scope_fifo::<F, R>;
            }

            fn in_place_scopes<
                's,
                L: FnOnce(&Scope<'s>) -> R,
                F: FnOnce(&ScopeFifo<'s>) -> R,
                R,
            >() {
                let _: fn(L) -> R = in_place_scope::<L, R>;
                let _: fn(F) -> R = in_place_scope_fifo::<F, R>;
                let _: fn(&ThreadPool, L) -> R = ThreadPool::in_place_scope::<L, R>;
                let _: fn(&ThreadPool, F) -> R = ThreadPool::in_place_scope_fifo::<F, R>;
            }

            fn lifo_tasks<'s, T, B>(scope: &Scope<'s>, task: T, each: B)
            where
                T: FnOnce(&Scope<'s>) + Send + 's,
                B: Fn(&Scope<'s>, BroadcastContext<'_>) + Send + Sync + 's,
            {
                scope.spawn::<T>(task);
                scope.spawn_broadcast::<B>(each);
            }

            fn fifo_tasks<'s, T, B>(scope: &ScopeFifo<'s>, task: T, each: B)
            where
                T: FnOnce(&ScopeFifo<'s>) + Send + 's,
                B: Fn(&ScopeFifo<'s>, BroadcastContext<'_>) + Send + Sync + 's,
            {
                scope.spawn_fifo::<T>(task);
                scope.spawn_broadcast::<B>(each);
            }

            fn broadcasts<B, S, R: Send>()
            where
                B: Fn(BroadcastContext<'_>) -> R + Sync,
                S: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
            {
                let _: fn(B) -> Vec<R> = broadcast::<B, R>;
                let _: fn(&ThreadPool, B) -> Vec<R> = ThreadPool::broadcast::<B, R>;
                let _: fn(S) = spawn_broadcast::<S>;
                let _: fn(&ThreadPool, S) = ThreadPool::spawn_broadcast::<S>;
            }

            fn queries(pool: &ThreadPool, each: BroadcastContext<'_>) {
                let _: [usize; 3] = [
                    current_num_threads(),
                    max_num_threads(),
                    pool.current_num_threads(),
                ];
                let _: [usize; 2] = [each.index(), each.num_threads()];
                let _: [Option<usize>; 2] = [current_thread_index(), pool.current_thread_index()];
                let _: [Option<bool>; 2] = [
                    current_thread_has_pending_tasks(),
                    pool.current_thread_has_pending_tasks(),
                ];
                for outcome in [
                    yield_now(),
                    yield_local(),
                    pool.yield_now(),
                    pool.yield_local(),
                ] {
                    let (Some(Yield::Executed | Yield::Idle) | None) = outcome;
                }
            }

            fn options<S, N, H, P>(
                builder: ThreadPoolBuilder<S>,
                name: N,
                hooks: [H; 2],
                handler: P,
            ) -> ThreadPoolBuilder<S>
            where
                N: FnMut(usize) -> String + 'static,
                H: Fn(usize) + Send + Sync + 'static,
                P: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
            {
                let [start, exit] = hooks;
                let builder = builder.num_threads(1).stack_size(1).use_current_thread();
                let builder = builder.thread_name::<N>(name).panic_handler::<P>(handler);
                builder.start_handler::<H>(start).exit_handler::<H>(exit)
            }

            fn builds<S, W, F, R>(spawners: [S; 2], wrapper: W, with_pool: F)
            where
                S: FnMut(ThreadBuilder) -> io::Result<()>,
                W: Fn(ThreadBuilder) + Sync,
                F: FnOnce(&ThreadPool) -> R,
            {
                let [local, global] = spawners;
                let _: Built<ThreadPool> =
                    ThreadPoolBuilder::new().spawn_handler::<S>(local).build();
                let _: Built<()> = ThreadPoolBuilder::new()
                    .spawn_handler::<S>(global)
                    .build_global();
                let _: Built<R> =
                    ThreadPoolBuilder::new().build_scoped::<W, F, R>(wrapper, with_pool);
            }

            fn threads(thread: ThreadBuilder) {
                let _: (usize, Option<&str>, Option<usize>) =
                    (thread.index(), thread.name(), thread.stack_size());
                thread.run();
            }
        }
    };
}

signatures!(ours, forkpool);
signatures!(theirs, rayon_core);
