//! Awaiting the termination of a pool and its groups.
//!
//! A thread cannot announce its own end, since its destructors come after anything that it could do. So once
//! the last worker has left, the first future to be polled starts a short-lived thread that joins the others.

use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::{future, iter, mem};

use super::reaper::{Reaper, Token};
use crate::clock::Deadline;
use crate::process::Process;
use crate::sync::{Mutex, thread};
use crate::unwind;

#[derive(Default)]
pub(crate) struct Termination {
    pub(super) reaper: Arc<Reaper>,
    /// For a group, its pool's.
    pool: Option<Arc<Self>>,
    state: Mutex<State>,
    process: Process,
}

#[derive(Default)]
struct State {
    /// Holds up the reaper until the workers have left.
    token: Option<Arc<Token>>,
    /// Among the pool and its groups, those whose workers have not left.
    working: usize,
    has_joiner: bool,
    /// Each is owned by a future.
    wakers: Vec<Weak<Mutex<Option<Waker>>>>,
}

impl Termination {
    pub(super) fn new(pool: Option<Arc<Self>>) -> Arc<Self> {
        let own = Arc::new(Self {
            pool,
            ..Self::default()
        });
        own.state.lock().token = Some(own.reaper.token());
        (own.pool.iter()).for_each(|pool| own.reaper.join_pool(&pool.reaper));
        own.and_pool()
            .for_each(|each| each.state.lock().working += 1);
        own
    }

    fn and_pool(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(self.pool.as_deref())
    }

    pub(super) fn workers_have_left(&self) {
        let token = self.state.lock().token.take();
        drop(token);
        (self.and_pool()).for_each(|each| each.change(|state| state.working -= 1));
    }

    /// Wakes the futures afterwards, unless workers are left.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        let wakers = (state.working == 0).then(|| mem::take(&mut state.wakers));
        drop(state);
        let take = |waker: Weak<Mutex<Option<Waker>>>| waker.upgrade()?.lock().take();
        (wakers.into_iter().flatten().filter_map(take)).for_each(unwind::wake);
    }

    /// Ready once the pool is terminated. It does not keep the pool alive.
    pub(crate) fn future(
        self: &Arc<Self>,
    ) -> impl Future<Output = ()> + Send + Sync + Unpin + use<> {
        let (this, waker) = (Arc::clone(self), Arc::new(Mutex::new(None)));
        future::poll_fn(move |context| {
            // A forked child has none of the threads, and may have inherited the locks held.
            if !this.process.is_current() {
                return Poll::Ready(());
            }
            let new = context.waker().clone();
            let (previous, mut state) = ({ waker.lock().replace(new) }, this.state.lock());
            if previous.is_none() {
                if state.wakers.len() == state.wakers.capacity() {
                    state.wakers.retain(|other| other.strong_count() > 0);
                }
                state.wakers.push(Arc::downgrade(&waker));
            }
            let have_left = state.working == 0;
            drop(state);
            if this.reaper.reap(Deadline::now()) {
                return Poll::Ready(());
            } else if have_left && !mem::replace(&mut this.state.lock().has_joiner, true) {
                this.start_joiner();
            }
            Poll::Pending
        })
    }

    fn start_joiner(self: &Arc<Self>) {
        let this = Arc::clone(self);
        let join = move || {
            this.reaper.reap(Deadline::Never);
            this.change(|state| state.has_joiner = false);
        };
        let joiner = thread::Builder::new().name("fp-reaper".to_owned());
        if joiner.spawn(join).is_err() {
            // The futures are polled again, and again, until the threads have ended or one can be had.
            self.change(|state| state.has_joiner = false);
        }
    }
}
