//! The defaults that the environment gives a fork-join pool.

use std::num::NonZero;
use std::{env, thread};

use super::error::{Built, refuse};
use crate::lifecycle::MAX_THREADS;
use crate::runtime::Publishing;

pub(super) fn publishing() -> Built<Publishing> {
    let parse = |value: &str| match value {
        "on-demand" => Some(Publishing::OnDemand),
        "eager" => Some(Publishing::Eager),
        _ => None,
    };
    variable("FORKPOOL_PUBLISHING", "\"on-demand\" or \"eager\"", parse)
}

pub(super) fn caller_joins() -> Built<bool> {
    let parse = |value: &str| ["0", "1"].contains(&value).then_some(value == "1");
    variable("FORKPOOL_CALLER_JOINS", "1 or 0", parse)
}

pub(super) fn num_threads() -> Built<usize> {
    let parse = |value: &str| value.parse().ok().filter(|&count| count <= MAX_THREADS);
    let own = variable("FORKPOOL_NUM_THREADS", "a number from 0 to 32767", parse)?;
    let chosen = NonZero::new(own).or_else(rayon_num_threads);
    Ok(chosen.map_or_else(cpus, NonZero::get))
}

/// As in rayon-core, the first variable that holds a number decides, even if that is 0. Other values are
/// ignored, and a number that is too large is cut.
fn rayon_num_threads() -> Option<NonZero<usize>> {
    let count: usize = ["RAYON_NUM_THREADS", "RAYON_RS_NUM_CPUS"]
        .into_iter()
        .find_map(|name| env::var(name).ok()?.parse().ok())?;
    NonZero::new(count.min(MAX_THREADS))
}

pub(super) fn cpus() -> usize {
    thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MAX_THREADS)
}

/// The default value if the variable is unset or empty.
fn variable<T: Default>(name: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Built<T> {
    let value = env::var_os(name).unwrap_or_default();
    match &*value.to_string_lossy() {
        "" => Ok(T::default()),
        value => parse(value).map_or_else(
            || refuse(format!("{name} must be {expected}, not {value:?}")),
            Ok,
        ),
    }
}
