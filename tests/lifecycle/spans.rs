//! The `tracing` feature.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkpool::{Executor, executors};
use tracing::{Level, Span, info_span};

use crate::Kind;
use crate::common::{in_child, terminate};

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sets the process's subscriber, and returns a way to take what it has written.
fn subscribe() -> impl Fn() -> String {
    let output = Output::default();
    let writer = output.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::DEBUG);
    subscriber.with_writer(move || writer.clone()).init();
    move || String::from_utf8(output.0.lock().unwrap().split_off(0)).unwrap()
}

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn every_pool_reports_its_lifecycle_and_carries_the_submitter_s_span() {
    in_child(|| {
        let take_output = subscribe();
        for kind in [Kind::Executor, Kind::Scheduled, Kind::Stealing] {
            let pool = kind.pool(1);
            let inside = info_span!("request").in_scope(|| {
                pool.execute(|| tracing::info!("handled")).unwrap();
                pool.submit(span_name).unwrap()
            });
            assert_eq!(inside.join().unwrap(), Some("request"));
            assert_eq!(pool.submit(span_name).unwrap().join().unwrap(), None);
            terminate(&pool);
            let output = take_output();
            for event in [
                "worker started",
                "pool shut down",
                "worker left",
                "pool terminated",
            ] {
                assert!(
                    output.contains(event),
                    "{kind:?} did not report {event}:\n{output}"
                );
            }
            assert!(
                output
                    .lines()
                    .any(|line| line.contains("request") && line.contains("handled"))
            );
        }
    });
}

#[test]
fn a_timer_runs_in_the_span_that_it_was_scheduled_in() {
    in_child(|| {
        let (_output, timer, soon) = (
            subscribe(),
            executors::scheduled(1),
            Duration::from_millis(1),
        );
        let _entered = info_span!("job").entered();
        let once = timer.schedule(soon, span_name).unwrap();
        let timing = forkpool::Periodic::fixed_rate(soon, soon);
        let series = timer.schedule_periodic(timing, || std::ops::ControlFlow::Break(span_name()));
        assert_eq!(
            [once, series.unwrap()].map(|handle| handle.join().unwrap()),
            [Some("job"); 2]
        );
    });
}

#[test]
fn a_groups_events_have_its_name() {
    in_child(|| {
        let (take_output, pool) = (subscribe(), executors::work_stealing_with(1));
        let group = pool.group().name("queries").build().unwrap();
        group.install(|| ());
        terminate(&group);
        let output = take_output();
        for event in ["worker started", "worker left", "pool terminated"] {
            let is_named = |line: &str| line.contains(event) && line.contains("queries");
            assert!(output.lines().any(is_named), "{event}:\n{output}");
        }
    });
}
