//! The work-stealing scheduler, below the fork-join API. ARCHITECTURE.md gives its rules and protocols.

mod enter;
mod find;
mod fork;
mod gate;
mod groups;
mod local;
mod publish;
mod queue_bound;
mod queues;
mod registry;
mod settings;
mod spares;
mod steal_backoff;
mod wait;
mod worker;

pub(crate) use self::enter::{Borrow, adopt, enter};
pub(crate) use self::fork::{Fork, Half, take_back_or_wait};
pub(crate) use self::gate::Pass;
pub(crate) use self::groups::Member;
pub use self::groups::Priority;
pub(crate) use self::local::Fifo;
pub(crate) use self::queue_bound::QueueBound;
pub(crate) use self::queues::{Caller, Submitter};
pub(crate) use self::registry::Registry;
pub(crate) use self::settings::Settings;
pub use self::settings::{Publishing, SpawnOrder};
pub use self::wait::Yield;
pub(crate) use self::wait::{Limit, Wait};
pub(crate) use self::worker::Worker;

pub(crate) type Job = crate::job::Job<Worker>;
type Slot = queues::Slot<Job>;
