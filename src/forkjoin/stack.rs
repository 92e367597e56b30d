//! Where a thread's stack has got to.

#![allow(unsafe_code)]

/// The stack pointer. The address of a local would not do: AddressSanitizer moves locals to the heap.
#[cfg(all(not(miri), any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
pub(super) fn position() -> usize {
    let position: u64;
    // SAFETY: it only copies one register to another.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) position, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) position, options(nomem, nostack, preserves_flags));
    }
    position as usize
}

/// The address of a local. Miri scatters those, and has no stack to overflow.
#[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[inline(always)]
pub(super) fn position() -> usize {
    let marker = 0_u8;
    if cfg!(miri) {
        0
    } else {
        std::ptr::from_ref(&marker).addr()
    }
}
