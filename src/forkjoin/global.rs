//! The global pool, and the questions that concern whichever pool is current.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::config::{BuilderConfig, SpawnHandler};
use super::error::{Built, GLOBAL_POOL_EXISTS, refuse};
use super::settings;

use crate::lifecycle::MAX_THREADS;
use crate::runtime::{Publishing, Registry, Worker};
use crate::stats::{RunState, Stats};
use crate::sync::atomic::AtomicPtr;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::per_process;
use crate::sys::threads;
use crate::task::Dump;
use crate::unwind;

per_process! {
    /// Null, or a reference that is never given back. Not a `OnceLock`: a forked child needs a pool of its
    /// own, and could find the lock held for good.
    static GLOBAL: AtomicPtr<Registry> = AtomicPtr::new(ptr::null_mut());
}

/// This process's global pool, or else the stale pointer that a new one has to replace.
#[inline]
pub(crate) fn existing() -> Result<&'static Registry, *mut Registry> {
    // Pairs with the exchange in `publish`.
    let global = GLOBAL.load(Acquire);
    // SAFETY: a published pool is never freed.
    unsafe { global.as_ref() }
        .filter(|registry| !registry.lifecycle.is_inherited())
        .ok_or(global)
}

pub(crate) fn publish(registry: &Arc<Registry>) -> Built {
    let new = Arc::as_ptr(registry).cast_mut();
    let replace = |stale| {
        GLOBAL
            .compare_exchange(stale, new, Release, Relaxed)
            .is_ok()
    };
    if !existing().is_err_and(replace) {
        return refuse(GLOBAL_POOL_EXISTS);
    }
    std::mem::forget(Arc::clone(registry));
    Ok(())
}

pub(super) fn build(options: BuilderConfig, handler: Option<SpawnHandler<'_>>) -> Built {
    if existing().is_ok() {
        return refuse(GLOBAL_POOL_EXISTS);
    }
    options.build(handler, publish).map(drop)
}

#[inline]
pub(crate) fn registry() -> &'static Registry {
    existing().unwrap_or_else(|_| build_by_default())
}

/// The caller has no way to return an error, so the pool makes do with what it can get.
#[cold]
fn build_by_default() -> &'static Registry {
    let warn = |error: &_| unwind::warn(format_args!("{error}"));
    let num_threads = settings::num_threads().inspect_err(warn);
    let num_threads = num_threads.unwrap_or_else(|_| settings::cpus());
    // Whoever set the variable may have meant to keep a sandbox from killing the process.
    let publishing = (settings::publishing().inspect_err(warn)).unwrap_or(Publishing::Eager);
    let caller_joins = settings::caller_joins().inspect_err(warn).unwrap_or(false);
    let options = |num_threads, use_current_thread| BuilderConfig {
        num_threads,
        use_current_thread,
        publishing: Some(publishing),
        caller_joins: Some(caller_joins),
        ..BuilderConfig::default()
    };
    // As in rayon-core, the caller becomes the global pool's one worker for good. So it has an index, and
    // what it spawns runs when it yields or waits.
    if threads::are_unsupported() && build(options(1, true), None).is_ok() {
        return registry();
    }
    let candidate = options(num_threads, false).into_registry();
    let candidate = candidate.expect("the defaults are valid");
    // Published first, so that the losers of a race have started no threads.
    if publish(&candidate).is_ok() {
        start_what_threads_it_can(&candidate);
    }
    registry()
}

fn start_what_threads_it_can(registry: &Registry) {
    let lifecycle = &registry.lifecycle;
    let reserve = || lifecycle.lock().reserve();
    if std::iter::from_fn(reserve).any(|reserved| lifecycle.launch(reserved, None).is_err()) {
        // Or every fork would try again. With no thread at all, callers work in the one slot.
        let mut locked = lifecycle.lock();
        locked.resize(locked.state().threads().max(1));
    }
    lifecycle.config.starter.start();
    lifecycle.work_if_unstaffed();
}

/// Runs `f` with the pool of this thread's worker, or else with the global pool.
#[inline]
pub(crate) fn with_current_registry<R>(f: impl FnOnce(&Registry) -> R) -> R {
    Worker::with_current(|worker| {
        f(match worker {
            Some(worker) => &worker.registry,
            None => registry(),
        })
    })
}

/// The number of workers that the current pool has room for, or the global pool if called outside one.
/// On an elastic pool, fewer threads may be live.
///
/// ```
/// let pool = forkpool::ThreadPoolBuilder::new().num_threads(3).build()?;
/// assert_eq!(pool.install(forkpool::current_num_threads), 3);
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
#[inline]
pub fn current_num_threads() -> usize {
    with_current_registry(|registry| registry.num_threads)
}

/// This thread's index in its fork-join pool, or `None` if it is not a worker of one.
///
/// No two live threads of a pool share an index. It is below [`current_num_threads`], except on
/// [spare threads](crate::ThreadPoolBuilder::max_spare_threads), which a program that uses only rayon's calls never has.
///
/// A caller from outside has no index in the items of its [loop](crate::parallel). Under
/// [`caller_joins`](crate::ThreadPoolBuilder::caller_joins) it has that of the worker whose place it takes.
///
/// ```
/// assert_eq!(forkpool::current_thread_index(), None);
/// let (index, _) = forkpool::join(forkpool::current_thread_index, || ());
/// assert!(index.is_some());
/// ```
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Worker::with_current(|worker| worker.map(Worker::index))
}

/// The [statistics](crate::Executor::stats) of the current fork-join pool or group, or of the global pool if
/// called outside one.
///
/// It does not build the global pool, so it cannot make a later
/// [`build_global`](crate::ThreadPoolBuilder::build_global) fail. Until that pool exists, every figure is 0.
///
/// ```
/// assert_eq!(forkpool::stats().threads, 0);
/// forkpool::ThreadPool::builder().num_threads(3).build_global()?;
/// assert_eq!(forkpool::stats().threads, 3);
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
pub fn stats() -> Stats {
    inspect(|registry| registry.groups.stats()).unwrap_or_default()
}

/// Like `with_current_registry`, but builds no pool.
fn inspect<R>(f: impl FnOnce(&Registry) -> R) -> Option<R> {
    Worker::with_current(|worker| {
        (worker.map(|worker| &*worker.registry).or(existing().ok())).map(f)
    })
}

/// The [dump](crate::Executor::dump) of the current fork-join pool or group, or of the global pool if called outside
/// one. Like [`stats`], it does not build the global pool.
///
/// ```
/// forkpool::ThreadPool::builder().num_threads(3).build_global()?;
/// assert_eq!(forkpool::dump().workers.len(), 3);
/// # Ok::<(), forkpool::ThreadPoolBuildError>(())
/// ```
pub fn dump() -> Dump {
    inspect(Registry::dump).unwrap_or_else(|| Dump::empty(RunState::Running, 0))
}

/// The most workers that a pool of any kind can have: 32,767.
///
/// ```
/// let too_many = forkpool::max_num_threads() + 1;
/// assert!(forkpool::ThreadPoolBuilder::new().num_threads(too_many).build().is_err());
/// ```
pub fn max_num_threads() -> usize {
    MAX_THREADS
}
