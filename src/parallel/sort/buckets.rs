//! Cutting many sorted runs into buckets, each of which comes before the next in a stable sort.

use super::{Order, phase};

/// Sorted runs, none empty, in the order that they have in the input.
pub(super) struct Bucket<'a, T> {
    pub(super) runs: Vec<&'a mut [T]>,
}

/// Halves `runs` until no bucket has more than `largest` items, unless the order is not total.
pub(super) fn cut<'a, T: Send>(
    runs: Vec<&'a mut [T]>,
    largest: usize,
    order: &impl Order<T>,
) -> Vec<Bucket<'a, T>> {
    let mut buckets = vec![Bucket { runs }];
    // A total order leaves each half about three quarters at most.
    let most_levels = 3 * (buckets[0].len() / largest + 2).ilog2();
    for _ in 0..most_levels {
        if buckets.iter().all(|bucket| bucket.len() <= largest) {
            break;
        }
        let halves = phase::map(buckets, |mut bucket| {
            let upper = (bucket.len() > largest).then(|| bucket.split_off(order));
            [Some(bucket), upper]
        });
        buckets = halves.into_iter().flatten().flatten().collect();
        buckets.retain(|bucket| !bucket.runs.is_empty());
    }
    buckets
}

impl<T> Bucket<'_, T> {
    pub(super) fn len(&self) -> usize {
        self.runs.iter().map(|run| run.len()).sum()
    }

    /// Takes out the items from a pivot on.
    fn split_off(&mut self, order: &impl Order<T>) -> Self {
        let chosen = self.median_run(order);
        let pivot = middle(self.runs[chosen]);
        // Items that equal the pivot come before it if their run does.
        let cuts = Vec::from_iter(self.runs.iter().enumerate().map(|(index, run)| {
            if index < chosen {
                run.partition_point(|item| !order.is_less(pivot, item))
            } else if index > chosen {
                run.partition_point(|item| order.is_less(item, pivot))
            } else {
                run.len() / 2
            }
        }));
        let halves = self.runs.drain(..).zip(cuts);
        let (mut lower, mut upper): (Vec<_>, Vec<_>) =
            halves.map(|(run, cut)| run.split_at_mut(cut)).unzip();
        lower.retain(|run| !run.is_empty());
        upper.retain(|run| !run.is_empty());
        self.runs = lower;
        Self { runs: upper }
    }

    /// The run whose middle item is the median of all the middle items, weighted by their runs' lengths.
    fn median_run(&self, order: &impl Order<T>) -> usize {
        let mut ranking: Vec<usize> = Vec::with_capacity(self.runs.len());
        for (index, run) in self.runs.iter().enumerate() {
            let is_before = |&other: &usize| !order.is_less(middle(run), middle(self.runs[other]));
            ranking.insert(ranking.partition_point(is_before), index);
        }
        let (half, mut passed) = (self.len() / 2, 0);
        let median = ranking.into_iter().find(|&index| {
            passed += self.runs[index].len();
            passed > half
        });
        median.expect("the runs together are longer than their half")
    }
}

fn middle<T>(run: &[T]) -> &T {
    &run[run.len() / 2]
}
