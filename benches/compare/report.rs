//! Turns samples into tables.

use crate::markdown;
use crate::rows::{Role, Row, Unit};
use crate::sampling::{Ratio, Samples};

/// A row, and the samples of each of its entries.
pub struct Measured {
    pub row: Row,
    pub samples: Vec<Samples>,
}

/// forkpool against one peer.
pub struct Comparison<'a> {
    pub measured: &'a Measured,
    pub peer: &'a str,
    peer_samples: &'a Samples,
    /// The peer's cost over forkpool's.
    pub ratio: Ratio,
}

impl Measured {
    fn subject(&self) -> &Samples {
        &self.samples[0]
    }

    fn samples_of(&self, role: Role) -> Option<&Samples> {
        let index = self
            .row
            .entries
            .iter()
            .position(|entry| entry.role == role)?;
        Some(&self.samples[index])
    }

    pub fn comparisons(&self) -> impl Iterator<Item = Comparison<'_>> {
        let entries = self.row.entries.iter().zip(&self.samples);
        entries.filter_map(|(entry, samples)| match entry.role {
            Role::Peer => Some(Comparison {
                measured: self,
                peer: &entry.contender.name,
                peer_samples: samples,
                ratio: samples.over(self.subject()),
            }),
            _ => None,
        })
    }

    fn figure(&self, samples: &Samples) -> String {
        match self.row.unit {
            Unit::Seconds => markdown::time(samples.median()),
            #[cfg(unix)]
            Unit::Bytes => format!("{:.1} MB", samples.median() / 1e6),
        }
    }
}

/// The ratio table, unless no row has a peer.
pub fn peers(comparisons: &[Comparison<'_>]) -> Option<String> {
    let line = |comparison: &Comparison<'_>| {
        let Comparison {
            measured, ratio, ..
        } = *comparison;
        let baseline = measured.samples_of(Role::Baseline);
        [
            format!("`{}`", measured.row.id),
            measured.row.title.clone(),
            baseline
                .map(|samples| measured.figure(samples))
                .unwrap_or_default(),
            measured.figure(measured.subject()),
            format!(
                "{} {}",
                comparison.peer,
                measured.figure(comparison.peer_samples)
            ),
            markdown::ratio(ratio),
        ]
    };
    let lines: Vec<_> = comparisons.iter().map(line).collect();
    let header = ["Row", "Workload", "Sequential", "forkpool", "Peer", "Ratio"];
    section("Against the peers", header, &lines)
}

/// Every ratio that is below 1, worst first.
pub fn losses(comparisons: &[Comparison<'_>]) -> Option<String> {
    let mut losses = Vec::from_iter(comparisons.iter().filter(|c| c.ratio.median < 1.0));
    losses.sort_by(|a, b| a.ratio.median.total_cmp(&b.ratio.median));
    let line = |loss: &Comparison<'_>| {
        [
            loss.measured.row.title.clone(),
            loss.peer.to_owned(),
            format!("{:.3}x", loss.ratio.median),
        ]
    };
    let lines: Vec<_> = losses.into_iter().map(line).collect();
    section("Losses", ["Workload", "Peer", "Ratio"], &lines)
}

/// The cost per task at two sizes, unless no row has a second size.
pub fn growth(rows: &[Measured]) -> Option<String> {
    let line = |measured: &Measured| {
        let larger = measured.samples_of(Role::Larger)?;
        let ratio = larger.over(measured.subject());
        Some([
            format!("`{}`", measured.row.id),
            measured.row.title.clone(),
            measured.figure(measured.subject()),
            measured.figure(larger),
            markdown::ratio(ratio),
        ])
    };
    let lines: Vec<_> = rows.iter().filter_map(line).collect();
    let header = [
        "Row",
        "Workload",
        "Per task",
        "At 10 times the size",
        "Growth",
    ];
    section("Cost per task at ten times the size", header, &lines)
}

/// The cost under another system setting, unless no row has one.
pub fn variants(rows: &[Measured]) -> Option<String> {
    let mut lines = Vec::new();
    for measured in rows {
        for (entry, samples) in measured.row.entries.iter().zip(&measured.samples) {
            if entry.role == Role::Variant {
                let ratio = samples.over(measured.subject());
                lines.push([
                    format!("`{}`", measured.row.id),
                    measured.row.title.clone(),
                    measured.figure(measured.subject()),
                    measured.figure(samples),
                    markdown::ratio(ratio),
                ]);
            }
        }
    }
    let header = [
        "Row",
        "Workload",
        "By default",
        "With the setting",
        "Change",
    ];
    section("Cost under other system settings", header, &lines)
}

fn section<const N: usize>(
    title: &str,
    header: [&str; N],
    lines: &[[String; N]],
) -> Option<String> {
    (!lines.is_empty()).then(|| format!("### {title}\n\n{}", markdown::table(header, lines)))
}
