//! `CancelToken`: cancelling any stretch of code, with all that it forks.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, iter};

use crate::clock::Deadline;
use crate::context::{Cause, Context, Signal, Stoppable, Watchers};
use crate::runtime;

/// A request to stop, which any thread can make, for the code that is [`run`](Self::run) under it.
///
/// Clones are the same token. Dropping one cancels nothing. In a child process, cancelling a token that was
/// inherited through `fork()` shows in `is_cancelled`, but wakes no sleeper.
///
/// ```
/// use forkpool::CancelToken;
/// use std::time::Duration;
///
/// let service = CancelToken::new();
/// let request = service.child().with_timeout(Duration::from_millis(5));
/// let count_until_cancelled = || (0_u64..).take_while(|_| !forkpool::is_cancelled()).count();
/// let (left, right) = request.run(|| forkpool::join(count_until_cancelled, count_until_cancelled));
/// println!("got as far as {left} and {right}");
/// assert!(request.is_cancelled() && !service.is_cancelled());
/// ```
#[derive(Clone)]
pub struct CancelToken {
    node: Arc<Node>,
    /// The earliest of its own time-outs and its ancestors'.
    deadline: Deadline,
}

/// A child looks up at its ancestors. So a parent that lives long keeps nothing for its many children.
struct Node {
    signal: Signal,
    parent: Option<Arc<Node>>,
}

impl CancelToken {
    /// A token that is not cancelled, and has no time-out.
    pub fn new() -> Self {
        Self::below(None, Deadline::Never)
    }

    fn below(parent: Option<Arc<Node>>, deadline: Deadline) -> Self {
        let signal = Signal::default();
        let node = Arc::new(Node { signal, parent });
        Self { node, deadline }
    }

    /// Makes the token count as cancelled once `timeout` has passed, or at an earlier time-out that it has.
    ///
    /// No thread or timer is involved: a check reads the clock. Clones and children that were made before
    /// this call do not get the time-out.
    #[must_use = "only the token that is returned has the time-out"]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.deadline = self.deadline.min(Deadline::after(timeout));
        self
    }

    /// A token that is cancelled when this one is, and can also be cancelled by itself. A check takes a step
    /// for each ancestor.
    #[must_use]
    pub fn child(&self) -> Self {
        Self::below(Some(Arc::clone(&self.node)), self.deadline)
    }

    /// Cancels the token and its descendants, for good. It does not wait for the code that runs under them.
    pub fn cancel(&self) {
        self.node.signal.raise();
    }

    /// Whether the token or one of its ancestors has been cancelled, or has timed out.
    pub fn is_cancelled(&self) -> bool {
        self.node.is_raised() || self.deadline.has_passed()
    }

    /// Calls `f` on this thread, and returns its value whether or not the token is cancelled.
    ///
    /// Inside it, [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep) follow the token, as well
    /// as all that they followed outside. So they do in what `f` forks, on any pool: joins, scopes, loops,
    /// broadcasts and `install`. None of that work is skipped: it is for the code to ask, and to return early.
    ///
    /// A task that can outlive `f` does not follow the token: one that is spawned, submitted, or added to a scope
    /// that was opened outside `f`. Give it a clone to `run`.
    ///
    /// ```
    /// use forkpool::{CancelToken, Cancelled, parallel};
    ///
    /// let token = CancelToken::new();
    /// let outcome = token.run(|| {
    ///     parallel::try_for_each(0..1_000_000, |n| {
    ///         if n == 10 {
    ///             token.cancel();
    ///         }
    ///         if forkpool::is_cancelled() { Err(Cancelled::new()) } else { Ok(()) }
    ///     })
    /// });
    /// assert!(outcome.is_err() && !forkpool::is_cancelled());
    /// ```
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        Context::with_current(|outer| {
            let mut inner = Cause::new(&*self.node, self.deadline, outer.cause);
            // Or a recursion with a child at each level would ask each ancestor once for each level.
            (iter::once(&self.node).chain(&self.node.parent))
                .for_each(|node| inner.skip_outer(&**node));
            let cause = Some(&inner);
            runtime::enter(&Context { cause, ..*outer }, f)
        })
    }
}

impl Node {
    fn signals(&self) -> impl Iterator<Item = &Signal> {
        iter::successors(Some(self), |node| node.parent.as_deref()).map(|node| &node.signal)
    }
}

impl Stoppable for Node {
    fn is_raised(&self) -> bool {
        self.signals().any(Signal::is_raised)
    }

    fn change_watchers(&self, change: &dyn Fn(&mut Watchers)) {
        self.signals()
            .for_each(|signal| signal.change_watchers(change));
    }
}

impl Drop for Node {
    /// In a loop, since a long line of ancestors would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}

// No user code runs while a token is half changed.
impl UnwindSafe for CancelToken {}
impl RefUnwindSafe for CancelToken {}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken")
            .field("cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}
