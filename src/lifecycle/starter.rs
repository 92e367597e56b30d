//! The thread that starts a pool's workers once the pool is built.
//!
//! On Linux a new thread gets the CPUs, nice value and policy of the thread that creates it. Setting those
//! afterwards takes calls that sandboxes kill on, and a nice value cannot be lowered again. So a pool keeps one
//! sleeping thread that its builder created. A change to all of the process's threads reaches that thread too.

use std::mem;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Barrier};

use crate::process::Process;
use crate::sync::Mutex;
use crate::sync::thread::{self, JoinHandle};
use crate::sys::threads::INHERIT_SCHEDULING;

/// The usual size, since a user's thread factory runs on this stack.
const STACK_SIZE: usize = 2 << 20;

/// A share in a starter thread, which ends when the pool and its groups have all given theirs up.
#[derive(Default)]
pub(crate) struct Starter(Mutex<Option<Arc<StarterThread>>>);

struct StarterThread {
    /// Dropping the sender ends the thread.
    requests: Option<Sender<Request>>,
    handle: Option<JoinHandle<()>>,
    process: Process,
}

type Request = Box<dyn FnOnce() + Send>;

impl Starter {
    /// Has the threads that start from now on inherit the CPUs and priority of the caller, who builds the pool. If the
    /// system refuses the starter thread, callers start workers themselves.
    pub(crate) fn start(&self) {
        if !INHERIT_SCHEDULING || self.0.lock().is_some() {
            return;
        }
        let (requests, inbox) = mpsc::channel::<Request>();
        let serve = || inbox.into_iter().for_each(|request| request());
        let options = thread::Builder::new().name("fp-starter".to_owned());
        if let Ok(handle) = options.stack_size(STACK_SIZE).spawn(serve) {
            *self.0.lock() = Some(Arc::new(StarterThread {
                requests: Some(requests),
                handle: Some(handle),
                process: Process::current(),
            }));
        }
    }

    /// Runs `spawn` on the starter thread, or here if there is none. `spawn` must not unwind.
    pub(crate) fn run<R: Send + 'static>(&self, spawn: impl FnOnce() -> R + Send + 'static) -> R {
        let Some(thread) = self.0.lock().clone() else {
            return spawn();
        };
        // Not a blocking receive, which would use up the park token of the user's thread.
        let (done, (reply, replies)) = (Arc::new(Barrier::new(2)), mpsc::channel());
        let shared = Arc::clone(&done);
        let request = Box::new(move || _ = (reply.send(spawn()), shared.wait()));
        _ = (thread.requests.as_ref()).map(|requests| requests.send(request));
        done.wait();
        replies.try_recv().expect("the starter thread has replied")
    }

    /// A share for a group. The group of a pool that has no starter thread gets its own.
    pub(crate) fn share(&self) -> Self {
        let share = Self(Mutex::new(self.0.lock().clone()));
        share.start();
        share
    }

    /// Gives up this share. If it was the last, the thread has ended when this returns.
    pub(crate) fn release(&self) {
        let _dropped_after_unlock = { self.0.lock().take() };
    }
}

impl Drop for StarterThread {
    fn drop(&mut self) {
        let (requests, handle) = (self.requests.take(), self.handle.take());
        if self.process.is_current() {
            drop(requests);
            drop(handle.map(JoinHandle::join));
        } else {
            // A forked child has no such thread, and may have inherited the channel's lock held.
            mem::forget((requests, handle));
        }
    }
}
