//! Replays what the JDK's `ThreadPoolExecutor` did, step by step, through the public API.
//! `tests/jdk/README.md` describes the format. `FORKPOOL_TRACE=FILE` replays another trace.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use common::{Gate, PATIENCE, throw};
use forkpool::{
    Cancellation, Executor, Queue, RejectReason, Rejection, RunState, SettingsError, Task,
    TaskError, TaskHandle, TaskInfo, ThreadPoolExecutor,
};

const PUBLIC_TRACE: &str = include_str!("jdk/public.trace");
const HOUR: Duration = Duration::from_secs(3600);
/// How long an `expire` step waits for a retirement that should not happen.
const LINGER: Duration = Duration::from_millis(4);

type Id = u32;

#[test]
fn every_step_matches_the_jdk() {
    let (trace, scenarios) = match env::var_os("FORKPOOL_TRACE") {
        Some(path) => (
            fs::read_to_string(path).expect("FORKPOOL_TRACE"),
            1..=usize::MAX,
        ),
        None => (PUBLIC_TRACE.to_owned(), 167..=167),
    };
    // Less than a gate's patience, so that a mismatch is reported before the tasks give up.
    let replayed = replay(&trace, |_| PATIENCE / 2).unwrap_or_else(|mismatch| panic!("{mismatch}"));
    assert!(scenarios.contains(&replayed), "{replayed} scenarios");
    println!("{replayed} scenarios match");
}

#[test]
fn a_falsified_line_is_caught() {
    let scenario = PUBLIC_TRACE.split("\n\n").next().unwrap();
    let line = "execute 3 => accepted pool=2 largest=2 active=2 queued=3 running=1,2 completed=0 state=running";
    assert!(scenario.contains(line));
    for (truth, lie) in [
        ("accepted", "rejected"),
        ("pool=2", "pool=3"),
        ("largest=2", "largest=1"),
        ("active=2", "active=1"),
        ("queued=3", "queued=-"),
        ("running=1,2", "running=1,3"),
        ("completed=0", "completed=1"),
        ("state=running", "state=terminating"),
    ] {
        let falsified = scenario.replace(line, &line.replace(truth, lie));
        let mismatch = replay(&falsified, |expected| {
            match expected.contains("execute 3 ") {
                true => Duration::from_millis(20),
                false => PATIENCE,
            }
        });
        let mismatch = mismatch.expect_err(lie);
        assert!(mismatch.starts_with("line 6:"), "{mismatch}");
    }
}

/// Returns the number of scenarios, or describes the first step that differs.
fn replay(trace: &str, patience: impl Fn(&str) -> Duration) -> Result<usize, String> {
    let (mut scenarios, mut current) = (0, None);
    for (number, line) in (1..).zip(trace.lines().map(str::trim)) {
        if line.starts_with("scenario ") {
            (scenarios, current) = (scenarios + 1, None);
        } else if !line.is_empty() && !line.starts_with('#') {
            let (step, expected) = line.split_once(" => ").expect(line);
            let actual = play(&mut current, step, expected, patience(line));
            if actual != expected {
                return Err(format!(
                    "line {number}: {step}\n  JDK: {expected}\n here: {actual}"
                ));
            }
        }
    }
    Ok(scenarios)
}

fn play(current: &mut Option<Scenario>, step: &str, expected: &str, patience: Duration) -> String {
    let words = Vec::from_iter(step.split(' '));
    let fields = expected.split_once(' ').map_or("", |(_, fields)| fields);
    let outcome = match (&words[..], &mut *current) {
        (["pool", core, max, queue, policy], None) => match Scenario::new(core, max, queue, policy)
        {
            Ok(scenario) => {
                *current = Some(scenario);
                "ok".to_owned()
            }
            Err(_) => return "invalid".to_owned(),
        },
        (["expire"], Some(scenario)) => scenario.expire(fields, patience),
        (words, Some(scenario)) => scenario.step(words),
        (_, None) => panic!("no pool for `{step}`"),
    };
    let scenario = current.as_ref().unwrap();
    format!("{outcome} {}", scenario.settle(fields, patience))
}

/// A task that a worker has entered.
#[derive(Clone, Default)]
struct Entered {
    gate: Gate,
    /// Open if the task is to panic.
    failure: Gate,
}

struct Scenario {
    pool: ThreadPoolExecutor,
    aborts: bool,
    running: Arc<Mutex<BTreeMap<Id, Entered>>>,
    /// Open once the scenario is over, for tasks that are entered too late to be released.
    over: Gate,
    /// Each yields whether its task ran on the submitter.
    handles: BTreeMap<Id, TaskHandle<bool>>,
}

impl Scenario {
    fn new(core: &str, max: &str, queue: &str, policy: &str) -> Result<Self, SettingsError> {
        let queue = match (value(queue), value(queue).split_once(':')) {
            (_, Some(("array" | "linked" | "deque", size))) => Queue::bounded(number(size)),
            ("linked" | "transfer", _) => Queue::unbounded(),
            ("sync", _) => Queue::synchronous(),
            ("priority", _) => Queue::priority(),
            _ => panic!("unknown {queue}"),
        };
        let rejection = match value(policy) {
            "abort" => Rejection::Abort,
            "caller-runs" => Rejection::CallerRuns,
            "discard" => Rejection::Discard,
            "discard-oldest" => Rejection::DiscardOldest,
            _ => panic!("unknown {policy}"),
        };
        let builder = ThreadPoolExecutor::builder()
            .core_threads(number(value(core)))
            .max_threads(number(value(max)))
            .keep_alive(HOUR)
            .queue(queue)
            .rejection(rejection)
            .panic_handler(drop);
        Ok(Self {
            pool: builder.build()?,
            aborts: value(policy) == "abort",
            running: Arc::default(),
            over: Gate::new(),
            handles: BTreeMap::new(),
        })
    }

    fn step(&mut self, words: &[&str]) -> String {
        let pool = &self.pool;
        let verdict = |result: Result<(), _>| result.map_or("invalid", |()| "ok").to_owned();
        match *words {
            ["execute", id] => self.execute(number(id), 0),
            ["execute", id, priority] => self.execute(number(id), number(priority)),
            ["release", rank] => self.finish(number(rank), "released", |_| {}),
            ["fail", rank] => self.finish(number(rank), "failed", |task| task.failure.open()),
            ["remove", id] => self.remove(number(id)).to_owned(),
            ["set-core", size] => verdict(pool.set_core_threads(number(size))),
            ["set-max", size] => verdict(pool.set_max_threads(number(size))),
            ["core-timeout", switch @ ("on" | "off")] => {
                verdict(pool.set_core_timeout(switch == "on"))
            }
            ["prestart"] => format!("started:{}", u8::from(pool.prestart_core_thread())),
            ["prestart-all"] => format!("started:{}", pool.prestart_all_core_threads()),
            ["shutdown"] => {
                pool.shutdown();
                "ok".to_owned()
            }
            ["shutdown-now"] => {
                let drained = pool.shutdown_now();
                format!(
                    "drained:{}",
                    list(drained.iter().map(|task| id_of(&task.info())))
                )
            }
            _ => panic!("unknown step {words:?}"),
        }
    }

    fn gated_task(&self, id: Id) -> (Task, TaskHandle<bool>) {
        let (running, over) = (Arc::clone(&self.running), self.over.clone());
        let submitter = thread::current().id();
        Task::with_handle(move || {
            if thread::current().id() == submitter {
                return true;
            }
            let entered = Entered::default();
            running.lock().unwrap().insert(id, entered.clone());
            if !over.is_open() {
                entered.gate.wait();
            }
            if entered.failure.is_open() {
                throw("planned failure");
            }
            false
        })
    }

    fn execute(&mut self, id: Id, priority: i64) -> String {
        let (task, handle) = self.gated_task(id);
        let before = self.queued();
        if let Err(rejected) = self
            .pool
            .execute_task(task.prioritized(priority).tagged(id))
        {
            // After shutdown the JDK's other policies drop the task, and ours give it back.
            let dropped = rejected.reason() == RejectReason::ShutDown && !self.aborts;
            return if dropped { "discarded" } else { "rejected" }.to_owned();
        }
        match handle.join_timeout(Duration::ZERO) {
            Ok(Ok(true)) => return "ran-in-caller".to_owned(),
            Ok(Err(TaskError::Discarded)) => return "discarded".to_owned(),
            Ok(other) => return format!("{other:?}"),
            Err(handle) => self.handles.insert(id, handle),
        };
        match before.into_iter().find(|id| self.handles[id].is_finished()) {
            None => "accepted".to_owned(),
            Some(old) => match self.handles.remove(&old).unwrap().join() {
                Err(TaskError::Discarded) => format!("displaced:{old}"),
                other => format!("{other:?}"),
            },
        }
    }

    fn finish(&self, rank: usize, verb: &str, prepare: impl FnOnce(&Entered)) -> String {
        let mut running = self.running.lock().unwrap();
        let Some(&id) = running.keys().cycle().nth(rank) else {
            return "none".to_owned();
        };
        let task = running.remove(&id).unwrap();
        prepare(&task);
        task.gate.open();
        format!("{verb}:{id}")
    }

    /// Cancelling a running task only asks it to stop, and these tasks do not listen.
    fn remove(&self, id: Id) -> &'static str {
        match self.handles.get(&id).map(TaskHandle::cancel) {
            Some(Cancellation::Prevented) => "removed",
            _ => "absent",
        }
    }

    fn expire(&self, fields: &str, patience: Duration) -> String {
        self.pool.set_keep_alive(Duration::from_millis(1)).unwrap();
        self.settle(fields, patience);
        thread::sleep(LINGER);
        self.pool.set_keep_alive(HOUR).unwrap();
        "ok".to_owned()
    }

    /// The pool's fields once they are as expected, or when patience runs out.
    fn settle(&self, expected: &str, patience: Duration) -> String {
        let start = Instant::now();
        loop {
            let fields = self.fields();
            if fields == expected || start.elapsed() > patience {
                return fields;
            }
            thread::sleep(Duration::from_micros(50));
        }
    }

    fn fields(&self) -> String {
        let state = match self.pool.run_state() {
            RunState::Running => "running",
            RunState::Terminated => "terminated",
            _ => "terminating",
        };
        let running = BTreeSet::from_iter(self.running.lock().unwrap().keys().copied());
        let (stats, queued) = (self.pool.stats(), self.queued());
        if stats.queued != queued.len() {
            return format!("{} tasks counted, but {queued:?} listed", stats.queued);
        }
        format!(
            "pool={} largest={} active={} queued={} running={} completed={} state={state}",
            stats.threads,
            stats.largest,
            stats.active,
            list(queued),
            list(running),
            stats.completed,
        )
    }

    fn queued(&self) -> Vec<Id> {
        self.pool.queued_tasks().iter().map(id_of).collect()
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        self.pool.shutdown_now();
        self.over.open();
        for task in self.running.lock().unwrap().values() {
            task.gate.open();
        }
        assert!(self.pool.await_termination(PATIENCE), "no termination");
    }
}

fn id_of(task: &TaskInfo) -> Id {
    *task.tag().expect("every task is tagged")
}

fn value(field: &str) -> &str {
    field.split_once('=').expect(field).1
}

fn number<N: std::str::FromStr>(word: &str) -> N {
    word.parse().ok().expect(word)
}

fn list(ids: impl IntoIterator<Item = Id>) -> String {
    let ids = Vec::from_iter(ids.into_iter().map(|id| id.to_string()));
    if ids.is_empty() {
        "-".to_owned()
    } else {
        ids.join(",")
    }
}
