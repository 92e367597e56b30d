//! The command line.

use std::num::NonZero;

use crate::shapes::Shape;

const USAGE: &str = "\
usage: cargo bench --bench slow_motion -- [--no-peer] [WORKERS...] [SHAPE...]
   or: cargo bench --bench slow_motion -- sorts [sort_by | sort_unstable_by]

The shapes are cold, warm, lopsided, scope, loop and burst. --no-peer leaves out rayon-core. Without
arguments, the program's file in benches/figures is replaced.";

/// A build with the probe is for counting, which needs no peer and holds at larger sizes.
const COUNTING: bool = cfg!(forkpool_probe);
const DEFAULT_SIZES: &[u32] = if COUNTING {
    &[8, 32, 64, 128, 256]
} else {
    &[8, 32, 64, 96]
};

pub struct Options {
    pub sizes: Vec<u32>,
    pub shapes: Vec<Shape>,
    pub with_peer: bool,
}

impl Options {
    pub fn parse(args: &[&str]) -> Result<Self, String> {
        let mut options = Self {
            sizes: Vec::new(),
            shapes: Vec::new(),
            with_peer: !COUNTING,
        };
        for &arg in args {
            if arg == "--no-peer" {
                options.with_peer = false;
            } else if let Ok(workers) = arg.parse::<NonZero<u16>>() {
                options.sizes.push(workers.get().into());
            } else if let Some(shape) = Shape::ALL.into_iter().find(|shape| shape.name() == arg) {
                options.shapes.push(shape);
            } else {
                return Err(format!(
                    "`{arg}` is neither a number of workers nor a shape\n\n{USAGE}"
                ));
            }
        }
        if options.sizes.is_empty() {
            options.sizes = DEFAULT_SIZES.to_vec();
        }
        if options.shapes.is_empty() {
            options.shapes = Shape::ALL.to_vec();
        }
        Ok(options)
    }
}
