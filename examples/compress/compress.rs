//! Compresses a file, or stdin, to stdout in gzip's format, on all cores.
//!
//! ```text
//! cargo run --release --example compress FILE > FILE.gz
//! ```
//!
//! `stream` reads the input in blocks, compresses them in parallel, and writes them in order. Each block becomes
//! a gzip member of its own, and `gzip -d` joins the members. Memory is a few blocks for each thread, however
//! long the input is.

use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::iter;
use std::path::Path;
use std::process::ExitCode;

use flate2::Compression;
use flate2::write::GzEncoder;
use forkpool::parallel;

const USAGE: &str = "usage: compress [FILE] > FILE.gz";

/// A block starts with no history, which costs little at 16 times the length of gzip's window.
const BLOCK: usize = 512 << 10;
/// Enough that a slow block does not leave the other threads idle.
const BLOCKS_PER_THREAD: usize = 4;

fn main() -> ExitCode {
    let args = Vec::from_iter(env::args_os().skip(1));
    let is_option = args
        .iter()
        .any(|arg| arg.as_encoded_bytes().starts_with(b"-"));
    if args.len() > 1 || is_option || io::stdout().is_terminal() {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    }
    let outcome = match args.first().map(Path::new) {
        Some(path) => open(path).and_then(|file| compress(file, io::stdout())),
        None => compress(io::stdin(), io::stdout()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("compress: {error}");
            ExitCode::FAILURE
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    File::open(path).map_err(named)
}

fn compress(input: impl Read + Send, mut output: impl Write + Send) -> io::Result<()> {
    parallel::stream(
        blocks(input),
        BLOCKS_PER_THREAD * forkpool::current_num_threads(),
        |block| gzip(&block?),
        |member| output.write_all(&member?),
    )?;
    output.flush()
}

/// Ends after an error or a short block. That block may be empty, since gzip needs at least one member.
fn blocks(mut input: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut has_more = true;
    iter::from_fn(move || {
        has_more.then(|| {
            let mut block = Vec::with_capacity(BLOCK);
            let length = (&mut input).take(BLOCK as u64).read_to_end(&mut block);
            has_more = matches!(length, Ok(BLOCK));
            length.map(|_| block)
        })
    })
}

fn gzip(block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(block)?;
    encoder.finish()
}

#[cfg(test)]
mod tests {
    use flate2::read::MultiGzDecoder;

    use super::*;

    #[test]
    fn input_of_any_length_comes_back() {
        for length in [0, 1, BLOCK, 3 * BLOCK + 1] {
            let input = Vec::from_iter((0..length).map(|index| (index / 9973) as u8));
            let (mut packed, mut unpacked) = (Vec::new(), Vec::new());
            compress(&input[..], &mut packed).unwrap();
            let mut decoder = MultiGzDecoder::new(&packed[..]);
            decoder.read_to_end(&mut unpacked).unwrap();
            assert!(unpacked == input, "{length} bytes");
        }
    }

    #[test]
    fn a_full_output_ends_an_endless_input() {
        let error = compress(io::repeat(0), &mut [0; 1000][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    }

    #[test]
    fn a_read_error_is_reported() {
        struct Broken;
        impl Read for Broken {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::Error::other("broken"))
            }
        }
        let input = io::repeat(0).take(BLOCK as u64 + 1).chain(Broken);
        assert_eq!(
            compress(input, io::sink()).unwrap_err().to_string(),
            "broken"
        );
    }
}
