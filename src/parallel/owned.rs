//! Owned vectors and arrays as sources. Their items stay where they are until they are used.

#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, ptr};

use super::source::{Source, check_index};
use super::thread_mark::ThreadMark;

/// A vector's allocation, whose items belong to others.
struct Buffer<T> {
    start: *mut T,
    capacity: usize,
}

// SAFETY: each item is reached only through the one `Items` that owns it, so items move but are not shared.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for Buffer<T> {}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: these are a vector's parts, and with a length of 0 it drops no item.
        drop(unsafe { Vec::from_raw_parts(self.start, 0, self.capacity) });
    }
}

/// One thread's reference to a buffer. Batches count their references here, and not all on one cache line.
struct Lease<T> {
    buffer: Arc<Buffer<T>>,
    thread: ThreadMark,
}

impl<T> Lease<T> {
    fn new(buffer: Arc<Buffer<T>>) -> Arc<Self> {
        let thread = ThreadMark::current();
        Arc::new(Self { buffer, thread })
    }
}

/// Some of a vector's items. Users meet it only as `<Vec<T> as Source>::Part`.
pub struct Items<T> {
    lease: Arc<Lease<T>>,
    /// The buffer's start, where the compiler can tell that no item changes it.
    start: *mut T,
    /// These are initialised, and in no other `Items`.
    owned: Range<usize>,
}

// SAFETY: the pointer reaches only the items that this owns.
unsafe impl<T: Send> Send for Items<T> {}
// SAFETY: a shared reference reaches no item.
unsafe impl<T: Send> Sync for Items<T> {}

impl<T> Items<T> {
    fn of(items: Vec<T>) -> Self {
        let mut items = ManuallyDrop::new(items);
        let (owned, capacity) = (0..items.len(), items.capacity());
        let start = items.as_mut_ptr();
        let lease = Lease::new(Arc::new(Buffer { start, capacity }));
        Self {
            lease,
            start,
            owned,
        }
    }
}

impl<T> Iterator for Items<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let index = self.owned.next()?;
        // SAFETY: this owned the item, and no longer does.
        Some(unsafe { self.start.add(index).read() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.owned.size_hint()
    }
}

impl<T> Drop for Items<T> {
    fn drop(&mut self) {
        // SAFETY: this owns the items, which lie inside the buffer.
        unsafe {
            let first = self.start.add(self.owned.start);
            ptr::slice_from_raw_parts_mut(first, self.owned.len()).drop_in_place();
        }
    }
}

impl<T> fmt::Debug for Items<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Items").field(&self.owned).finish()
    }
}

impl<T: Send> Source for Items<T> {
    type Part = Self;

    #[inline]
    fn length(&self) -> usize {
        self.owned.len()
    }

    #[inline]
    fn divide_at(mut self, index: usize) -> (Self, Self) {
        check_index(index, self.length());
        if self.lease.thread != ThreadMark::current() {
            self.lease = Lease::new(Arc::clone(&self.lease.buffer));
        }
        let middle = self.owned.start + index;
        let second = Self {
            lease: Arc::clone(&self.lease),
            start: self.start,
            owned: middle..mem::replace(&mut self.owned.end, middle),
        };
        (self, second)
    }
}

impl<T: Send> Source for Vec<T> {
    type Part = Items<T>;

    #[inline]
    fn length(&self) -> usize {
        self.len()
    }

    fn divide_at(self, index: usize) -> (Self::Part, Self::Part) {
        Items::of(self).divide_at(index)
    }
}

impl<T: Send, const N: usize> Source for [T; N] {
    type Part = Items<T>;

    #[inline]
    fn length(&self) -> usize {
        N
    }

    fn divide_at(self, index: usize) -> (Self::Part, Self::Part) {
        Vec::from(self).divide_at(index)
    }
}
