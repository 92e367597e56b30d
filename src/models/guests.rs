//! Under `caller_joins`, a caller takes an idle worker's place, and strands nothing there.

use std::sync::Arc;

use super::setup::{fleeting_workers, workers};
use super::{Event, Preemptions, Runs, check, clean_up};
use crate::sync::thread;
use crate::{current_thread_index, spawn};

/// loom reports a race if the guest and the worker ever use the one slot at once.
#[test]
fn a_guest_against_spawn() {
    for setup in [workers, fleeting_workers] {
        check(Preemptions(2), move || {
            let (pool, in_slot, ran) = (
                setup(1).caller_joins().build(),
                Runs::default(),
                Event::default(),
            );
            let (shared, add, finish) = (Arc::clone(&pool), in_slot.adder(), ran.setter());
            thread::spawn(move || {
                shared.spawn(|| {
                    add();
                    finish();
                });
            });
            pool.install(|| in_slot.add());
            ran.wait();
            assert_eq!(in_slot.get(), 2);
            clean_up(&pool);
        });
    }
}

#[test]
fn a_guest_against_a_broadcast() {
    check(Preemptions(2), || {
        let (pool, ran) = (workers(1).caller_joins().build(), Event::default());
        let (shared, told) = (Arc::clone(&pool), ran.clone());
        thread::spawn(move || shared.spawn_broadcast(move |_| told.set()));
        assert_eq!(pool.install(current_thread_index), Some(0));
        ran.wait();
        clean_up(&pool);
    });
}

/// The second call comes while the worker runs what the first has left, or searches, or sleeps again.
#[test]
fn a_guest_against_a_searcher() {
    check(Preemptions(3), || {
        let (pool, ran) = (workers(1).caller_joins().build(), Event::default());
        let caller = loom::thread::current().id();
        pool.install(|| {
            assert_eq!(loom::thread::current().id(), caller);
            spawn(ran.setter());
        });
        assert_eq!(pool.install(current_thread_index), Some(0));
        ran.wait();
        clean_up(&pool);
    });
}
