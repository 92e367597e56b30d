//! A scope and its tasks, in either order.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{iter, panic, ptr};

use crate::context::{Context, ContextRef, Region, ScopeFlag, Signal};
use crate::forkjoin::broadcast::BroadcastContext;
use crate::forkjoin::install;
use crate::job::scope_counter::ScopeCounter;
use crate::job::{Class, Work};
use crate::process::INHERITED;
use crate::runtime::{self, Borrow, Caller, Fifo, Job, Limit, Registry, SpawnOrder, Wait, Worker};
use crate::sync::atomic::AtomicPtr;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sys::stack;
use crate::trace;
use crate::unwind::{self, Payload};

/// Who has opened a scope, and waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opener {
    /// A worker of the scope's pool.
    Worker,
    /// A task or a region outside that pool.
    OtherWork,
    PlainThread,
}

/// Spawns tasks that may borrow anything that outlives `'scope`. See [`scope`](crate::scope).
// A reference to a scope is only ever lent to code that holds a unit of its counter.
pub struct Scope<'scope> {
    registry: *const Registry,
    /// The opener's context with the scope's flag, whoever spawns the task: it is the opener who waits for it.
    context: ContextRef,
    opener: Opener,
    /// A queue for each worker if tasks start oldest first.
    fifos: Option<Box<[Fifo]>>,
    /// Null, or a box. The counter orders it.
    first_panic: AtomicPtr<Payload>,
    counter: ScopeCounter,
    /// Makes `'scope` invariant, so that it cannot shrink to admit a shorter borrow.
    invariant: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

// SAFETY: the registry's pointer stands for a `&Registry`, which is `Sync`, and a payload is `Send`.
unsafe impl<'scope> Sync for Scope<'scope> {}
// SAFETY: as for `Sync`.
unsafe impl<'scope> Send for Scope<'scope> {}

impl<'scope> Scope<'scope> {
    /// Runs `body` on this thread, and waits for the scope's tasks.
    #[inline(always)]
    pub(super) fn run<R>(
        registry: &Registry,
        order: SpawnOrder,
        body: impl FnOnce(&Self) -> R,
    ) -> R {
        let is_worker = Worker::with_current_in(registry, |worker| worker.is_some());
        Context::with_current(|outer| match outer.scope {
            Some(scope) if is_worker && !stack::is_short() => {
                Self::open(registry, order, Opener::Worker, scope.signal, None, body)
            }
            _ => Self::prepare_and_open(registry, order, is_worker, body),
        })
    }

    /// Apart from `open`, whose frame each level of nested scopes leaves on the stack.
    #[inline(never)]
    fn prepare_and_open<R>(
        registry: &Registry,
        order: SpawnOrder,
        is_worker: bool,
        body: impl FnOnce(&Self) -> R,
    ) -> R {
        let (_pass, borrow) = ((!is_worker).then(|| registry.enter()), Borrow::new());
        let (outer, own_signal) = (borrow.context(), Signal::default());
        let opener = match install::is_inside_work(outer) {
            _ if is_worker => Opener::Worker,
            true => Opener::OtherWork,
            false => Opener::PlainThread,
        };
        let signal = outer.scope.map_or(&own_signal, |scope| scope.signal);
        let own_region = install::region_if_stack_is_short(outer);
        runtime::adopt(&registry.context_for(outer), || {
            Self::open(registry, order, opener, signal, own_region.as_deref(), body)
        })
    }

    #[inline(never)]
    fn open<R>(
        registry: &Registry,
        order: SpawnOrder,
        opener: Opener,
        signal: &Signal,
        own_region: Option<&Region<'_>>,
        body: impl FnOnce(&Self) -> R,
    ) -> R {
        // The body stays in the caller's context, so that coroutines may interleave the bodies of scopes.
        let borrow = Borrow::new();
        let outer = borrow.context();
        let flag = ScopeFlag::inside(outer.scope, signal);
        let context = Context {
            scope: Some(&flag),
            region: own_region.or(outer.region),
            ..*outer
        };
        let scope = Self {
            registry,
            context: ContextRef::to(&context),
            opener,
            fifos: (order == SpawnOrder::Fifo).then(|| new_fifos(registry)),
            first_panic: AtomicPtr::new(ptr::null_mut()),
            counter: ScopeCounter::new(),
            invariant: PhantomData,
        };
        let result = unwind::catch(|| body(&scope)).map_err(|payload| scope.record(payload));
        Worker::with_current_in(registry, |worker| match worker {
            Some(worker) => {
                // SAFETY: this is the body's unit. The counter stays until the wait is over.
                unsafe { worker.credit.earn(&scope.counter) };
                unwind::abort_on_unwind(|| worker.wait_for_scope(&scope.counter.done, own_region));
            }
            None => scope.wait_outside(Limit::to(own_region)),
        });
        match (scope.first_panic.load(Relaxed), result) {
            (payload, Ok(result)) if payload.is_null() => result,
            (payload, result) => {
                unwind::discard(result);
                // SAFETY: `record` has stored a box, at the latest for the body's panic, and all tasks have ended.
                panic::resume_unwind(*unsafe { Box::from_raw(payload) })
            }
        }
    }

    #[inline]
    fn context(&self) -> &Context<'_> {
        // SAFETY: `open` keeps the context for longer than the scope lives.
        unsafe { self.context.get() }
    }

    #[inline]
    fn flag(&self) -> &ScopeFlag<'_> {
        self.context()
            .scope
            .expect("a scope's context has its flag")
    }

    /// Ends the body, and waits for the tasks, on a thread that is no current worker of the pool.
    #[inline(never)]
    fn wait_outside(&self, limit: Limit<'_>) {
        let (pool, latch) = (self.registry(), &self.counter.done);
        // SAFETY: this is the body's unit. The counter stays until the wait is over.
        unsafe { ScopeCounter::give_back(&self.counter, 1) };
        // A forked child has no thread that could finish the tasks, and runs no job of this pool again.
        self.refuse_if_inherited();
        let wait = Wait::Jobs { pool, latch, limit };
        Worker::with_set_aside_in(pool, |own| match own {
            Some(own) => own.as_current(|| wait.run()),
            None => wait.run(),
        });
    }

    #[inline]
    fn registry(&self) -> &Registry {
        // SAFETY: `open` borrows the registry for longer than the scope lives.
        unsafe { &*self.registry }
    }

    #[cold]
    fn record(&self, payload: Payload) {
        let boxed = Box::into_raw(Box::new(payload));
        let stored = (self.first_panic).compare_exchange(ptr::null_mut(), boxed, Relaxed, Relaxed);
        if stored.is_err() {
            // SAFETY: the box was made above, and has not been shared.
            unwind::discard(unsafe { Box::from_raw(boxed) });
        }
    }

    /// Adds a task to the scope. It is given the scope, to add more.
    #[inline]
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        let span = trace::carry();

        let registry = self.registry();
        // SAFETY: the caller holds a unit. The task gets one too, which keeps the scope, its queues and
        // its context until the task has run. Each token that has yet to take a task leaves one queued.
        // `'scope` is a parameter of the call that runs the scope, so what `body` borrows outlasts the scope.
        Worker::with_current_in(registry, |worker| unsafe {
            match worker {
                Some(worker) => worker.credit.spend(&self.counter),
                None => self.draw_from_outside(1),
            }
            let body = MaybeUninit::new(move |scope: &Self| span.in_scope(|| body(scope)));
            let mut job = Job::new(ScopedTask { scope: self, body });
            if let (Some(worker), Some(fifos)) = (worker, &self.fifos) {
                job = fifos[worker.index() % fifos.len()].enqueue(job);
            }
            let region = self.context().region;
            // No worker here need be waiting in an outside opener's `isolate`, so each of its tasks is a call.
            let is_call =
                || self.opener == Opener::OtherWork && region.and_then(Region::isolating).is_some();
            match worker {
                Some(worker) if !is_call() => worker.push_in(region, job),
                _ if self.opener == Opener::PlainThread => registry.inject(job),
                _ => registry.inject_call(Caller::at(self), region, job),
            }
        });
        registry.lifecycle.work_if_unstaffed();
    }

    /// Adds a task for each of the pool's workers, as in [`broadcast`](crate::broadcast).
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let (registry, span) = (self.registry(), trace::carry());
        let body = move |scope: &Self| {
            span.in_scope(|| BroadcastContext::with(|context| body(scope, context)))
        };
        self.draw_from_outside(registry.num_threads);
        let shares = iter::repeat_n(Arc::new(body), registry.num_threads).map(|body| {
            let body = MaybeUninit::new(move |scope: &Self| body(scope));
            // SAFETY: the task has a unit, which keeps the scope until the task has run. `'scope` outlasts the scope.
            unsafe { Job::new(ScopedTask { scope: self, body }) }
        });
        // SAFETY: the units keep the region too.
        unsafe { registry.post_to_all(shares, self.context().region) };
    }

    /// Drops the scope's tasks that have not started, and those that are added later, instead of running them.
    /// The tasks that are running, and all that they fork, see [`is_cancelled`](crate::is_cancelled).
    ///
    /// The scope still waits for those, and returns its body's value. The body is the caller's code, which is
    /// not cancelled: it can ask [`Scope::is_cancelled`].
    ///
    /// Only this call drops tasks: a scope inside a cancelled scope, task or token runs all of its own.
    ///
    /// ```
    /// let found = std::sync::OnceLock::new();
    /// forkpool::scope(|scope| {
    ///     for n in 0..1000 {
    ///         let found = &found;
    ///         scope.spawn(move |scope| {
    ///             if n * n == 289 {
    ///                 found.get_or_init(|| n);
    ///                 scope.cancel();
    ///             }
    ///         });
    ///     }
    /// });
    /// assert_eq!(found.get(), Some(&17));
    /// ```
    pub fn cancel(&self) {
        self.flag().cancel();
    }

    /// What [`is_cancelled`](crate::is_cancelled) tells this scope's tasks: whether [`cancel`](Self::cancel) has
    /// been called, or the code that opened the scope is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.context().is_cancelled()
    }

    fn draw_from_outside(&self, units: usize) {
        self.refuse_if_inherited();
        self.counter.draw(units);
    }

    #[inline]
    fn refuse_if_inherited(&self) {
        assert!(!self.registry().lifecycle.is_inherited(), "{INHERITED}");
    }
}

#[inline(never)]
fn new_fifos(registry: &Registry) -> Box<[Fifo]> {
    (0..registry.num_threads).map(|_| Fifo::new()).collect()
}

/// A task of a scope, with one unit of its counter.
struct ScopedTask<'scope, F> {
    /// Not a reference, since the scope may be gone before `run` returns.
    scope: *const Scope<'scope>,
    /// Wrapped for the same reason: references in an argument would have to last until `run` returns.
    body: MaybeUninit<F>,
}

// SAFETY: the pointer stands for a `&Scope`, and `Scope` is `Sync`.
unsafe impl<F: Send> Send for ScopedTask<'_, F> {}

impl<'scope, F: FnOnce(&Scope<'scope>) + Send> Work<Worker> for ScopedTask<'scope, F> {
    const CLASS: Class = Class::Scoped;

    #[inline]
    fn run(self, worker: &Worker) {
        // SAFETY: the unit keeps the scope and its context, until it is handed over as the last step.
        // The body is initialised, and read only here.
        unsafe {
            let scope = &*self.scope;
            worker.credit.turn_to(&scope.counter);
            runtime::adopt(scope.context(), || {
                let run_or_drop = || {
                    let body = self.body.assume_init_read();
                    if !scope.flag().is_cancelled() {
                        body(scope);
                    }
                };
                if let Err(payload) = unwind::catch(run_or_drop) {
                    scope.record(payload);
                }
            });
            worker.credit.earn(&raw const (*self.scope).counter);
        }
    }
}
