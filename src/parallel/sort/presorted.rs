//! Input that is in order already, or in reverse.

use super::{Order, phase};

/// So many items are checked before other threads are. Most inputs fail within them.
const PREFIX: usize = 32;

/// Sorts `items` if they are ascending or strictly descending, and says whether they were.
pub(super) fn finish<T: Send>(items: &mut [T], order: &impl Order<T>, threads: usize) -> bool {
    let descends = order.is_less(&items[1], &items[0]);
    let is_run = |items: &[T]| match descends {
        true => items.is_sorted_by(|a, b| order.is_less(b, a)),
        false => items.is_sorted_by(|a, b| !order.is_less(b, a)),
    };
    let length = items.len().div_ceil(2 * threads);
    let mut seams = (length..items.len()).step_by(length);
    let is_one_run = is_run(&items[..PREFIX])
        && seams.all(|seam| is_run(&items[seam - 1..=seam]))
        && !phase::map(items.chunks_mut(length), |chunk| is_run(chunk)).contains(&false);
    if is_one_run && descends {
        reverse(items, length.div_ceil(2));
    }
    is_one_run
}

/// Each job exchanges `length` pairs of items.
fn reverse<T: Send>(items: &mut [T], length: usize) {
    let half = items.len() / 2;
    let (front, rest) = items.split_at_mut(half);
    let middle = rest.len() - half;
    let pairs = (front.chunks_mut(length)).zip(rest[middle..].rchunks_mut(length));
    phase::run(pairs, |(front, back)| {
        let pairs = front.iter_mut().zip(back.iter_mut().rev());
        pairs.for_each(|(a, b)| std::mem::swap(a, b));
    });
}
