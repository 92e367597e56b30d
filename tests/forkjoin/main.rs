//! The fork-join runtime, through its public API, in both publishing modes.

#[path = "../common/mod.rs"]
mod common;

mod aborts;
mod blocking;
mod borrowed_threads;
mod broadcast;
mod builder;
mod call_backs;
mod cancellation;
mod deep_stacks;
mod elastic;
mod global;
mod handle_waits;
mod idle;
mod install;
mod isolate;
mod join;
mod loop_waits;
mod overflow;
mod own_jobs_first;
mod rayon_builder;
mod rayon_order;
mod rayon_types;
mod relay;
mod scope;
mod scope_cancel;
mod spares;
mod spawn;
mod stacks;
mod stranding;
mod task_starts;
mod trees;
mod yielding;

#[global_allocator]
static ALLOCATOR: common::allocator::Counting = common::allocator::Counting;
