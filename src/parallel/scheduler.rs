//! All that a loop asks of the scheduler.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use crate::context::{Context, Region};
use crate::forkjoin::{LAST_CALLED, global};
use crate::job::latch::Latch;
use crate::job::{Class, Work};

use crate::process::ForkHook;
use crate::runtime::{self, Borrow, Job, Limit, Registry, Submitter, Wait, Worker};
use crate::sys::stack;
use crate::trace;

/// Whether the caller is no worker, and has less stack than the global pool's workers were given.
#[inline]
pub(crate) fn lacks_stack() -> bool {
    let size = (global::existing().ok()).and_then(|pool| pool.lifecycle.config.threads.stack_size);
    size.is_some_and(|size| stack::remaining() < size)
        && Worker::with_current(|worker| worker.is_none())
}

/// Runs a whole loop on a worker of the global pool.
#[cold]
pub(crate) fn hand_over<R: Send>(whole_loop: impl FnOnce() -> R + Send) -> R {
    global::registry().hand_over(whole_loop)
}

/// Lets the threads of more urgent groups have the core.
#[inline]
pub(crate) fn yield_to_urgent_groups() {
    Worker::with_current(|worker| worker.map(Worker::yield_to_urgent_groups));
}

/// Whether this thread's group runs more workers than its share.
#[inline]
pub(crate) fn is_beyond_share() -> bool {
    Worker::with_current(|worker| {
        worker.is_some_and(|worker| worker.registry.lifecycle.is_beyond_share())
    })
}

/// Waits for a loop's helpers, inside [`LoopPool::enter`]. Runs nothing unrelated meanwhile.
pub(crate) fn wait_for_helpers(latch: &Latch) {
    let borrow = Borrow::new();
    let limit = Limit::to(borrow.context().region);
    global::with_current_registry(|pool| Wait::Jobs { pool, latch, limit }.run());
}

/// Where a loop's helpers are queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HelperQueue {
    /// The caller is a worker. It takes the jobs that nobody else has, before the loop's region ends.
    Region,
    /// The caller is no worker, and cannot take jobs back. They may outlive the loop.
    Injector,
}

/// The pool that one loop runs in, and what its helpers inherit from its caller.
pub(crate) struct LoopPool<'a> {
    registry: &'a Registry,
    context: &'a Context<'a>,
    span: trace::Carried,
    queue: HelperQueue,
}

impl LoopPool<'_> {
    /// Runs `shared_loop` with the pool of this thread's worker, or else with the global pool.
    pub(crate) fn enter<R>(shared_loop: impl FnOnce(&LoopPool<'_>) -> R) -> R {
        let (span, borrow) = (trace::carry(), Borrow::new());
        let outer = *borrow.context();
        let run = |registry: &Registry, context: &Context<'_>, queue| {
            shared_loop(&LoopPool {
                registry,
                context,
                span,
                queue,
            })
        };
        Worker::with_current(|worker| match worker {
            Some(worker) => {
                let region = Region::for_own_wait(outer.region);
                let region = Some(&region);
                let context = Context { region, ..outer };
                runtime::enter(&context, || {
                    run(&worker.registry, &context, HelperQueue::Region)
                })
            }
            None => {
                let registry = global::registry();
                let result = run(
                    registry,
                    &registry.context_for(&outer),
                    HelperQueue::Injector,
                );
                // Other callers may have counted on a thread that failed to start for a helper.
                registry.lifecycle.work_if_unstaffed();
                result
            }
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.registry.num_threads
    }

    pub(crate) fn queue(&self) -> HelperQueue {
        self.queue
    }

    /// Whether this thread, as an outside caller, has handed this pool a `join` or a scope since it last asked.
    #[inline]
    pub(crate) fn was_called(&self) -> bool {
        self.queue == HelperQueue::Injector
            && ptr::eq(LAST_CALLED.replace(ptr::null()), self.registry)
    }

    /// Whether the queue has room for a further helper.
    pub(crate) fn has_room(&self) -> bool {
        self.queue == HelperQueue::Region || Injected::has_room()
    }

    /// Whether a further helper would be of any use now.
    pub(crate) fn takes_helpers(&self) -> bool {
        !self.registry.lifecycle.is_share_full() && self.has_room()
    }

    /// Queues `helper`, which must not unwind.
    ///
    /// # Safety
    /// The thread must be the loop's caller or one of its helpers. With [`HelperQueue::Region`], the call of
    /// `enter` must last until `helper` has been called or dropped, and until this returns.
    pub(crate) unsafe fn post(&self, helper: impl FnOnce() + Send + 'static) {
        match self.queue {
            HelperQueue::Region => Worker::with_current(|worker| {
                let worker = worker.expect("a region's participants are workers");
                // SAFETY: the region lasts as long as the call of `enter`.
                unsafe { worker.push_in(self.context.region, Job::owned(HelperJob(helper))) };
            }),
            // The global pool never shuts down, so this needs no pass.
            HelperQueue::Injector => {
                let injected = Injected::new();
                self.registry.inject(Job::owned(HelperJob(move || {
                    drop(injected);
                    helper();
                })));
            }
        }
    }

    /// Queues `helper`, which must not unwind, among the submitted tasks, where no wait or yield starts it. It may
    /// outlive the loop. Refuses if many helpers wait there already.
    pub(crate) fn post_between_jobs(&self, helper: impl FnOnce() + Send + 'static) -> bool {
        let registry = self.registry;
        let is_wanted = Arc::strong_count(&registry.queued_helpers) <= Injected::MOST;
        if is_wanted {
            let queued = Arc::clone(&registry.queued_helpers);
            let helper = move || {
                drop(queued);
                helper();
            };
            // This needs no pass: the thread is a worker of the pool, or the pool is the global one.
            registry.queue_task(Job::owned(HelperJob(helper)), Submitter::Loop);
        }
        is_wanted
    }

    /// Runs `help` in the context and the span of the loop's caller.
    pub(crate) fn as_helper(&self, help: impl FnOnce()) {
        runtime::adopt(self.context, || self.span.in_scope(help));
    }
}

struct HelperJob<F>(F);

impl<F: FnOnce() + Send> Work<Worker> for HelperJob<F> {
    const CLASS: Class = Class::Detached;

    fn run(self, _: &Worker) {
        self.0();
    }
}

/// Counts a helper in the global pool's injector. A pool that is busy for good would otherwise collect
/// helpers from every loop that ends without them.
struct Injected;

static INJECTED: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

impl Injected {
    const MOST: usize = 1024;

    fn has_room() -> bool {
        INJECTED.load(Relaxed) < Self::MOST
    }

    fn new() -> Self {
        extern "C" fn forget_the_parents() {
            INJECTED.store(0, Relaxed);
        }
        // SAFETY: it only stores to an atomic.
        static IN_CHILD: ForkHook = unsafe { ForkHook::new(forget_the_parents) };
        IN_CHILD.register();
        INJECTED.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Injected {
    fn drop(&mut self) {
        INJECTED.fetch_sub(1, Relaxed);
    }
}
