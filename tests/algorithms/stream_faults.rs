//! An error or a panic ends a stream, and each item is dropped once.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};

use forkpool::parallel::stream;

use crate::common::{Bomb, DropCounter, Gate, PATIENCE, panic_message, throw};
use crate::{everywhere, in_pools};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    SourcePanics,
    MapPanics,
    SinkPanics,
    SinkFails,
}

/// Runs an endless stream that has `fault` at item `at`.
fn check(fault: Fault, at: usize, window: usize) {
    let (tokens, read) = (DropCounter::new(), AtomicUsize::new(0));
    let panic_if = |here, index| {
        if (here, index) == (fault, at) {
            throw("fault");
        }
    };
    let source = (0..).map(|index| {
        panic_if(Fault::SourcePanics, index);
        read.fetch_add(1, SeqCst);
        (index, tokens.token())
    });
    let map = |(index, _item)| {
        panic_if(Fault::MapPanics, index);
        (index, tokens.token())
    };
    let mut delivered = 0;
    let sink = |(index, _result)| {
        assert_eq!(index, delivered);
        delivered += 1;
        panic_if(Fault::SinkPanics, index);
        if index == at { Err(index) } else { Ok(()) }
    };
    let run = || stream(source, window, map, sink);
    match fault {
        Fault::SinkFails => assert_eq!(run(), Err(at)),
        _ => assert_eq!(panic_message(run), "fault"),
    }
    match fault {
        Fault::SourcePanics | Fault::MapPanics => assert!(delivered <= at),
        Fault::SinkPanics | Fault::SinkFails => assert_eq!(delivered, at + 1),
    }
    assert!(read.into_inner() <= at + window);
    assert_eq!(tokens.live(), 0);
}

#[test]
fn a_fault_at_any_step_ends_the_stream_and_drops_everything_once() {
    use Fault::*;
    everywhere(|_| {
        for fault in [SourcePanics, MapPanics, SinkPanics, SinkFails] {
            for window in [1, 2, 7, 1024] {
                for at in (0..16).chain([100, 1500]) {
                    check(fault, at, window);
                }
            }
        }
    });
}

#[test]
fn a_panic_wins_over_an_error() {
    in_pools(&[2, 8], |_| {
        let (started, failed) = (Gate::new(), Gate::new());
        let map = |index| match index {
            0 => started.wait(),
            _ => {
                started.open();
                failed.wait();
                throw("late");
            }
        };
        let sink = |()| {
            failed.open();
            Err(())
        };
        assert_eq!(panic_message(|| stream(0..2, 2, map, sink)), "late");
    });
}

#[test]
fn a_failed_stream_drops_its_sink_while_the_source_blocks() {
    in_pools(&[2, 8], |_| {
        for panics in [false, true] {
            let (sender, receiver) = mpsc::channel::<()>();
            let blocked = Gate::new();
            let open = blocked.opener();
            let source = (0..2).inspect(move |&index| {
                if index == 1 {
                    open();
                    let outcome = receiver.recv_timeout(PATIENCE);
                    assert_eq!(outcome, Err(RecvTimeoutError::Disconnected));
                }
            });
            let map = |index| {
                blocked.wait();
                if panics && index == 0 {
                    throw("map");
                }
            };
            let sink = move |()| {
                let _owned = &sender;
                Err("sink")
            };
            match panics {
                true => assert_eq!(panic_message(|| stream(source, 4, map, sink)), "map"),
                false => assert_eq!(stream(source, 4, map, sink), Err("sink")),
            }
        }
    });
}

#[test]
fn a_panic_in_the_destructor_of_the_source_or_the_sink_reaches_the_caller() {
    everywhere(|_| {
        for (in_source, fails) in [(true, false), (false, false), (false, true)] {
            let tokens = DropCounter::new();
            let bombs = [in_source, !in_source].map(|is_armed| is_armed.then(|| Bomb));
            let [for_source, for_sink] = bombs;
            let source = (0..100).inspect(move |_| {
                let _owned = &for_source;
            });
            let sink = move |_| {
                let _owned = &for_sink;
                if fails { Err(()) } else { Ok(()) }
            };
            let message = panic_message(|| stream(source, 8, |_| tokens.token(), sink));
            assert_eq!((message.as_str(), tokens.live()), ("bomb", 0));
        }
    });
}
