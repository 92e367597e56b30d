//! Making up for how much longer than it asks for the system lets a thread sleep.

use std::time::Duration;

/// Linux's default. Asking for the thread's own takes a call that sandboxes kill on.
const SLACK: Duration = Duration::from_micros(if cfg!(target_os = "linux") { 50 } else { 0 });

/// The time to ask for, for a sleep that should last `timeout`. The sleep may fall short. A short time is only
/// halved, so that a thread with less slack does not spin.
pub(crate) fn allow_for(timeout: Duration) -> Duration {
    timeout.checked_sub(SLACK).unwrap_or(timeout / 2)
}
