//! Whether the standard library can create threads at all, and what they inherit.

use std::{io, thread};

/// Whether a new thread gets the CPUs, nice value and policy of its creator. loom's threads have none.
pub(crate) const INHERIT_SCHEDULING: bool =
    cfg!(any(target_os = "linux", target_os = "android")) && !cfg!(all(test, loom));

/// Only WebAssembly may lack them, and there it depends on the host. Elsewhere a refusal may pass.
pub(crate) fn are_unsupported() -> bool {
    cfg!(target_family = "wasm")
        && (thread::Builder::new().spawn(|| ()))
            .is_err_and(|error| error.kind() == io::ErrorKind::Unsupported)
}
