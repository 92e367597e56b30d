//! Thread stacks: how large a worker's is, and how much of a thread's is left.
//!
//! The nominal size is the one that the user asked for, or std's default. A pool's own threads get more than
//! that, since a wait runs other jobs on top of itself, and address space is cheap.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::env;
use std::ops::Range;

use crate::sync::per_thread;

const DEFAULT_SIZE: usize = 2 << 20;
/// A stack up to the default size is enlarged this many times.
const ENLARGEMENT: usize = 8;

per_thread! {
    /// Below this address, less than the nominal size is left of an enlarged stack. 0 on any other stack.
    static RESERVE: Cell<usize> = Cell::new(0);
    /// The lowest and highest address of the thread's stack, once they have been looked up.
    static BOUNDS: Cell<Option<[usize; 2]>> = Cell::new(None);
}

/// The size that std would give a thread which asks for `requested`.
pub(crate) fn nominal(requested: Option<usize>) -> usize {
    let from_environment = || env::var("RUST_MIN_STACK").ok()?.parse().ok();
    requested.or_else(from_environment).unwrap_or(DEFAULT_SIZE)
}

/// The size to give a worker's thread.
pub(crate) fn enlarged(nominal: usize) -> usize {
    let extra = match is_address_space_short() {
        true => nominal.min(DEFAULT_SIZE) / 2,
        false => nominal.max(nominal.min(DEFAULT_SIZE) * (ENLARGEMENT - 1)),
    };
    // No allocation is larger than `isize::MAX`, and std's rounding must not overflow.
    nominal.max(nominal.saturating_add(extra).min(isize::MAX as usize))
}

/// Has [`is_short`] guard the last `nominal` bytes of the caller's stack, which is new and has `size`.
pub(crate) fn keep_reserve(size: usize, nominal: usize) {
    // The limit must lie beyond the depth at which rayon overflows, and the system rounds a tiny size up.
    if size / 2 >= nominal && nominal >= 16 << 10 {
        RESERVE.with(|reserve| reserve.set(position().saturating_sub(size - nominal)));
    }
}

/// Whether less than the nominal size is left of a stack that the pool has enlarged.
#[inline]
pub(crate) fn is_short() -> bool {
    // A stack that the program has switched to may lie lower still.
    position() < RESERVE.with(Cell::get) && bounds().contains(&position())
}

/// The size of the thread's stack.
pub(crate) fn size() -> usize {
    bounds().len()
}

/// How much of the thread's stack is left. 0 on a stack that the program has switched to.
#[inline]
pub(crate) fn remaining() -> usize {
    let (bounds, position) = (bounds(), position());
    match bounds.contains(&position) {
        true => position - bounds.start,
        false => 0,
    }
}

/// Where the system does not tell, a stack of the default size is assumed.
fn bounds() -> Range<usize> {
    let guess = || [position().saturating_sub(DEFAULT_SIZE), position()];
    let [low, high] = (BOUNDS.with(Cell::get).or_else(look_up_bounds)).unwrap_or_else(guess);
    BOUNDS.with(|bounds| bounds.set(Some([low, high])));
    low..high
}

/// The stack pointer. The address of a local would not do, since AddressSanitizer moves locals to the heap.
#[inline(always)]
fn position() -> usize {
    #[cfg(all(not(miri), any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: the instruction only copies one register to another.
    unsafe {
        let position: u64;
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rsp", out(reg) position, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, sp", out(reg) position, options(nomem, nostack, preserves_flags));
        position as usize
    }
    #[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
    {
        let local = 0_u8;
        std::ptr::from_ref(&local).addr()
    }
}

fn is_address_space_short() -> bool {
    #[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
    // SAFETY: the limit is plain data, which the call fills in.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0
            && limit.rlim_cur != libc::RLIM_INFINITY
        {
            return true;
        }
    }
    usize::BITS < 64
}

#[allow(unreachable_code)]
fn look_up_bounds() -> Option<[usize; 2]> {
    #[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
    // SAFETY: the attributes are read and destroyed only if the first call has initialised them.
    unsafe {
        let mut attributes = std::mem::MaybeUninit::uninit();
        let (mut low, mut size) = (std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            return Some([low.addr(), low.addr() + size]);
        }
    }
    #[cfg(all(target_os = "macos", not(miri)))]
    // SAFETY: both calls only read the attributes of this thread.
    unsafe {
        let high = libc::pthread_get_stackaddr_np(libc::pthread_self()).addr();
        return Some([
            high - libc::pthread_get_stacksize_np(libc::pthread_self()),
            high,
        ]);
    }
    #[cfg(all(windows, not(miri)))]
    // SAFETY: the call only writes to the two integers.
    unsafe {
        let (mut low, mut high) = (0, 0);
        windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(&mut low, &mut high);
        return Some([low, high]);
    }
    None
}
