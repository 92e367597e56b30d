//! The sizes of batches, under a clock that the test moves.

use super::pace::Pace;
use crate::parallel::ticks::Ticks;

const CHEAP: Ticks = Ticks(Ticks::micros(1).0 / 10);
const SLOW: Ticks = Ticks::micros(1000);

/// How many items a batch maps before it gives the rest back, and the size of the next batch.
fn run(batch: usize, cost: impl Fn(usize) -> Ticks) -> (usize, usize) {
    Ticks::ZERO.pass();
    let mut pace = Pace::start(batch);
    let is_last = |&mapped: &usize| {
        cost(mapped).pass();
        pace.is_overdue(mapped)
    };
    let mapped = (1..=batch).find(is_last).unwrap_or(batch);
    (mapped, pace.end(mapped, 256))
}

#[test]
fn a_batch_follows_the_cost_of_the_last() {
    assert_eq!(run(1, |_| SLOW), (1, 1));
    assert_eq!(run(1, |_| CHEAP), (1, 200));
    assert_eq!(run(200, |_| CHEAP), (200, 200));
    assert_eq!(run(200, |_| Ticks::ZERO), (200, 256));
}

#[test]
fn a_batch_that_turns_slow_gives_most_of_its_rest_back() {
    assert_eq!(run(200, |_| SLOW), (1, 1));
    for first_slow in 1..=200 {
        let (mapped, next) = run(200, |item| if item < first_slow { CHEAP } else { SLOW });
        assert!(mapped < first_slow + 200 / 8 && next <= 4, "{first_slow}");
    }
}
