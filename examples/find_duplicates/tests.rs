//! Runs the example on temporary trees.

use super::*;

struct Tree(tempfile::TempDir);

struct Output {
    code: ExitCode,
    /// With the tree's own path taken out.
    stdout: String,
    stderr: String,
}

impl Tree {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Found {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        Found {
            stamp: Stamp::of(&fs::metadata(&path).unwrap()),
            paths: vec![path],
        }
    }

    fn search(&self) -> Output {
        let mut output = run_with(&[self.0.path().into()]);
        assert_eq!(output.code, ExitCode::SUCCESS, "{}", output.stderr);
        output.stdout = output.stdout.replace(self.path("").to_str().unwrap(), "");
        output
    }
}

fn run_with(args: &[OsString]) -> Output {
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let code = run(args, &mut out, &mut err);
    Output {
        code,
        stdout: String::from_utf8(out).unwrap(),
        stderr: String::from_utf8(err).unwrap(),
    }
}

fn noise(len: u64) -> Vec<u8> {
    let mut bytes = vec![0; len as usize];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

#[test]
fn groups_identical_files_largest_first() {
    let tree = Tree::new();
    let nested = Path::new("sub").join("deeper").join("b");
    tree.write("a", "same");
    tree.write(&nested, "same");
    tree.write("same size", "else");
    tree.write("long 1", "the same again");
    tree.write("long 2", "the same again");
    tree.write("empty 1", "");
    tree.write("empty 2", "");
    let output = tree.search();
    let nested = nested.display();
    assert_eq!(
        output.stdout,
        format!("long 1\nlong 2\n\na\n{nested}\n\nempty 1\nempty 2\n")
    );
    assert!(
        output.stderr.contains("groups of identical files: 3,"),
        "{}",
        output.stderr
    );
    assert!(output.stderr.contains("files: 7,"), "{}", output.stderr);
}

#[test]
fn one_byte_anywhere_tells_big_files_apart() {
    let tree = Tree::new();
    let content = noise(2 * PIECE + 1);
    tree.write("a", &content);
    tree.write("b", &content);
    for offset in [0, HEAD, PIECE, 2 * PIECE] {
        let mut other = content.clone();
        other[offset as usize] ^= 1;
        tree.write(offset.to_string(), other);
    }
    assert_eq!(tree.search().stdout, "a\nb\n");
}

#[test]
fn hashing_in_pieces_gives_the_plain_hash() {
    let tree = Tree::new();
    let content = noise(3 * PIECE + 1025);
    for len in [0, 1, PIECE, PIECE + 1, 2 * PIECE, 3 * PIECE + 1025] {
        let content = &content[..len as usize];
        let hash = hash_file(&tree.write("file", content), &Log::new(&mut io::sink()));
        assert_eq!(hash.unwrap(), blake3::hash(content), "{len} bytes");
    }
}

#[test]
fn files_that_change_or_vanish_are_reported_and_skipped() {
    let tree = Tree::new();
    let group = ["a", "b", "grown", "gone"].map(|name| tree.write(name, "same"));
    tree.write("grown", "same, and more");
    fs::remove_file(tree.path("gone")).unwrap();
    let mut err = Vec::new();
    let log = Log::new(&mut err);
    let groups = split(group.into(), &log, |file| hash_file(file, &log));
    assert_eq!(
        groups.iter().map(paths).collect::<Vec<_>>(),
        [[tree.path("a"), tree.path("b")]]
    );
    let err = String::from_utf8(err).unwrap();
    assert!(
        err.contains("grown: it changed") && err.contains("gone: "),
        "{err}"
    );
}

#[test]
fn bad_arguments_are_refused() {
    let tree = Tree::new();
    tree.write("file", "");
    for name in ["missing", "file"] {
        let output = run_with(&[tree.path(name).into()]);
        assert_eq!(output.code, ExitCode::FAILURE);
        assert!(output.stderr.starts_with("cannot read") && output.stderr.contains(name));
    }
    assert_eq!(
        run_with(&["one".into(), "two".into()]).code,
        ExitCode::from(2)
    );
}

#[test]
fn a_closed_stdout_is_no_failure_but_a_full_disk_is() {
    struct Failing(ErrorKind);
    impl Write for Failing {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(self.0.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let tree = Tree::new();
    tree.write("a", "same");
    tree.write("b", "same");
    let code = |kind| {
        run(
            &[tree.path("").into()],
            &mut Failing(kind),
            &mut Failing(kind),
        )
    };
    assert_eq!(code(ErrorKind::BrokenPipe), ExitCode::SUCCESS);
    assert_eq!(code(ErrorKind::StorageFull), ExitCode::FAILURE);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use super::*;

    fn make_fifo(path: &Path) {
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    }

    #[test]
    fn symlinks_and_fifos_are_left_alone() {
        let tree = Tree::new();
        tree.write("file", "content");
        tree.write("empty", "");
        symlink("file", tree.path("link")).unwrap();
        symlink(".", tree.path("loop")).unwrap();
        symlink("nowhere", tree.path("dangling")).unwrap();
        make_fifo(&tree.path("fifo"));
        let output = tree.search();
        assert_eq!(output.stdout, "");
        assert!(
            output
                .stderr
                .contains("files: 2, hashed: 0.0 MB, skipped: 0"),
            "{}",
            output.stderr
        );
    }

    #[test]
    fn a_file_that_became_a_fifo_does_not_block() {
        let tree = Tree::new();
        let file = tree.write("file", "content");
        fs::remove_file(tree.path("file")).unwrap();
        make_fifo(&tree.path("file"));
        let (sender, result) = mpsc::channel();
        thread::spawn(move || sender.send(hash_file(&file, &Log::new(&mut io::sink()))));
        assert!(
            result
                .recv_timeout(Duration::from_secs(60))
                .unwrap()
                .is_err()
        );
    }

    #[test]
    fn hard_links_are_listed_but_read_once_and_waste_nothing() {
        let tree = Tree::new();
        tree.write("a", noise(500_000));
        tree.write("copy", noise(500_000));
        tree.write("lone", noise(400_000));
        fs::hard_link(tree.path("a"), tree.path("b")).unwrap();
        fs::hard_link(tree.path("lone"), tree.path("lone link")).unwrap();
        let output = tree.search();
        assert_eq!(output.stdout, "a\nb\ncopy\n\nlone\nlone link\n");
        assert!(
            output.stderr.contains("wasted: 0.5 MB"),
            "{}",
            output.stderr
        );
        assert!(
            output.stderr.contains("hashed: 1.0 MB"),
            "{}",
            output.stderr
        );
    }

    // Other systems' file systems may refuse names that are not UTF-8.
    #[cfg(target_os = "linux")]
    #[test]
    fn odd_names_stay_on_one_line() {
        use std::os::unix::ffi::OsStringExt;
        let tree = Tree::new();
        for name in [&b"two\nlines"[..], b"\xff", "ünï cödé".as_bytes()] {
            tree.write(OsString::from_vec(name.into()), "same");
        }
        assert_eq!(
            tree.search().stdout,
            "\"two\\nlines\"\nünï cödé\n\"\\xFF\"\n"
        );
    }

    #[test]
    fn a_folder_beyond_the_longest_path_is_reported_and_the_rest_searched() {
        let tree = Tree::new();
        let deep = "d/".repeat(300) + "b";
        tree.write("a", "same");
        tree.write(&deep, "same");
        // Such a path can't be named, so the chain grows at its top.
        tree.write("chain/c", "same");
        for _ in 0..25 {
            fs::create_dir(tree.path("top")).unwrap();
            fs::rename(tree.path("chain"), tree.path("top").join("x".repeat(200))).unwrap();
            fs::rename(tree.path("top"), tree.path("chain")).unwrap();
        }
        let output = tree.search();
        assert_eq!(output.stdout, format!("a\n{deep}\n"));
        assert!(output.stderr.contains("skipped: 1,"), "{}", output.stderr);
    }
}
