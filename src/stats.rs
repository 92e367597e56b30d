//! What a pool reports about itself.

use std::time::Duration;

/// A snapshot of a pool's counters. The figures are read one after another, so they are exact only
/// while the pool is at rest. Those that do not apply to a kind of pool are 0. A fork-join pool's figures
/// include those of its groups, also of the groups that are gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Live worker threads, spares included.
    pub threads: usize,
    /// Threads that are inside a task.
    pub active: usize,
    /// Threads that are waiting for a task.
    pub idle: usize,
    /// The most threads that were ever live at once.
    pub largest: usize,
    /// Tasks that wait for a worker, or for their time to come. A fork-join pool also counts scoped
    /// tasks, and the halves of joins that have been published.
    pub queued: usize,
    /// Tasks that the pool took. A periodic task counts once. A closure from [`spawn`](crate::spawn) counts
    /// only when it has run, so that spawning writes to no shared counter.
    pub submitted: u64,
    /// Tasks that ended on a worker, by returning or by panicking. A fork-join pool counts spawned
    /// and submitted tasks, not the joins and scoped tasks that they consist of. Each run of a periodic
    /// task counts.
    pub completed: u64,
    /// Submitted tasks that were cancelled through their handles. One that was running counts when it
    /// returns, and as `completed` too. Tokens, scopes and shutdown add nothing here.
    pub cancelled: u64,
    /// Submitted tasks that missed their [deadlines](crate::Task::deadline). One that was running counts when
    /// it returns, and as `completed` too.
    pub timed_out: u64,
    /// Submissions that the pool did not take. Every call of the [`Rejection`](crate::Rejection) policy
    /// counts, even if it returns `Ok`, as `CallerRuns` and `DiscardOldest` do.
    pub rejected: u64,
    /// Panics in tasks and hooks, other than those that `join` or a scope passed to its caller.
    pub panicked: u64,
    /// Times that a worker went to sleep for want of work.
    pub parks: u64,
    /// Jobs that a worker took from another worker.
    pub steals: u64,
    /// Times that an idle worker published the forks of one that was too busy to do so.
    pub rescues: u64,
    /// Process-wide memory barriers that were issued to look for such forks.
    pub barriers: u64,
    /// Live [spare threads](crate::ThreadPoolBuilder::max_spare_threads), which make up for workers in
    /// `blocking`, in an untimed wait for a handle or for room, or in a wait for another pool.
    pub spares: usize,
    /// Failed attempts to get a spare, as when the cap is reached. A waiter tries again whenever a spare may
    /// be free, so one wait can count many times.
    pub spares_refused: u64,
    /// The time that the pool's threads have been `active`, waits inside tasks included, up to the moment of the
    /// snapshot. It never falls. What a caller from outside does in its own loop or call is left out.
    /// Zero unless the pool was built with
    /// [`measure_time`](crate::ThreadPoolBuilder::measure_time).
    pub busy_time: Duration,
    /// The total time that spawned and submitted tasks waited before they started: since the pool took them,
    /// or since they were due. Divide by `completed` for the mean. Zero without `measure_time`.
    pub queue_wait: Duration,
}

impl Stats {
    /// Adds the figures of a group. `largest` does not add up.
    pub(crate) fn add(&mut self, group: &Self) {
        macro_rules! add {
            ($($field:ident),+) => { $(self.$field = self.$field.saturating_add(group.$field);)+ };
        }
        add!(
            threads, active, idle, queued, submitted, completed, cancelled, timed_out, rejected
        );
        add!(
            panicked,
            parks,
            steals,
            rescues,
            barriers,
            spares,
            spares_refused,
            busy_time,
            queue_wait
        );
        self.largest = self.largest.max(group.largest);
    }
}

/// How far a pool is on its way to termination. It only ever advances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RunState {
    /// Takes new tasks.
    Running,
    /// After `shutdown`: refuses new tasks, and runs those that it has.
    ShuttingDown,
    /// After `shutdown_now`: waits only for the tasks that are running.
    Stopping,
    /// Every thread has ended, and its thread-local destructors have run. With
    /// [`ThreadPoolBuilder::spawn_handler`](crate::ThreadPoolBuilder::spawn_handler) or `build_scoped`, it
    /// means only that every [`ThreadBuilder::run`](crate::ThreadBuilder::run) has returned.
    Terminated,
}

/// One worker in a [`Dump`](crate::Dump).
///
/// A caller that works under [`caller_joins`](crate::ThreadPoolBuilder::caller_joins) or
/// [`use_current_thread`](crate::ThreadPoolBuilder::use_current_thread) shows no tag or time. It counts as running
/// whenever it does not wait, also outside the pool's calls.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorkerDump {
    /// The number in its thread's default name. A spare's is at least the size of its pool or group.
    pub index: usize,
    /// What it is doing.
    pub status: WorkerStatus,
    /// The [tag](crate::Task::tagged) of the task that it is in, if that is a `&str` or a `String`.
    pub tag: Option<String>,
    /// How long it has been in that task, or else in its job. `None` without
    /// [`measure_time`](crate::ThreadPoolBuilder::measure_time).
    pub elapsed: Option<Duration>,
}

/// What a worker is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WorkerStatus {
    /// It has no work.
    Idle,
    /// It is in your code. That includes a lock, a channel or I/O outside [`blocking`](crate::blocking).
    Running,
    /// It sleeps inside a task, in one of this crate's waits: for a fork, a task, room or another pool.
    Waiting,
    /// It is in `blocking`. On a fork-join pool, also in any other wait that gets a spare.
    Blocked,
}
