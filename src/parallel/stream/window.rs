//! The items between a stream's source and its sink.

use std::collections::VecDeque;

/// An item or its result, with the item's position in the source. Positions wrap.
pub(super) struct Numbered<T> {
    pub(super) position: usize,
    pub(super) value: T,
}

/// Only moves items and results, so that none of their code runs under the stream's lock.
pub(super) struct Window<T, R> {
    size: usize,
    /// The items that no thread has taken, roughly in order.
    unmapped: VecDeque<Numbered<T>>,
    /// A place for the result of each item from position `first` on.
    results: VecDeque<Option<R>>,
    first: usize,
    /// The results before `first` that are on their way into the sink.
    delivering: usize,
}

impl<T, R> Window<T, R> {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            unmapped: VecDeque::new(),
            results: VecDeque::new(),
            first: 0,
            delivering: 0,
        }
    }

    fn len(&self) -> usize {
        self.results.len() + self.delivering
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn room(&self) -> usize {
        self.size - self.len()
    }

    pub(super) fn unmapped(&self) -> usize {
        self.unmapped.len()
    }

    pub(super) fn has_next_result(&self) -> bool {
        matches!(self.results.front(), Some(Some(_)))
    }

    pub(super) fn push(&mut self, value: T) {
        let position = self.first.wrapping_add(self.results.len());
        self.unmapped.push_back(Numbered { position, value });
        self.results.push_back(None);
    }

    pub(super) fn append(&mut self, items: &mut Vec<T>) {
        let (start, count) = (self.first.wrapping_add(self.results.len()), items.len());
        let numbered = items.drain(..).enumerate().map(|(offset, value)| Numbered {
            position: start.wrapping_add(offset),
            value,
        });
        self.unmapped.extend(numbered);
        self.results.extend((0..count).map(|_| None));
    }

    pub(super) fn take_items(&mut self, most: usize, items: &mut VecDeque<Numbered<T>>) {
        items.extend(self.unmapped.drain(..most.min(self.unmapped.len())));
    }

    /// Takes back the items that a thread took and has not mapped.
    pub(super) fn return_items(&mut self, items: &mut VecDeque<Numbered<T>>) {
        while let Some(item) = items.pop_back() {
            self.unmapped.push_front(item);
        }
    }

    pub(super) fn store_results(&mut self, results: &mut Vec<Numbered<R>>) {
        for Numbered { position, value } in results.drain(..) {
            self.results[position.wrapping_sub(self.first)] = Some(value);
        }
    }

    /// Takes the results that are next in order. They fill the window until `end_delivery`.
    pub(super) fn begin_delivery(&mut self, most: usize, results: &mut Vec<R>) {
        let ready = self.results.iter().take(most);
        self.delivering = ready.take_while(|result| result.is_some()).count();
        self.first = self.first.wrapping_add(self.delivering);
        results.extend(self.results.drain(..self.delivering).flatten());
    }

    pub(super) fn end_delivery(&mut self) {
        self.delivering = 0;
    }
}
