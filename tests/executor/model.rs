//! Random operations on a real pool and on a plain model of the rules, which must agree at rest.
//! It reaches what the JDK's traces cannot: growing before queueing, the front of the queue, bounded
//! priority queues and joint resizing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use forkpool::{Executor, Queue, RejectReason, Rejection, Task, TaskHandle, ThreadPoolExecutor};

use crate::common::{Gate, PATIENCE, wait_until};
use crate::{queued, with_threads};

#[derive(Clone, Copy, Debug)]
struct Waiting {
    id: u32,
    rank: i64,
}

#[derive(Debug, Default)]
struct Model {
    core: usize,
    max: usize,
    capacity: usize,
    ranked: bool,
    eager: bool,
    displaces: bool,
    closed: bool,
    threads: usize,
    running: Vec<u32>,
    queue: Vec<Waiting>,
    completed: u64,
}

impl Model {
    fn submit(&mut self, id: u32, priority: i64, first: bool) -> Result<(), RejectReason> {
        let (has_idle, can_grow) = (self.running.len() < self.threads, self.threads < self.max);
        let has_room = self.queue.len() < self.capacity;
        if self.closed {
            return Err(RejectReason::ShutDown);
        } else if self.threads < self.core.max(1)
            || can_grow && !has_idle && (self.eager || !has_room)
        {
            self.threads += 1;
            self.running.push(id);
            return Ok(());
        } else if !has_idle && !has_room {
            if !self.displaces || self.queue.is_empty() {
                return Err(RejectReason::Full);
            }
            self.queue.remove(0);
        }
        let rank = if first {
            i64::MIN
        } else {
            priority * i64::from(self.ranked)
        };
        let place = self
            .queue
            .partition_point(|other| !first && other.rank <= rank);
        self.queue.insert(place, Waiting { id, rank });
        Ok(())
    }

    fn resize(&mut self, core: usize, max: usize) {
        let raise = core
            .saturating_sub(self.core)
            .min(core.saturating_sub(self.threads));
        self.threads += raise.min(self.queue.len());
        (self.core, self.max) = (core, max);
    }

    /// What the workers do by themselves.
    fn settle(&mut self) {
        self.threads = self.threads.min(self.max).max(self.running.len());
        while self.running.len() < self.threads && !self.queue.is_empty() {
            self.running.push(self.queue.remove(0).id);
        }
        if self.closed {
            self.threads = self.running.len();
        }
        self.running.sort_unstable();
    }
}

struct Trial {
    model: Model,
    pool: ThreadPoolExecutor,
    entered: Arc<Mutex<BTreeMap<u32, Gate>>>,
    handles: BTreeMap<u32, TaskHandle<()>>,
    random: Rng,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let max = random.usize(1..5);
        let model = Model {
            core: random.usize(0..=max),
            max,
            capacity: [0, 1, 2, 5, usize::MAX][random.usize(..5)],
            ranked: random.bool(),
            eager: random.bool(),
            displaces: random.bool(),
            ..Model::default()
        };
        let queue = match model.capacity {
            0 => Queue::synchronous(),
            capacity if model.ranked => Queue::priority().limited_to(capacity),
            capacity => Queue::bounded(capacity),
        };
        let policy = if model.displaces {
            Rejection::DiscardOldest
        } else {
            Rejection::Abort
        };
        let builder = with_threads(model.core)
            .max_threads(max)
            .queue(queue)
            .rejection(policy);
        let builder = builder
            .keep_alive(100 * PATIENCE)
            .grow_before_queueing(model.eager);
        let (entered, handles) = Default::default();
        Self {
            model,
            pool: builder.build().unwrap(),
            entered,
            handles,
            random,
        }
    }

    fn step(&mut self, id: u32) {
        match self.random.u32(..100) {
            0..55 => self.submit(id),
            55..80 => self.finish(),
            80..89 if !self.model.queue.is_empty() => {
                let waiting = self
                    .model
                    .queue
                    .remove(self.random.usize(..self.model.queue.len()));
                self.handles[&waiting.id].cancel();
            }
            89..99 => {
                let max = self.random.usize(1..5);
                let core = self.random.usize(0..=max);
                self.pool
                    .reconfigure(|new| (new.core_threads, new.max_threads) = (core, max))
                    .unwrap();
                self.model.resize(core, max);
            }
            99 => self.shutdown(),
            _ => {}
        }
    }

    fn submit(&mut self, id: u32) {
        let (priority, first) = (self.random.i64(-1..2), self.random.u32(..5) == 0);
        let entered = Arc::clone(&self.entered);
        let (task, handle) = Task::with_handle(move || {
            let gate = Gate::new();
            entered.lock().unwrap().insert(id, gate.clone());
            gate.wait();
        });
        let task = task.prioritized(priority).tagged(id);
        let answer = if first {
            self.pool.execute_first(task)
        } else {
            self.pool.execute_task(task)
        };
        let expected = self.model.submit(id, priority, first);
        assert_eq!(
            answer.map_err(|rejected| rejected.reason()),
            expected,
            "{:?}",
            self.model
        );
        self.handles.insert(id, handle);
    }

    fn finish(&mut self) {
        if !self.model.running.is_empty() {
            let id = self
                .model
                .running
                .remove(self.random.usize(..self.model.running.len()));
            self.entered.lock().unwrap().remove(&id).unwrap().open();
            self.model.completed += 1;
        }
    }

    fn shutdown(&mut self) {
        self.pool.shutdown();
        self.model.closed = true;
    }

    fn compare(&mut self, seed: u64) {
        self.model.settle();
        let model = &self.model;
        wait_until(&format!("seed {seed} is at {model:?}"), || {
            let stats = self.pool.stats();
            (stats.threads, stats.active, stats.completed)
                == (model.threads, model.running.len(), model.completed)
                && self.entered.lock().unwrap().keys().eq(&model.running)
                && queued(&self.pool)
                    .into_iter()
                    .eq(model.queue.iter().map(|waiting| waiting.id))
        });
    }
}

#[test]
fn admission_agrees_with_the_model() {
    for seed in 0..100 {
        let mut trial = Trial::new(seed);
        for id in 0..60 {
            trial.step(id);
            trial.compare(seed);
        }
        trial.shutdown();
        while !trial.model.running.is_empty() {
            trial.finish();
            trial.compare(seed);
        }
        assert!(trial.pool.await_termination(PATIENCE));
        assert!(trial.handles.values().all(TaskHandle::is_finished));
    }
}
