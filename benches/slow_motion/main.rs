//! Speed-up on an emulated large machine, beside rayon-core. `benches/README.md` has the method and
//! the figures.

mod counts;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod emulator;
#[path = "../harness/mod.rs"]
mod harness;
mod options;
mod report;
mod shapes;
mod sorts;

use std::process::ExitCode;

use harness::{Outcome, markdown, sampling};
use options::Options;
use report::Measured;

fn main() -> ExitCode {
    harness::main(run)
}

fn run(args: &[&str]) -> Outcome {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        eprintln!("slow_motion runs only on Linux on x86-64");
        return Ok(());
    }
    if let ["sorts"] | ["sorts", _] = args {
        return sorts::run(args.get(1).copied());
    }
    let options = Options::parse(args)?;
    let mut rows = Vec::new();
    for &workers in &options.sizes {
        for &shape in &options.shapes {
            let ours = shape.on_forkpool(workers);
            eprintln!("{}/{workers}: {:.1}", shape.name(), ours.speedup);
            let peer = options.with_peer.then(|| shape.on_rayon_core(workers));
            rows.push(Measured {
                shape,
                workers,
                ours,
                peer,
            });
        }
    }
    let figures = report::table(&rows);
    print!("\n{figures}");
    if args.is_empty() {
        harness::save(report::FILE, &figures)?;
    }
    Ok(())
}
