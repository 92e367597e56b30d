//! A waker may submit to the pool that wakes it, as a futures executor on top of the pool does.

use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use forkpool::{Executor, Queue, ThreadPoolExecutor};

use crate::common::{wait_until, watchdog};
use crate::{nothing, occupy, with_threads};

/// Submits a task when it is woken, once it has been given a pool.
#[derive(Default)]
struct Submitter(Mutex<Option<Arc<ThreadPoolExecutor>>>);

impl Wake for Submitter {
    fn wake(self: Arc<Self>) {
        let pool = self.0.lock().unwrap().take();
        if let Some(pool) = pool {
            pool.execute_task(nothing()).unwrap();
        }
    }
}

#[test]
fn a_waker_submits_while_the_only_thread_is_being_started() {
    let starts: [fn(&ThreadPoolExecutor); 2] = [
        |pool| pool.execute_task(nothing()).unwrap(),
        |pool| assert!(pool.prestart_core_thread()),
    ];
    watchdog(move || {
        for start in starts {
            let builder = with_threads(1).queue(Queue::bounded(1));
            let builder = builder.keep_alive(Duration::from_millis(1));
            let pool = Arc::new(builder.core_timeout(true).build().unwrap());
            let gate = occupy(&pool);
            pool.execute_task(nothing()).unwrap();

            // So many that some are still waiting when the thread has retired.
            let submitter = Arc::new(Submitter::default());
            let waker = Waker::from(Arc::clone(&submitter));
            let mut waiting =
                Vec::from_iter((0..50).map(|_| Box::pin(pool.execute_async(nothing()))));
            for submission in &mut waiting {
                let answer = submission.as_mut().poll(&mut Context::from_waker(&waker));
                assert!(answer.is_pending());
            }
            gate.open();
            wait_until("the thread retires", || pool.stats().threads == 0);

            *submitter.0.lock().unwrap() = Some(Arc::clone(&pool));
            start(&pool);
            wait_until("it is woken", || submitter.0.lock().unwrap().is_none());
        }
    });
}
