//! What pending timers cost. These figures belong to a process, so each test has its own.

use forkpool::{Cancellation, Executor, executors};

use crate::common::allocator::{Counting, live_bytes, peak_bytes_during};
use crate::common::{Gate, HOUR, PATIENCE, in_child};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Far less than a byte for each timer.
const SLACK: usize = 16 << 10;

#[test]
fn a_million_cancelled_timers_leave_nothing_behind() {
    in_child(|| {
        let timer = executors::scheduled(1);
        timer.submit(|| {}).unwrap().join().unwrap();
        let before = live_bytes();
        let tasks = Vec::from_iter((0..1_000_000).map(|_| timer.schedule(HOUR, || {}).unwrap()));
        assert_eq!(timer.stats().queued, 1_000_000);
        for task in tasks {
            assert_eq!(task.cancel(), Cancellation::Prevented);
        }
        assert!(timer.await_idle(PATIENCE));
        assert_eq!(timer.stats().queued, 0);
        assert!(live_bytes() < before + SLACK);
    });
}

#[test]
fn time_outs_that_are_cancelled_behind_a_pending_timer_do_not_pile_up() {
    in_child(|| {
        let timer = executors::scheduled(1);
        timer.schedule(HOUR, || {}).unwrap();
        let churn = || (0..20_000).for_each(|_| _ = timer.schedule(HOUR, || {}).unwrap().cancel());
        assert!(peak_bytes_during(churn) < SLACK);
    });
}

#[test]
fn cancelled_timers_are_freed_once_those_that_outnumbered_them_have_run() {
    in_child(|| {
        let (timer, busy) = (executors::scheduled(1), Gate::new());
        timer.execute(busy.waiter()).unwrap();
        timer.schedule(HOUR, || {}).unwrap();
        let before = live_bytes();
        (0..20_000).for_each(|_| timer.execute(|| {}).unwrap());
        (0..19_000).for_each(|_| _ = timer.schedule(2 * HOUR, || {}).unwrap().cancel());
        busy.open();
        timer.submit(|| {}).unwrap().join().unwrap();
        // The batch that is being filled keeps its buffer.
        assert!(live_bytes() < before + 4 * SLACK);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn w12_with_only_a_distant_timer_no_thread_wakes() {
    use crate::common::process::{all_asleep, context_switches};
    use crate::common::wait_until;
    use std::time::Duration;

    in_child(|| {
        let builder = forkpool::ScheduledExecutor::builder().max_threads(4);
        let builder = builder.thread_name(|_| "timer".to_owned());
        let timer = builder.build().unwrap();
        (0..4).for_each(|_| _ = timer.schedule(HOUR, || {}).unwrap());
        assert!(timer.await_idle(PATIENCE));
        wait_until("the workers sleep", || all_asleep("timer"));
        wait_until("no worker wakes for 100 ms", || {
            let before = context_switches("timer");
            std::thread::sleep(Duration::from_millis(100));
            before >= 4 && context_switches("timer") == before
        });
    });
}
