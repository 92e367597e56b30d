//! loom models of the fork-join runtime. See [`crate::models`].

mod completion;
mod forks;
mod pools;
mod spares;

use std::sync::Arc;
use std::time::Duration;

use super::barrier;
use super::blueprint::Blueprint;
use super::registry::Registry;
use super::worker::Worker;
use super::{Publishing, ThreadPool};
use crate::Executor;
use crate::clock::Deadline;
use crate::models::unexplored;
use crate::sync::thread::{self, JoinHandle};
use crate::workers::{Source, Tenure};

fn blueprint(num_threads: usize) -> Blueprint {
    Blueprint {
        num_threads,
        max_spare_threads: Some(0),
        publishing: Some(Publishing::OnDemand),
        ..Blueprint::default()
    }
}

/// Its threads have parked, and the barrier is ready.
fn idle_pool(blueprint: Blueprint) -> ThreadPool {
    unexplored(|| {
        barrier::register();
        let pool = ThreadPool::owning(blueprint.build(None, |_| Ok(())).unwrap());
        assert!(pool.await_idle(Duration::MAX));
        pool
    })
}

/// A pool whose first `guests` slots are for the model's own threads, which saves the schedules that it
/// takes to get a job to a worker. The other workers have parked.
fn pool_with_guests(guests: usize, blueprint: Blueprint) -> ThreadPool {
    unexplored(|| {
        barrier::register();
        let registry = blueprint.into_registry(true).unwrap();
        let workers = &registry.workers;
        for slot in 0..guests {
            workers.adopt(slot);
            registry.slots.get_or_create(slot);
        }
        for slot in guests..registry.num_threads {
            let recruit = workers.reserve_slot(&mut workers.lock(), slot);
            assert!(workers.launch(recruit, None).is_ok());
        }
        assert!(workers.await_idle(Deadline::Never));
        ThreadPool::owning(registry)
    })
}

fn as_guest(registry: &Arc<Registry>, slot: usize, work: impl FnOnce(&Worker)) {
    registry.attend(slot, Tenure::Own, work);
}

fn spawn_guest(
    pool: &ThreadPool,
    slot: usize,
    work: impl FnOnce(&Worker) + Send + 'static,
) -> JoinHandle<()> {
    let registry = Arc::clone(&pool.registry);
    thread::spawn(move || as_guest(&registry, slot, work))
}
