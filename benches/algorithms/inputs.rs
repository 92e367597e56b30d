//! What the sorts are given.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Random,
    Strings,
    Records,
    Sorted,
    Reversed,
    OrganPipe,
    FiveKeys,
    /// Sorted, but for one item in a hundred.
    NearlySorted,
}

pub enum Items {
    Numbers(Vec<u64>),
    Strings(Vec<String>),
    Records(Vec<Record>),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Record {
    pub key: u64,
    _payload: [u64; 3],
}

impl voracious_radix_sort::Radixable<u64> for Record {
    type Key = u64;

    fn key(&self) -> u64 {
        self.key
    }
}

impl Input {
    pub fn name(self) -> &'static str {
        match self {
            Self::Random => "random",
            Self::Strings => "strings",
            Self::Records => "records",
            Self::Sorted => "sorted",
            Self::Reversed => "reversed",
            Self::OrganPipe => "organ-pipe",
            Self::FiveKeys => "five-keys",
            Self::NearlySorted => "nearly-sorted",
        }
    }

    /// Each call gives other items, so that the branch predictor cannot learn a short input.
    pub fn generate(self, length: usize, rng: &mut Rng) -> Items {
        let (indices, end) = (0..length as u64, length as u64);
        let string = |rng: &mut Rng| (0..rng.usize(8..24)).map(|_| rng.alphanumeric()).collect();
        let record = |key| Record {
            key,
            _payload: [key; 3],
        };
        Items::Numbers(match self {
            Self::Strings => return Items::Strings(indices.map(|_| string(rng)).collect()),
            Self::Records => return Items::Records(indices.map(|_| record(rng.u64(..))).collect()),
            Self::Random => indices.map(|_| rng.u64(..)).collect(),
            Self::Sorted => indices.collect(),
            Self::Reversed => indices.rev().collect(),
            Self::OrganPipe => indices.map(|i| i.min(end - i)).collect(),
            Self::FiveKeys => indices.map(|_| rng.u64(..5)).collect(),
            Self::NearlySorted => indices
                .map(|i| {
                    if rng.u8(..100) == 0 {
                        rng.u64(..end)
                    } else {
                        i
                    }
                })
                .collect(),
        })
    }
}

impl Items {
    pub fn is_sorted(&self) -> bool {
        match self {
            Self::Numbers(items) => items.is_sorted(),
            Self::Strings(items) => items.is_sorted(),
            Self::Records(items) => items.is_sorted_by_key(|record| record.key),
        }
    }

    /// The size of the slice, without what its items own.
    #[cfg(unix)]
    pub fn bytes(&self) -> usize {
        match self {
            Self::Numbers(items) => size_of_val(&items[..]),
            Self::Strings(items) => size_of_val(&items[..]),
            Self::Records(items) => size_of_val(&items[..]),
        }
    }
}
