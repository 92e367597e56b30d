//! The fork-join API, on the scheduler in [`runtime`](crate::runtime).

mod blocking;
mod broadcast;
mod builder;
#[cfg(doctest)]
mod compile_fail_tests;
mod config;
mod error;
pub(crate) mod global;
mod group;
mod group_builder;
mod install;
mod isolate;
mod join;
mod pool;
mod scope;
mod settings;
mod spawn;

mod submit;
mod yielding;

pub use blocking::blocking;
pub use broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use builder::ThreadPoolBuilder;
pub use error::ThreadPoolBuildError;
pub use global::{current_num_threads, current_thread_index, dump, max_num_threads, stats};
pub use group::Group;
pub use group_builder::GroupBuilder;
pub(crate) use install::LAST_CALLED;
pub use isolate::isolate;
pub use join::{join, join_context};
pub use pool::ThreadPool;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawn::{spawn, spawn_fifo};
pub use yielding::{current_thread_has_pending_tasks, yield_local, yield_now};
