//! One thread's part in a stream: it chooses a step under the lock, and takes the step outside it.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::panic;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_utils::CachePadded;

use super::inbox::Inbox;
use super::pace::Pace;
use super::sleeper::Sleeper;
use super::state::{Reader, State, Step, Wake};
use super::window::Numbered;
use crate::forkjoin::blocking;
use crate::job::latch::Latch;
use crate::parallel::engine::crew::Crew;
use crate::parallel::scheduler;
use crate::sync::{Mutex, MutexGuard};
use crate::{spin, unwind};

/// A batch is at most a thread's share of the window, divided by this.
const BATCHES_PER_SHARE: usize = 2;
/// Beyond this, a larger batch saves nothing.
const LARGEST_BATCH: usize = 1024;
/// A spin lasts about as long as a batch.
const SPIN_YIELDS: u32 = 48;

pub(super) struct Stream<I: Iterator, M, R, S, E> {
    state: CachePadded<Mutex<State<I, R, S, E>>>,
    inbox: CachePadded<Inbox<I::Item>>,
    map: M,
    largest_batch: usize,
    /// Ends the batches in progress. Like `wake_ups` it is a hint: each thread goes by `state` in the end.
    has_failed: AtomicBool,
    /// Changes when a spinning thread should look at `state` again.
    wake_ups: CachePadded<AtomicUsize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Caller,
    Helper,
}

impl Role {
    /// Runs the source or the sink. Either may wait for a job that the plain loop would have left a helper's
    /// worker free for, so that worker gets a spare.
    #[inline]
    fn call_blocking<T>(self, call: impl FnOnce() -> T) -> T {
        match self {
            Self::Caller => call(),
            Self::Helper => blocking(call),
        }
    }
}

struct Participant<'a, I: Iterator, M, R, S, E> {
    stream: &'a Stream<I, M, R, S, E>,
    crew: &'a Crew<'a>,
    role: Role,
    items: VecDeque<Numbered<I::Item>>,
    mapped: Vec<Numbered<R>>,
    delivery: Vec<R>,
}

type Guard<'a, I, R, S, E> = MutexGuard<'a, State<I, R, S, E>>;

impl<I, M, R, S, E> Stream<I, M, R, S, E>
where
    I: Iterator,
    M: Fn(I::Item) -> R,
    S: FnMut(R) -> Result<(), E>,
{
    pub(super) fn new(source: I, window: usize, map: M, sink: S, threads: usize) -> Self {
        Self {
            state: CachePadded::new(Mutex::new(State::new(source, window, sink, threads))),
            inbox: CachePadded::new(Inbox::new()),
            map,
            largest_batch: (window / threads / BATCHES_PER_SHARE).clamp(1, LARGEST_BATCH),
            has_failed: AtomicBool::new(false),
            wake_ups: CachePadded::default(),
        }
    }

    /// The caller returns when the stream is over, and a helper when it has nothing to do.
    pub(super) fn take_part(&self, crew: &Crew<'_>, role: Role) {
        let mut participant = Participant {
            stream: self,
            crew,
            role,
            items: VecDeque::new(),
            mapped: Vec::new(),
            delivery: Vec::new(),
        };
        if let Err(payload) = unwind::catch(|| participant.run()) {
            self.has_failed.store(true, Relaxed);
            let mut state = participant.lock();
            state.has_panicked = true;
            let (wake, sink) = (state.wake_caller(), state.sink.take());
            participant.unlock(state, wake);
            // The source may be blocked on something that the sink owns.
            unwind::discard(sink);
            unwind::discard(participant);
            panic::resume_unwind(payload);
        }
    }

    pub(super) fn outcome(self) -> Result<(), E> {
        let error = self.state.lock().error.take();
        error.map_or(Ok(()), Err)
    }
}

impl<'a, I, M, R, S, E> Participant<'a, I, M, R, S, E>
where
    I: Iterator,
    M: Fn(I::Item) -> R,
    S: FnMut(R) -> Result<(), E>,
{
    fn run(&mut self) {
        let (mut state, mut has_spun) = (self.lock(), false);
        if self.role == Role::Helper {
            state.add_helper();
        }
        // A stalled group starts a helper beyond its share, so a helper does some work before it steps back.
        let mut has_worked = false;
        loop {
            let steps_back =
                self.role == Role::Helper && has_worked && scheduler::is_beyond_share();
            let step = match self.role {
                Role::Caller => state.step_for_caller(has_spun),
                Role::Helper => state.step_for_helper(steps_back, has_spun),
            };
            if let Step::Sleep = step {
                (state, has_spun) = (self.sleep(state), false);
                continue;
            }
            let (batch, most) = (state.batch, self.stream.largest_batch);
            match step {
                Step::Read { count: 2.., .. } => self.stream.inbox.open(),
                Step::Map => state.window.take_items(batch, &mut self.items),
                Step::Deliver(_) => state.window.begin_delivery(most, &mut self.delivery),
                _ => {}
            }
            let mut wake = match self.role {
                Role::Caller => Wake::default(),
                Role::Helper => state.wake_caller(),
            };
            state.wake_helper(&mut wake);
            let wake_ups = self.unlock(state, wake);

            has_spun = false;
            has_worked |= !matches!(step, Step::Read { .. });
            state = match step {
                Step::Read { source, count } => self.read(source, count),
                Step::Map => self.map(batch),
                Step::Deliver(sink) => self.deliver(sink),
                Step::Spin => {
                    has_spun = !self.spin(wake_ups);
                    let mut state = self.lock();
                    if self.role == Role::Helper {
                        state.end_helpers_spin();
                        if has_spun {
                            self.stream.inbox.close(&mut state.window);
                        }
                    }
                    state
                }
                Step::Sleep => unreachable!("the caller has slept above"),
                Step::Leave => return,
            };
        }
    }

    #[inline]
    fn lock(&self) -> Guard<'a, I, R, S, E> {
        self.crew.abort_if_forked();
        self.stream.state.lock()
    }

    /// Returns the count of wake-ups as of this hold of the lock.
    #[inline]
    fn unlock(&self, state: Guard<'a, I, R, S, E>, wake: Wake) -> usize {
        let mut wake_ups = self.stream.wake_ups.load(Relaxed);
        if wake.spinners {
            wake_ups = wake_ups.wrapping_add(1);
            self.stream.wake_ups.store(wake_ups, Relaxed);
        }
        drop(state);
        if let Some(caller) = wake.caller {
            caller.wake();
        }
        if wake.new_helper && !self.crew.call_helper_between_jobs() {
            self.lock().cancel_call();
        }
        wake_ups
    }

    /// For the caller, which leaves no work behind when it sleeps.
    fn sleep(&self, mut state: Guard<'a, I, R, S, E>) -> Guard<'a, I, R, S, E> {
        let latch = Latch::new();
        // SAFETY: the wait ends only when the latch is set, and does not unwind.
        state.sleeping_caller = Some(unsafe { Sleeper::new(&latch) });
        drop(state);
        scheduler::wait_for_helpers(&latch);
        self.lock()
    }

    /// Says whether another thread ended the spin.
    fn spin(&self, wake_ups: usize) -> bool {
        let is_woken = |_| (self.stream.wake_ups.load(Relaxed) != wake_ups).then_some(());
        spin::spin(SPIN_YIELDS, is_woken).is_some()
    }

    #[inline]
    fn read(&mut self, mut source: Box<I>, count: usize) -> Guard<'a, I, R, S, E> {
        let Stream {
            inbox, has_failed, ..
        } = self.stream;
        let mut last = self.role.call_blocking(|| source.next());
        for _ in 1..count {
            let Some(item) = last.take_if(|_| !has_failed.load(Relaxed)) else {
                break;
            };
            self.crew.abort_if_forked();
            last = match inbox.push(item) {
                Ok(()) => source.next(),
                Err(refused) => {
                    last = Some(refused);
                    break;
                }
            };
        }
        // An ended source is dropped here, outside the lock.
        let source = last.is_some().then_some(source);
        let mut state = self.lock();
        if count > 1 {
            inbox.close(&mut state.window);
        }
        if let Some(item) = last {
            state.window.push(item);
        }
        state.source = source.map_or(Reader::Ended, Reader::Free);
        state
    }

    fn map(&mut self, batch: usize) -> Guard<'a, I, R, S, E> {
        let stream = self.stream;
        scheduler::yield_to_urgent_groups();
        // A thread that is alone takes each item singly, and cheap ones are not worth the clock.
        let mut pace = (self.items.len() > 1 || batch == 1).then(|| Pace::start(batch));
        while let Some(Numbered { position, value }) = self.items.pop_front() {
            let value = (stream.map)(value);
            self.mapped.push(Numbered { position, value });
            let mapped = self.mapped.len();
            if stream.has_failed.load(Relaxed)
                || pace.as_mut().is_some_and(|pace| pace.is_overdue(mapped))
            {
                break;
            }
        }
        let batch = pace.map(|pace| pace.end(self.mapped.len(), stream.largest_batch));
        let mut state = self.lock();
        state.batch = batch.unwrap_or(state.batch);
        state.window.return_items(&mut self.items);
        state.window.store_results(&mut self.mapped);
        state
    }

    fn deliver(&mut self, mut sink: Box<S>) -> Guard<'a, I, R, S, E> {
        let has_failed = &self.stream.has_failed;
        let mut results = (self.delivery.drain(..)).take_while(|_| !has_failed.load(Relaxed));
        let outcome = self.role.call_blocking(|| results.try_for_each(&mut *sink));
        drop(results);
        // `has_failed` comes before the state says so, and a sink that has missed results must get no more.
        let is_intact = outcome.is_ok() && !has_failed.load(Relaxed);
        if is_intact {
            let mut state = self.lock();
            // A thread that has panicked since then has found no sink to drop.
            if !state.has_panicked {
                state.window.end_delivery();
                state.sink = Some(sink);
                return state;
            }
        }
        has_failed.store(true, Relaxed);
        // The source may be blocked on something that the sink owns.
        drop(sink);
        let mut state = self.lock();
        state.error = outcome.err();
        state
    }
}
