//! Items that have not started, and their place in the loop.

use super::body::Span;
use crate::parallel::Source;

/// Never empty. It keeps its own count, so that positions are unique whatever the source says.
pub(crate) struct Remainder<P> {
    items: P,
    span: Span,
}

impl<P: Source<Part = P>> Remainder<P> {
    #[inline]
    pub(crate) fn whole(items: P) -> Option<Self> {
        let (position, length) = (0, items.length());
        let span = Span { position, length };
        (length > 0).then_some(Self { items, span })
    }

    /// The first `count` items, or all if there are no more, and the others. `count` must not be 0.
    #[inline]
    pub(crate) fn split(self, count: usize) -> (Self, Option<Self>) {
        debug_assert!(count > 0);
        if count >= self.span.length {
            return (self, None);
        }
        let (first, second) = self.items.divide_at(count);
        let front = Span {
            length: count,
            ..self.span
        };
        let length = match self.span.length {
            // A source with more items than that says the same.
            usize::MAX => second.length(),
            known => known - count,
        };
        let position = front.end();
        let rest = Self {
            items: second,
            span: Span { position, length },
        };
        let first = Self {
            items: first,
            span: front,
        };
        (first, (length > 0).then_some(rest))
    }
}

impl<P> Remainder<P> {
    /// Puts together what `span` and `into_items` have taken apart.
    #[inline]
    pub(crate) fn new(items: P, span: Span) -> Self {
        Self { items, span }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span {
        self.span
    }

    #[inline]
    pub(crate) fn position(&self) -> u64 {
        self.span.position
    }

    #[inline]
    pub(crate) fn length(&self) -> usize {
        self.span.length
    }

    #[inline]
    pub(crate) fn into_items(self) -> P {
        self.items
    }
}
