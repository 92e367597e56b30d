//! What Linux reports about this process. Other tests add to these figures, so read them in a child.

use std::fs;
use std::path::Path;

/// The live threads.
pub fn thread_count() -> usize {
    status_field(Path::new("/proc/self"), "Threads:").unwrap()
}

/// The size of the address space, which shows leaked thread stacks.
pub fn mapped_kib() -> usize {
    status_field(Path::new("/proc/self"), "VmSize:").unwrap()
}

/// How often the live threads whose names start with `prefix` have left a CPU.
pub fn context_switches(prefix: &str) -> usize {
    let mut switches = 0;
    for thread in fs::read_dir("/proc/self/task").unwrap() {
        let thread = thread.unwrap().path();
        if fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.starts_with(prefix)) {
            for field in ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"] {
                switches += status_field(&thread, field).unwrap_or(0);
            }
        }
    }
    switches
}

fn status_field(task: &Path, field: &str) -> Option<usize> {
    let status = fs::read_to_string(task.join("status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}
