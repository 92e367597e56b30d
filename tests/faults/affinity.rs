//! A worker has the CPUs, nice value and policy of its pool's builder, whoever starts it.

use std::sync::Arc;
use std::{fs, mem, thread};

use forkpool::{Executor, Priority, Publishing, ThreadPoolExecutor};

use crate::common::*;
use crate::kinds::KINDS;
use crate::sandbox;

fn allowed_cpus() -> Vec<usize> {
    // SAFETY: the set is plain data, and its true size is passed.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        let all = 0..libc::CPU_SETSIZE as usize;
        all.filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

fn allow(cpus: &[usize]) {
    allow_thread(0, cpus);
}

fn allow_thread(id: libc::pid_t, cpus: &[usize]) {
    // SAFETY: as in `allowed_cpus`.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        let status = libc::sched_setaffinity(id, size_of_val(&set), &set);
        // Another thread may have ended since it was listed.
        assert!(status == 0 || id != 0);
    }
}

fn cpus_of_a_worker(pool: &impl Executor) -> Vec<usize> {
    pool.submit(allowed_cpus).unwrap().join().unwrap()
}

#[test]
fn a_worker_gets_the_builder_s_cpus_and_the_submitter_keeps_its_own() {
    watchdog(|| {
        let all = allowed_cpus();
        let (first, last) = (&all[..1], &all[all.len() - 1..]);
        for kind in KINDS {
            for (builder, submitter) in [(&*all, first), (first, &*all), (first, last)] {
                allow(builder);
                let pool = kind.build(2);
                allow(submitter);
                assert_eq!(cpus_of_a_worker(&pool), builder, "{kind:?}");
                assert_eq!(allowed_cpus(), submitter, "{kind:?}");
                terminate(&pool);
            }
        }
    });
}

#[test]
fn a_spare_does_not_get_the_cpus_of_the_worker_that_blocks() {
    watchdog(|| {
        let (all, pool) = (allowed_cpus(), pool(Publishing::Eager, 1));
        let spare = pool.install(|| {
            allow(&all[..1]);
            let task = pool.submit(allowed_cpus).unwrap();
            forkpool::blocking(|| task.join_timeout(PATIENCE))
        });
        assert_eq!(spare.unwrap().unwrap(), all);
    });
}

#[test]
fn a_spawn_handler_or_start_handler_that_pins_its_thread_wins() {
    watchdog(|| {
        let cpu = allowed_cpus()[0];
        let by_factory = ThreadPoolExecutor::builder().spawn_handler(move |worker| {
            thread::Builder::new().spawn(move || {
                allow(&[cpu]);
                worker.run();
            })
        });
        let by_hook = ThreadPoolExecutor::builder().start_handler(move |_| allow(&[cpu]));
        let pools = [by_factory, by_hook].map(|builder| builder.build().unwrap());
        allow(&[cpu]);
        for pool in pools {
            assert_eq!(cpus_of_a_worker(&pool), [cpu]);
        }
    });
}

#[test]
fn a_spawn_handler_that_panics_leaves_the_submitter_its_cpus() {
    watchdog(|| {
        let builder = ThreadPoolExecutor::builder().spawn_handler(|_| throw("planned"));
        let (pool, cpu) = (builder.build().unwrap(), allowed_cpus()[0]);
        allow(&[cpu]);
        assert!(pool.execute(|| ()).is_err());
        assert_eq!(allowed_cpus(), [cpu]);
    });
}

/// Every kind of pool, and a group of each priority.
fn pools_and_groups() -> Vec<Arc<dyn Executor>> {
    let parent = pool(Publishing::Eager, 2);
    let group = |priority| Arc::new(parent.group().priority(priority).build().unwrap()) as _;
    let groups = [Priority::High, Priority::Low].map(group);
    (KINDS.map(|kind| kind.build(2)).into_iter().chain(groups)).collect()
}

fn on_two_workers<T: Send + 'static>(pool: &impl Executor, read: fn() -> T) -> [T; 2] {
    let both = Rendezvous::of(2);
    let submit = |both: Rendezvous| pool.submit(move || (both.meet(), read()).1).unwrap();
    let handles = [both.clone(), both].map(submit);
    handles.map(|handle| handle.join().unwrap())
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Scheduling {
    nice: i32,
    policy: i32,
}

fn scheduling() -> Scheduling {
    // SAFETY: plain system calls, which on Linux concern only the calling thread.
    unsafe {
        Scheduling {
            nice: libc::getpriority(libc::PRIO_PROCESS, 0),
            policy: libc::syscall(libc::SYS_sched_getscheduler, 0) as i32,
        }
    }
}

#[test]
fn a_worker_does_not_get_the_nice_value_or_policy_of_a_submitter() {
    watchdog(|| {
        let (builder, pools) = (scheduling(), pools_and_groups());
        // SAFETY: as in `scheduling`. The parameter is one integer, the priority.
        unsafe {
            assert_eq!(libc::setpriority(libc::PRIO_PROCESS, 0, 19), 0);
            libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_BATCH, &0);
        }
        assert_ne!(scheduling(), builder);
        for pool in pools {
            assert_eq!(on_two_workers(&pool, scheduling), [builder; 2]);
        }
    });
}

#[test]
fn a_later_worker_follows_a_change_to_all_threads() {
    in_child(|| {
        let (first, pools) = (allowed_cpus()[0], pools_and_groups());
        for task in fs::read_dir("/proc/self/task").unwrap().flatten() {
            let id = task.file_name().to_str().unwrap().parse().unwrap();
            allow_thread(id, &[first]);
        }
        for pool in pools {
            assert_eq!(on_two_workers(&pool, allowed_cpus), [[first]; 2]);
        }
    });
}

#[test]
fn no_pool_makes_a_call_that_usual_sandboxes_kill_on() {
    in_child(|| {
        sandbox::kill_on(&[
            libc::SYS_sched_setaffinity,
            libc::SYS_sched_setattr,
            libc::SYS_sched_setparam,
            libc::SYS_sched_setscheduler,
            libc::SYS_setpriority,
        ]);
        sandbox::kill_on_prctl_but_for_names();
        for pool in pools_and_groups() {
            on_two_workers(&pool, || ());
            // The workers go to sleep, some with a time-out.
            await_rest(&pool);
            terminate(&pool);
        }
    });
}

#[test]
fn a_pool_that_consists_of_its_builder_starts_no_thread() {
    in_child(|| {
        sandbox::kill_on(&[libc::SYS_clone, libc::SYS_clone3]);
        let pool = forkpool::ThreadPoolBuilder::new().publishing(Publishing::Eager);
        let pool = pool.num_threads(1).use_current_thread().build().unwrap();
        assert_eq!(pool.join(|| 1, || 2), (1, 2));
    });
}
