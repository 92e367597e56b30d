//! The same few loops in each library, written as its users would.

use std::iter::Sum;
use std::ops::Add;

use forkpool::parallel;

use crate::step::step;

/// Keeps about half of the values, in no pattern that a processor can learn.
fn keep_half(x: &u64) -> Option<u64> {
    (x & 1 << 40 == 0).then_some(*x)
}

fn up_to_three(x: &u64) -> std::ops::Range<u64> {
    0..x >> 62
}

fn checked_step(x: &u64) -> Result<u64, u64> {
    Some(step(*x)).filter(|_| *x != u64::MAX).ok_or(*x)
}

type Histogram = [u64; 256];

fn count(bins: &mut Histogram, x: &u64) {
    bins[(x >> 56) as usize] += 1;
}

pub trait Library {
    const NAME: &str;

    /// Starts its threads.
    fn start(workers: usize) -> Self;

    fn for_each(&mut self, values: &mut [u64], body: impl Fn(&mut u64) + Sync + Send);

    fn map(&mut self, values: &[u64], f: impl Fn(&u64) -> u64 + Sync + Send) -> Vec<u64>;

    fn sum(&mut self, values: &[u64]) -> u64;

    /// A loop over rows, and in it a loop over each.
    fn nested_sum(&mut self, values: &[u64], width: usize) -> u64;
}

/// The loops that paralight lacks.
pub trait FullLibrary: Library {
    fn sum_by<T: Sum + Add<Output = T> + Send>(
        values: &[u64],
        f: impl Fn(&u64) -> T + Sync + Send,
    ) -> T;

    fn filter_map(values: &[u64]) -> Vec<u64>;

    fn flat_map(values: &[u64]) -> Vec<u64>;

    fn try_map(values: &[u64]) -> Result<Vec<u64>, u64>;

    /// As many as the library likes.
    fn histograms(values: &[u64]) -> Vec<Histogram>;

    /// The sum of `step` for every fourth number below `end`.
    fn stepped_sum(end: usize) -> u64;

    fn find_first(values: &[u64], wanted: u64) -> Option<u64>;

    /// The sum of `f` over the chunks of `values`.
    fn sum_chunks(values: &[u64], size: usize, f: impl Fn(&[u64]) -> u64 + Sync + Send) -> u64;

    fn join(a: impl FnOnce() -> u64 + Send, b: impl FnOnce() -> u64 + Send) -> (u64, u64);

    /// Runs `f` on a worker.
    fn inside(f: impl FnOnce() -> u64 + Send) -> u64;
}

pub struct Plain;

impl Library for Plain {
    const NAME: &str = "plain";

    fn start(_: usize) -> Self {
        Self
    }

    fn for_each(&mut self, values: &mut [u64], body: impl Fn(&mut u64) + Sync + Send) {
        values.iter_mut().for_each(body);
    }

    fn map(&mut self, values: &[u64], f: impl Fn(&u64) -> u64 + Sync + Send) -> Vec<u64> {
        values.iter().map(f).collect()
    }

    fn sum(&mut self, values: &[u64]) -> u64 {
        values.iter().sum()
    }

    fn nested_sum(&mut self, values: &[u64], width: usize) -> u64 {
        values.chunks(width).map(|row| self.sum(row)).sum()
    }
}

impl FullLibrary for Plain {
    fn sum_by<T: Sum + Add<Output = T> + Send>(
        values: &[u64],
        f: impl Fn(&u64) -> T + Sync + Send,
    ) -> T {
        values.iter().map(f).sum()
    }

    fn filter_map(values: &[u64]) -> Vec<u64> {
        values.iter().filter_map(keep_half).collect()
    }

    fn flat_map(values: &[u64]) -> Vec<u64> {
        values.iter().flat_map(up_to_three).collect()
    }

    fn try_map(values: &[u64]) -> Result<Vec<u64>, u64> {
        values.iter().map(checked_step).collect()
    }

    fn histograms(values: &[u64]) -> Vec<Histogram> {
        let mut bins = [0; 256];
        values.iter().for_each(|x| count(&mut bins, x));
        vec![bins]
    }

    fn stepped_sum(end: usize) -> u64 {
        (0..end).step_by(4).map(|i| step(i as u64) >> 32).sum()
    }

    fn find_first(values: &[u64], wanted: u64) -> Option<u64> {
        values.iter().find(|x| step(**x) == wanted).copied()
    }

    fn sum_chunks(values: &[u64], size: usize, f: impl Fn(&[u64]) -> u64 + Sync + Send) -> u64 {
        values.chunks(size).map(f).sum()
    }

    fn join(a: impl FnOnce() -> u64 + Send, b: impl FnOnce() -> u64 + Send) -> (u64, u64) {
        (a(), b())
    }

    fn inside(f: impl FnOnce() -> u64 + Send) -> u64 {
        f()
    }
}

pub struct Forkpool;

impl Library for Forkpool {
    const NAME: &str = "forkpool";

    fn start(workers: usize) -> Self {
        let builder = forkpool::ThreadPool::builder().num_threads(workers);
        builder.build_global().expect("the pool starts");
        Self
    }

    fn for_each(&mut self, values: &mut [u64], body: impl Fn(&mut u64) + Sync + Send) {
        parallel::for_each(values, body);
    }

    fn map(&mut self, values: &[u64], f: impl Fn(&u64) -> u64 + Sync + Send) -> Vec<u64> {
        parallel::map(values, f)
    }

    fn sum(&mut self, values: &[u64]) -> u64 {
        parallel::sum(values, |x| *x)
    }

    fn nested_sum(&mut self, values: &[u64], width: usize) -> u64 {
        parallel::sum(parallel::chunks(values, width), |row| Self.sum(row))
    }
}

impl FullLibrary for Forkpool {
    fn sum_by<T: Sum + Add<Output = T> + Send>(
        values: &[u64],
        f: impl Fn(&u64) -> T + Sync + Send,
    ) -> T {
        parallel::sum(values, f)
    }

    fn filter_map(values: &[u64]) -> Vec<u64> {
        parallel::filter_map(values, keep_half)
    }

    fn flat_map(values: &[u64]) -> Vec<u64> {
        parallel::flat_map(values, up_to_three)
    }

    fn try_map(values: &[u64]) -> Result<Vec<u64>, u64> {
        parallel::try_map(values, checked_step)
    }

    fn histograms(values: &[u64]) -> Vec<Histogram> {
        parallel::fold(values, || [0; 256], count)
    }

    fn stepped_sum(end: usize) -> u64 {
        parallel::sum(parallel::step_by(0..end, 4), |i| step(i as u64) >> 32)
    }

    fn find_first(values: &[u64], wanted: u64) -> Option<u64> {
        parallel::find_first(values, |x| step(**x) == wanted).copied()
    }

    fn sum_chunks(values: &[u64], size: usize, f: impl Fn(&[u64]) -> u64 + Sync + Send) -> u64 {
        parallel::sum(parallel::chunks(values, size), f)
    }

    fn join(a: impl FnOnce() -> u64 + Send, b: impl FnOnce() -> u64 + Send) -> (u64, u64) {
        forkpool::join(a, b)
    }

    fn inside(f: impl FnOnce() -> u64 + Send) -> u64 {
        forkpool::scope(|_| f())
    }
}

pub struct Rayon;

mod with_rayon {
    use rayon::prelude::*;

    use super::{Add, Histogram, Sum, checked_step, count, keep_half, step, up_to_three};

    impl super::Library for super::Rayon {
        const NAME: &str = "rayon";

        fn start(workers: usize) -> Self {
            let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
            builder.build_global().expect("the pool starts");
            Self
        }

        fn for_each(&mut self, values: &mut [u64], body: impl Fn(&mut u64) + Sync + Send) {
            values.par_iter_mut().for_each(body);
        }

        fn map(&mut self, values: &[u64], f: impl Fn(&u64) -> u64 + Sync + Send) -> Vec<u64> {
            values.par_iter().map(f).collect()
        }

        fn sum(&mut self, values: &[u64]) -> u64 {
            values.par_iter().sum()
        }

        fn nested_sum(&mut self, values: &[u64], width: usize) -> u64 {
            values.par_chunks(width).map(|row| Self.sum(row)).sum()
        }
    }

    impl super::FullLibrary for super::Rayon {
        fn sum_by<T: Sum + Add<Output = T> + Send>(
            values: &[u64],
            f: impl Fn(&u64) -> T + Sync + Send,
        ) -> T {
            values.par_iter().map(f).sum()
        }

        fn filter_map(values: &[u64]) -> Vec<u64> {
            values.par_iter().filter_map(keep_half).collect()
        }

        fn flat_map(values: &[u64]) -> Vec<u64> {
            values.par_iter().flat_map_iter(up_to_three).collect()
        }

        fn try_map(values: &[u64]) -> Result<Vec<u64>, u64> {
            values.par_iter().map(checked_step).collect()
        }

        fn histograms(values: &[u64]) -> Vec<Histogram> {
            // By value, the array would be copied for each item.
            let add = |mut bins: Box<Histogram>, x| {
                count(&mut bins, x);
                bins
            };
            let boxes = values.par_iter().fold(|| Box::new([0; 256]), add);
            boxes.map(|bins| *bins).collect()
        }

        fn stepped_sum(end: usize) -> u64 {
            let indices = (0..end).into_par_iter().step_by(4);
            indices.map(|i| step(i as u64) >> 32).sum()
        }

        fn find_first(values: &[u64], wanted: u64) -> Option<u64> {
            let blocks = values.par_iter().by_exponential_blocks();
            blocks.find_first(|x| step(**x) == wanted).copied()
        }

        fn sum_chunks(values: &[u64], size: usize, f: impl Fn(&[u64]) -> u64 + Sync + Send) -> u64 {
            values.par_chunks(size).map(f).sum()
        }

        fn join(a: impl FnOnce() -> u64 + Send, b: impl FnOnce() -> u64 + Send) -> (u64, u64) {
            rayon::join(a, b)
        }

        fn inside(f: impl FnOnce() -> u64 + Send) -> u64 {
            rayon::scope(|_| f())
        }
    }
}

pub struct Paralight(paralight::prelude::ThreadPool);

mod with_paralight {
    use paralight::prelude::*;

    impl super::Library for super::Paralight {
        const NAME: &str = "paralight";

        fn start(workers: usize) -> Self {
            let builder = ThreadPoolBuilder {
                num_threads: ThreadCount::try_from(workers).expect("it is not 0"),
                range_strategy: RangeStrategy::WorkStealing,
                cpu_pinning: CpuPinningPolicy::No,
            };
            Self(builder.build())
        }

        fn for_each(&mut self, values: &mut [u64], body: impl Fn(&mut u64) + Sync + Send) {
            let values = values.par_iter_mut();
            values.with_thread_pool(&mut self.0).for_each(body);
        }

        /// It collects in order only into a slice that exists.
        fn map(&mut self, values: &[u64], f: impl Fn(&u64) -> u64 + Sync + Send) -> Vec<u64> {
            let mut results = vec![0; values.len()];
            let pairs = (results.par_iter_mut(), values.par_iter()).zip_eq();
            (pairs.with_thread_pool(&mut self.0)).for_each(|(result, x)| *result = f(x));
            results
        }

        fn sum(&mut self, values: &[u64]) -> u64 {
            values.par_iter().with_thread_pool(&mut self.0).sum()
        }

        /// Its loops do not nest, so the inner one is plain.
        fn nested_sum(&mut self, values: &[u64], width: usize) -> u64 {
            let rows = (0..values.len() / width).into_par_iter();
            let row_sum = |y: usize| values[y * width..][..width].iter().sum::<u64>();
            rows.with_thread_pool(&mut self.0).map(row_sum).sum()
        }
    }
}
