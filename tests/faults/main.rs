//! Every kind of pool under faults, at its limits, and across `fork()`.

#[path = "../common/mod.rs"]
mod common;

#[cfg(target_os = "linux")]
mod affinity;
#[cfg(target_os = "linux")]
mod barrier;
#[cfg(target_os = "linux")]
mod chains;
mod closures;
mod destructors;
mod epoch;
#[cfg(target_os = "linux")]
mod exit;
#[cfg(target_os = "linux")]
mod fibers;
#[cfg(target_os = "linux")]
mod fork;
#[cfg(target_os = "linux")]
mod fork_during_setup;
mod handle_chains;
mod kinds;
mod limits;
#[cfg(target_os = "linux")]
mod loops;
#[cfg(target_os = "linux")]
mod no_threads;
mod panics;
mod park_token;
#[cfg(target_os = "linux")]
mod resources;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod scarce_threads;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod thread_ends;

#[global_allocator]
static ALLOCATOR: common::allocator::Counting = common::allocator::Counting;
