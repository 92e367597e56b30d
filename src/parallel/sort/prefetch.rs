//! Asking for memory ahead of a scan.

#![allow(unsafe_code)]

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
