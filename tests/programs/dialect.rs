//! The families of programs. Each leaves out what the scheduler's rules do not promise beside what it has.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Yield,
    Sequence,
    Locked,
    Isolate,
    Token,
    Blocking,
    Install,
    Join,
    Scope,
    Loop,
    Spawn,
    SpawnAndBlock,
    Broadcast,
    SpawnBroadcast,
    Submit,
}

impl Kind {
    /// Each kind, with how often it is drawn.
    pub const WEIGHTS: [(Self, usize); 15] = [
        (Self::Yield, 1),
        (Self::Sequence, 3),
        (Self::Locked, 2),
        (Self::Isolate, 3),
        (Self::Token, 3),
        (Self::Blocking, 1),
        (Self::Install, 4),
        (Self::Join, 4),
        (Self::Scope, 3),
        (Self::Loop, 3),
        (Self::Spawn, 1),
        (Self::SpawnAndBlock, 1),
        (Self::Broadcast, 2),
        (Self::SpawnBroadcast, 1),
        (Self::Submit, 3),
    ];

    fn is_rayon_s(self) -> bool {
        use Kind::*;
        !matches!(
            self,
            Isolate | Token | Blocking | Loop | SpawnAndBlock | Submit
        )
    }

    fn is_broadcast(self) -> bool {
        matches!(self, Self::Broadcast | Self::SpawnBroadcast)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// rayon's calls alone. Every job has an index of its own, and a pool's only worker holds a lock across scopes.
    Rayon,
    /// rayon's calls on one worker, with every caller's tree queued from outside before the worker begins. The
    /// nodes must start in rayon-core's order, each on top of the same node. So as many are under way as there.
    LoneWorker,
    /// Everything but locks: a thread that waits for a lock runs no broadcast.
    Broadcasts,
    /// Everything but broadcasts. Any job holds a lock across `isolate` or a loop.
    Locks,
    /// As `Locks`, with tasks that join earlier ones and hold a lock across any wait. A yield could start such a
    /// task on top of the one that it needs, so there is none. Any job may come to lie on top of the lock's holder
    /// and need a worker of any pool, so tasks wait for the lock in `blocking`.
    Siblings,
    /// As `Siblings`, but a job waits only for work that its own worker may run. So tasks just block on their lock.
    SelfReliantSiblings,
}

impl Dialect {
    /// Each dialect, as often as it is drawn.
    pub const MIX: [Self; 8] = [
        Self::Rayon,
        Self::LoneWorker,
        Self::Broadcasts,
        Self::Broadcasts,
        Self::Locks,
        Self::Siblings,
        Self::Siblings,
        Self::SelfReliantSiblings,
    ];

    pub fn runs_on_rayon(self) -> bool {
        matches!(self, Self::Rayon | Self::LoneWorker)
    }

    pub fn has_siblings(self) -> bool {
        matches!(self, Self::Siblings | Self::SelfReliantSiblings)
    }

    pub fn has(self, kind: Kind) -> bool {
        match self {
            Self::Rayon | Self::LoneWorker => kind.is_rayon_s(),
            Self::Broadcasts => kind != Kind::Locked,
            Self::Locks => !kind.is_broadcast(),
            Self::Siblings => Self::Locks.has(kind) && kind != Kind::Yield,
            Self::SelfReliantSiblings => {
                Self::Siblings.has(kind) && !matches!(kind, Kind::SpawnAndBlock | Kind::Submit)
            }
        }
    }
}
