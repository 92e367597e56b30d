//! A program that knows only rayon. What it prints must not depend on the core underneath.

use std::hash::{DefaultHasher, Hash, Hasher};

use ndarray::{Array2, Axis, Zip};
use rayon::prelude::*;

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn main() {
    let mut numbers: Vec<u64> = (0..200_000u64).into_par_iter().map(digest).collect();
    let odd: Vec<_> = numbers.par_iter().filter(|&n| n % 2 == 1).collect();
    println!("par_iter: {} odd, {:016x}", odd.len(), digest(&odd));

    // Many keys are equal, so the result also shows that the sort is stable.
    numbers.par_sort_by_key(|n| n % 1000);
    println!("par_sort_by_key: {:016x}", digest(&numbers));
    numbers.par_sort();
    assert!(numbers.is_sorted());
    println!("par_sort: {:016x}", digest(&numbers));

    let mut grid = Array2::from_shape_vec((400, 500), numbers).unwrap();
    grid.par_mapv_inplace(|n| n % 1000);
    let squares = Zip::from(&grid).par_map_collect(|n| n * n);
    let rows: Vec<u64> = squares
        .axis_iter(Axis(0))
        .into_par_iter()
        .map(|row| row.sum())
        .collect();
    println!("ndarray: {:016x}", digest(&rows));
}
