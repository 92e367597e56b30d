//! System calls, each with a substitute for the platforms that lack it.

pub(crate) mod barrier;
#[cfg_attr(all(test, loom), path = "../models/os_barrier.rs")]
pub(crate) mod os_barrier;
pub(crate) mod stack;
pub(crate) mod thread_end;
pub(crate) mod threads;
pub(crate) mod timer_slack;
