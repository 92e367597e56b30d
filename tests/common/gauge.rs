//! Counting the calls that are under way at once.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[derive(Debug, Default)]
pub struct Gauge {
    under_way: AtomicUsize,
    peak: AtomicUsize,
    ended: AtomicUsize,
}

impl Gauge {
    pub fn during<R>(&self, f: impl FnOnce() -> R) -> R {
        let under_way = self.under_way.fetch_add(1, SeqCst) + 1;
        self.peak.fetch_max(under_way, SeqCst);
        let result = f();
        self.under_way.fetch_sub(1, SeqCst);
        self.ended.fetch_add(1, SeqCst);
        result
    }

    pub fn under_way(&self) -> usize {
        self.under_way.load(SeqCst)
    }

    pub fn ended(&self) -> usize {
        self.ended.load(SeqCst)
    }

    /// The most calls that were under way at once since the last call of this method.
    pub fn take_peak(&self) -> usize {
        self.peak.swap(0, SeqCst)
    }
}
