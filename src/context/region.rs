//! Regions: the work that descends from one call, which a wait can be limited to.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::sync::{per_process, per_thread};

pub(crate) struct Region<'a> {
    ancestors: Option<Ancestors<'a>>,
    /// 1 for an outermost region.
    depth: usize,
    kind: Kind,
    /// The same for all the regions inside an outermost one, and likely to differ from other threads'.
    pub(crate) tag: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Every wait inside the region is limited to it.
    Isolate,
    /// Only the wait that the region was opened for is: a loop's, or a wait near the end of the stack.
    OwnWait,
}

#[derive(Clone, Copy)]
struct Ancestors<'a> {
    parent: &'a Region<'a>,
    /// A skew-binary jump pointer, which finds any ancestor in a logarithmic number of steps.
    jump: &'a Region<'a>,
    isolating: Option<&'a Region<'a>>,
}

impl<'a> Region<'a> {
    pub(crate) fn inside(parent: Option<&'a Self>) -> Self {
        let ancestors = parent.map(|parent| {
            let (near, far) = (parent.jump(), parent.jump().jump());
            let doubles = parent.depth - near.depth == near.depth - far.depth;
            Ancestors {
                parent,
                jump: if doubles { far } else { parent },
                isolating: parent.isolating(),
            }
        });
        Self {
            ancestors,
            depth: depth(parent) + 1,
            kind: Kind::Isolate,
            tag: parent.map_or_else(thread_tag, |parent| parent.tag),
        }
    }

    pub(crate) fn for_own_wait(parent: Option<&'a Self>) -> Self {
        Self {
            kind: Kind::OwnWait,
            ..Self::inside(parent)
        }
    }

    /// The innermost region of `isolate`, among this one and those around it.
    #[inline]
    pub(crate) fn isolating(&self) -> Option<&Self> {
        match self.kind {
            Kind::Isolate => Some(self),
            Kind::OwnWait => self.ancestors?.isolating,
        }
    }

    fn jump(&self) -> &Self {
        self.ancestors.map_or(self, |ancestors| ancestors.jump)
    }

    fn encloses(&self, mut inner: &Region<'_>) -> bool {
        while let Some(above) = inner.ancestors.filter(|_| inner.depth > self.depth) {
            let overshoots = above.jump.depth < self.depth;
            inner = if overshoots { above.parent } else { above.jump };
        }
        ptr::addr_eq(inner, self)
    }
}

fn thread_tag() -> u8 {
    per_process! { static NEXT: AtomicU8 = AtomicU8::new(0); }
    per_thread! { static TAG: Cell<Option<u8>> = Cell::new(None); }
    let tag = TAG
        .with(Cell::get)
        .unwrap_or_else(|| NEXT.fetch_add(1, Relaxed));
    TAG.with(|kept| kept.set(Some(tag)));
    tag
}

/// How many regions lie around code that runs in `region`.
#[inline]
pub(crate) fn depth(region: Option<&Region<'_>>) -> usize {
    region.map_or(0, |region| region.depth)
}

/// Whether a waiter in the region `waiter` may run a job of the region `job`.
#[inline]
pub(crate) fn admits(waiter: Option<&Region<'_>>, job: Option<&Region<'_>>) -> bool {
    waiter.is_none_or(|waiter| job.is_some_and(|job| waiter.encloses(job)))
}

/// A region, or none, whose lifetime the holder keeps track of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RegionRef(*const Region<'static>);

// SAFETY: it stands for an `Option<&Region>`, and `Region` is `Sync`.
unsafe impl Send for RegionRef {}

impl RegionRef {
    #[inline]
    pub(crate) fn to(region: Option<&Region<'_>>) -> Self {
        Self(region.map_or(ptr::null(), |region| ptr::from_ref(region).cast()))
    }

    /// # Safety
    /// The region must be alive for `'a`.
    #[inline]
    pub(crate) unsafe fn get<'a>(self) -> Option<&'a Region<'a>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.as_ref() }
    }
}
