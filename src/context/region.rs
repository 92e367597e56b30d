//! The regions that `isolate` opens: a wait inside one runs only work from inside it.

use std::{iter, ptr};

use crate::park::Sleepers;

pub(crate) struct Region<'a> {
    ancestors: Option<Ancestors<'a>>,
    /// 1 for an outermost region.
    depth: usize,
    /// Used in an outermost region only, for all the regions in it.
    sleepers: Sleepers,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It binds every worker that waits inside it.
    Isolate,
    /// The call of an external worker, which binds that worker alone.
    Call,
}

#[derive(Clone, Copy)]
struct Ancestors<'a> {
    parent: &'a Region<'a>,
    /// A skew-binary jump pointer, which finds any ancestor in a logarithmic number of steps.
    jump: &'a Region<'a>,
    outermost: &'a Region<'a>,
}

impl<'a> Region<'a> {
    pub(crate) fn inside(parent: Option<&'a Self>) -> Self {
        let ancestors = parent.map(|parent| {
            let (near, far) = (parent.jump(), parent.jump().jump());
            let doubles = parent.depth - near.depth == near.depth - far.depth;
            Ancestors {
                parent,
                jump: if doubles { far } else { parent },
                outermost: parent.outermost(),
            }
        });
        Self {
            ancestors,
            depth: depth(parent) + 1,
            sleepers: Sleepers::default(),
            kind: Kind::Isolate,
        }
    }

    pub(crate) fn of_loop(parent: Option<&'a Self>) -> Self {
        Self {
            kind: Kind::Call,
            ..Self::inside(parent)
        }
    }

    /// The innermost region of `isolate`, among this one and those around it.
    #[inline]
    pub(crate) fn isolating(&self) -> Option<&Self> {
        let mut outwards = iter::successors(Some(self), |region| Some(region.ancestors?.parent));
        outwards.find(|region| region.kind == Kind::Isolate)
    }

    fn jump(&self) -> &Self {
        self.ancestors.map_or(self, |ancestors| ancestors.jump)
    }

    pub(crate) fn outermost(&self) -> &Self {
        self.ancestors.map_or(self, |ancestors| ancestors.outermost)
    }

    /// The waiters that might run a new job of this region.
    #[inline]
    pub(crate) fn sleepers(&self) -> &Sleepers {
        &self.outermost().sleepers
    }

    fn encloses(&self, mut inner: &Region<'_>) -> bool {
        while let Some(above) = inner.ancestors.filter(|_| inner.depth > self.depth) {
            let overshoots = above.jump.depth < self.depth;
            inner = if overshoots { above.parent } else { above.jump };
        }
        ptr::addr_eq(inner, self)
    }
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
