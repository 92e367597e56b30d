//! Support for the integration tests. A test binary takes it in with
//! `#[path = "../common/mod.rs"] mod common;`.

// Each test binary uses its own subset.
#![allow(dead_code, unused_imports)]

pub mod allocator;
mod child;
mod drops;
mod entries;
mod fork_join;
mod frames;
mod gate;
mod gauge;
mod panics;
mod pools;
#[cfg(target_os = "linux")]
pub mod process;
mod waiting;
mod waits;

pub use child::{Child, in_child};
pub use drops::{DropCounter, Token};
pub use entries::Entry;
pub use fork_join::{Flavor, ForkJoin, on_every_flavor};
pub use frames::{NESTS, Nest, under_frame};
pub use gate::{Gate, Rendezvous};
pub use gauge::Gauge;
pub use panics::{Bomb, panic_message, payload_text, throw};
pub use pools::*;
pub use waiting::{PATIENCE, wait_until, watchdog};
pub use waits::{Elsewhere, Section, Wait, tempt};

/// The pool sizes that tests cover.
pub const WORKER_COUNTS: [usize; 4] = [1, 2, 8, 64];
