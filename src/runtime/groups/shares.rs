//! How many workers each group may run.

/// Which [groups](crate::Group) get a pool's workers when there are too few for all.
///
/// The groups of the highest priority that have work divide the whole pool evenly, and what they leave goes to the
/// next. Every group with work gets at least one worker, on top of the pool's size if need be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For work that can wait.
    Low,
    /// That of the work that is given to the pool itself.
    #[default]
    Normal,
    /// For work that somebody is waiting for.
    High,
}

/// The share of the group at `own` among equals that divide `workers`. `running` says how many workers each of them
/// runs, fewest first. What a group does not use of an even share goes to the others.
pub(super) fn share_among(
    workers: usize,
    running: impl ExactSizeIterator<Item = usize>,
    own: usize,
) -> usize {
    let (mut left, mut claimants) = (workers, running.len());
    for (_, other) in running.enumerate().filter(|&(position, _)| position != own) {
        if other * claimants > left {
            break;
        }
        (left, claimants) = (left - other, claimants - 1);
    }
    (left / claimants).max(1)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_the_most_that_fits_if_no_other_group_has_more() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (workers, most) = (random.usize(..70), random.usize(1..70));
            let mut running =
                Vec::from_iter((0..random.usize(1..7)).map(|_| random.usize(1..=most)));
            running.sort_unstable();
            let own = random.usize(..running.len());
            let total_with = |share: usize| {
                let others = running.iter().map(|&other| other.min(share)).sum::<usize>();
                others - running[own].min(share) + share
            };
            let expected = (1..=workers).rfind(|&share| total_with(share) <= workers);
            let share = share_among(workers, running.iter().copied(), own);
            assert_eq!(
                share,
                expected.unwrap_or(1),
                "{workers} for {own} of {running:?}"
            );
        }
    }
}
