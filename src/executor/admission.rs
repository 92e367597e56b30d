//! Deciding where a new task goes: to a new thread, to a free worker, into the queue, or back.
//!
//! One hold of the lock decides, so a task is never both accepted and refused. It is queued only while
//! a thread is known to exist, and the last worker does not leave while anything is queued.

use std::io;

use super::intake::{Place, State, has_free_worker};
use super::queue::Room;
use super::storage::End;
use super::{Dispatcher, Intake, Rejection, ThreadPoolExecutor};
use crate::clock::Deadline;
use crate::lifecycle::Locked;
use crate::stats::RunState;
use crate::task::{Fate, Host, RejectReason, Rejected, Task};

#[derive(Clone, Copy)]
pub(super) struct Request {
    place: Place,
    manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Ordinary,
    /// If there is no other way, the head of the queue makes room.
    Displace,
    /// A free worker gets the task directly, whatever the queue.
    Transfer,
}

/// How often one submission has tried the thread factory in vain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Failed {
    Never,
    BeforeQueueing,
    AsLastResort,
}

#[derive(PartialEq, Eq)]
enum Verdict {
    /// Start a thread for the task. If that fails, carry on from there.
    Start(Failed),
    HandOff,
    Queue,
    Displace,
    /// The only threads are still starting, and may yet fail to.
    AwaitThread,
    Refuse(RejectReason),
}

impl Verdict {
    fn is_for_lack_of_room(&self) -> bool {
        use RejectReason::{Full, NoThread};
        matches!(self, Self::Displace | Self::Refuse(Full | NoThread))
    }
}

impl ThreadPoolExecutor {
    /// Runs the user's order, so it comes before the lock.
    #[inline(always)]
    pub(super) fn request(&self, task: &Task, end: End, manner: Manner) -> Request {
        let rank = match &self.order {
            Some(order) if end == End::Back => order.rank(&task.info()),
            _ => i64::MIN,
        };
        Request {
            place: Place { rank, end },
            manner,
        }
    }

    #[inline(always)]
    fn judge(&self, shared: &State, manner: Manner, failed: Failed) -> Verdict {
        let (state, intake) = (shared.state(), &shared.guarded.backlog);
        if state.run_state != RunState::Running {
            return Verdict::Refuse(RejectReason::ShutDown);
        }
        let can_grow = state.threads() < intake.settings.max_threads;
        let grows_first = state.threads() < intake.settings.core_threads
            || self.grow_before_queueing && can_grow && !has_free_worker(shared);
        if grows_first && failed < Failed::BeforeQueueing {
            return Verdict::Start(Failed::BeforeQueueing);
        }
        let direct = intake.room == Room::HandOff || manner == Manner::Transfer;
        let hand_off = direct && has_free_worker(shared) && intake.queue.len() == 0;
        if hand_off || intake.queue_has_room() {
            match (state.confirmed(), state.threads()) {
                (0, 0) => {}
                (0, _) => return Verdict::AwaitThread,
                _ if hand_off => return Verdict::HandOff,
                _ => return Verdict::Queue,
            }
        }
        if can_grow && failed < Failed::AsLastResort {
            Verdict::Start(Failed::AsLastResort)
        } else if manner == Manner::Displace && intake.queue.len() > 0 {
            Verdict::Displace
        } else if can_grow {
            Verdict::Refuse(RejectReason::NoThread)
        } else {
            Verdict::Refuse(RejectReason::Full)
        }
    }

    /// Offers a task to the pool, without the rejection policy and without counting a refusal.
    #[inline(always)]
    pub(super) fn admit(&self, task: Task, request: Request) -> Result<(), Rejected> {
        let (pool, lifecycle) = (&*self.dispatcher, &self.dispatcher.lifecycle);
        if lifecycle.is_inherited() || task.is_inherited() {
            return Err(Rejected::new(task, RejectReason::Inherited));
        }
        let task = task.stamped(&lifecycle.monitor);
        let mut locked = lifecycle.lock();
        if self.judge(&locked, request.manner, Failed::Never) != Verdict::Queue {
            return self.admit_slowly(locked, task, request);
        }
        let intake = &mut locked.guarded.backlog;
        intake.push(task, request.place, &lifecycle.source);
        locked.guarded.submitted += 1;
        locked.notify();
        pool.unlock(locked);
        Ok(())
    }

    /// Any verdict, and as many as it takes. It is apart so that the usual one can be inlined.
    #[inline(never)]
    fn admit_slowly<'a>(
        &'a self,
        mut locked: Locked<'a, Dispatcher<Intake>>,
        mut task: Task,
        request: Request,
    ) -> Result<(), Rejected> {
        let (pool, lifecycle) = (&*self.dispatcher, &self.dispatcher.lifecycle);
        let (mut failed, mut cause): (_, Option<io::Error>) = (Failed::Never, None);
        // Dropped as the call returns, so after the unlock.
        let (mut displaced, mut expired) = (None, Vec::new());
        let refusal = loop {
            let verdict = self.judge(&locked, request.manner, failed);
            let intake = &mut locked.guarded.backlog;
            if verdict.is_for_lack_of_room() && expired.is_empty() {
                expired = intake.expire(pool);
                if !expired.is_empty() {
                    continue;
                }
            }
            match verdict {
                Verdict::Queue => intake.push(task, request.place, &lifecycle.source),
                Verdict::HandOff => intake.promised.push_back(task),
                Verdict::Displace => {
                    let head = intake
                        .queue
                        .pop()
                        .filter(|head| head.detach(Fate::Discarded));
                    displaced = head.and_then(|head| intake.put_out(head, RejectReason::Full));
                    intake.push(task, request.place, &lifecycle.source);
                }
                // The thread factory can neither wait for itself nor be entered again.
                Verdict::AwaitThread if lifecycle.is_in_factory() => break RejectReason::NoThread,
                Verdict::AwaitThread => {
                    locked = locked.await_change(Deadline::Never);
                    continue;
                }
                Verdict::Start(attempt) => {
                    failed = attempt;
                    let reservation = if lifecycle.is_in_factory() {
                        None
                    } else {
                        locked.reserve()
                    };
                    if let Some(reservation) = reservation {
                        locked.guarded.active += 1;
                        // No waker may run before the launch: if it submitted, it would wait for that.
                        drop(locked);
                        let launched = lifecycle.launch(reservation, Some(task));
                        locked = lifecycle.lock();
                        let Err(error) = launched else {
                            locked.guarded.submitted += 1;
                            pool.unlock(locked);
                            return Ok(());
                        };
                        task = error.first.expect("a failed start returns its job");
                        cause = Some(error.cause);
                        locked.guarded.active -= 1;
                    }
                    continue;
                }
                Verdict::Refuse(reason) => break reason,
            }
            locked.guarded.submitted += 1;
            locked.notify();
            pool.unlock(locked);
            if let Some(head) = displaced {
                head.abandon(Fate::Discarded);
            }
            return Ok(());
        };
        pool.unlock(locked);
        Err(match refusal {
            RejectReason::NoThread => Rejected::no_thread(task, cause),
            reason => Rejected::new(task, reason),
        })
    }

    #[inline(always)]
    pub(super) fn admit_or_reject(&self, task: Task, end: End) -> Result<(), Rejected> {
        let request = self.request(&task, end, Manner::Ordinary);
        self.admit(task, request)
            .or_else(|rejected| self.reject(rejected, request))
    }

    #[cold]
    fn reject(&self, rejected: Rejected, request: Request) -> Result<(), Rejected> {
        self.dispatcher.count_rejection();
        let saturated = matches!(
            rejected.reason(),
            RejectReason::Full | RejectReason::NoThread
        );
        match &self.rejection {
            Rejection::Custom(handler) if rejected.reason() != RejectReason::Inherited => {
                handler.handle(rejected)
            }
            Rejection::CallerRuns if saturated => {
                rejected
                    .into_task()
                    .run_on(&Host::of(&self.dispatcher.lifecycle).unmonitored());
                Ok(())
            }
            Rejection::Discard if saturated => {
                rejected.into_task().abandon(Fate::Discarded);
                Ok(())
            }
            Rejection::DiscardOldest if saturated => {
                let manner = Manner::Displace;
                self.admit(rejected.into_task(), Request { manner, ..request })
            }
            _ => Err(rejected),
        }
    }
}
