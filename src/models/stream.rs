//! `stream`: its caller against a helper that comes, leaves, and is called again.

use super::setup::{as_adopted, run_next, spawn_adopted, workers};
use super::{Event, Preemptions, Runs, check};
use crate::parallel::stream;

/// Runs `caller` on one worker, while the other looks twice for a job.
fn against_a_helper(caller: impl FnOnce()) {
    let pool = workers(2).adopted(2).build();
    let helper = spawn_adopted(&pool, 1, |worker| (0..2).for_each(|_| _ = run_next(worker)));
    as_adopted(&pool, 0, |_| caller());
    helper.join().unwrap();
    loom::skip_branch();
    // A helper that nobody took finds its stream gone.
    as_adopted(&pool, 0, |worker| while run_next(worker) {});
}

/// Each count is a race unless the uses of the source, of an item and of the sink are ordered.
#[test]
fn a_stream_keeps_its_order_and_its_window() {
    check(Preemptions(3), || {
        against_a_helper(|| {
            let (reads, deliveries) = (Runs::default(), Runs::default());
            let source = (0..3).map(|index| {
                let uses = Runs::default();
                reads.add();
                uses.add();
                (index, uses)
            });
            let map = |(index, uses): (usize, Runs)| {
                uses.add();
                (index, uses)
            };
            let sink = |(index, uses): (usize, Runs)| {
                assert_eq!((index, uses.get()), (deliveries.get(), 2));
                deliveries.add();
                Ok::<_, ()>(())
            };
            assert_eq!(stream(source, 2, map, sink), Ok(()));
            assert_eq!((reads.get(), deliveries.get()), (3, 3));
        });
    });
}

/// The window is large enough for batches of two, so the source also blocks with an item in the inbox.
#[test]
fn a_stream_delivers_while_its_source_blocks() {
    check(Preemptions(3), || {
        against_a_helper(|| {
            let delivered = <[Event; 4]>::default();
            let source = (0..4_usize).inspect(|&index| {
                if index >= 2 {
                    delivered[index - 1].wait();
                }
            });
            let sink = |index: usize| {
                delivered[index].set();
                Ok::<_, ()>(())
            };
            assert_eq!(stream(source, 8, |index| index, sink), Ok(()));
            delivered[3].wait();
        });
    });
}

#[test]
fn a_streams_error_ends_an_endless_source() {
    check(Preemptions(3), || {
        against_a_helper(|| {
            let source = (0..).inspect(|&index| assert!(index <= 2, "the window is overfull"));
            let sink = |index| if index == 0 { Ok(()) } else { Err(index) };
            assert_eq!(stream(source, 2, |index| index, sink), Err(1));
        });
    });
}
