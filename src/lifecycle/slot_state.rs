//! What one slot's thread is doing, and what that counts as for the pool.

use crate::stats::WorkerStatus;

/// Which workers may take a job. For a searcher, the narrower of the two that describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Taker {
    /// Only a worker that is between jobs.
    BetweenJobs,
    /// Also a worker that waits inside a job.
    Any,
}

impl Taker {
    /// Narrowest first, since a worker that is woken for the first serves the second too.
    pub(super) const ALL: [Self; 2] = [Self::BetweenJobs, Self::Any];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Status {
    #[default]
    Vacant,
    /// Reserved for a thread that may yet fail to start.
    Starting,
    Awake,
    /// Woken to search, and already counted as a searcher.
    Notified(Taker),
    Parked(ParkKind),
}

/// Why a worker is parked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParkKind {
    /// The worker is between jobs, and may retire.
    Idle,
    /// The worker waits inside a job, and can be woken to run others meanwhile.
    Helping,
    /// Like `Helping`, in a wait for another pool.
    Calling,
    /// The worker waits inside a job, and may not run just any other.
    Restricted,
    /// Like `Restricted`, and a spare is due for the worker.
    Blocked,
}

/// On what terms a thread holds its slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Worker,
    /// The thread runs only what is meant for this slot, so no other job may count on it.
    Visitor,
    /// The thread never enters the worker loop, and works only while it waits.
    Adopted,
    /// A caller from outside has taken the worker's place for one call.
    Guest,
    /// No longer counted as a worker, but the exit hook may still use the index, and wait.
    Leaving,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SlotState {
    pub(super) status: Status,
    pub(super) role: Role,
    /// Inside `blocking`.
    pub(super) is_blocked: bool,
    /// The thread has yet to get past its start hook.
    pub(super) is_fresh: bool,
    /// The thread is idle, and runs no code before it has taken the pool's lock again.
    pub(super) is_asleep: bool,
}

/// The properties of slots that the pool keeps a count of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Count {
    Occupied,
    Adopted,
    /// Counts towards the limits.
    Live,
    Starting,
    Fresh,
    Visiting,
    /// A spare is due in its place.
    Blocked,
    /// Parked inside a job, with no spare in its place.
    Waiting,
    /// Parked in a wait for another pool.
    Calling,
    /// Live, and neither parked nor blocked.
    Running,
}

pub(super) const COUNTS: usize = 10;

impl SlotState {
    /// Whether the slot has each property, in the order of [`Count`].
    pub(super) fn counts(self) -> [bool; COUNTS] {
        let Self { status, role, .. } = self;
        let is_live = status != Status::Vacant && !matches!(role, Role::Adopted | Role::Leaving);
        let is_blocked = self.is_blocked || status == Status::Parked(ParkKind::Blocked);
        let is_parked = matches!(status, Status::Parked(_));
        let takes_jobs = !matches!(role, Role::Visitor | Role::Leaving);
        [
            status != Status::Vacant,
            role == Role::Adopted,
            is_live,
            status == Status::Starting,
            self.is_fresh,
            role == Role::Visitor,
            is_blocked,
            is_parked && !self.is_idle() && !is_blocked && takes_jobs,
            status == Status::Parked(ParkKind::Calling),
            is_live && !is_parked && !is_blocked,
        ]
    }

    /// What a dump shows, unless that depends on whether the worker is in a job.
    pub(super) fn shown_as(self, has_start_hook: bool) -> Option<WorkerStatus> {
        match self.status {
            _ if self.counts()[Count::Blocked as usize] => Some(WorkerStatus::Blocked),
            Status::Parked(ParkKind::Idle) => Some(WorkerStatus::Idle),
            Status::Parked(_) => Some(WorkerStatus::Waiting),
            _ if self.role != Role::Worker || self.is_fresh && has_start_hook => {
                Some(WorkerStatus::Running)
            }
            _ => None,
        }
    }

    pub(super) fn is_idle(self) -> bool {
        self.status == Status::Parked(ParkKind::Idle)
    }

    pub(super) fn is_helping(self) -> bool {
        use ParkKind::{Calling, Helping};
        matches!(self.status, Status::Parked(Helping | Calling))
    }
}
