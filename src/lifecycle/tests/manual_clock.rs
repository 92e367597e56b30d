//! Moving a pool's clock by hand.

use std::sync::Mutex;
use std::time::Duration;

use crate::clock::{Clock, Instant};
use crate::lifecycle::{Lifecycle, PoolState, Source};
use crate::park::Parker;

impl Clock {
    pub(crate) fn manual() -> Self {
        Self::Manual(Mutex::new(Instant::now()))
    }

    pub(crate) fn advance(&self, step: Duration) {
        match self {
            Self::Real => panic!("only a manual clock can be advanced"),
            Self::Manual(now) => *now.lock().unwrap() += step,
        }
    }
}

impl<S: Source> Lifecycle<S> {
    /// Moves a manual clock, and lets every sleeper compare it with its deadline.
    pub(crate) fn advance_clock(&self, step: Duration) {
        self.advance_clock_for(step, |_, _| true);
    }

    /// Like `advance_clock`, but the timer leader sleeps on, as if it were given no CPU.
    #[cfg(not(loom))]
    pub(crate) fn advance_clock_past_leader(&self, step: Duration) {
        self.advance_clock_for(step, |state, slot| {
            state.leader.expect("there is a timer leader").slot != slot
        });
    }

    fn advance_clock_for(&self, step: Duration, wakes: fn(&PoolState, usize) -> bool) {
        let locked = self.lock();
        self.config.clock.advance(step);
        let state = locked.state();
        let slots = state.used().filter(|&slot| wakes(state, slot));
        (slots.filter_map(|slot| state.parkers[slot].as_ref())).for_each(Parker::unpark);
    }
}
