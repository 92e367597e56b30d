//! Joining a thread with a time-out, which gives the handle back. Where the system has no such join, the
//! time-out is ignored.
//!
//! `JoinHandle::is_finished` will not do: it is true before the thread's destructors have run.

#![allow(unsafe_code)]

use std::time::Duration;

use crate::sync::thread::JoinHandle;

pub(crate) fn join_within(
    handle: JoinHandle<()>,
    #[allow(unused_variables)] timeout: Option<Duration>,
) -> Option<JoinHandle<()>> {
    #[cfg(all(target_os = "linux", any(target_env = "gnu", target_env = "musl")))]
    #[cfg(not(any(miri, all(test, loom))))]
    if let Some(timeout) = timeout {
        return timed_join(handle, timeout);
    }
    #[cfg(all(windows, not(miri), not(all(test, loom))))]
    if let Some(timeout) = timeout {
        use std::os::windows::io::AsRawHandle;
        use windows_sys::Win32::{Foundation::WAIT_TIMEOUT, System::Threading};

        let millis = (timeout.as_micros().div_ceil(1000).try_into()).unwrap_or(Threading::INFINITE);
        // SAFETY: the handle is open for as long as it is owned.
        if unsafe { Threading::WaitForSingleObject(handle.as_raw_handle(), millis) } == WAIT_TIMEOUT
        {
            return Some(handle);
        }
    }
    // Only a custom spawner's own code can have panicked.
    crate::unwind::discard(handle.join());
    None
}

#[cfg(all(target_os = "linux", any(target_env = "gnu", target_env = "musl")))]
#[cfg(not(any(miri, all(test, loom))))]
fn timed_join(handle: JoinHandle<()>, timeout: Duration) -> Option<JoinHandle<()>> {
    use std::ffi::{c_int, c_void};
    use std::os::unix::thread::{JoinHandleExt, RawPthread};
    use std::ptr::null_mut;

    unsafe extern "C" {
        fn pthread_tryjoin_np(thread: RawPthread, result: *mut *mut c_void) -> c_int;
        fn pthread_timedjoin_np(
            thread: RawPthread,
            result: *mut *mut c_void,
            end: *const libc::timespec,
        ) -> c_int;
    }

    let thread = handle.as_pthread_t();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let end = now.saturating_add(timeout);
    // SAFETY: a `timespec` is plain data, and the thread of an owned handle is neither joined nor detached.
    let status = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        time.tv_sec = end.as_secs().try_into().unwrap_or(i32::MAX.into());
        time.tv_nsec = end.subsec_nanos() as _;
        match timeout.is_zero() {
            // A timed join would sleep for the thread's timer slack.
            true => pthread_tryjoin_np(thread, null_mut()),
            false => pthread_timedjoin_np(thread, null_mut(), &time),
        }
    };
    if status != 0 {
        return Some(handle);
    }
    // Dropping the handle would detach a thread that is gone.
    let _joined = handle.into_pthread_t();
    None
}
