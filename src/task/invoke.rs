//! Running a batch of tasks for all of their results, or for the first success.

use std::sync::Arc;

use super::cell::Outcome;
use super::wait::OnCancel;
use super::{Canceller, Completions, Executor, InvokeError, Rejected, Task, TaskError, TaskHandle};
use crate::clock::Deadline;
use crate::context::is_cancelled;
use crate::process::Process;
use crate::sync::Mutex;

/// Cancels what is left in it, however the call ends.
struct Batch<T>(Vec<TaskHandle<T>>);

impl<T> Batch<T> {
    /// From the back, so that a worker that is freed finds nothing left to start.
    fn cancel(&self) {
        for handle in self.0.iter().rev() {
            handle.cancel();
        }
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

pub(super) fn all<T: Send + 'static>(
    executor: &impl Executor,
    tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
    deadline: Deadline,
) -> Result<Vec<Result<T, TaskError>>, Rejected> {
    let mut batch = Batch(Vec::new());
    for f in tasks {
        let (task, handle) = Task::with_handle(f);
        if deadline.has_passed() || is_cancelled() {
            handle.cancel();
        } else {
            executor.execute_task(task)?;
        }
        batch.0.push(handle);
    }
    let mut results = Vec::with_capacity(batch.0.len());
    let mut handles = std::mem::take(&mut batch.0).into_iter();
    while let Some(handle) = handles.next() {
        match join_unless_over(handle, deadline) {
            Ok(result) => results.push(result),
            Err(late) => {
                batch.0.extend([late].into_iter().chain(handles.by_ref()));
                batch.cancel();
                results.extend(batch.0.drain(..).map(TaskHandle::join));
            }
        }
    }
    Ok(results)
}

/// Gives the handle back at the deadline, or once the caller is cancelled.
fn join_unless_over<T>(
    handle: TaskHandle<T>,
    deadline: Deadline,
) -> Result<Result<T, TaskError>, TaskHandle<T>> {
    if is_cancelled() {
        return Err(handle);
    }
    if deadline == Deadline::Never && !handle.is_finished() {
        handle.ticket().run_if_own_worker(OnCancel::Return);
    }
    handle.join_by(deadline, OnCancel::Return)
}

/// The tasks of a race, until one succeeds. That one cancels the others itself, because the caller may
/// be a worker that is busy running a loser.
struct Rivals(Mutex<Option<Vec<Canceller>>>);

impl Rivals {
    /// Returns `false` if the race is already won.
    fn enter(&self, rival: Canceller) -> bool {
        self.0
            .lock()
            .as_mut()
            .map(|rivals| rivals.push(rival))
            .is_some()
    }

    fn lose_to(&self, winner: usize) {
        let rivals = self.0.lock().take().unwrap_or_default();
        for (index, rival) in rivals.iter().enumerate().rev() {
            if index != winner {
                rival.cancel();
            }
        }
    }
}

/// Cancels the losers, however the call ends.
struct Race<T, E> {
    running: Completions<Result<T, E>>,
    /// Kept unread, so that a panic which is superseded still reaches the panic handler.
    last_failure: Option<Outcome<E>>,
}

impl<T, E> Race<T, E> {
    fn judge(&mut self, outcome: Outcome<Result<T, E>>) -> Option<T> {
        self.last_failure = Some(match outcome {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => Ok(error),
            Err(failure) => Err(failure),
        });
        None
    }
}

impl<T, E> Drop for Race<T, E> {
    fn drop(&mut self) {
        self.running.cancel_all();
    }
}

pub(super) fn any<T: Send + 'static, E: Send + 'static>(
    executor: &impl Executor,
    tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
    deadline: Deadline,
) -> Result<T, InvokeError<E>> {
    let mut race = Race {
        running: Completions::new(),
        last_failure: None,
    };
    let rivals = Arc::new(Rivals(Mutex::new(Some(Vec::new()))));
    for (index, f) in tasks.into_iter().enumerate() {
        if is_cancelled() {
            return Err(InvokeError::Task(TaskError::Cancelled));
        }
        let (others, process) = (Arc::downgrade(&rivals), Process::current());
        // If the task has forked, the child may find the lock held for good.
        let win = move || {
            let others = others.upgrade().filter(|_| process.is_current());
            others.inspect(|others| others.lose_to(index))
        };
        let (task, handle) = Task::with_handle(move || f().inspect(|_| drop(win())));
        if !rivals.enter(handle.canceller()) {
            break;
        }
        race.running
            .submit_task(executor, task, handle)
            .map_err(InvokeError::Rejected)?;
        while let Some((_, outcome)) = race.running.next_resolved() {
            if let Some(value) = race.judge(outcome) {
                return Ok(value);
            }
        }
        if deadline.has_passed() {
            return Err(InvokeError::TimedOut);
        }
    }
    while let Some((_, outcome)) = race.running.next_by(deadline, OnCancel::Return) {
        if let Some(value) = race.judge(outcome) {
            return Ok(value);
        }
    }
    if !race.running.is_empty() {
        return Err(match is_cancelled() {
            true => InvokeError::Task(TaskError::Cancelled),
            false => InvokeError::TimedOut,
        });
    }
    Err(match race.last_failure.take() {
        Some(Ok(error)) => InvokeError::Failed(error),
        Some(Err(failure)) => InvokeError::Task(failure.into()),
        None => InvokeError::Empty,
    })
}
