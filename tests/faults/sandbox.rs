//! Restrictions that a test's child process puts on itself.

use libc::{c_long, sock_filter, sock_fprog};

use crate::common::{Child, process};

/// From now on, every thread's calls of `syscalls` fail with `errno`.
pub fn refuse(syscalls: &[c_long], errno: i32) {
    install_filter(syscalls, libc::SECCOMP_RET_ERRNO | errno as u32);
}

/// From now on, any of these calls kills the process.
pub fn kill_on(syscalls: &[c_long]) {
    install_filter(syscalls, libc::SECCOMP_RET_KILL_PROCESS);
}

pub fn refuse_threads() {
    refuse(&[libc::SYS_clone, libc::SYS_clone3], libc::EAGAIN);
    assert!(std::thread::Builder::new().spawn(|| ()).is_err());
}

/// As in Chromium's sandbox, a `prctl` that does not name a thread kills the process.
pub fn kill_on_prctl_but_for_names() {
    let (load, equals) = (libc::BPF_LD | libc::BPF_ABS, libc::BPF_JMP | libc::BPF_JEQ);
    const FIRST_ARGUMENT: u32 = 16;
    install(vec![
        instruction(load, 0, 0),
        instruction(equals, libc::SYS_prctl as u32, 2),
        instruction(load, FIRST_ARGUMENT, 0),
        instruction(equals, libc::PR_SET_NAME as u32, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0),
    ]);
}

/// A failed comparison skips `jf` instructions.
fn instruction(code: u32, k: u32, jf: u8) -> sock_filter {
    let (code, jt) = (code as u16, 0);
    sock_filter { code, jt, jf, k }
}

fn install_filter(syscalls: &[c_long], action: u32) {
    // The call's number is the first word of the filter's input.
    let mut program = vec![instruction(
        libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
        0,
        0,
    )];
    for &number in syscalls {
        program.push(instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            number as u32,
            1,
        ));
        program.push(instruction(libc::BPF_RET | libc::BPF_K, action, 0));
    }
    program.push(instruction(
        libc::BPF_RET | libc::BPF_K,
        libc::SECCOMP_RET_ALLOW,
        0,
    ));
    install(program);
}

fn install(mut program: Vec<sock_filter>) {
    let program = sock_fprog {
        len: program.len() as u16,
        filter: program.as_mut_ptr(),
    };
    let (mode, all_threads) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_TSYNC,
    );
    // SAFETY: `program` describes a live array of instructions, which the kernel only reads.
    unsafe {
        assert_eq!(
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize),
            0
        );
        assert_eq!(
            libc::syscall(libc::SYS_seccomp, mode, all_threads, &program),
            0
        );
    }
}

/// So much that, of all that a test maps, only thread stacks count.
pub const BIG_STACK: usize = 256 << 20;

/// A child in which `leave_room_for` works.
pub fn child_with_big_stacks() -> Child {
    Child::new()
        .env("RUST_MIN_STACK", &BIG_STACK.to_string())
        .env("MALLOC_ARENA_MAX", "1")
}

/// Limits the address space so that only so many more threads get a stack. Unlike a limit on
/// processes this binds root too, and unlike a filter it can be lifted.
pub fn leave_room_for(threads: usize) {
    let bytes = process::mapped_kib() * 1024 + threads * BIG_STACK + BIG_STACK / 2;
    limit_address_space(bytes as libc::rlim_t);
}

pub fn lift_limit() {
    limit_address_space(libc::RLIM_INFINITY);
}

fn limit_address_space(bytes: libc::rlim_t) {
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is a valid `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}
