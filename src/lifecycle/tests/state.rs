//! The state keeps running counts and lists. A plain model, which works everything out from the slots each time,
//! must agree with it after every step of a seeded random walk.

use std::time::Duration;

use fastrand::Rng;

use crate::lifecycle::slot_state::{ParkKind, Role, SlotState, Status, Taker};
use crate::lifecycle::{Growth, Limits, PoolState};

const WALKS: u64 = 200;
const STEPS: usize = 200;

#[derive(Clone, Copy, Default)]
struct Slot {
    state: SlotState,
    is_spare: bool,
    /// The step at which the slot's worker last parked.
    parked_at: usize,
}

impl Slot {
    fn is_live(&self) -> bool {
        self.state.status != Status::Vacant
            && ![Role::Adopted, Role::Leaving].contains(&self.state.role)
    }

    fn is_parked(&self, kinds: &[ParkKind]) -> bool {
        matches!(self.state.status, Status::Parked(kind) if kinds.contains(&kind))
    }

    fn is_blocked(&self) -> bool {
        self.state.is_blocked || self.is_parked(&[ParkKind::Blocked])
    }
}

struct Model {
    slots: Vec<Slot>,
    max: usize,
    share: usize,
}

impl Model {
    fn count(&self, test: impl Fn(&Slot) -> bool) -> usize {
        self.slots.iter().filter(|slot| test(slot)).count()
    }

    fn newest(&self, test: impl Fn(&Slot) -> bool) -> Option<usize> {
        let candidates = (0..self.slots.len()).filter(|&at| test(&self.slots[at]));
        candidates.max_by_key(|&at| self.slots[at].parked_at)
    }

    fn running(&self) -> usize {
        self.count(|slot| {
            slot.is_live() && !slot.is_blocked() && !matches!(slot.state.status, Status::Parked(_))
        })
    }

    /// One for each blocked worker, and then as many as leave some worker neither blocked nor waiting.
    fn spares_due(&self) -> usize {
        use ParkKind::{Calling, Helping, Restricted};
        let blocked = self.count(Slot::is_blocked);
        let waiting = self.count(|slot| {
            let takes_jobs = ![Role::Visitor, Role::Leaving].contains(&slot.state.role);
            slot.is_parked(&[Helping, Calling, Restricted]) && !slot.is_blocked() && takes_jobs
        });
        match blocked + self.count(|slot| slot.is_parked(&[Calling])) {
            0 => 0,
            _ => (blocked..)
                .find(|spares| self.max + spares > blocked + waiting)
                .unwrap(),
        }
    }

    fn spares_engaged(&self) -> usize {
        self.count(|slot| {
            slot.is_spare
                && slot.is_live()
                && !slot.state.is_idle()
                && slot.state.role != Role::Visitor
        })
    }

    fn next_parked(&self, taker: Taker) -> Option<usize> {
        let has_room = self.running() < self.share;
        let wants_spare = self.spares_engaged() < self.spares_due();
        let idle = |is_spare| {
            self.newest(|slot| has_room && slot.state.is_idle() && slot.is_spare == is_spare)
        };
        let helping = self.newest(|slot| slot.is_parked(&[ParkKind::Helping, ParkKind::Calling]));
        (idle(false).or(helping.filter(|_| taker == Taker::Any)))
            .or(idle(true).filter(|_| wants_spare))
    }

    fn next_vacant(&self) -> Option<usize> {
        let is_wanted = |slot: &Slot| match slot.is_spare {
            true => self.spares_engaged() < self.spares_due(),
            false => self.count(|slot| !slot.is_spare && slot.is_live()) < self.max,
        };
        (self.slots.iter()).position(|slot| slot.state.status == Status::Vacant && is_wanted(slot))
    }
}

/// Any state that could follow the slot's.
fn next_state(random: &mut Rng, slot: Slot) -> SlotState {
    use ParkKind::{Blocked, Calling, Helping, Idle, Restricted};
    let mut state = slot.state;
    let is_between_jobs = state.role == Role::Worker && !state.is_blocked;
    match (state.status, random.u8(..8)) {
        (Status::Vacant, 0) if !slot.is_spare => {
            (state.status, state.role) = (Status::Awake, Role::Adopted)
        }
        (Status::Vacant, 1) if !slot.is_spare => {
            (state.status, state.role) = (Status::Awake, Role::Guest)
        }
        (Status::Vacant, _) => state.status = Status::Starting,
        (Status::Starting | Status::Awake, 0) => state = SlotState::default(),
        (Status::Awake, 1) if state.role != Role::Adopted => {
            state.role = random
                .choice([Role::Worker, Role::Visitor, Role::Leaving])
                .unwrap();
        }
        (Status::Awake, 2) => state.is_blocked ^= true,
        (Status::Awake, 3..6) if is_between_jobs => state.status = Status::Parked(Idle),
        (Status::Awake, _) => {
            state.status = Status::Parked(
                random
                    .choice([Helping, Calling, Restricted, Blocked])
                    .unwrap(),
            );
        }
        (Status::Parked(Idle | Helping | Calling), ..4) => {
            state.status = Status::Notified(Taker::Any)
        }
        _ => state.status = Status::Awake,
    }
    state
}

fn compare(state: &PoolState, model: &Model, context: &str) {
    macro_rules! agree {
        ($real:expr, $expected:expr) => {
            assert_eq!($real, $expected, "{}: {context}", stringify!($real))
        };
    }
    let threads = model.count(|slot| slot.is_live() || slot.state.role == Role::Adopted);
    agree!(state.threads(), threads);
    agree!(
        state.confirmed(),
        threads - model.count(|slot| slot.state.status == Status::Starting)
    );
    agree!(state.idle(), model.count(|slot| slot.state.is_idle()));
    agree!(
        state.spares(),
        model.count(|slot| slot.is_spare && slot.is_live())
    );
    agree!(
        state.all_idle(),
        model.count(|slot| slot.is_live() && !slot.state.is_idle()) == 0
    );
    agree!(state.next_vacant(), model.next_vacant());
    for taker in Taker::ALL {
        agree!(state.next_parked(taker), model.next_parked(taker));
        if model.running() < model.share {
            agree!(
                state.can_wake(taker),
                model.next_parked(taker).or(model.next_vacant()).is_some()
            );
        }
    }
    let stays =
        |slot: &Slot| slot.state.status != Status::Starting && slot.state.role != Role::Visitor;
    let too_many_regulars =
        model.count(|slot| !slot.is_spare && slot.is_live() && stays(slot)) > model.max;
    let too_many_spares = model.spares_engaged() > model.spares_due();
    agree!(
        state.has_surplus(),
        too_many_regulars || too_many_spares || model.running() > model.share
    );
    for (index, slot) in model.slots.iter().enumerate() {
        agree!(
            state.is_beyond_limits(index),
            if slot.is_spare {
                too_many_spares
            } else {
                too_many_regulars
            }
        );
    }
}

#[test]
fn the_state_agrees_with_a_plain_model() {
    for seed in 0..WALKS {
        let mut random = Rng::with_seed(seed);
        let (regular, spares) = (
            random.choice([1, 2, 2, 3, 3, 4, 8, 64]).unwrap(),
            random.usize(..4),
        );
        let slot = |index| Slot {
            is_spare: index >= regular,
            ..Slot::default()
        };
        let (slots, max) = (
            (0..regular + spares).map(slot).collect(),
            random.usize(1..=regular),
        );
        let mut model = Model {
            slots,
            max,
            share: usize::MAX,
        };
        let limits = Limits {
            keep: 0,
            max,
            keep_alive: Duration::ZERO,
        };
        let mut state = PoolState::new(regular, spares, Growth::OnDemand, limits);
        for step in 0..STEPS {
            if random.u8(..16) == 0 {
                (model.max, model.share) =
                    (random.usize(1..=regular), random.usize(1..=2 * regular));
                (state.limits.max, state.share) = (model.max, model.share);
            }
            let index = random.usize(..model.slots.len());
            let next = next_state(&mut random, model.slots[index]);
            state.change(index, |slot| *slot = next);
            (model.slots[index].state, model.slots[index].parked_at) = (next, step);
            compare(&state, &model, &format!("seed {seed}, step {step}"));
        }
    }
}
