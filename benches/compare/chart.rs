//! Draws the ratios as an SVG bar chart, on a logarithmic axis so that a loss looks as large as
//! the same gain.

use crate::report::Comparison;
use crate::svg::{BLUE, FAINT_INK, GRID, INK, ORANGE, open, text};

const WIDTH: f64 = 880.0;
const TITLE_RIGHT: f64 = 300.0;
const PEER_LEFT: f64 = 312.0;
const PLOT_LEFT: f64 = 400.0;
const PLOT_RIGHT: f64 = 810.0;
const PLOT_TOP: f64 = 84.0;
const LINE_HEIGHT: f64 = 19.0;

/// The horizontal axis, from one power of two to another.
struct Axis {
    first: i32,
    last: i32,
}

impl Axis {
    fn covering(comparisons: &[Comparison<'_>]) -> Self {
        let ratios = comparisons
            .iter()
            .flat_map(|c| [c.ratio.lowest, c.ratio.highest]);
        let powers = ratios.map(f64::log2);
        Self {
            first: powers.clone().fold(-1.0, f64::min).floor() as i32,
            last: powers.fold(1.0, f64::max).ceil() as i32,
        }
    }

    fn x(&self, ratio: f64) -> f64 {
        let share = (ratio.log2() - f64::from(self.first)) / f64::from(self.last - self.first);
        PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)
    }
}

pub fn draw(comparisons: &[Comparison<'_>]) -> String {
    let axis = Axis::covering(comparisons);
    let bottom = PLOT_TOP + comparisons.len() as f64 * LINE_HEIGHT;
    let height = bottom + 16.0;
    let mut svg = open(
        WIDTH,
        height,
        "forkpool against its peers: the peer's cost divided by forkpool's",
        "Right of 1x, forkpool is ahead. 2 workers unless stated. Bar: median. Line: range over the rounds.",
    );
    for power in axis.first..=axis.last {
        let ratio = 2f64.powi(power);
        let (x, top) = (axis.x(ratio), PLOT_TOP - 4.0);
        let colour = if power == 0 { INK } else { GRID };
        svg += &format!("<path d=\"M{x:.1} {top}V{bottom}\" stroke=\"{colour}\"/>\n");
        let numerator = if power < 0 { "1/" } else { "" };
        let label = format!("{numerator}{}x", 1u64 << power.abs());
        svg += &text(x, top - 10.0, "middle", FAINT_INK, &label);
    }
    let mut last_title = "";
    for (line, comparison) in comparisons.iter().enumerate() {
        let y = PLOT_TOP + (line as f64 + 0.5) * LINE_HEIGHT;
        let title = comparison.measured.row.title.as_str();
        if title != last_title {
            svg += &text(TITLE_RIGHT, y, "end", INK, &title.replace('`', ""));
        }
        last_title = title;
        svg += &bar(&axis, y, comparison);
    }
    svg + "</svg>\n"
}

fn bar(axis: &Axis, y: f64, comparison: &Comparison<'_>) -> String {
    let ratio = comparison.ratio;
    let [even, median, lowest, highest] =
        [1.0, ratio.median, ratio.lowest, ratio.highest].map(|ratio| axis.x(ratio));
    let colour = if ratio.median >= 1.0 { BLUE } else { ORANGE };
    let mut svg = text(PEER_LEFT, y, "start", FAINT_INK, comparison.peer);
    svg += &format!(
        "<path d=\"M{even:.1} {y}H{median:.1}\" stroke=\"{colour}\" stroke-width=\"13\"/>\n\
         <path d=\"M{lowest:.1} {y}H{highest:.1}\" stroke=\"{INK}\"/>\n"
    );
    svg + &text(
        WIDTH - 16.0,
        y,
        "end",
        INK,
        &format!("{:.2}x", ratio.median),
    )
}
