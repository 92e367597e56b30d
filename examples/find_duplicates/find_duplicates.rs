//! Prints the groups of identical files under a folder.
//!
//! ```text
//! cargo run --release --example find_duplicates [DIR]
//! ```
//!
//! A `scope` walks the tree with one task per folder. Files of equal size are then hashed in
//! parallel, and a big file is itself split by recursive `join`.
//!
//! Stdout gets one path per line and an empty line between groups, the largest files first. A path
//! with control characters or invalid Unicode is quoted and escaped. Only regular files count, and
//! symlinks below DIR are not followed. Hard links are listed, but read once and not counted as
//! wasted space. Whatever can't be read, or changes meanwhile, is reported on stderr and skipped.
//!
//! The exit code is 0 after a search, 1 if DIR can't be read or stdout can't be written, and 2 for
//! wrong arguments.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, ReadDir};
use std::hash::Hash;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use blake3::Hasher;
use blake3::hazmat::{self, ChainingValue, HasherExt, Mode};

#[cfg(test)]
mod tests;

const USAGE: &str = "usage: find_duplicates [DIR]";

/// The most that one task hashes. It streams this through a small buffer.
const PIECE: u64 = 1 << 20;

/// Big files are told apart by this many bytes first, which spares reading most of them.
const HEAD: u64 = 4096;

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    run(&args, &mut io::stdout().lock(), &mut io::stderr())
}

fn run(args: &[OsString], out: &mut dyn Write, err: &mut (dyn Write + Send)) -> ExitCode {
    let log = Log::new(err);
    let root = match args {
        [] => Path::new("."),
        [flag] if flag == "-h" || flag == "--help" => {
            log.say(USAGE);
            return ExitCode::SUCCESS;
        }
        [dir] => Path::new(dir),
        _ => {
            log.say(USAGE);
            return ExitCode::from(2);
        }
    };
    let start = Instant::now();
    let groups = match log.with_progress(|| find_duplicates(root, &log)) {
        Ok(groups) => groups,
        Err(error) => {
            log.say(&format!("cannot read {}: {error}", printable(root)));
            return ExitCode::FAILURE;
        }
    };
    // A reader such as `head` may leave once it has seen enough.
    if let Some(error) = print(&groups, out)
        .err()
        .filter(|e| e.kind() != ErrorKind::BrokenPipe)
    {
        log.say(&format!("cannot write the result: {error}"));
        return ExitCode::FAILURE;
    }
    let wasted = groups
        .iter()
        .map(|group| group[0].stamp.len * (group.len() as u64 - 1))
        .sum();
    log.say(&format!(
        "groups of identical files: {}, wasted: {}\n{}, threads: {}, time: {:.2?}",
        groups.len(),
        megabytes(wasted),
        log.progress(),
        forkpool::current_num_threads(),
        start.elapsed(),
    ));
    ExitCode::SUCCESS
}

/// A file on disk, with all the hard links to it that were found.
struct Found {
    paths: Vec<PathBuf>,
    stamp: Stamp,
}

/// Files that are alike as far as they have been compared.
type Group = Vec<Found>;

fn find_duplicates(root: &Path, log: &Log<'_>) -> io::Result<Vec<Group>> {
    let entries = fs::read_dir(root)?;
    let files = Mutex::new(Vec::new());
    forkpool::scope(|scope| walk(scope, root, entries, &files, log));
    let files = merge_hard_links(files.into_inner().expect("no task panicked"));

    let same_size = group_by(files.into_iter().map(|file| (file.stamp.len, file)));
    let mut groups = flat_map(same_size, &|group| {
        if group[0].stamp.len <= PIECE {
            return split(group, log, |file| hash_file(file, log));
        }
        let same_head = split(group, log, |file| {
            Ok(hash_piece(file, 0..HEAD, log)?.finalize())
        });
        flat_map(same_head, &|group| {
            split(group, log, |file| hash_file(file, log))
        })
    });
    groups.sort_by_cached_key(|group| (Reverse(group[0].stamp.len), paths(group)[0].to_owned()));
    Ok(groups)
}

/// Collects the files of one folder. Each subfolder is a new task, so depth costs no stack.
fn walk<'scope>(
    scope: &forkpool::Scope<'scope>,
    dir: &Path,
    entries: ReadDir,
    files: &'scope Mutex<Vec<Found>>,
    log: &'scope Log<'_>,
) {
    let mut found = Vec::new();
    for entry in entries {
        let Some(entry) = log.or_skip(dir, entry) else {
            break;
        };
        let path = entry.path();
        // This describes a symlink itself, not its target.
        let Some(metadata) = log.or_skip(&path, entry.metadata()) else {
            continue;
        };
        if metadata.is_dir() {
            scope.spawn(move |scope| {
                if let Some(entries) = log.or_skip(&path, fs::read_dir(&path)) {
                    walk(scope, &path, entries, files, log);
                }
            });
        } else if metadata.is_file() {
            found.push(Found {
                paths: vec![path],
                stamp: Stamp::of(&metadata),
            });
        }
    }
    log.files.fetch_add(found.len() as u64, Relaxed);
    files.lock().expect("no task panicked").append(&mut found);
}

fn merge_hard_links(mut files: Vec<Found>) -> Vec<Found> {
    files.sort_unstable_by_key(|file| file.stamp);
    files.dedup_by(|link, file| {
        let same = file.stamp.inode.is_some() && file.stamp == link.stamp;
        if same {
            file.paths.append(&mut link.paths);
        }
        same
    });
    files
}

/// Groups files by key, and drops those that stand alone.
fn group_by<K: Hash + Eq>(files: impl IntoIterator<Item = (K, Found)>) -> Vec<Group> {
    let mut groups = HashMap::<K, Group>::new();
    for (key, file) in files {
        groups.entry(key).or_default().push(file);
    }
    groups
        .into_values()
        .filter(|group| group.len() > 1 || group[0].paths.len() > 1)
        .collect()
}

/// Splits a group by a hash of each file.
fn split(
    group: Group,
    log: &Log<'_>,
    hash: impl Fn(&Found) -> io::Result<blake3::Hash> + Sync,
) -> Vec<Group> {
    if group.len() == 1 {
        // Only hard links are left, and those need no comparing.
        return vec![group];
    }
    group_by(flat_map(group, &|file| {
        let hash = log.or_skip(&file.paths[0], hash(&file));
        hash.map(|hash| (hash, file))
    }))
}

/// `Iterator::flat_map` in parallel. A `join` is cheap enough to split down to single items.
fn flat_map<T: Send, I: IntoIterator<Item: Send>>(
    mut items: Vec<T>,
    f: &(impl Fn(T) -> I + Sync),
) -> Vec<I::Item> {
    if items.len() <= 1 {
        return items.into_iter().flat_map(f).collect();
    }
    let back = items.split_off(items.len() / 2);
    let (mut front, back) = forkpool::join(|| flat_map(items, f), || flat_map(back, f));
    front.extend(back);
    front
}

/// The file's BLAKE3 hash. That hash is a binary tree, so its halves can be computed apart.
fn hash_file(file: &Found, log: &Log<'_>) -> io::Result<blake3::Hash> {
    let all = 0..file.stamp.len;
    if all.end <= PIECE {
        return Ok(hash_piece(file, all, log)?.finalize());
    }
    let [left, right] = hash_halves(file, all, log)?;
    Ok(hazmat::merge_subtrees_root(&left, &right, Mode::Hash))
}

fn hash_halves(file: &Found, bytes: Range<u64>, log: &Log<'_>) -> io::Result<[ChainingValue; 2]> {
    let middle = bytes.start + hazmat::left_subtree_len(bytes.end - bytes.start);
    let (left, right) = forkpool::join(
        || hash_subtree(file, bytes.start..middle, log),
        || hash_subtree(file, middle..bytes.end, log),
    );
    Ok([left?, right?])
}

fn hash_subtree(file: &Found, bytes: Range<u64>, log: &Log<'_>) -> io::Result<ChainingValue> {
    if bytes.end - bytes.start <= PIECE {
        return Ok(hash_piece(file, bytes, log)?.finalize_non_root());
    }
    let [left, right] = hash_halves(file, bytes, log)?;
    Ok(hazmat::merge_subtrees_non_root(&left, &right, Mode::Hash))
}

/// Each piece opens the file for itself, so a worker never holds more than one open.
fn hash_piece(file: &Found, bytes: Range<u64>, log: &Log<'_>) -> io::Result<Box<Hasher>> {
    let changed = || io::Error::other("it changed during the search");
    let mut reader = open(&file.paths[0])?;
    if Stamp::of(&reader.metadata()?) != file.stamp {
        return Err(changed());
    }
    reader.seek(SeekFrom::Start(bytes.start))?;
    // Boxed, to keep its 2 kB out of the frames of the recursion.
    let mut hasher = Box::new(Hasher::new());
    let len = bytes.end - bytes.start;
    hasher
        .set_input_offset(bytes.start)
        .update_reader((&reader).take(len))?;
    log.bytes.fetch_add(hasher.count(), Relaxed);
    if Stamp::of(&reader.metadata()?) != file.stamp {
        return Err(changed());
    }
    if hasher.count() != len || (bytes.end == file.stamp.len && reader.read(&mut [0])? != 0) {
        return Err(io::Error::other(
            "its content is not as long as its size says",
        ));
    }
    Ok(hasher)
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    // The file may have been replaced by a symlink or a FIFO since it was listed.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NOFOLLOW | libc::O_NONBLOCK,
    );
    options.read(true).open(path)
}

/// What shows that two paths lead to one file, and that it has not changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// The device and inode numbers, where the system has them.
    inode: Option<[u64; 2]>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            Some([metadata.dev(), metadata.ino()])
        };
        #[cfg(not(unix))]
        let inode = None;
        Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            inode,
        }
    }
}

fn paths(group: &Group) -> Vec<&Path> {
    let mut paths: Vec<_> = group
        .iter()
        .flat_map(|file| &file.paths)
        .map(|path| &**path)
        .collect();
    paths.sort_unstable();
    paths
}

fn print(groups: &[Group], out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    for (index, group) in groups.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        for path in paths(group) {
            writeln!(out, "{}", printable(path))?;
        }
    }
    out.flush()
}

/// The path on one line, and unlike any other path's.
fn printable(path: &Path) -> String {
    match path.to_str() {
        Some(text) if !text.starts_with('"') && !text.contains(char::is_control) => text.to_owned(),
        _ => format!("{path:?}"),
    }
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

/// Stderr, and the counts that are reported there.
struct Log<'a> {
    err: Mutex<&'a mut (dyn Write + Send)>,
    files: AtomicU64,
    bytes: AtomicU64,
    skipped: AtomicU64,
}

impl<'a> Log<'a> {
    fn new(err: &'a mut (dyn Write + Send)) -> Self {
        Self {
            err: Mutex::new(err),
            files: 0.into(),
            bytes: 0.into(),
            skipped: 0.into(),
        }
    }

    fn say(&self, line: &str) {
        // Without stderr there is nowhere to complain, and the search is still of use.
        let _ = writeln!(self.err.lock().expect("no task panicked"), "{line}");
    }

    fn or_skip<T>(&self, path: &Path, result: io::Result<T>) -> Option<T> {
        let report = |error: &io::Error| {
            self.skipped.fetch_add(1, Relaxed);
            self.say(&format!("skipped {}: {error}", printable(path)));
        };
        result.inspect_err(report).ok()
    }

    fn progress(&self) -> String {
        let [files, bytes, skipped] =
            [&self.files, &self.bytes, &self.skipped].map(|count| count.load(Relaxed));
        format!(
            "files: {files}, hashed: {}, skipped: {skipped}",
            megabytes(bytes)
        )
    }

    /// Reports the counts every second while `work` runs.
    fn with_progress<T>(&self, work: impl FnOnce() -> T) -> T {
        thread::scope(|threads| {
            let (_working, done) = mpsc::channel::<()>();
            threads.spawn(move || {
                let timeout = Err(mpsc::RecvTimeoutError::Timeout);
                while done.recv_timeout(Duration::from_secs(1)) == timeout {
                    self.say(&self.progress());
                }
            });
            work()
        })
    }
}
