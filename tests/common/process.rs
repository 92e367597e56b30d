//! What Linux reports about this process. Other tests add to these figures, so read them in a child.

use std::fs;
use std::path::{Path, PathBuf};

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
    let fields = ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"];
    let counts =
        threads_named(prefix).flat_map(|thread| fields.map(|field| status_field(&thread, field)));
    counts.flatten().sum()
}

fn status_field(task: &Path, field: &str) -> Option<usize> {
    let status = fs::read_to_string(task.join("status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}

/// Whether every thread whose name starts with `prefix` is asleep in the kernel.
pub fn all_asleep(prefix: &str) -> bool {
    threads_named(prefix).all(|thread| {
        let status = fs::read_to_string(thread.join("status")).unwrap_or_default();
        status.contains("State:\tS")
    })
}

/// The folders under `/proc` of the threads whose names start with `prefix`.
pub fn threads_named(prefix: &str) -> impl Iterator<Item = PathBuf> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    threads
        .map(|thread| thread.unwrap().path())
        .filter(move |thread| {
            fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.starts_with(prefix))
        })
}
