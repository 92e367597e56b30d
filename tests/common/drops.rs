//! Counting the values that were made and dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Hands out tokens and counts their drops. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct DropCounter(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    made: AtomicUsize,
    dropped: AtomicUsize,
}

/// Counts its own drop.
#[derive(Debug)]
pub struct Token(Arc<Counts>);

impl DropCounter {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn token(&self) -> Token {
        self.0.made.fetch_add(1, SeqCst);
        Token(Arc::clone(&self.0))
    }

    pub fn made(&self) -> usize {
        self.0.made.load(SeqCst)
    }

    pub fn dropped(&self) -> usize {
        self.0.dropped.load(SeqCst)
    }

    /// The tokens that have not been dropped.
    #[track_caller]
    pub fn live(&self) -> usize {
        let dropped = self.dropped();
        let live = self.made().checked_sub(dropped);
        live.expect("a token was dropped twice")
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.dropped.fetch_add(1, SeqCst);
    }
}
