//! One thread's stable merge of many runs, in rounds that move them between two places.
//!
//! An item is compared only where it lives, and never after it has been copied elsewhere. So what a comparison
//! changes in an item is kept.

#![allow(unsafe_code)]

use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::{hint, ptr, slice};

use super::Order;

/// Sorted runs that lie side by side in one of two places. Dropping this leaves all their items at home.
pub(super) struct Runs<'a, T> {
    full: &'a mut [MaybeUninit<T>],
    empty: &'a mut [MaybeUninit<T>],
    is_home: bool,
    /// Where each run ends.
    ends: Vec<usize>,
}

impl<'a, T> Runs<'a, T> {
    /// # Safety
    /// `gathered` must hold items, which this takes, in runs of `lengths`. No run is empty, `home` is as long
    /// as `gathered`, and `T` has a size.
    pub(super) unsafe fn new(
        gathered: &'a mut [MaybeUninit<T>],
        home: &'a mut [MaybeUninit<T>],
        mut lengths: Vec<usize>,
    ) -> Self {
        for index in 1..lengths.len() {
            lengths[index] += lengths[index - 1];
        }
        Self {
            full: gathered,
            empty: home,
            is_home: false,
            ends: lengths,
        }
    }

    pub(super) fn merge(mut self, order: &impl Order<T>) {
        // SAFETY: the full place holds items.
        let items = unsafe { &*(ptr::from_ref(self.full) as *const [T]) };
        // Neighbours that are in order are one run. That is most of them if there are few distinct keys.
        (self.ends)
            .retain(|&end| end == items.len() || order.is_less(&items[end], &items[end - 1]));
        while self.ends.len() > 1 {
            self.merge_pairs(order);
        }
    }

    fn merge_pairs(&mut self, order: &impl Order<T>) {
        mem::swap(&mut self.full, &mut self.empty);
        self.is_home = !self.is_home;
        let mut rest = Unmerged {
            from: self.empty,
            to: self.full,
        };
        let mut start = 0;
        for pair in self.ends.chunks(2) {
            let (middle, end) = (pair[0], pair[pair.len() - 1]);
            rest.take_front(middle - start, end - start).run(order);
            start = end;
        }
        let length = start;
        let mut is_second = true;
        self.ends.retain(|&end| {
            is_second = !is_second;
            is_second || end == length
        });
    }
}

impl<T> Drop for Runs<'_, T> {
    fn drop(&mut self) {
        if !self.is_home {
            drop(Unmerged {
                from: self.full,
                to: self.empty,
            });
        }
    }
}

/// Items, and as much room. Dropping this moves the items there.
struct Unmerged<'a, T> {
    from: &'a mut [MaybeUninit<T>],
    to: &'a mut [MaybeUninit<T>],
}

impl<T> Unmerged<'_, T> {
    /// The merge of the items before `middle` with those from there to `end`.
    fn take_front(&mut self, middle: usize, end: usize) -> Merge<T> {
        let (runs, out);
        (runs, self.from) = mem::take(&mut self.from).split_at_mut(end);
        (out, self.to) = mem::take(&mut self.to).split_at_mut(end);
        assert!(middle <= end);
        let [runs, out] = [runs, out].map(|places| {
            let range = places.as_mut_ptr_range();
            range.start.cast::<T>()..range.end.cast()
        });
        let middle = runs.start.wrapping_add(middle);
        Merge {
            left: runs.start..middle,
            right: middle..runs.end,
            out,
        }
    }
}

impl<T> Drop for Unmerged<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the places are equally long, and borrowed apart.
        unsafe {
            ptr::copy_nonoverlapping(self.from.as_ptr(), self.to.as_mut_ptr(), self.to.len())
        };
    }
}

/// Owns the items in `left` and `right`, and the room in `out`, which is exactly as long as both.
///
/// Dropping it moves what is left without comparing, so `out` is filled even after a panic.
struct Merge<T> {
    left: Range<*mut T>,
    right: Range<*mut T>,
    out: Range<*mut T>,
}

impl<T> Merge<T> {
    #[inline]
    fn run(mut self, order: &impl Order<T>) {
        // Working from both ends gives the processor two chains of comparisons that don't wait for each other.
        while let steps @ 1.. = self.shorter_run() / 2 {
            for _ in 0..steps {
                // SAFETY: each run had two items for each step.
                unsafe {
                    self.move_first(order);
                    self.move_last(order);
                }
            }
        }
        while self.shorter_run() > 0 {
            // SAFETY: just checked.
            unsafe { self.move_first(order) };
        }
    }

    #[inline(always)]
    fn runs(&self) -> [&[T]; 2] {
        [&self.left, &self.right].map(|run| {
            // SAFETY: the range is a part of a slice, and holds items that this owns. `T` has a size.
            unsafe { slice::from_raw_parts(run.start, run.end.offset_from(run.start) as usize) }
        })
    }

    #[inline(always)]
    fn shorter_run(&self) -> usize {
        let [left, right] = self.runs();
        left.len().min(right.len())
    }

    /// # Safety
    /// Neither run may be empty.
    #[inline(always)]
    unsafe fn move_first(&mut self, order: &impl Order<T>) {
        let (left, right) = (self.left.start, self.right.start);
        // SAFETY: each run has an item, so `out` has room. The moved item and its new place are cut off.
        unsafe {
            let is_right = order.is_less(&*right, &*left);
            ptr::copy_nonoverlapping(select(is_right, left, right), self.out.start, 1);
            self.left.start = left.add(usize::from(!is_right));
            self.right.start = right.add(usize::from(is_right));
            self.out.start = self.out.start.add(1);
        }
    }

    /// # Safety
    /// Neither run may be empty.
    #[inline(always)]
    unsafe fn move_last(&mut self, order: &impl Order<T>) {
        // SAFETY: as in `move_first`.
        unsafe {
            let (left, right) = (self.left.end.sub(1), self.right.end.sub(1));
            let is_left = order.is_less(&*right, &*left);
            self.out.end = self.out.end.sub(1);
            ptr::copy_nonoverlapping(select(is_left, right, left), self.out.end, 1);
            self.left.end = left.add(usize::from(!is_left));
            self.right.end = right.add(usize::from(is_left));
        }
    }
}

/// Picks one of two pointers into the same slice, without a branch, half of which would be mispredicted.
#[inline(always)]
fn select<T>(is_second: bool, first: *mut T, second: *mut T) -> *mut T {
    if size_of::<T>() <= size_of::<usize>() {
        return if is_second { second } else { first };
    }
    // For items that fit no register, the compiler makes a branch of any choice that it can see.
    let mask = hint::black_box(usize::from(is_second).wrapping_neg());
    first.wrapping_byte_add(second.addr().wrapping_sub(first.addr()) & mask)
}

impl<T> Drop for Merge<T> {
    #[inline(always)]
    fn drop(&mut self) {
        let [left, right] = self.runs();
        // SAFETY: `out` has room for both runs, whose places count as empty from now on.
        unsafe {
            let middle = self.out.start.add(left.len());
            ptr::copy_nonoverlapping(left.as_ptr(), self.out.start, left.len());
            ptr::copy_nonoverlapping(right.as_ptr(), middle, right.len());
        }
    }
}
