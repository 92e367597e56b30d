//! A sample whose process may not use the process-wide barrier.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_STMT, BPF_W};

use crate::contenders::Contender;

pub fn without_membarrier(contender: Contender) -> Contender {
    Contender::new(&contender.name, move |budget| {
        let refusal = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
        let is_equal = (BPF_JMP | BPF_JEQ | BPF_K) as u16;
        // SAFETY: the kernel only reads the filter, which outlives the call. Later threads inherit the filter.
        unsafe {
            let mut filter = [
                BPF_STMT((BPF_LD | BPF_W | BPF_ABS) as u16, 0),
                libc::BPF_JUMP(is_equal, libc::SYS_membarrier as u32, 0, 1),
                BPF_STMT((BPF_RET | BPF_K) as u16, refusal),
                BPF_STMT((BPF_RET | BPF_K) as u16, libc::SECCOMP_RET_ALLOW),
            ];
            let (len, filter) = (filter.len() as u16, filter.as_mut_ptr());
            libc::prctl(
                libc::PR_SET_NO_NEW_PRIVS,
                1_usize,
                0_usize,
                0_usize,
                0_usize,
            );
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            libc::syscall(
                libc::SYS_seccomp,
                mode,
                0,
                &libc::sock_fprog { len, filter },
            );
            let query = libc::syscall(libc::SYS_membarrier, 0, 0, 0);
            assert_eq!(query, -1, "the filter is not in force");
        }
        (contender.sample)(budget)
    })
}
