//! Latches, and the tally that ends a scope.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{panic, ptr};

use super::{as_guest, blueprint, idle_pool, pool_with_guests};
use crate::forkjoin::latch::Latch;
use crate::forkjoin::tally::Tally;
use crate::forkjoin::wait::{Venue, wait};
use crate::forkjoin::{in_place_scope, in_place_scope_fifo};
use crate::models::{Preemptions, Runs, check, clean_up};
use crate::sync::thread;
use crate::unwind;

/// Lets another thread count a run and then call `release`, which must be what keeps `lent` alive.
fn lend<T: 'static>(lent: &T, release: unsafe fn(*const T)) -> Runs {
    let (runs, address) = (
        Runs::default(),
        AtomicPtr::new(ptr::from_ref(lent).cast_mut()),
    );
    let count = runs.adder();
    thread::spawn(move || {
        count();
        // SAFETY: each model keeps what it lent until it has seen this call take effect.
        unsafe { release(address.load(Relaxed)) };
    });
    runs
}

/// The latch is freed as soon as the wait is over.
fn wait_for_another_thread() {
    let latch = Latch::new();
    let runs = lend(&latch, Latch::set);
    wait(&latch, Venue::OwnPool);
    assert_eq!(runs.get(), 1);
}

#[test]
fn a_latch_against_an_outsiders_sleep() {
    check(Preemptions(6), wait_for_another_thread);
}

#[test]
fn a_latch_against_a_workers_sleep() {
    check(Preemptions(4), || {
        let pool = pool_with_guests(1, blueprint(1));
        as_guest(&pool.registry, 0, |_| wait_for_another_thread());
        clean_up(&pool);
    });
}

#[test]
fn a_tally_passes_on_the_effects_of_every_task() {
    check(Preemptions(4), || {
        let tally = Tally::new();
        tally.draw(1);
        // SAFETY: there is a unit for each of the two threads.
        let give_back = |tally| unsafe { Tally::give_back(tally, 1) };
        let tasks = [lend(&tally, give_back), lend(&tally, give_back)];
        wait(&tally.done, Venue::OwnPool);
        assert_eq!(tasks.map(|runs| runs.get()), [1, 1]);
    });
}

#[test]
fn a_scope_waits_for_what_its_tasks_spawn() {
    check(Preemptions(2), || {
        let pool = pool_with_guests(1, blueprint(2));
        let (parent, child) = (Runs::default(), Runs::default());
        as_guest(&pool.registry, 0, |_| {
            in_place_scope(|scope| {
                scope.spawn(|scope| {
                    scope.spawn(|_| child.add());
                    parent.add();
                });
            });
            assert_eq!((parent.get(), child.get()), (1, 1));
        });
        clean_up(&pool);
    });
}

#[test]
fn a_fifo_scope_waits_for_the_sibling_of_a_task_that_panics() {
    check(Preemptions(2), || {
        let (pool, sibling) = (pool_with_guests(1, blueprint(2)), Runs::default());
        as_guest(&pool.registry, 0, |_| {
            let outcome = unwind::catch(|| {
                in_place_scope_fifo(|scope| {
                    scope.spawn_fifo(|_| sibling.add());
                    scope.spawn_fifo(|_| panic::resume_unwind(Box::new(())));
                });
            });
            assert!(outcome.is_err());
            assert_eq!(sibling.get(), 1);
        });
        clean_up(&pool);
    });
}

#[test]
fn a_scope_outside_the_pool_waits_for_its_tasks() {
    check(Preemptions(3), || {
        let (pool, runs) = (idle_pool(blueprint(1)), Runs::default());
        pool.in_place_scope(|scope| (0..2).for_each(|_| scope.spawn(|_| runs.add())));
        assert_eq!(runs.get(), 2);
        clean_up(&pool);
    });
}
