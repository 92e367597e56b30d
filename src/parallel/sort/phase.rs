//! One phase of a sort: a loop over a few long jobs.

use crate::parallel::{for_each, max_batch};
use crate::sync::Mutex;

/// Runs `work` on each job, in parallel. The jobs start in their order.
///
/// If `work` panics, the jobs that have not started are dropped once the others have ended.
pub(super) fn run<J>(jobs: J, work: impl Fn(J::Item) + Sync)
where
    J: IntoIterator<IntoIter: ExactSizeIterator + Send>,
{
    let jobs = jobs.into_iter();
    let count = jobs.len();
    let jobs = Mutex::new(jobs);
    repeat(count, &|| {
        let job = jobs.lock().next();
        work(job.expect("there is a job for each call"));
    });
}

/// Like [`run`], and returns the results in the order of the jobs.
pub(super) fn map<J, R: Send>(jobs: J, work: impl Fn(J::Item) -> R + Sync) -> Vec<R>
where
    J: IntoIterator<IntoIter: ExactSizeIterator + Send>,
{
    let jobs = jobs.into_iter();
    let mut results = Vec::from_iter((0..jobs.len()).map(|_| None));
    run(jobs.zip(&mut results), |(job, result)| {
        *result = Some(work(job));
    });
    results.into_iter().flatten().collect()
}

/// Not generic, so that a program compiles one loop for all the phases of all its sorts.
fn repeat(count: usize, step: &(dyn Fn() + Sync)) {
    for_each(max_batch(0..count, 1), |_| step());
}
