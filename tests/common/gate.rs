//! Holding threads at a known point.

use std::sync::{Arc, Condvar, Mutex};

use super::PATIENCE;

/// Blocks threads until it is opened, which is for good. Clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    opened: Condvar,
    arrived: Condvar,
}

#[derive(Debug, Default)]
struct State {
    open: bool,
    arrivals: usize,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.0.state.lock().unwrap().open = true;
        self.0.opened.notify_all();
    }

    pub fn is_open(&self) -> bool {
        self.0.state.lock().unwrap().open
    }

    /// Blocks until the gate is open. Panics after `PATIENCE`.
    #[track_caller]
    pub fn wait(&self) {
        let mut state = self.0.state.lock().unwrap();
        state.arrivals += 1;
        self.0.arrived.notify_all();
        let opened = &self.0.opened;
        let waited = opened.wait_timeout_while(state, PATIENCE, |state| !state.open);
        let open = waited.unwrap().0.open;
        assert!(open, "timed out waiting for a gate to open");
    }

    /// A task that waits at this gate.
    pub fn waiter(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.wait()
    }

    /// A task that opens this gate.
    pub fn opener(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.open()
    }

    /// How often `wait` has been called.
    pub fn arrivals(&self) -> usize {
        self.0.state.lock().unwrap().arrivals
    }

    /// Blocks until `wait` has been called `count` times. Panics after `PATIENCE`.
    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        let state = self.0.state.lock().unwrap();
        let arrived = &self.0.arrived;
        let waited = arrived.wait_timeout_while(state, PATIENCE, |state| state.arrivals < count);
        let arrivals = waited.unwrap().0.arrivals;
        assert!(
            arrivals >= count,
            "timed out with {arrivals} of {count} threads at a gate"
        );
    }
}

/// A barrier for one use that panics after `PATIENCE`. Passing it shows that so many calls were
/// running at once.
#[derive(Clone, Debug)]
pub struct Rendezvous {
    gate: Gate,
    missing: Arc<Mutex<usize>>,
}

impl Rendezvous {
    pub fn of(parties: usize) -> Self {
        let (gate, missing) = (Gate::new(), Arc::new(Mutex::new(parties)));
        Self { gate, missing }
    }

    #[track_caller]
    pub fn meet(&self) {
        let mut missing = self.missing.lock().unwrap();
        *missing = missing.saturating_sub(1);
        if *missing == 0 {
            self.gate.open();
        }
        drop(missing);
        self.gate.wait();
    }
}
