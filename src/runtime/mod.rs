//! The work-stealing scheduler, below the fork-join API. ARCHITECTURE.md explains its protocols.

mod arbiter;
mod compensation;
mod enter;
mod external;
mod external_slots;
mod fifo;
mod find;
mod fork;
mod gate;
mod groups;
mod head_start;
mod injector;
mod joint_shutdown;
mod local;
mod mailbox;
mod nesting;
mod publish;
mod queue_bound;
mod queues;
mod region_queues;
mod registry;
mod settings;
mod shares;
mod slot;
mod slot_set;
mod steal_backoff;
mod step_back;
mod wait;
mod worker;
mod yielding;

pub(crate) use self::enter::{Borrow, adopt, enter};
pub(crate) use self::fifo::Fifo;
pub(crate) use self::fork::{Fork, Half, Origin};
pub(crate) use self::gate::{Barred, Pass};
pub(crate) use self::groups::GroupConfig;
pub(crate) use self::injector::Caller;
pub(crate) use self::local::Mark;
pub(crate) use self::queue_bound::QueueBound;
pub(crate) use self::registry::Registry;
pub(crate) use self::settings::Settings;
pub use self::settings::{Publishing, SpawnOrder};
pub use self::shares::Priority;
pub(crate) use self::wait::{Wait, wait_for_loop};
pub(crate) use self::worker::Worker;

pub(crate) type Job = crate::job::Job<Worker>;
