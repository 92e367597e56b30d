//! Why a task was not accepted, or has no value.

use std::any::Any;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use super::{Fate, Task, TaskInfo};
use crate::unwind::{self, PanicSink, Payload};

/// Why a task has no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// It panicked.
    Panicked(Panic),
    /// It was cancelled through its handle.
    Cancelled,
    /// It was dropped without running, by a rejection policy or by whoever held the [`Task`].
    Discarded,
    /// Its pool was shut down before it could run.
    ShutDown,
    /// Its pool had no thread left, and could not start one.
    NoThread,
    /// It had not ended by its [deadline](Task::deadline).
    TimedOut,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => write!(f, "the task panicked: {}", panic.message),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Discarded => f.write_str("the task was discarded without running"),
            Self::ShutDown => f.write_str("the pool was shut down before the task could run"),
            Self::NoThread => f.write_str("the pool could not start a thread for the task"),
            Self::TimedOut => f.write_str("the task missed its deadline"),
        }
    }
}

impl Error for TaskError {}

/// A task's panic.
///
/// ```
/// use forkpool::{Executor, TaskError, executors};
///
/// match executors::single().submit(|| -> u32 { panic!("no luck") })?.join() {
///     Err(TaskError::Panicked(panic)) => assert_eq!(panic.message(), "no luck"),
///     other => unreachable!("{other:?}"),
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Panic {
    message: String,
    /// Never locked: the mutex only makes the error `Sync`.
    payload: Mutex<Payload>,
}

impl Panic {
    /// The panic's text, or a placeholder if its payload is not a string.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The payload, for [`std::panic::resume_unwind`].
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.payload
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("Panic");
        match quoted_cause(&self.message) {
            Some(cause) => tuple.field(&format_args!("{cause}")).finish(),
            None => tuple.field(&self.message).finish(),
        }
    }
}

/// The first panic's text, in quotes, if `message` comes from unwrapping another task's error. Quoting all of it
/// again would double its backslashes at each step of a chain.
fn quoted_cause(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("Panicked(Panic(")?;
    let cause = rest.trim_end_matches([')', '}', ']', ' ']);
    (cause.starts_with('"') && cause.ends_with('"')).then_some(cause)
}

/// A [`TaskError`] that the user has not seen yet.
pub(super) enum Failure {
    /// Boxed, since every cell has room for a failure.
    Panicked(Box<Unread>),
    Unrun(Fate),
}

/// A panic that reports itself if it is dropped unread.
pub(super) struct Unread {
    payload: Option<Payload>,
    sink: Option<Arc<PanicSink>>,
}

impl Unread {
    pub(super) fn new(payload: Payload, sink: &Arc<PanicSink>) -> Box<Self> {
        let (payload, sink) = (Some(payload), Some(Arc::clone(sink)));
        Box::new(Self { payload, sink })
    }

    /// The text of a panic that is reported anyway, in the same type if it is a string.
    pub(super) fn copy_of(original: &Payload) -> Box<Self> {
        let payload: Payload = match original.downcast_ref::<&'static str>() {
            Some(&literal) => Box::new(literal),
            None => Box::new(unwind::message(&**original).to_owned()),
        };
        let (payload, sink) = (Some(payload), None);
        Box::new(Self { payload, sink })
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if let (Some(payload), Some(sink)) = (self.payload.take(), &self.sink) {
            sink.report(payload);
        }
    }
}

impl From<Failure> for TaskError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unrun(fate) => fate.into(),
            Failure::Panicked(mut unread) => {
                let payload = unread
                    .payload
                    .take()
                    .expect("only dropping takes the payload");
                Self::Panicked(Panic {
                    message: unwind::message(&*payload).to_owned(),
                    payload: Mutex::new(payload),
                })
            }
        }
    }
}

/// Why a pool did not accept a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue had no room, and the pool had all the threads that it may.
    Full,
    /// The pool is shut down.
    ShutDown,
    /// The task needed a new thread, and none could be started.
    NoThread,
    /// The pool came to this process through `fork()`, without its threads. Or the [`Task`] did.
    Inherited,
    /// A periodic task was given a period of zero.
    ZeroPeriod,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the pool is full",
            Self::ShutDown => "the pool is shut down",
            Self::NoThread => "the pool could not start a thread",
            Self::Inherited => {
                "the pool or the task was inherited through fork(); make a new one in this process"
            }
            Self::ZeroPeriod => "the period of a periodic task must not be zero",
        })
    }
}

/// A task that was not accepted, and the reason.
///
/// ```
/// use forkpool::{Executor, RejectReason, executors};
///
/// let (closed, open) = (executors::single(), executors::single());
/// closed.shutdown();
/// let rejected = closed.execute(|| println!("second time lucky")).unwrap_err();
/// assert_eq!(rejected.reason(), RejectReason::ShutDown);
/// open.execute_task(rejected.into_task())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rejected {
    /// The mutex only makes the error `Sync`.
    task: Mutex<Task>,
    reason: RejectReason,
    cause: Option<io::Error>,
}

impl Rejected {
    /// For your own implementations of [`Executor`](crate::Executor).
    pub fn new(task: Task, reason: RejectReason) -> Self {
        task.detach(match reason {
            RejectReason::Full | RejectReason::ZeroPeriod => Fate::Discarded,
            RejectReason::ShutDown | RejectReason::Inherited => Fate::ShutDown,
            RejectReason::NoThread => Fate::NoThread,
        });
        let (task, cause) = (Mutex::new(task), None);
        Self {
            task,
            reason,
            cause,
        }
    }

    /// `cause` is the thread factory's error.
    pub(crate) fn no_thread(task: Task, cause: Option<io::Error>) -> Self {
        Self {
            cause,
            ..Self::new(task, RejectReason::NoThread)
        }
    }

    /// Why the task was not accepted.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// The task's priority and tag.
    pub fn info(&self) -> TaskInfo {
        let task = self.task.lock().unwrap_or_else(PoisonError::into_inner);
        task.info()
    }

    /// The task, to run or to submit again.
    pub fn into_task(self) -> Task {
        self.task
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .field("cause", &self.cause)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task rejected: {}", self.reason)
    }
}

impl Error for Rejected {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_ref().map(|cause| cause as _)
    }
}

/// Why [`invoke_any`](crate::Executor::invoke_any) has no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeError<E> {
    /// Every task failed, and the last to do so returned this error.
    Failed(E),
    /// Every task failed, and the last to do so panicked or never ran. Or the caller was cancelled.
    Task(TaskError),
    /// A task was not accepted.
    Rejected(Rejected),
    /// No task succeeded in time.
    TimedOut,
    /// There were no tasks.
    Empty,
}

impl<E: fmt::Display> fmt::Display for InvokeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(last) => write!(f, "every task failed; the last: {last}"),
            Self::Task(last) => write!(f, "every task failed; the last: {last}"),
            Self::Rejected(rejected) => rejected.fmt(f),
            Self::TimedOut => f.write_str("no task succeeded in time"),
            Self::Empty => f.write_str("there were no tasks to invoke"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> Error for InvokeError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Rejected(rejected) => rejected.source(),
            _ => None,
        }
    }
}
