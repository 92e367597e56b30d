//! A shared loop: its caller against its helpers, and thieves against each other.
//!
//! Each loop is over `max_batch`, since a call site's history outlasts an execution.

use super::setup::{as_adopted, run_next, spawn_adopted, workers};
use super::{Event, Preemptions, Runs, check, clean_up, unexplored};
use crate::forkjoin::global;
use crate::parallel::engine::Order;
use crate::parallel::engine::remainder::Remainder;
use crate::parallel::engine::seats::Seats;
use crate::parallel::{self, Source, max_batch};
use crate::sync::thread;

fn items(length: usize) -> impl Source<Item = usize> {
    max_batch(0..length, 1)
}

#[derive(Clone, Copy)]
enum Caller {
    Outside,
    Worker,
}

/// Runs `call`, while one worker looks once for a job.
fn against_a_helper(caller: Caller, call: impl FnOnce()) {
    let pool = workers(2).adopted(2).build();
    let helper = spawn_adopted(&pool, 1, |worker| _ = run_next(worker));
    match caller {
        Caller::Outside => {
            global::publish(&pool.registry).unwrap();
            call();
        }
        Caller::Worker => as_adopted(&pool, 0, |_| call()),
    }
    helper.join().unwrap();
    loom::skip_branch();
    // A helper that nobody took finds its loop gone.
    as_adopted(&pool, 0, |worker| while run_next(worker) {});
}

/// The counts are races unless the caller sees all that its helpers did.
fn visit_each_once<const LENGTH: usize>() {
    let runs = [(); LENGTH].map(|()| Runs::default());
    parallel::for_each(items(LENGTH), |i| runs[i].add());
    assert_eq!(runs.map(|runs| runs.get()), [1; LENGTH]);
}

#[test]
fn a_loop_against_a_helper() {
    check(Preemptions(2), || {
        against_a_helper(Caller::Outside, visit_each_once::<4>)
    });
}

#[test]
fn a_workers_loop_against_a_helper() {
    check(Preemptions(1), || {
        against_a_helper(Caller::Worker, visit_each_once::<2>)
    });
}

#[test]
fn a_loop_combines_its_pieces_in_order() {
    let push = |list: Vec<usize>, i| [list, vec![i]].concat();
    let list = move || parallel::reduce(items(4), Vec::new, push, |a, b| [a, b].concat());
    check(Preemptions(2), move || {
        against_a_helper(Caller::Outside, || assert_eq!(list(), [0, 1, 2, 3]));
    });
}

#[test]
fn a_loops_later_find_does_not_hide_an_earlier_one() {
    let search = || assert_eq!(parallel::find_first(items(3), |i| *i > 0), Some(1));
    check(Preemptions(2), move || {
        against_a_helper(Caller::Outside, search)
    });
}

#[test]
fn a_loops_item_behind_one_that_blocks_is_not_stranded() {
    for caller in [Caller::Outside, Caller::Worker] {
        check(Preemptions(1), move || {
            let (pool, second_ran) = (workers(2).build(), Event::default());
            let item = |i| match i {
                0 => second_ran.wait(),
                _ => second_ran.set(),
            };
            let call = || parallel::for_each(items(2), item);
            match caller {
                Caller::Outside => (global::publish(&pool.registry).unwrap(), call()).1,
                Caller::Worker => pool.install(call),
            }
            clean_up(&pool);
        });
    }
}

/// Items move from the second seat to the first, which the scan has passed. One of them stays there.
#[test]
fn a_loops_last_look_against_a_steal() {
    check(Preemptions(3), || {
        let seats = Seats::new(Remainder::whole(0..8).unwrap(), 3, Order::Any);
        let seats = &*Box::leak(Box::new(seats));
        let (mut thief, victim, mut looker) = unexplored(|| {
            let [thief, mut victim, looker] = [(); 3].map(|()| seats.occupy().unwrap());
            assert_eq!(victim.steal(1).unwrap().position(), 4);
            while thief.next_batch(|_| 1).is_some() {}
            (thief, victim, looker)
        });
        let look = thread::spawn(move || assert!(looker.steal(1).is_some()));
        thief.steal(1);
        victim.next_batch(|_| 1);
        look.join().unwrap();
    });
}
