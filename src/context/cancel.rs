//! Cooperative cancellation: a task is asked to stop, and looks when it suits it.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;
use std::{error, fmt, iter, ptr};

use super::Context;
use crate::clock::Deadline;
use crate::park::Wakeup;
use crate::process::Process;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::unwind::OnDrop;

/// The waits that a request to stop must end.
pub(crate) type Watchers = Vec<Arc<Wakeup>>;

/// What can be asked to stop: a task, a token, or a whole pool. The request stays once it is made.
pub(crate) trait Stoppable: Sync {
    fn is_raised(&self) -> bool;

    /// Changes which waits the request wakes. One that is added too late for that sees the request.
    fn change_watchers(&self, change: &dyn Fn(&mut Watchers));
}

/// A request to stop.
#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    watchers: Mutex<Watchers>,
    process: Process,
}

impl Signal {
    /// Wakes the watchers, even if it was raised before.
    pub(crate) fn raise(&self) {
        // Pairs with `is_raised`. A watcher that enlists too late for the wake-up sees it by the lock.
        self.raised.store(true, Release);
        self.change_watchers(&|watchers| watchers.iter().for_each(Wake::wake_by_ref));
    }
}

impl Stoppable for Signal {
    #[inline]
    fn is_raised(&self) -> bool {
        self.raised.load(Acquire)
    }

    fn change_watchers(&self, change: &dyn Fn(&mut Watchers)) {
        // In a forked child the lock may be held for good.
        if self.process.is_current() {
            change(&mut self.watchers.lock());
        }
    }
}

/// One thing that can cancel the running code: its task, or a token whose `run` it is in.
pub(crate) struct Cause<'a> {
    source: &'a dyn Stoppable,
    /// The earliest of this cause's and the outer ones', so that a check reads the clock once at most.
    deadline: Deadline,
    outer: Option<&'a Cause<'a>>,
}

impl<'a> Cause<'a> {
    #[inline]
    pub(crate) fn new(
        source: &'a dyn Stoppable,
        deadline: Deadline,
        outer: Option<&'a Self>,
    ) -> Self {
        Self {
            source,
            deadline: outer.map_or(deadline, |outer| deadline.min(outer.deadline)),
            outer,
        }
    }

    /// Leaves out the next outer cause if it is `covered`, which this one's source asks anyway.
    pub(crate) fn skip_outer(&mut self, covered: &dyn Stoppable) {
        if let Some(outer) = (self.outer).filter(|outer| ptr::addr_eq(outer.source, covered)) {
            self.outer = outer.outer;
        }
    }
}

impl Context<'_> {
    /// All that can cancel code in this context, time and scopes aside.
    #[inline]
    fn sources(&self) -> impl Iterator<Item = &dyn Stoppable> {
        let causes = iter::successors(self.cause, |cause| cause.outer);
        (causes.map(|cause| cause.source)).chain(self.pool.map(|pool| pool as _))
    }

    /// When code in this context is cancelled at the latest.
    #[inline]
    pub(crate) fn deadline(&self) -> Deadline {
        self.cause.map_or(Deadline::Never, |cause| cause.deadline)
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.sources().any(Stoppable::is_raised)
            || self.scope.is_some_and(|scope| scope.is_inside_cancelled())
            || self.deadline().has_passed()
    }

    /// Has every request that reaches this context wake `wakeup`, until the result is dropped. Check for one after
    /// this, and then sleep until the [`deadline`](Self::deadline) at most.
    pub(crate) fn watch(&self, wakeup: &Arc<Wakeup>) -> OnDrop<impl FnMut()> {
        self.change_watchers(&|watchers| watchers.push(Arc::clone(wakeup)));
        let is_other = |other: &Arc<Wakeup>| !Arc::ptr_eq(other, wakeup);
        OnDrop(move || self.change_watchers(&|watchers| watchers.retain(is_other)))
    }
}

/// For a task that is cancelled together with the code that runs it inline.
impl Stoppable for Context<'_> {
    fn is_raised(&self) -> bool {
        self.is_cancelled()
    }

    fn change_watchers(&self, change: &dyn Fn(&mut Watchers)) {
        let scopes = self.scope.map(|scope| scope.signal as _);
        for source in self.sources().chain(scopes) {
            source.change_watchers(change);
        }
    }
}

/// Whether the running code has been asked to stop: by its task's handle or [deadline](crate::Task::deadline),
/// by its pool's `shutdown_now`, by a [token](crate::CancelToken::run) that it runs under, or by the
/// [scope](crate::Scope::cancel) whose task it is.
///
/// The halves of a `join`, the items of a [loop](crate::parallel) and `install`ed closures get the answer of the
/// code that started them, on whichever thread and pool they run. A scoped task gets that of the code that opened
/// its scope. A task from [`spawn`](crate::spawn) or `submit` is a task of its own.
///
/// A call takes no lock, and is cheap enough for an inner loop. Under a deadline or a time-out, it reads the clock.
///
/// ```
/// use forkpool::{Executor, executors};
///
/// let pool = executors::single();
/// let search = pool.submit(|| while !forkpool::is_cancelled() {})?;
/// search.cancel();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[inline]
pub fn is_cancelled() -> bool {
    Context::with_current(|context| context.is_cancelled())
}

/// Sleeps for `duration`, or until the running task is [cancelled](is_cancelled).
///
/// A fork-join worker that sleeps gets no spare, unless it does so inside [`blocking`](crate::blocking).
///
/// # Errors
/// [`Cancelled`], if the task was asked to stop before or during the sleep.
///
/// # Examples
/// ```
/// use forkpool::{Executor, executors};
/// use std::time::Duration;
///
/// let pool = executors::single();
/// pool.execute(|| while forkpool::sleep(Duration::from_secs(3600)).is_ok() {})?;
/// pool.shutdown_now();
/// assert!(pool.await_termination(Duration::from_secs(60)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn sleep(duration: Duration) -> Result<(), Cancelled> {
    let end = Deadline::after(duration);
    let wakeup = Arc::new(Wakeup::for_this_thread());
    Context::with_current(|context| {
        let _watch = context.watch(&wakeup);
        while !context.is_cancelled() {
            if end.has_passed() {
                return Ok(());
            }
            wakeup.parker.park(end.min(context.deadline()).timeout());
        }
        Err(Cancelled)
    })
}

/// The error of a [`sleep`] in a task that was asked to stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Cancelled;

impl Cancelled {
    /// For a task to return when it finds that it [is cancelled](is_cancelled).
    ///
    /// ```
    /// use forkpool::Cancelled;
    ///
    /// fn checkpoint() -> Result<(), Cancelled> {
    ///     if forkpool::is_cancelled() { Err(Cancelled::new()) } else { Ok(()) }
    /// }
    /// assert_eq!(checkpoint(), Ok(()));
    /// ```
    pub const fn new() -> Self {
        Self
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was cancelled")
    }
}

impl error::Error for Cancelled {}
