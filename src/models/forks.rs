//! Private forks: publishing and rescue against the owner's pop, and that none is ever stranded.

use std::sync::Arc;

use super::setup::{Setup, as_adopted, job, run_next, spawn_adopted, workers};
use super::{Event, Preemptions, Runs, check, clean_up, unexplored};
use crate::runtime::Worker;
use crate::sync::thread;
use crate::sys::barrier::{self, Fence, Registration};
use crate::sys::os_barrier;
use crate::{Executor, Publishing, ThreadPool, isolate, join, scope};

/// A `join` whose second half uses plain memory that the caller uses before and after.
fn checked_join(a: impl FnOnce() + Send) {
    let runs = Runs::default();
    join(a, || runs.add());
    assert_eq!(runs.get(), 1);
}

/// A worker's flag goes down when it publishes a fork, so `work` runs inside one that is done with.
fn with_flag_down(work: impl FnOnce() + Send) {
    let first_half = || {
        Worker::with_current(|owner| {
            let owner = owner.unwrap();
            owner.run(owner.pop(None).unwrap());
            assert!(owner.slot().private.may_hide_work());
        });
        work();
    };
    join(first_half, || ());
}

/// What a searcher does before it parks.
fn ask_and_rescue(thief: &Worker) {
    let registry = &thief.registry;
    registry.slots.get_or_create(0).private.ask(None);
    thief.rescue(None);
}

fn ask_rescue_and_steal(thief: &Worker) {
    ask_and_rescue(thief);
    run_next(thief);
}

/// Runs `forks` on a worker whose flag is down, against so many rescuers, each of which goes on to steal.
fn race_with_rescue(count: usize, forks: impl FnOnce() + Send) {
    race_in(workers(1 + count), count, ask_rescue_and_steal, forks);
}

fn race_in(setup: Setup, count: usize, rescuer: fn(&Worker), forks: impl FnOnce() + Send) {
    let pool = setup.adopted(1 + count).build();
    let mut rescuers = Vec::new();
    as_adopted(&pool, 0, |_| {
        with_flag_down(|| {
            rescuers.extend((1..=count).map(|slot| spawn_adopted(&pool, slot, rescuer)));
            forks();
        });
    });
    for rescuer in rescuers {
        rescuer.join().unwrap();
    }
    // A fork that was both rescued and run by its owner would be left here.
    assert_eq!(pool.registry.slots.get_or_create(0).queued(), 0);
    clean_up(&pool);
}

/// A steal multiplies the schedules, so the rescue is also explored without one, and further.
fn check_rescue(setup: fn() -> Setup, Preemptions(bound): Preemptions, forks: fn()) {
    check(Preemptions(bound), move || {
        race_in(setup(), 1, ask_and_rescue, forks)
    });
    check(Preemptions(bound.div_ceil(2)), move || {
        race_in(setup(), 1, ask_rescue_and_steal, forks)
    });
}

#[test]
fn rescue_against_pop() {
    check_rescue(|| workers(2), Preemptions(4), || checked_join(|| ()));
}

/// With no barrier, each side fences for itself.
#[test]
fn rescue_against_a_fenced_pop() {
    let eager = || workers(2).publishing(Publishing::Eager);
    check_rescue(eager, Preemptions(4), || checked_join(|| ()));
    check_rescue(eager, Preemptions(2), || {
        checked_join(|| checked_join(|| ()))
    });
}

#[test]
fn rescue_against_nested_pops() {
    let nested = || checked_join(|| checked_join(|| ()));
    check_rescue(|| workers(2), Preemptions(4), nested);
}

#[test]
fn rescue_against_a_reused_stack() {
    check(Preemptions(2), || {
        race_with_rescue(1, || (0..2).for_each(|_| checked_join(|| ())));
    });
}

#[test]
fn rescue_against_the_owners_use_of_its_deque() {
    check(Preemptions(2), || {
        race_with_rescue(1, || {
            let runs = Runs::default();
            scope(|scope| checked_join(|| scope.spawn(|_| runs.add())));
            assert_eq!(runs.get(), 1);
        });
    });
}

#[test]
fn rescue_against_a_change_of_region() {
    check(Preemptions(1), || {
        race_with_rescue(1, || checked_join(|| isolate(|| checked_join(|| ()))));
    });
}

/// The owner moves its forks from the locked queue to its deque, and takes them back unless a thief is there first.
#[test]
fn a_rescued_fork_against_its_take_back() {
    check(Preemptions(2), || {
        let (pool, mut thief) = (workers(2).adopted(2).build(), None);
        as_adopted(&pool, 0, |owner| {
            let rescue_then_race = || {
                let rescued = Event::default();
                let tell = rescued.setter();
                thief = Some(spawn_adopted(&pool, 1, |thief| {
                    ask_and_rescue(thief);
                    tell();
                    run_next(thief);
                }));
                rescued.wait();
            };
            with_flag_down(|| checked_join(|| checked_join(rescue_then_race)));
            assert!(owner.pop(None).is_none());
        });
        thief.unwrap().join().unwrap();
        loom::skip_branch();
        assert_eq!(pool.stats().rescues, 1);
        clean_up(&pool);
    });
}

/// The owner lowers its flag without the lock. That must not undo the request of an asker that has seen
/// the new state, since nobody asks twice.
#[test]
fn hiding_against_an_asker() {
    check(Preemptions(4), || {
        let pool = workers(1).adopted(1).build();
        let shared = Arc::clone(&pool);
        let ask = move || shared.registry.slots.get_or_create(0).private.ask(None);
        as_adopted(&pool, 0, |_| {
            let asker = thread::spawn(ask.clone());
            checked_join(|| {
                asker.join().unwrap();
                ask();
                checked_join(|| assert_eq!(pool.stats().queued, 2, "a fork was kept private"));
            });
        });
        clean_up(&pool);
    });
}

#[test]
fn two_rescuers_against_pop() {
    check(Preemptions(1), || {
        race_with_rescue(2, || checked_join(|| ()))
    });
}

#[test]
fn a_refused_barrier_against_pop() {
    check(Preemptions(2), || {
        race_with_rescue(1, || {
            os_barrier::refuse_from_now_on();
            checked_join(|| checked_join(|| ()));
        });
    });
}

#[test]
fn the_barrier_is_ready_only_once_it_is_registered() {
    check(Preemptions(4), || {
        assert!(barrier::registration() == Registration::Untried && !os_barrier::has_registered());
        let claim = || {
            barrier::claim_registration()
                .then(barrier::register)
                .is_some()
        };
        let rival = thread::spawn(claim);
        let user = thread::spawn(|| {
            if barrier::registration() == Registration::Done {
                assert!(
                    os_barrier::has_registered()
                        && barrier::issue(Fence::Barrier) == Fence::Barrier
                );
            }
        });
        assert_ne!(claim(), rival.join().unwrap());
        user.join().unwrap();
    });
}

/// A `join` whose first half blocks until another worker has run the second.
fn join_that_needs_a_thief() {
    let stolen = Event::default();
    join(|| stolen.wait(), || stolen.conclude());
}

fn on_first_of(setup: Setup, forks: impl FnOnce()) {
    let pool = setup.adopted(1).build();
    as_adopted(&pool, 0, |_| forks());
    clean_up(&pool);
}

#[test]
fn a_private_fork_is_not_stranded() {
    check(Preemptions(3), || {
        on_first_of(workers(2), || checked_join(join_that_needs_a_thief));
    });
}

#[test]
fn a_fork_after_one_that_was_taken_back_is_not_stranded() {
    check(Preemptions(1), || {
        on_first_of(workers(2), || {
            checked_join(|| ());
            join_that_needs_a_thief();
        });
    });
}

#[test]
fn an_eager_fork_is_not_stranded() {
    check(Preemptions(3), || {
        let eager = workers(2).publishing(Publishing::Eager);
        on_first_of(eager, || checked_join(join_that_needs_a_thief));
    });
}

#[test]
fn a_fork_is_not_stranded_while_the_first_thief_is_stuck() {
    check(Preemptions(2), || {
        on_first_of(workers(3), || {
            let inner_ran = Event::default();
            join(
                || join(|| inner_ran.wait(), || inner_ran.conclude()),
                || inner_ran.wait(),
            );
        });
    });
}

/// As on rayon-core, the free worker takes the fork before the newer job from outside, which blocks until it has run.
#[test]
fn a_private_fork_goes_before_a_job_from_outside() {
    check(Preemptions(2), || {
        let pool = workers(2).adopted(1).build();
        let (is_busy, is_forked, stolen) = <(Event, Event, Event)>::default();
        let (start, wait) = (is_busy.setter(), is_forked.waiter());
        unexplored(|| {
            pool.spawn(|| _ = (start(), wait()));
            is_busy.wait();
        });
        let first_half = || {
            pool.registry.inject(job(stolen.waiter()));
            is_forked.set();
            stolen.wait();
        };
        as_adopted(&pool, 0, |_| {
            with_flag_down(|| _ = join(first_half, || stolen.conclude()))
        });
        clean_up(&pool);
    });
}

/// Has a thief rescue the caller's forks, and then take one job while the caller moves them to its deque.
fn move_against_a_steal(pool: &Arc<ThreadPool>) {
    let rescued = Event::default();
    let tell = rescued.setter();
    let thief = spawn_adopted(pool, 1, |thief| {
        ask_and_rescue(thief);
        tell();
        run_next(thief);
    });
    rescued.wait();
    Worker::with_current(|owner| owner.unwrap().flush());
    thief.join().unwrap();
}

/// The owner moves its rescued fork to its deque just as the thief looks in both places.
#[test]
fn a_rescued_fork_goes_before_a_job_from_outside() {
    check(Preemptions(3), || {
        let (pool, outside_runs) = (workers(2).adopted(2).build(), Runs::default());
        let first_half = || {
            pool.registry.inject(job(outside_runs.adder()));
            move_against_a_steal(&pool);
            assert_eq!(outside_runs.get(), 0);
        };
        as_adopted(&pool, 0, |owner| {
            with_flag_down(|| checked_join(first_half));
            assert!(run_next(owner));
        });
        clean_up(&pool);
    });
}

/// An owner whose inner fork was stolen would run the outer fork on top of the inner `join`.
#[test]
fn rescued_forks_are_stolen_oldest_first() {
    check(Preemptions(2), || {
        let pool = workers(2).adopted(2).build();
        let inner_runs = Runs::default();
        let first_half = || {
            move_against_a_steal(&pool);
            assert_eq!(inner_runs.get(), 0);
        };
        as_adopted(&pool, 0, |_| {
            with_flag_down(|| checked_join(|| _ = join(first_half, || inner_runs.add())));
        });
        clean_up(&pool);
    });
}

/// The owner is the only one free to run what its thief forks.
fn help_the_thief() {
    let stolen = Event::default();
    let thief = || {
        stolen.set();
        checked_join(join_that_needs_a_thief);
    };
    join(|| stolen.wait(), thief);
}

#[test]
fn a_waiter_rescues_from_its_thief() {
    check(Preemptions(1), || on_first_of(workers(2), help_the_thief));
}

#[test]
fn an_isolated_waiter_rescues_from_its_thief() {
    check(Preemptions(2), || {
        on_first_of(workers(2), || isolate(help_the_thief))
    });
}
