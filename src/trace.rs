//! Carrying the `tracing` span and dispatcher of the code that forks work to the thread that runs it.
//!
//! Without the `tracing` feature, nothing here has a size or does anything.

/// Where some code was, for `tracing`.
pub(crate) struct Carried(#[cfg(feature = "tracing")] Option<Box<enabled::Origin>>);

/// The caller's span and dispatcher.
#[inline(always)]
pub(crate) fn carry() -> Carried {
    Carried(
        #[cfg(feature = "tracing")]
        enabled::is_anyone_listening().then(enabled::Origin::here),
    )
}

impl Carried {
    /// Runs `f` in the carried span and dispatcher, and hides those of whatever waits lower on this stack.
    /// It calls the subscriber, which is user code.
    #[inline(always)]
    pub(crate) fn in_scope<R>(&self, f: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tracing")]
        let _visit = if self.0.is_some() || enabled::is_anyone_listening() {
            enabled::Visit::begin(self.0.as_deref())
        } else {
            None
        };
        f()
    }
}

const _: () = assert!(cfg!(feature = "tracing") || size_of::<Carried>() == 0);

#[cfg(feature = "tracing")]
mod enabled {
    use std::io::Write;
    use std::{iter, mem};

    use tracing::dispatcher::{self, DefaultGuard};
    use tracing::level_filters::LevelFilter;
    use tracing::subscriber::NoSubscriber;
    use tracing::{Dispatch, Span};

    /// Ends the search under a subscriber whose current span stays the same when it is exited.
    const MOST_HIDDEN_SPANS: usize = 4096;

    /// One relaxed load. It is `false` until the process creates a subscriber.
    #[inline(always)]
    pub(super) fn is_anyone_listening() -> bool {
        LevelFilter::current() != LevelFilter::OFF
    }

    pub(super) struct Origin {
        dispatch: Dispatch,
        span: Span,
    }

    impl Origin {
        #[inline(never)]
        pub(super) fn here() -> Box<Self> {
            let (dispatch, span) = (Dispatch::default(), Span::current());
            Box::new(Self { dispatch, span })
        }
    }

    impl Drop for Origin {
        /// tracing-subscriber releases a closed span's parent through the thread's default dispatcher.
        fn drop(&mut self) {
            if !self.span.is_none() && !is_inside_subscriber() {
                let _default = switch_to(&self.dispatch);
                drop(mem::replace(&mut self.span, Span::none()));
            }
        }
    }

    /// What was changed on this thread to run a piece of work. Dropping it changes that back.
    pub(super) struct Visit<'a> {
        entered: Option<&'a Span>,
        /// Innermost first.
        hidden: Vec<Span>,
        /// Last, so that the spans are dropped under their own dispatcher.
        _default: Option<DefaultGuard>,
    }

    impl<'a> Visit<'a> {
        /// `None` if the thread is in the right place already. Boxed, to keep the frames of `join` small.
        #[inline(never)]
        pub(super) fn begin(origin: Option<&'a Origin>) -> Option<Box<Self>> {
            if is_inside_subscriber() {
                return None;
            }
            let default = match origin {
                Some(origin) => switch_to(&origin.dispatch),
                // Work that is older than the global subscriber, such as a periodic task, reports to it.
                None if dispatcher::get_default(Extent::of) != Extent::Scoped => None,
                None => switch_to(&Dispatch::none()),
            };
            let span = origin.map(|origin| &origin.span);
            let current = dispatcher::get_default(|dispatch| dispatch.current_span().id().cloned());
            let is_in_span = current == span.and_then(Span::id);
            if is_in_span && default.is_none() {
                return None;
            }
            let mut visit = Box::new(Self {
                entered: None,
                hidden: Vec::new(),
                _default: default,
            });
            if !is_in_span {
                // Entering a span on top is not enough. The work may have none, and tracing-subscriber does not
                // make a span current that is entered lower down as well.
                let current = iter::repeat_with(Span::current).take_while(|span| !span.is_none());
                (visit.hidden).extend(current.take(MOST_HIDDEN_SPANS).inspect(exit));
                visit.entered = span.inspect(|span| enter(span));
            }
            Some(visit)
        }
    }

    impl Drop for Visit<'_> {
        fn drop(&mut self) {
            self.entered.into_iter().for_each(exit);
            self.hidden.iter().rev().for_each(enter);
        }
    }

    /// Whether this thread is in a call to its subscriber, such as a field's `Debug`. The thread's events then go
    /// nowhere, and setting its default panics.
    fn is_inside_subscriber() -> bool {
        tracing_core::dispatcher::get_current(|_| ()).is_none()
    }

    fn enter(span: &Span) {
        span.with_subscriber(|(id, dispatch)| dispatch.enter(id));
    }

    fn exit(span: &Span) {
        span.with_subscriber(|(id, dispatch)| dispatch.exit(id));
    }

    /// Makes `dispatch` the thread's default, unless it is known to be. Setting a default writes to a
    /// counter that every event in the process reads.
    fn switch_to(dispatch: &Dispatch) -> Option<DefaultGuard> {
        let wanted = Extent::of(dispatch);
        let is_default = wanted != Extent::Scoped && wanted == dispatcher::get_default(Extent::of);
        (!is_default).then(|| dispatcher::set_default(dispatch))
    }

    /// Whom a dispatcher serves. Only scoped ones come in numbers.
    #[derive(Clone, Copy, PartialEq, Eq)]
    enum Extent {
        Nobody,
        Global,
        Scoped,
    }

    impl Extent {
        /// Only `Debug` tells. If its text changes, all count as scoped, which leaks nothing between tasks.
        fn of(dispatch: &Dispatch) -> Self {
            const GLOBAL: &[u8] = b"Dispatch::Global";
            let mut start = [0; GLOBAL.len()];
            let _cut_short = write!(&mut start[..], "{dispatch:?}");
            if start != GLOBAL {
                Self::Scoped
            } else if dispatch.is::<NoSubscriber>() {
                Self::Nobody
            } else {
                Self::Global
            }
        }
    }
}
