//! `join` in criterion: forkpool beside rayon-core, chili and sequential code.

mod kernels;

use std::env;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};

use kernels::{Allocation, Fib, Kernel, SleepingLeaves, TreeSum, Unbalanced};
use kernels::{Chili, Forkpool, Rayon, Runtime, Sequential};

fn main() {
    // `cargo test --all-targets` runs this program too, but without the flag.
    if !env::args().any(|arg| arg == "--bench") {
        return;
    }
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let tree = |order| TreeSum::new(14, order);
    compare(&mut criterion, "fib-33", 2, Fib(33));
    compare(
        &mut criterion,
        "tree-16k-left",
        2,
        tree(Allocation::LeftFirst),
    );
    compare(
        &mut criterion,
        "tree-16k-right",
        2,
        tree(Allocation::RightFirst),
    );
    compare(&mut criterion, "unbalanced", 2, Unbalanced(1_000_000));
    compare(&mut criterion, "sleep-32", 32, SleepingLeaves(32));
    criterion.final_summary();
}

fn compare(criterion: &mut Criterion, name: &str, workers: usize, mut kernel: impl Kernel) {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    measure(&mut group, Forkpool::DEFAULT, workers, &mut kernel);
    measure(&mut group, Rayon, workers, &mut kernel);
    measure(&mut group, Chili, workers, &mut kernel);
    measure(&mut group, Sequential, workers, &mut kernel);
    group.finish();
}

/// A pool lives for one sample only, so that it never idles beside another runtime's.
fn measure<R: Runtime>(
    group: &mut BenchmarkGroup<'_, WallTime>,
    runtime: R,
    workers: usize,
    kernel: &mut impl Kernel,
) {
    group.bench_function(R::NAME, |bencher| {
        bencher.iter_custom(|runs| {
            runtime.enter(workers, |cx| (0..runs).map(|_| kernel.run::<R>(cx)).sum())
        });
    });
}
