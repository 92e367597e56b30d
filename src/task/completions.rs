//! Results in the order in which their tasks finish.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;
use std::{fmt, mem};

use super::cell::Outcome;
use super::line::Expiry;
use super::wait::{OnCancel, with_spare};
use super::{Alarm, Executor, Rejected, Task, TaskError, TaskHandle, wake};
use crate::clock::Deadline;
use crate::process::Process;
use crate::sync::Mutex;

/// A set of tasks that yields their results in order of completion, as Java's `CompletionService` does.
///
/// It is an iterator over `(index, result)`, where tasks are numbered from 0 as they are added. `next`
/// blocks until a task resolves, and returns `None` when none is outstanding. The tasks may be on
/// different pools. Dropping the set detaches those that are left. In the child of a `fork()`, each task that the set
/// had before yields [`TaskError::ShutDown`].
///
/// ```
/// use forkpool::{Completions, executors};
///
/// let pool = executors::fixed(4);
/// let mut squares = Completions::new();
/// for n in 0..10 {
///     squares.submit(&pool, move || n * n)?;
/// }
/// for (n, square) in squares {
///     assert_eq!(square?, n * n);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Completions<T> {
    /// By serial number.
    outstanding: BTreeMap<usize, Member<T>>,
    /// The deadlines that outstanding tasks have yet to reach.
    expiries: BTreeSet<Expiry>,
    inbox: Arc<Mutex<Inbox>>,
    /// The process that made the inbox.
    process: Process,
    added: usize,
    /// The next serial number. A refused task gives its index back but not this, since its notice may
    /// still arrive.
    serial: usize,
    /// Tasks below this serial number have had their chance to be run by the waiter.
    offered: usize,
}

struct Member<T> {
    index: usize,
    handle: TaskHandle<T>,
    deadline: Deadline,
}

#[derive(Default)]
struct Inbox {
    resolved: VecDeque<usize>,
    /// The tasks that have been given a deadline since they were added.
    retimed: Vec<usize>,
    waiter: Option<Waker>,
}

/// The waker of one task.
struct Notice {
    serial: usize,
    inbox: Arc<Mutex<Inbox>>,
}

impl Notice {
    fn post(&self, post: impl FnOnce(&mut Inbox)) {
        let mut inbox = self.inbox.lock();
        post(&mut inbox);
        let waiter = inbox.waiter.take();
        drop(inbox);
        waiter.into_iter().for_each(wake);
    }
}

/// A cell uses up its waker when it resolves, and borrows it for a new deadline.
impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        self.post(|inbox| inbox.resolved.push_back(self.serial));
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.post(|inbox| inbox.retimed.push(self.serial));
    }
}

impl<T> Completions<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            outstanding: BTreeMap::new(),
            expiries: BTreeSet::new(),
            inbox: Arc::default(),
            process: Process::current(),
            added: 0,
            serial: 0,
            offered: 0,
        }
    }

    /// Submits a task and returns its index. Unlike submitting it and then calling [`push`](Self::push),
    /// this keeps the task's place in the order even if it finishes at once.
    ///
    /// # Errors
    /// If `executor` refuses the task, which then is not part of the set and uses up no index.
    pub fn submit(
        &mut self,
        executor: &(impl Executor + ?Sized),
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<usize, Rejected>
    where
        T: Send + 'static,
    {
        let (task, handle) = Task::with_handle(f);
        self.submit_task(executor, task, handle)
    }

    pub(super) fn submit_task(
        &mut self,
        executor: &(impl Executor + ?Sized),
        task: Task,
        handle: TaskHandle<T>,
    ) -> Result<usize, Rejected> {
        let (serial, index) = (self.serial, self.add(handle));
        executor.execute_task(task).inspect_err(|_| {
            self.outstanding.remove(&serial);
            self.added = index;
        })?;
        self.note_deadline(serial);
        Ok(index)
    }

    /// Adds a task and returns its index. If it has resolved already, it counts as doing so now.
    ///
    /// ```
    /// use forkpool::{Completions, executors};
    /// use std::time::Duration;
    ///
    /// let (timer, mut set) = (executors::scheduled(1), Completions::new());
    /// set.push(timer.schedule(Duration::from_secs(3600), || "later")?);
    /// let soon = set.push(timer.schedule(Duration::ZERO, || "soon")?);
    /// let (index, result) = set.next().unwrap();
    /// assert_eq!((index, result?), (soon, "soon"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn push(&mut self, handle: TaskHandle<T>) -> usize {
        let (serial, index) = (self.serial, self.add(handle));
        self.note_deadline(serial);
        index
    }

    fn note_deadline(&mut self, serial: usize) {
        let Some(member) = self.outstanding.get_mut(&serial) else {
            return;
        };
        let deadline = member.deadline;
        self.expiries.remove(&Expiry { deadline, serial });
        let deadline = member.handle.deadline();
        if deadline != Deadline::Never {
            member.deadline = deadline;
            self.expiries.insert(Expiry { deadline, serial });
        }
    }

    /// In a forked child no notice will come for the inherited tasks, and the inbox's lock may be held for good.
    fn replace_inherited_inbox(&mut self) {
        if !self.process.is_current() {
            let resolved = self.outstanding.keys().copied().collect();
            let inbox = Arc::new(Mutex::new(Inbox {
                resolved,
                ..Inbox::default()
            }));
            mem::forget(mem::replace(&mut self.inbox, inbox));
            self.process = Process::current();
        }
    }

    fn add(&mut self, handle: TaskHandle<T>) -> usize {
        self.replace_inherited_inbox();
        let (index, serial, inbox) = (self.added, self.serial, Arc::clone(&self.inbox));
        self.added += 1;
        self.serial += 1;
        let notice = Waker::from(Arc::new(Notice { serial, inbox }));
        if handle.subscribe(&notice) {
            notice.wake();
        }
        let deadline = Deadline::Never;
        self.outstanding.insert(
            serial,
            Member {
                index,
                handle,
                deadline,
            },
        );
        index
    }

    /// How many results are still to be yielded.
    pub fn len(&self) -> usize {
        self.outstanding.len()
    }

    /// Whether every result has been yielded.
    pub fn is_empty(&self) -> bool {
        self.outstanding.is_empty()
    }

    /// Like `next`, but also returns `None` if no task resolves within `timeout`.
    /// [`is_empty`](Self::is_empty) tells the two apart.
    ///
    /// ```
    /// use forkpool::{Completions, TaskError, executors};
    /// use std::time::Duration;
    ///
    /// let (pool, mut set) = (executors::single(), Completions::new());
    /// set.submit(&pool, || forkpool::sleep(Duration::MAX))?;
    /// assert!(set.next_timeout(Duration::from_millis(1)).is_none() && !set.is_empty());
    /// set.cancel_all();
    /// assert!(matches!(set.next_timeout(Duration::ZERO), Some((0, Err(TaskError::Cancelled)))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn next_timeout(&mut self, timeout: Duration) -> Option<(usize, Result<T, TaskError>)> {
        self.next_by(Deadline::after(timeout), OnCancel::KeepWaiting)
            .map(read)
    }

    /// Like `next`, for async code on any runtime. Dropping the future before it is ready loses no result.
    ///
    /// ```
    /// use forkpool::{Completions, executors};
    ///
    /// let (pool, mut squares) = (executors::fixed(4), Completions::new());
    /// for n in 0..10 {
    ///     squares.submit(&pool, move || n * n)?;
    /// }
    /// tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
    ///     while let Some((n, square)) = squares.next_async().await {
    ///         assert_eq!(square.unwrap(), n * n);
    ///     }
    /// });
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub async fn next_async(&mut self) -> Option<(usize, Result<T, TaskError>)> {
        while !self.is_empty() {
            if let Some(resolved) = self.next_resolved() {
                return Some(read(resolved));
            }
            let mut alarm = None;
            poll_fn(|context| {
                if self.has_mail(context.waker()) {
                    return Poll::Ready(());
                }
                alarm = Alarm::set(self.first_expiry(), context.waker());
                Poll::Pending
            })
            .await;
        }
        None
    }

    /// Cancels every outstanding task. Their results are still yielded.
    pub fn cancel_all(&self) {
        // From the back, so that a worker that is freed finds nothing left to start.
        for Member { handle, .. } in self.outstanding.values().rev() {
            handle.cancel();
        }
    }

    fn first_expiry(&self) -> Deadline {
        (self.expiries.first()).map_or(Deadline::Never, |first| first.deadline)
    }

    pub(super) fn next_by(
        &mut self,
        deadline: Deadline,
        on_cancel: OnCancel,
    ) -> Option<(usize, Outcome<T>)> {
        while !self.is_empty() && !on_cancel.ends_wait() {
            if let Some(resolved) = self.next_resolved() {
                return Some(resolved);
            }
            if deadline != Deadline::Never || !self.assist(on_cancel) {
                let end = self.first_expiry().min(deadline);
                let wait = || on_cancel.block_on(end, |waker| self.has_mail(waker).then_some(()));
                if with_spare(deadline, wait).is_none() && end == deadline {
                    return None;
                }
            }
        }
        None
    }

    pub(super) fn next_resolved(&mut self) -> Option<(usize, Outcome<T>)> {
        self.replace_inherited_inbox();
        let retimed = mem::take(&mut self.inbox.lock().retimed);
        (retimed.into_iter()).for_each(|serial| self.note_deadline(serial));
        loop {
            let serial = self.inbox.lock().resolved.pop_front()?;
            // A refused task may have resolved before it was taken out.
            if let Some(Member {
                index,
                mut handle,
                deadline,
            }) = self.outstanding.remove(&serial)
            {
                self.expiries.remove(&Expiry { deadline, serial });
                return Some((
                    index,
                    handle
                        .take()
                        .expect("the handle was woken, so it has resolved"),
                ));
            }
        }
    }

    /// Also times out the tasks that are late.
    fn has_mail(&mut self, waker: &Waker) -> bool {
        self.replace_inherited_inbox();
        while let Some(&late) = self
            .expiries
            .first()
            .filter(|next| next.deadline.has_passed())
        {
            self.expiries.remove(&late);
            self.outstanding[&late.serial].handle.ticket().time_out();
        }
        let waker = waker.clone();
        let mut inbox = self.inbox.lock();
        let previous = inbox.waiter.replace(waker);
        let has_mail = !inbox.resolved.is_empty() || !inbox.retimed.is_empty();
        // A waker's destructor is user code.
        drop(inbox);
        drop(previous);
        has_mail
    }

    /// Gives a worker of the tasks' own pool something to do, so that it cannot wait for itself. Returns
    /// `false` when all that is left is to block.
    fn assist(&mut self, on_cancel: OnCancel) -> bool {
        let Some((&serial, Member { handle, .. })) = self.outstanding.range(self.offered..).next()
        else {
            return false;
        };
        self.offered = serial + 1;
        handle.ticket().run_if_own_worker(on_cancel);
        true
    }
}

fn read<T>((index, outcome): (usize, Outcome<T>)) -> (usize, Result<T, TaskError>) {
    (index, outcome.map_err(TaskError::from))
}

impl<T> Iterator for Completions<T> {
    type Item = (usize, Result<T, TaskError>);

    fn next(&mut self) -> Option<Self::Item> {
        self.next_by(Deadline::Never, OnCancel::KeepWaiting)
            .map(read)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T> Default for Completions<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Completions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completions")
            .field("outstanding", &self.len())
            .finish_non_exhaustive()
    }
}
