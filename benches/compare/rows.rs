//! What is compared with what.

use forkpool::{Executor, Publishing, ThreadPool, ThreadPoolExecutor};
use rayon_core::ThreadPool as RayonPool;
use threadpool::ThreadPool as SimplePool;
use tokio::runtime::Runtime as Tokio;

use crate::arrays::{MatrixProduct, MergeSort, Quicksort};
use crate::busy::{BusyHost, Statistic};
use crate::contenders::{self, Contender, Flood, WORKERS, install, kernel, scope, submit, wake};
use crate::forking::{self, WorkStealing};
use crate::kernels::{Allocation, Fib, Kernel, SleepingLeaves, TreeSum, Unbalanced};
use crate::kernels::{Chili, Forkpool, Rayon, Sequential};
use crate::search::{Chain, Queens, Skynet, TreeSearch};
use crate::stacks::{IsolateChain, Setting, scope_tree, stolen_half};

/// What a row measures. Less is always better.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    #[cfg(unix)]
    Bytes,
}

/// The part that a contender plays in its row.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// What the others are set against: forkpool, or in a scaling row the sequential code.
    Subject,
    /// Another way to do the same work, usually another crate.
    Peer,
    /// The same code without a runtime.
    Baseline,
    /// forkpool on a larger input, where a task should cost little more.
    Larger,
    /// forkpool under another system setting.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Variant,
    /// A runtime at one of a scaling row's numbers of workers.
    Scaled,
}

pub struct Entry {
    pub role: Role,
    pub contender: Contender,
}

pub struct Row {
    /// What filters match.
    pub id: String,
    pub title: String,
    pub unit: Unit,
    /// The subject comes first.
    pub entries: Vec<Entry>,
}

impl Row {
    pub fn new(id: &str, title: &str, subject: Contender) -> Self {
        let (id, title) = (id.to_owned(), title.to_owned());
        Self {
            id,
            title,
            unit: Unit::Seconds,
            entries: Vec::new(),
        }
        .with(Role::Subject, subject)
    }

    pub fn with(mut self, role: Role, contender: Contender) -> Self {
        self.entries.push(Entry { role, contender });
        self
    }

    fn against(self, peer: Contender) -> Self {
        self.with(Role::Peer, peer)
    }
}

pub fn all() -> Vec<Row> {
    let mut rows = joins();
    #[cfg(target_os = "linux")]
    rows.push(refused_barrier());
    rows.extend(stacks());
    rows.extend(spawns());
    rows.extend(forking_tasks());
    rows.extend(whole_pools());
    rows.extend(executors());
    rows.extend(busy_hosts());
    #[cfg(unix)]
    rows.extend(resources());
    #[cfg(target_os = "linux")]
    rows.push(timer_slack());
    rows.extend(growth());
    rows
}

/// A kernel against rayon-core and sequential code.
fn join_row<K: Kernel>(id: &str, title: &str, make: impl Fn() -> K + Copy + 'static) -> Row {
    Row::new(id, title, kernel(Forkpool::DEFAULT, WORKERS, make))
        .against(kernel(Rayon, WORKERS, make))
        .with(Role::Baseline, kernel(Sequential, 1, make))
}

fn joins() -> Vec<Row> {
    use Allocation::{LeftFirst, RightFirst};
    let fib = || Fib(33);
    let unbalanced = || Unbalanced(1_000_000);
    let eager = Forkpool(Publishing::Eager);
    let tree = |id, title, levels, order| {
        let make = move || TreeSum::new(levels, order);
        join_row(id, title, make).against(kernel(Chili, WORKERS, make))
    };
    let sleep = |leaves: usize| {
        let make = move || SleepingLeaves(leaves as u64);
        let title = format!("{leaves} leaves that sleep 40 ms, {leaves} workers");
        Row::new(
            &format!("sleep-{leaves}"),
            &title,
            kernel(Forkpool::DEFAULT, leaves, make),
        )
        .against(kernel(Rayon, leaves, make))
    };
    vec![
        join_row("fib-2w", "fib(33)", fib).against(kernel(Chili, WORKERS, fib)),
        Row::new(
            "fib-1w",
            "fib(33), 1 worker",
            kernel(Forkpool::DEFAULT, 1, fib),
        )
        .against(kernel(Rayon, 1, fib))
        .against(kernel(Chili, 1, fib)),
        Row::new(
            "fib-eager",
            "fib(33), `Publishing::Eager`",
            kernel(eager, WORKERS, fib),
        )
        .against(kernel(Rayon, WORKERS, fib)),
        tree("tree-1k", "Tree sum, 1k nodes", 10, LeftFirst),
        tree("tree-16k", "Tree sum, 16k nodes", 14, LeftFirst),
        tree(
            "tree-8m-left",
            "Tree sum, 8M nodes, left allocated first",
            23,
            LeftFirst,
        ),
        tree(
            "tree-8m-right",
            "Tree sum, 8M nodes, right allocated first",
            23,
            RightFirst,
        ),
        join_row("unbalanced", "Recursion split 1:7, 1M leaves", unbalanced)
            .against(kernel(Chili, WORKERS, unbalanced)),
        join_row("skynet", "Skynet, 1M leaves", || Skynet(1_000_000)),
        join_row("queens-2w", "11 queens", || Queens),
        Row::new(
            "queens-1w",
            "11 queens, 1 worker",
            kernel(Forkpool::DEFAULT, 1, || Queens),
        )
        .against(kernel(Rayon, 1, || Queens))
        .against(kernel(Chili, 1, || Queens)),
        join_row("uts", "Unbalanced tree search", TreeSearch::new),
        join_row("quicksort", "Quicksort, 500k, no cut-off", || {
            Quicksort::new(500_000)
        }),
        join_row("mergesort", "Merge sort, 1M, with cut-off", || {
            MergeSort::new(1_000_000)
        }),
        join_row(
            "matmul",
            "Matrix product, 384², with cut-off",
            MatrixProduct::new,
        ),
        sleep(32).against(kernel(Chili, 32, || SleepingLeaves(32))),
        sleep(256),
    ]
}

#[cfg(target_os = "linux")]
fn refused_barrier() -> Row {
    use crate::sandbox::without_membarrier;
    let fib = || Fib(33);
    let subject = without_membarrier(kernel(Forkpool::DEFAULT, WORKERS, fib));
    Row::new("fib-refused", "fib(33), `membarrier` refused", subject)
        .against(without_membarrier(kernel(Rayon, WORKERS, fib)))
}

fn stacks() -> Vec<Row> {
    use Setting::{Isolated, Plain, UnderLargeFrame};
    vec![
        Row::new(
            "deep-scopes",
            "Tree of scopes under a 700 KB frame",
            scope_tree::<ThreadPool>(UnderLargeFrame),
        )
        .against(scope_tree::<RayonPool>(UnderLargeFrame)),
        Row::new(
            "isolated-scopes",
            "Tree of scopes inside `isolate`",
            scope_tree::<ThreadPool>(Isolated),
        )
        .against(scope_tree::<RayonPool>(Plain)),
        Row::new(
            "deep-join",
            "Large stolen half under a 700 KB frame",
            stolen_half::<ThreadPool>(UnderLargeFrame),
        )
        .against(stolen_half::<RayonPool>(UnderLargeFrame)),
    ]
}

const TASKS: u64 = 300_000;

fn spawns() -> Vec<Row> {
    let outside = |id, title, producers| {
        let flood = Flood {
            tasks: TASKS,
            producers,
            workers: WORKERS,
        };
        Row::new(id, title, contenders::flood::<ThreadPool>(flood))
            .against(contenders::flood::<RayonPool>(flood))
    };
    vec![
        Row::new("scope", "300k `scope` spawns", scope::<ThreadPool>(TASKS)).against(scope::<
            RayonPool,
        >(
            TASKS
        )),
        outside("spawn-1p", "300k `spawn`s from 1 outside thread", 1),
        outside("spawn-4p", "300k `spawn`s from 4 outside threads", 4),
        Row::new("install", "`install` round trip", install::<ThreadPool>())
            .against(install::<RayonPool>()),
        Row::new("wake", "Waking a parked worker", wake::<ThreadPool>())
            .against(wake::<RayonPool>()),
    ]
}

fn forking_tasks() -> Vec<Row> {
    use forking::{backlog, latency, rescue, task_alone};
    let flood = Flood {
        tasks: TASKS,
        producers: 1,
        workers: WORKERS,
    };
    vec![
        Row::new(
            "latency",
            "Median latency of forking tasks, 70% load, 8 workers",
            latency::<ThreadPool>(0.7),
        )
        .against(latency::<RayonPool>(0.7))
        .with(Role::Baseline, task_alone()),
        Row::new(
            "backlog",
            "100 tasks with one long half, 8 workers",
            backlog::<ThreadPool>(100),
        )
        .against(backlog::<RayonPool>(100)),
        Row::new(
            "rescue",
            "Reaching a fork behind a blocked worker",
            rescue::<ThreadPool>(|pool| Some(pool.stats().rescues)),
        )
        .against(rescue::<RayonPool>(|_| None)),
        Row::new(
            "execute-stealing",
            "300k `execute`s on `work_stealing_with(2)`",
            contenders::flood::<WorkStealing>(flood),
        )
        .against(contenders::flood::<ThreadPoolExecutor>(flood).suffixed("fixed")),
    ]
}

fn whole_pools() -> Vec<Row> {
    use contenders::whole_process;
    let broadcast = |workers| {
        let (id, title) = (
            format!("broadcast-{workers}"),
            format!("`broadcast`, {workers} workers"),
        );
        Row::new(&id, &title, contenders::broadcast::<ThreadPool>(workers))
            .against(contenders::broadcast::<RayonPool>(workers))
    };
    vec![
        broadcast(32),
        broadcast(256),
        Row::new(
            "process",
            "A whole process with one `join`",
            whole_process::<ThreadPool>(),
        )
        .against(whole_process::<RayonPool>()),
    ]
}

fn busy_hosts() -> Vec<Row> {
    let mut rows = Vec::new();
    for processes in [2, 4] {
        for statistic in [Statistic::Mean, Statistic::P99] {
            let host = BusyHost {
                processes,
                statistic,
            };
            let row = |id, title, subject, peer| {
                let statistic = statistic.name();
                let id = format!("busy-{processes}-{id}-{statistic}");
                let title = format!("{title}, {processes} busy processes, {statistic}");
                Row::new(&id, &title, subject).against(peer)
            };
            rows.extend([
                row(
                    "install",
                    "Empty `install`",
                    host.install::<ThreadPool>(),
                    host.install::<RayonPool>(),
                ),
                row(
                    "fib",
                    "`install` of fib(20)",
                    host.install_fib::<ThreadPool>(),
                    host.install_fib::<RayonPool>(),
                ),
                row(
                    "submit",
                    "`submit` and `join`",
                    host.submit(),
                    host.channel(),
                ),
            ]);
        }
    }
    rows
}

fn executors() -> Vec<Row> {
    let execute = |producers, workers| {
        let flood = Flood {
            tasks: TASKS,
            producers,
            workers,
        };
        let id = format!("execute-{producers}p-{workers}w");
        let plural = if producers == 1 { "" } else { "s" };
        let title = format!("300k `execute`s, {producers} producer{plural}, {workers} workers");
        Row::new(&id, &title, contenders::flood::<ThreadPoolExecutor>(flood))
            .against(contenders::flood::<SimplePool>(flood))
    };
    let batches = |id, title, batch| {
        Row::new(id, title, submit::<ThreadPoolExecutor>(batch)).against(submit::<Tokio>(batch))
    };
    vec![
        execute(1, 2),
        execute(4, 2),
        execute(1, 16),
        execute(4, 16),
        batches("submit-one", "`submit` and `join` round trip", 1),
        batches(
            "submit-batch",
            "`submit` and `join`, per task of 1,000",
            1000,
        ),
    ]
}

#[cfg(unix)]
fn resources() -> Vec<Row> {
    use crate::resources::{queued_memory, scope_memory, trickle_cpu};
    const QUEUED: u64 = 1_000_000;
    const SCOPED: u64 = 10_000_000;
    let memory = |id, title, subject, peer| {
        Row {
            unit: Unit::Bytes,
            ..Row::new(id, title, subject)
        }
        .against(peer)
    };
    vec![
        Row::new(
            "cpu",
            "CPU time, one task per ms, 16 workers",
            trickle_cpu::<ThreadPool>(16),
        )
        .against(trickle_cpu::<RayonPool>(16)),
        memory(
            "memory-forkjoin",
            "Peak memory, 1M queued by `spawn`",
            queued_memory::<ThreadPool>(QUEUED),
            queued_memory::<RayonPool>(QUEUED),
        ),
        memory(
            "memory-executor",
            "Peak memory, 1M queued by `execute`",
            queued_memory::<ThreadPoolExecutor>(QUEUED),
            queued_memory::<SimplePool>(QUEUED),
        ),
        memory(
            "memory-scope",
            "Peak memory, 10M `scope` spawns, 1 worker",
            scope_memory::<ThreadPool>(SCOPED),
            scope_memory::<RayonPool>(SCOPED),
        ),
    ]
}

#[cfg(target_os = "linux")]
fn timer_slack() -> Row {
    use std::time::Duration;

    use crate::resources::periodic_cpu;
    let usual = periodic_cpu(Duration::from_micros(50));
    let tight = periodic_cpu(Duration::from_nanos(1)).suffixed("tight");
    Row::new(
        "timer-slack",
        "CPU time per run at 1 kHz, with 1 ns of timer slack",
        usual,
    )
    .with(Role::Variant, tight)
}

/// The cost of one task, at one size and at ten times that size.
fn growth() -> Vec<Row> {
    fn row(id: &str, title: &str, size: u64, per_task: impl Fn(u64) -> Contender) -> Row {
        let larger = Contender {
            name: "larger".to_owned(),
            ..per_task(size * 10)
        };
        Row::new(id, title, per_task(size)).with(Role::Larger, larger)
    }
    let flood = |tasks| Flood {
        tasks,
        producers: 1,
        workers: WORKERS,
    };
    vec![
        row(
            "growth-join",
            "`join`, Skynet of 100k leaves",
            100_000,
            |leaves| kernel(Forkpool::DEFAULT, WORKERS, move || Skynet(leaves)).per_task(leaves),
        ),
        row(
            "growth-chain",
            "`join`, a chain 5,000 deep",
            5000,
            |depth| kernel(Forkpool::DEFAULT, WORKERS, move || Chain(depth)).per_task(depth),
        ),
        row(
            "growth-isolate",
            "`isolate` and `join`, a chain 1,000 deep",
            1000,
            |depth| kernel(Forkpool::DEFAULT, WORKERS, move || IsolateChain(depth)).per_task(depth),
        ),
        row("growth-scope", "100k `scope` spawns", 100_000, |tasks| {
            scope::<ThreadPool>(tasks).per_task(tasks)
        }),
        row(
            "growth-spawn",
            "100k `spawn`s from outside",
            100_000,
            |tasks| contenders::flood::<ThreadPool>(flood(tasks)).per_task(tasks),
        ),
        row("growth-execute", "100k `execute`s", 100_000, |tasks| {
            contenders::flood::<ThreadPoolExecutor>(flood(tasks)).per_task(tasks)
        }),
        row(
            "growth-submit",
            "`submit` and `join`, a batch of 1,000",
            1000,
            submit::<ThreadPoolExecutor>,
        ),
    ]
}
