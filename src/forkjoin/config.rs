//! From a builder's options to a pool with running threads.

use std::panic;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::error::{ErrorKind, ThreadPoolBuildError};
use super::settings;
use super::spawner::SpawnHandler;
use crate::clock::Deadline;
use crate::lifecycle::{CLEAN_UP_TIME, Config, Drain, Growth, Limits, MAX_THREADS, ThreadHook};
use crate::monitor::{Monitor, MonitorOptions};
use crate::runtime::{Member, Publishing, Registry, Settings, SpawnOrder, Worker};
use crate::stats::RunState;
use crate::unwind::{self, PanicHandler, PanicSink};

const DEFAULT_SPARES: usize = 256;
/// For the spares of a pool that is not elastic, and for the threads of groups.
pub(super) const SHORT_KEEP_ALIVE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct BuilderConfig {
    /// 0 for the default.
    pub(super) num_threads: usize,
    pub(super) use_current_thread: bool,
    pub(super) keep_alive: Option<Duration>,
    pub(super) max_spare_threads: Option<usize>,
    pub(super) stack_size: Option<usize>,
    pub(super) publishing: Option<Publishing>,
    pub(super) spawn_order: SpawnOrder,
    pub(super) caller_joins: Option<bool>,
    pub(super) thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    pub(super) panic_handler: Option<PanicHandler>,
    pub(super) start_handler: Option<ThreadHook>,
    pub(super) exit_handler: Option<ThreadHook>,
    pub(super) monitor: MonitorOptions,
}

/// The workers' names, by index. The user's closure need not be `Send`, so a thread that starts after the
/// build finds its name here.
type Names = Arc<[OnceLock<String>]>;

/// Asks the user for the names, in order and once each.
struct Namer {
    name: Option<Box<dyn FnMut(usize) -> String>>,
    names: Names,
    asked: usize,
}

impl Namer {
    fn ask_below(&mut self, end: usize) -> Result<(), ErrorKind> {
        let Some(name) = &mut self.name else {
            return Ok(());
        };
        while self.asked < end {
            let name = name(self.asked);
            if name.contains('\0') {
                return Err(ErrorKind::NulInName(name));
            }
            self.names[self.asked].get_or_init(|| name);
            self.asked += 1;
        }
        Ok(())
    }
}

/// A pool that has no threads yet, and no names for them.
struct Unstarted {
    registry: Arc<Registry>,
    namer: Namer,
}

impl BuilderConfig {
    /// Starts the pool's threads, and then offers it to `accept`. If either fails, nothing is left.
    pub(super) fn build(
        self,
        handler: Option<SpawnHandler<'_>>,
        accept: impl FnOnce(&Arc<Registry>) -> Result<(), ErrorKind>,
    ) -> Result<Arc<Registry>, ThreadPoolBuildError> {
        let (adopts_caller, owns_threads) = (self.use_current_thread, handler.is_none());
        if !owns_threads {
            self.forbid_keep_alive("spawn_handler")?;
        }
        if adopts_caller {
            self.forbid_keep_alive("use_current_thread")?;
        }
        let check_caller = |flaw| match Worker::with_current(|worker| worker.is_some()) {
            true if adopts_caller => Err(flaw),
            _ => Ok(()),
        };
        check_caller(ErrorKind::AlreadyAWorker).map_err(ThreadPoolBuildError)?;
        let Unstarted { registry, namer } = self.prepare(owns_threads)?;
        if adopts_caller {
            registry.lifecycle.adopt(0);
        }
        // The namer's panic goes to the caller, once the threads that did start have been ended.
        let outcome = unwind::catch(|| {
            start_threads(&registry, usize::from(adopts_caller), namer, handler)?;
            check_caller(ErrorKind::AdoptedMeanwhile)?;
            accept(&registry)
        });
        if !matches!(outcome, Ok(Ok(()))) {
            if adopts_caller {
                registry.lifecycle.disown(0);
            }
            registry.shut_down(RunState::ShuttingDown);
            if owns_threads {
                registry
                    .lifecycle
                    .await_termination(Deadline::after(CLEAN_UP_TIME));
            }
        }
        outcome
            .unwrap_or_else(|payload| panic::resume_unwind(payload))
            .map_err(ThreadPoolBuildError)?;
        if adopts_caller {
            Worker::adopt_current_thread(&registry, 0);
        }
        Ok(registry)
    }

    pub(super) fn forbid_keep_alive(
        &self,
        option: &'static str,
    ) -> Result<(), ThreadPoolBuildError> {
        match self.keep_alive {
            Some(_) => Err(ThreadPoolBuildError(ErrorKind::ElasticWith(option))),
            None => Ok(()),
        }
    }

    /// A pool that has no threads yet. They will have the default names.
    pub(super) fn into_registry(
        self,
        owns_threads: bool,
    ) -> Result<Arc<Registry>, ThreadPoolBuildError> {
        Ok(self.prepare(owns_threads)?.registry)
    }

    fn prepare(self, owns_threads: bool) -> Result<Unstarted, ThreadPoolBuildError> {
        let slots = match self.num_threads {
            0 => settings::default_num_threads()?,
            value => within_limit("num_threads", value)?,
        };
        let spares = within_limit(
            "max_spare_threads",
            self.max_spare_threads.unwrap_or(DEFAULT_SPARES),
        )?;
        let publishing = self
            .publishing
            .map_or_else(settings::default_publishing, Ok)?;
        let caller_joins = self
            .caller_joins
            .map_or_else(settings::default_caller_joins, Ok)?;

        let mut config = Config::new(slots, Growth::OnDemand, Drain::Together);
        if owns_threads {
            config.spares = spares;
        } else {
            config.spawner = None;
        }
        let named = if self.thread_name.is_some() { slots } else { 0 };
        let names: Names = (0..named).map(|_| OnceLock::new()).collect();
        let namer = Namer {
            name: self.thread_name,
            names: Arc::clone(&names),
            asked: 0,
        };
        config.thread_name = Arc::new(move |index| {
            if index < slots {
                names.get(index)?.get().cloned()
            } else {
                Some(spare_name(index))
            }
        });
        config.stack_size = self.stack_size;
        config.on_start = self.start_handler;
        config.on_exit = self.exit_handler;
        config.monitor = Monitor::new(self.monitor);
        config.panics = Arc::new(PanicSink::new(self.panic_handler));

        let limits = Limits {
            keep: if self.keep_alive.is_some() { 0 } else { slots },
            max: slots,
            keep_alive: self.keep_alive.unwrap_or(SHORT_KEEP_ALIVE),
        };
        let settings = Settings {
            publishing,
            spawn_order: self.spawn_order,
            caller_joins,
        };
        let registry = Registry::new(config, limits, settings);
        Ok(Unstarted { registry, namer })
    }
}

pub(super) fn spare_name(index: usize) -> String {
    format!("fp-spare-{index}")
}

fn within_limit(setting: &'static str, value: usize) -> Result<usize, ThreadPoolBuildError> {
    match value {
        0..=MAX_THREADS => Ok(value),
        _ => Err(ThreadPoolBuildError(ErrorKind::TooMany { setting, value })),
    }
}

/// Starts the threads that the pool keeps, for the slots from `first` on, and asks for all names.
fn start_threads(
    registry: &Registry,
    first: usize,
    mut namer: Namer,
    mut handler: Option<SpawnHandler<'_>>,
) -> Result<(), ErrorKind> {
    let lifecycle = &registry.lifecycle;
    // All are reserved first, or a start handler that forks would fill a slot on demand.
    let mut locked = lifecycle.lock();
    let kept = first..locked.state().limits().keep;
    let reservations: Vec<_> = kept.clone().map(|slot| locked.reserve_slot(slot)).collect();
    drop(locked);

    let mut reservations = reservations.into_iter();
    let started = unwind::catch(|| {
        for slot in kept {
            namer.ask_below(slot + 1)?;
            let reservation = reservations.next().expect("each slot was reserved");
            match &mut handler {
                Some(handler) => lifecycle.launch_with(reservation, None, |worker| {
                    handler(worker.with_enlarged_stack())
                }),
                None => lifecycle.launch(reservation, None),
            }
            .map_err(|error| ErrorKind::NoThread(error.cause))?;
        }
        // A pool that consists of its builder has asked for no thread.
        if first < registry.num_threads {
            lifecycle.inherit_from_builder();
        }
        namer.ask_below(registry.num_threads)
    });
    reservations.for_each(|reservation| lifecycle.dismiss(reservation));
    unwind::discard(namer);
    started.unwrap_or_else(|payload| panic::resume_unwind(payload))
}
