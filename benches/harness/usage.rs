//! What the whole process has used so far, from `getrusage`.

use std::time::Duration;
use std::{io, mem};

pub fn cpu_time() -> Duration {
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    let usage = usage();
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

/// The peak of resident memory.
pub fn peak_bytes() -> f64 {
    let unit = if cfg!(target_vendor = "apple") {
        1.0
    } else {
        1024.0
    };
    usage().ru_maxrss as f64 * unit
}

fn usage() -> libc::rusage {
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live, writable `rusage`.
    let status = unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) };
    assert_eq!(status, 0, "getrusage: {}", io::Error::last_os_error());
    usage
}
