//! Kernels that split slices. Their sequential parts are never inlined, so that every runtime
//! runs the same machine code there.

use std::iter;
use std::time::{Duration, Instant};

use crate::kernels::{Kernel, Runtime};

/// Seeded random numbers, and the same numbers in order.
struct SortInput {
    shuffled: Vec<u32>,
    sorted: Vec<u32>,
}

impl SortInput {
    fn new(len: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let shuffled: Vec<u32> = iter::repeat_with(|| rng.u32(..)).take(len).collect();
        let mut sorted = shuffled.clone();
        sorted.sort_unstable();
        Self { shuffled, sorted }
    }

    fn time(&self, sort: impl FnOnce(&mut [u32])) -> Duration {
        let mut values = self.shuffled.clone();
        let start = Instant::now();
        sort(&mut values);
        let elapsed = start.elapsed();
        assert!(values == self.sorted, "wrong order");
        elapsed
    }
}

/// Quicksort that forks down to single elements.
pub struct Quicksort(SortInput);

impl Quicksort {
    pub fn new(len: usize) -> Self {
        Self(SortInput::new(len))
    }
}

impl Kernel for Quicksort {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        self.0.time(|values| quicksort::<R>(cx, values))
    }
}

fn quicksort<R: Runtime>(cx: &mut R::Context<'_>, values: &mut [u32]) {
    if values.len() > 1 {
        let pivot = partition(values);
        let (low, rest) = values.split_at_mut(pivot);
        let high = &mut rest[1..];
        R::join(
            cx,
            |cx| quicksort::<R>(cx, low),
            |cx| quicksort::<R>(cx, high),
        );
    }
}

/// Partitions around the last element, and returns where that ends up.
#[inline(never)]
fn partition(values: &mut [u32]) -> usize {
    let last = values.len() - 1;
    let pivot = values[last];
    let mut smaller = 0;
    for i in 0..last {
        let is_smaller = values[i] < pivot;
        values.swap(i, smaller);
        smaller += usize::from(is_smaller);
    }
    values.swap(smaller, last);
    smaller
}

/// Merge sort that leaves runs of 4,096 elements to the standard library.
pub struct MergeSort {
    input: SortInput,
    scratch: Vec<u32>,
}

impl MergeSort {
    const CUT_OFF: usize = 4096;

    pub fn new(len: usize) -> Self {
        Self {
            input: SortInput::new(len),
            scratch: vec![0; len],
        }
    }
}

impl Kernel for MergeSort {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        self.input
            .time(|values| merge_sort::<R>(cx, values, &mut self.scratch))
    }
}

fn merge_sort<R: Runtime>(cx: &mut R::Context<'_>, values: &mut [u32], scratch: &mut [u32]) {
    if values.len() <= MergeSort::CUT_OFF {
        return sort_run(values);
    }
    let middle = values.len() / 2;
    let (low, high) = values.split_at_mut(middle);
    let (low_scratch, high_scratch) = scratch.split_at_mut(middle);
    R::join(
        cx,
        |cx| merge_sort::<R>(cx, low, low_scratch),
        |cx| merge_sort::<R>(cx, high, high_scratch),
    );
    merge(values, middle, scratch);
}

#[inline(never)]
fn sort_run(values: &mut [u32]) {
    values.sort_unstable();
}

#[inline(never)]
fn merge(values: &mut [u32], middle: usize, scratch: &mut [u32]) {
    scratch.copy_from_slice(values);
    let (low, high) = scratch.split_at(middle);
    let (mut i, mut j) = (0, 0);
    while i < low.len() && j < high.len() {
        let take_low = low[i] <= high[j];
        values[i + j] = low[i].min(high[j]);
        i += usize::from(take_low);
        j += usize::from(!take_low);
    }
    let rest = if i < low.len() { &low[i..] } else { &high[j..] };
    values[i + j..].copy_from_slice(rest);
}

/// The product of two square matrices, split down to bands of 8 rows.
pub struct MatrixProduct {
    a: Vec<f64>,
    b: Vec<f64>,
    probe: Vec<f64>,
}

impl MatrixProduct {
    const SIZE: usize = 384;
    const CUT_OFF: usize = 8 * Self::SIZE;

    pub fn new() -> Self {
        // Small whole numbers keep every sum exact.
        let mut rng = fastrand::Rng::with_seed(2);
        let mut random = |len| {
            iter::repeat_with(|| f64::from(rng.u8(1..)))
                .take(len)
                .collect()
        };
        Self {
            a: random(Self::SIZE * Self::SIZE),
            b: random(Self::SIZE * Self::SIZE),
            probe: random(Self::SIZE),
        }
    }
}

impl Kernel for MatrixProduct {
    fn run<R: Runtime>(&mut self, cx: &mut R::Context<'_>) -> Duration {
        let mut product = vec![0.0; self.a.len()];
        let start = Instant::now();
        multiply::<R>(cx, &self.a, &self.b, &mut product);
        let elapsed = start.elapsed();
        // Freivalds' check: (AB)v = A(Bv).
        let expected = apply(&self.a, &apply(&self.b, &self.probe));
        assert!(apply(&product, &self.probe) == expected, "wrong product");
        elapsed
    }
}

fn multiply<R: Runtime>(cx: &mut R::Context<'_>, a: &[f64], b: &[f64], product: &mut [f64]) {
    if a.len() <= MatrixProduct::CUT_OFF {
        return multiply_band(a, b, product);
    }
    let middle = a.len() / MatrixProduct::SIZE / 2 * MatrixProduct::SIZE;
    let (a_top, a_bottom) = a.split_at(middle);
    let (top, bottom) = product.split_at_mut(middle);
    R::join(
        cx,
        |cx| multiply::<R>(cx, a_top, b, top),
        |cx| multiply::<R>(cx, a_bottom, b, bottom),
    );
}

#[inline(never)]
fn multiply_band(a: &[f64], b: &[f64], product: &mut [f64]) {
    let size = MatrixProduct::SIZE;
    for (a_row, product_row) in a.chunks(size).zip(product.chunks_mut(size)) {
        for (factor, b_row) in a_row.iter().zip(b.chunks(size)) {
            for (cell, value) in product_row.iter_mut().zip(b_row) {
                *cell += factor * value;
            }
        }
    }
}

fn apply(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    let dot = |row: &[f64]| row.iter().zip(vector).map(|(x, y)| x * y).sum();
    matrix.chunks(vector.len()).map(dot).collect()
}
