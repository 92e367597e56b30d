//! What programs that were written for rayon-core count on when they build a pool.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc;
use std::{io, thread};

use forkpool::{Publishing, ThreadPoolBuildError, ThreadPoolBuilder, max_num_threads};

use crate::common::*;

#[test]
fn the_first_of_rayon_s_variables_that_holds_a_number_decides() {
    let cpus = thread::available_parallelism().unwrap().get();
    let older = cpus + 1;
    for (newer, expected) in [
        (None, older),
        (Some(""), older),
        (Some("many"), older),
        (Some("-1"), older),
        (Some("0"), cpus),
        (Some("3"), 3),
        (Some("1000000"), max_num_threads()),
    ] {
        let mut child = Child::new().env("RAYON_RS_NUM_CPUS", &older.to_string());
        if let Some(value) = newer {
            child = child.env("RAYON_NUM_THREADS", value);
        }
        child.run(|| {
            // An elastic pool starts no thread.
            let pool = ThreadPoolBuilder::new().keep_alive(HOUR).build().unwrap();
            assert_eq!(pool.current_num_threads(), expected, "{newer:?}");
        });
    }
}

#[track_caller]
fn assert_reads(error: &ThreadPoolBuildError, text: &str) {
    assert_eq!(error.to_string(), text);
}

#[test]
fn errors_read_as_rayon_s() {
    in_child(|| {
        let adopting = || builder(Publishing::Eager, 1).use_current_thread();
        adopting().build_global().unwrap();
        assert_reads(
            &ThreadPoolBuilder::new().build_global().unwrap_err(),
            "The global thread pool has already been initialized.",
        );
        assert_reads(
            &adopting().build().unwrap_err(),
            "The current thread is already part of another thread pool.",
        );
        let refusing = ThreadPoolBuilder::new().spawn_handler(|_| Err(io::Error::other("no")));
        assert_eq!(refusing.build().unwrap_err().to_string(), "no");
    });
}

#[test]
fn each_name_is_asked_for_just_before_its_thread_starts() {
    for (adopts_caller, expected) in [
        (false, "name 0, start 0, name 1, start 1, name 2, start 2"),
        (true, "name 0, name 1, start 1, name 2, start 2"),
    ] {
        watchdog(move || {
            let calls = Rc::new(RefCell::new(Vec::new()));
            let asked = Rc::clone(&calls);
            let mut builder = builder(Publishing::Eager, 3).thread_name(move |index| {
                asked.borrow_mut().push(format!("name {index}"));
                String::new()
            });
            if adopts_caller {
                builder = builder.use_current_thread();
            }
            let builder = builder.spawn_handler(|worker| {
                calls.borrow_mut().push(format!("start {}", worker.index()));
                thread::Builder::new().spawn(|| worker.run()).map(drop)
            });
            builder.build().unwrap();
            assert_eq!(calls.borrow().join(", "), expected);
        });
    }
}

#[test]
fn a_namer_s_panic_reaches_the_caller_and_ends_the_threads_that_started() {
    in_both_modes(|mode| {
        let (exited, exits) = mpsc::channel();
        let builder = builder(mode, 4)
            .exit_handler(move |index| exited.send(index).unwrap())
            .thread_name(|index| match index {
                2 => throw("planned"),
                _ => String::new(),
            });
        assert_eq!(panic_message(|| builder.build()), "planned");
        let mut ended = Vec::from_iter(exits);
        ended.sort_unstable();
        assert_eq!(ended, [0, 1]);
    });
}
