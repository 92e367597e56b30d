//! forkpool under the name `rayon-core`, so that rayon and every crate that uses it run on forkpool.
//!
//! Only rayon-core's own names are exported. For the rest of forkpool, depend on it from the same
//! source as this patch, so that both are one crate with one global pool.

pub use forkpool::{
    BroadcastContext, FnContext, Scope, ScopeFifo, ThreadBuilder, ThreadPool, ThreadPoolBuildError,
    ThreadPoolBuilder, Yield, broadcast, current_num_threads, current_thread_has_pending_tasks,
    current_thread_index, in_place_scope, in_place_scope_fifo, join, join_context, max_num_threads,
    scope, scope_fifo, spawn, spawn_broadcast, spawn_fifo, yield_local, yield_now,
};
