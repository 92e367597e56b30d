//! Asking for memory ahead of a scan.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::mem::needs_drop;

use crate::clock::Instant;

/// The processor's own prefetcher starts afresh at each page, and this reaches into the next.
const DISTANCE: usize = 4096;

/// Starts to load the bytes that a scan will reach some time after `items[index]`.
#[inline(always)]
pub(super) fn ahead_of<T>(items: &[T], index: usize) {
    let _address = (items.as_ptr().wrapping_add(index)).wrapping_byte_add(DISTANCE);
    // SAFETY: the target has the instruction, which is only a hint and accepts any address.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// What a scan does about the memory that its items own, such as the text of a `String`. Asking for that memory
/// early speeds up a comparison that reads it, and slows down any other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pointees {
    Prefetched,
    LeftAlone,
}

impl Pointees {
    /// The memory of fewer items is still in the cache from the scan before.
    const SHORTEST_SCAN: usize = 8192;
    /// The items that each way is timed on.
    const TRIAL: usize = 64;

    /// Times `compare` on a few of the items in each way. A reading of `Ticks` would not wait for their loads.
    #[inline]
    pub(super) fn faster_for<T>(items: &[T], compare: impl Fn(&T) -> bool) -> Self {
        if !is_small_owner::<T>() || items.len() < Self::SHORTEST_SCAN {
            return Self::LeftAlone;
        }
        let time = |way: Self, first: usize| {
            let (trial, start) = (&items[first..][..Self::TRIAL], Instant::now());
            way.before(trial);
            black_box(trial.iter().filter(|item| compare(item)).count());
            start.elapsed()
        };
        let third = items.len() / 3;
        match time(Self::Prefetched, third) < time(Self::LeftAlone, 2 * third) {
            true => Self::Prefetched,
            false => Self::LeftAlone,
        }
    }

    /// For a scan that is about to compare `items`.
    #[inline(always)]
    pub(super) fn before<'a, T: 'a>(self, items: impl IntoIterator<Item = &'a T>) {
        if is_small_owner::<T>() && self == Self::Prefetched {
            items.into_iter().for_each(words_as_addresses);
        }
    }
}

/// Whether a `T` is a few words, of which one is likely a pointer.
const fn is_small_owner<T>() -> bool {
    let can_prefetch = cfg!(all(
        target_arch = "x86_64",
        target_feature = "sse",
        target_pointer_width = "64",
        not(miri)
    ));
    can_prefetch && needs_drop::<T>() && size_of::<T>() >= 8 && size_of::<T>() <= 32
}

#[inline(always)]
fn words_as_addresses<T>(_item: &T) {
    #[cfg(all(
        target_arch = "x86_64",
        target_feature = "sse",
        target_pointer_width = "64",
        not(miri)
    ))]
    for index in 0..size_of::<T>() / 8 {
        // SAFETY: the word lies in the item, which the sort has to itself. The word may be padding, so Rust never
        // sees it. The hint accepts any address.
        unsafe {
            std::arch::asm!(
                "mov {word}, [{word}]",
                "prefetcht0 [{word}]",
                word = inout(reg) std::ptr::from_ref(_item).byte_add(8 * index) => _,
                options(readonly, nostack, preserves_flags),
            );
        }
    }
}
