//! Where the caller puts a batch while it reads, so that the stream's lock stays on other cores meanwhile.
//!
//! The source may block in mid-batch. So a helper that has spun in vain closes the inbox, which moves the items
//! to the window. The caller then chooses its next step afresh, since that helper may have left.

use super::window::Window;
use crate::sync::Mutex;

/// Its lock may be taken under the stream's, never the other way round.
pub(super) struct Inbox<T>(Mutex<Contents<T>>);

struct Contents<T> {
    items: Vec<T>,
    is_open: bool,
}

impl<T> Inbox<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Contents {
            items: Vec::new(),
            is_open: false,
        }))
    }

    pub(super) fn open(&self) {
        self.0.lock().is_open = true;
    }

    /// Gives the item back if the inbox has been closed.
    #[inline]
    pub(super) fn push(&self, item: T) -> Result<(), T> {
        let mut contents = self.0.lock();
        if !contents.is_open {
            return Err(item);
        }
        contents.items.push(item);
        Ok(())
    }

    pub(super) fn close<R>(&self, window: &mut Window<T, R>) {
        let mut contents = self.0.lock();
        contents.is_open = false;
        window.append(&mut contents.items);
    }
}
