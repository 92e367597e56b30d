//! `ScheduledExecutor` on the real clock, through its public API. `src/schedule/tests` has the tests
//! on a controllable clock. Rules such as S3 are those of `tests/jdk/SEMANTICS.md`.

#[path = "../common/mod.rs"]
mod common;
#[path = "../executor/failing_factory.rs"]
mod failing_factory;

mod resources;
mod threads;
mod time;
