//! A thread's private list of pending forks, and the flag that asks for them: `join`'s fast path.
//!
//! Frames are linked newest first. Publishing always takes the whole list, and overwrites each frame's
//! link with [`PUBLISHED`]. Only the owner ever changes the head. What happens when the flag is up is
//! in the runtime's `publish`.

#![allow(unsafe_code)]

use std::{iter, ptr};

use super::frame::{Header, Scratch};
use crate::process::ForkHook;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, compiler_fence, fence};
use crate::sync::{per_process, per_thread};

per_process! {
    /// Stands for the link of a frame below all others. No real frame has this link.
    static BOTTOM: AtomicPtr<Header> = AtomicPtr::new(ptr::dangling_mut());
}

/// The head of an empty list, and the link of the oldest private frame.
#[inline(always)]
fn end() -> *mut Header {
    ptr::from_ref::<AtomicPtr<Header>>(&BOTTOM)
        .cast_mut()
        .cast()
}

/// The link of a frame that has become a job.
const PUBLISHED: *mut Header = ptr::null_mut();

/// The flag by which other workers ask for a thread's private forks.
#[derive(Clone, Copy)]
pub(crate) enum Demand {
    /// Nobody has asked, and a rescuer would fence for this thread with the barrier.
    Down,
    /// Nobody has asked, but the thread must fence for itself before it believes that.
    DownIfFenced,
    /// Somebody has asked, and the owner has not answered yet.
    Asked,
    /// The list is empty, and each fork is published at once. A thread that is no worker has this flag for good,
    /// which spares `join` a check for that.
    Up,
}

pub(crate) struct Forks {
    head: AtomicPtr<Header>,
    demand: AtomicU8,
    /// Frames that were published, and whose `join` has not come back to them. Has one writer at a time.
    unjoined: AtomicU32,
}

per_thread! {
    static FORKS: Forks = Forks {
        head: AtomicPtr::new(ptr::from_ref::<AtomicPtr<Header>>(&BOTTOM).cast_mut().cast()),
        demand: AtomicU8::new(Demand::Up as u8),
        unjoined: AtomicU32::new(0),
    };
}

/// A worker that calls `fork()` is no worker in the child, and its private forks are the parent's to run.
pub(crate) fn forget_in_forked_children() {
    extern "C" fn forget() {
        Forks::current().set_demand(Demand::Up);
        Forks::current().clear();
    }
    // SAFETY: the hook only stores to thread-local atomics that need no initialiser.
    static FORGET: ForkHook = unsafe { ForkHook::new(forget) };
    FORGET.register();
}

/// Whether `join` can go on without a look at the pool.
#[derive(PartialEq, Eq)]
pub(crate) enum Path {
    Fast,
    Slow,
}

/// Marks the branch that calls it as unlikely.
#[cold]
#[inline(always)]
fn unlikely() {}

impl Forks {
    /// This thread's list. It must not be used once the thread has ended.
    #[inline(always)]
    pub(crate) fn current<'a>() -> &'a Self {
        // SAFETY: the thread-local has no destructor, so it lasts as long as the thread. Other threads
        // reach it only through a slot, which the owner detaches from before it ends.
        unsafe { &*FORKS.with(ptr::from_ref) }
    }

    /// The link for the next frame.
    #[inline(always)]
    pub(crate) fn newest(&self) -> *mut Header {
        self.head.load(Relaxed)
    }

    /// # Safety
    /// Owner only. `frame` must link to `newest()`, and be popped before it is moved or freed.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, frame: *const Header) -> Path {
        self.set_head(frame.cast_mut())
    }

    /// On the fast path, the frame is the owner's again. On the slow path it may be in use, until the
    /// owner has answered the demand.
    ///
    /// # Safety
    /// Owner only. `frame` must have been pushed, and not yet popped.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self, frame: *const Header) -> Path {
        // SAFETY: the frame has not been popped, so it is alive. The head is such a frame too, whose first field is its
        // link, or else `BOTTOM`.
        let [link, newest_link] = [frame, self.newest()]
            .map(|frame| unsafe { &*frame.cast::<AtomicPtr<Header>>() }.load(Relaxed));
        // No two private frames have the same link. To compare their addresses instead would take a saved register.
        if link != newest_link {
            // The frame has been published, or a suspended coroutine has left newer frames in the list.
            unlikely();
            return Path::Slow;
        }
        self.set_head(link)
    }

    /// Stores the head, and then reads the flag.
    #[inline(always)]
    fn set_head(&self, head: *mut Header) -> Path {
        // Pairs with the load in `drain`, for the frames.
        self.head.store(head, Release);
        // Pairs with the barrier in `barrier::issue`.
        compiler_fence(SeqCst);
        if self.demand.load(Relaxed) == Demand::Down as u8 {
            return Path::Fast;
        }
        unlikely();
        // Pairs with the fence in `barrier::issue`.
        fence(SeqCst);
        if self.demand.load(Relaxed) == Demand::DownIfFenced as u8 {
            return Path::Fast;
        }
        Path::Slow
    }

    /// Owner only. Whether the list is empty, and nobody else may look at it or at the thread's context.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.demand.load(Relaxed) == Demand::Up as u8
    }

    #[inline]
    pub(crate) fn is_asked(&self) -> bool {
        self.demand.load(Relaxed) == Demand::Asked as u8
    }

    /// For the owner, `false` means that no other thread can be publishing.
    #[inline]
    pub(crate) fn is_linked(&self) -> bool {
        self.newest() != end()
    }

    /// Owner only.
    #[inline]
    pub(crate) fn has_private(&self) -> bool {
        // SAFETY: the owner's head is a sentinel, or a frame that it has not popped.
        unsafe { is_private(self.newest()) }
    }

    /// Owner only, after `drain`.
    #[inline]
    pub(crate) fn clear(&self) {
        self.head.store(end(), Relaxed);
    }

    /// Owner only, while the list is not linked.
    #[inline]
    pub(crate) fn unjoined(&self) -> u32 {
        self.unjoined.load(Relaxed)
    }

    /// As for `unjoined`. A `join` has come back to its published frame.
    #[inline]
    pub(crate) fn count_joined(&self) {
        self.unjoined
            .store(self.unjoined().wrapping_sub(1), Relaxed);
    }

    #[inline]
    pub(crate) fn set_demand(&self, demand: Demand) {
        self.demand.store(demand as u8, Relaxed);
    }

    /// Marks each private frame as published, and returns them all, oldest first.
    ///
    /// # Safety
    /// Nobody else may be draining, and the owner must be unable to finish the `pop` of a frame until that
    /// is yielded: the caller is the owner, or holds its slot's lock after the raised flag was fenced.
    #[inline]
    pub(crate) unsafe fn drain(&self) -> impl Iterator<Item = *const Header> + use<> {
        let (mut next, mut newer) = (self.head.load(Acquire), ptr::null());
        // SAFETY: every frame that the head leads to is alive, since none can be popped meanwhile, and
        // its scratch space belongs to the one thread that drains.
        unsafe {
            while is_private(next) {
                let frame = next;
                next = (*frame).link.load(Relaxed);
                (*frame).link.store(PUBLISHED, Relaxed);
                (*(*frame).scratch.get()).write(Scratch { newer });
                newer = frame;
                self.unjoined
                    .store(self.unjoined().wrapping_add(1), Relaxed);
            }
        }
        iter::from_fn(move || {
            let frame = newer;
            // SAFETY: as above. It is read before the frame is handed out.
            newer = unsafe { (*frame.as_ref()?.scratch.get()).assume_init().newer };
            Some(frame)
        })
    }
}

/// # Safety
/// `link` must be a sentinel or a live frame.
#[inline]
pub(crate) unsafe fn is_private(link: *const Header) -> bool {
    // SAFETY: not being a sentinel, it is a live frame.
    link != end() && link != PUBLISHED && unsafe { (*link).link.load(Relaxed) } != PUBLISHED
}
