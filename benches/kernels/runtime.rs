//! The `join` of each runtime behind one statically dispatched trait.

use std::num::NonZero;

use forkpool::Publishing;

/// Room for the deepest kernel. Pages that are never touched cost nothing.
const STACK_SIZE: usize = 64 << 20;

/// Something that can run two closures, perhaps in parallel.
pub trait Runtime: Copy + 'static {
    /// What a `join` hands to its halves. Only chili has such a thing.
    type Context<'pool>;

    /// The runtime's name in reports.
    const NAME: &str;

    /// Runs `body` inside a new pool in which `workers` threads compute, all of them started.
    fn enter<T: Send>(
        self,
        workers: usize,
        body: impl FnOnce(&mut Self::Context<'_>) -> T + Send,
    ) -> T;

    /// The runtime's own `join`.
    fn join<A: Send, B: Send>(
        cx: &mut Self::Context<'_>,
        a: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        b: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B);
}

#[derive(Clone, Copy)]
pub struct Forkpool(pub Publishing);

impl Forkpool {
    pub const DEFAULT: Self = Self(Publishing::OnDemand);

    /// A pool whose threads have all started.
    pub fn pool(self, workers: usize) -> forkpool::ThreadPool {
        let pool = forkpool::ThreadPoolBuilder::new()
            .num_threads(workers)
            .stack_size(STACK_SIZE)
            .publishing(self.0)
            .build()
            .expect("the pool starts");
        pool.broadcast(|_| ());
        pool
    }
}

impl Runtime for Forkpool {
    type Context<'pool> = ();
    const NAME: &str = "forkpool";

    fn enter<T: Send>(self, workers: usize, body: impl FnOnce(&mut ()) -> T + Send) -> T {
        self.pool(workers).install(|| body(&mut ()))
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        _: &mut (),
        a: impl FnOnce(&mut ()) -> A + Send,
        b: impl FnOnce(&mut ()) -> B + Send,
    ) -> (A, B) {
        forkpool::join(|| a(&mut ()), || b(&mut ()))
    }
}

#[derive(Clone, Copy)]
pub struct Rayon;

impl Rayon {
    /// A pool whose threads have all started.
    pub fn pool(self, workers: usize) -> rayon_core::ThreadPool {
        let pool = rayon_core::ThreadPoolBuilder::new()
            .num_threads(workers)
            .stack_size(STACK_SIZE)
            .build()
            .expect("the pool starts");
        pool.broadcast(|_| ());
        pool
    }
}

impl Runtime for Rayon {
    type Context<'pool> = ();
    const NAME: &str = "rayon-core";

    fn enter<T: Send>(self, workers: usize, body: impl FnOnce(&mut ()) -> T + Send) -> T {
        self.pool(workers).install(|| body(&mut ()))
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        _: &mut (),
        a: impl FnOnce(&mut ()) -> A + Send,
        b: impl FnOnce(&mut ()) -> B + Send,
    ) -> (A, B) {
        rayon_core::join(|| a(&mut ()), || b(&mut ()))
    }
}

#[derive(Clone, Copy)]
pub struct Chili;

impl Runtime for Chili {
    type Context<'pool> = chili::Scope<'pool>;
    const NAME: &str = "chili";

    fn enter<T: Send>(
        self,
        workers: usize,
        body: impl FnOnce(&mut chili::Scope<'_>) -> T + Send,
    ) -> T {
        // The count includes the calling thread.
        let pool = chili::ThreadPool::with_config(chili::Config {
            thread_count: NonZero::new(workers),
            ..chili::Config::default()
        });
        body(&mut pool.scope())
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        scope: &mut chili::Scope<'_>,
        a: impl FnOnce(&mut chili::Scope<'_>) -> A + Send,
        b: impl FnOnce(&mut chili::Scope<'_>) -> B + Send,
    ) -> (A, B) {
        scope.join(a, b)
    }
}

/// Plain calls on one thread, which the compiler is free to optimise.
#[derive(Clone, Copy)]
pub struct Sequential;

impl Runtime for Sequential {
    type Context<'pool> = ();
    const NAME: &str = "sequential";

    fn enter<T: Send>(self, _workers: usize, body: impl FnOnce(&mut ()) -> T + Send) -> T {
        body(&mut ())
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        _: &mut (),
        a: impl FnOnce(&mut ()) -> A + Send,
        b: impl FnOnce(&mut ()) -> B + Send,
    ) -> (A, B) {
        (a(&mut ()), b(&mut ()))
    }
}
