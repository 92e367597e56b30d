//! From a builder's options to a pool with running threads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::error::{ALREADY_A_WORKER, Built, no_thread, refuse};
use super::settings;

use crate::clock::Deadline;
use crate::lifecycle::{CLEAN_UP_TIME, Config, Limits, Spawner, ThreadBuilder};
use crate::runtime::{Member, Publishing, Registry, Settings, SpawnOrder, Worker};
use crate::settings_error::check_size;
use crate::stats::RunState;
use crate::sync::Mutex;
use crate::unwind;

const DEFAULT_SPARES: usize = 256;
/// For the spares of a pool that is not elastic, and for the threads of groups.
pub(super) const SHORT_KEEP_ALIVE: Duration = Duration::from_secs(1);

pub(super) type SpawnHandler<'a> = &'a mut dyn FnMut(ThreadBuilder) -> io::Result<()>;

#[derive(Default)]
pub(super) struct BuilderConfig {
    /// 0 for the default.
    pub(super) num_threads: usize,
    pub(super) use_current_thread: bool,
    pub(super) keep_alive: Option<Duration>,
    pub(super) max_spare_threads: Option<usize>,
    pub(super) publishing: Option<Publishing>,
    pub(super) spawn_order: SpawnOrder,
    pub(super) caller_joins: Option<bool>,
    pub(super) namer: Namer,
    pub(super) config: Config,
}

/// Asks the user for the workers' names, in order and once each. The user's closure need not be `Send`, so a thread
/// that starts after the build finds its name in `names`.
#[derive(Default)]
pub(super) struct Namer {
    pub(super) name: Option<Box<dyn FnMut(usize) -> String>>,
    names: Arc<Mutex<Vec<String>>>,
}

impl Namer {
    fn ask_below(&mut self, end: usize) -> Built {
        let asked = self.names.lock().len();
        for name in self.name.iter_mut().flat_map(|name| (asked..end).map(name)) {
            if name.contains('\0') {
                return refuse(format!(
                    "thread_name must not contain a NUL, as {name:?} does"
                ));
            }
            self.names.lock().push(name);
        }
        Ok(())
    }
}

impl BuilderConfig {
    /// Starts the pool's threads, and then offers it to `accept`. If either fails, nothing is left.
    pub(super) fn build(
        mut self,
        handler: Option<SpawnHandler<'_>>,
        accept: impl FnOnce(&Arc<Registry>) -> Built,
    ) -> Built<Arc<Registry>> {
        let (adopts_caller, owns_threads) = (self.use_current_thread, handler.is_none());
        if !owns_threads {
            self.forbid_keep_alive("spawn_handler")?;
            self.config.spawner = Spawner::Builder;
        }
        let check_caller = |detail| match Worker::with_current(|worker| worker.is_some()) {
            true if adopts_caller => refuse(format!("{ALREADY_A_WORKER}{detail}")),
            _ => Ok(()),
        };
        if adopts_caller {
            self.forbid_keep_alive("use_current_thread")?;
        }
        check_caller("")?;
        let namer = std::mem::take(&mut self.namer);
        let names = Arc::clone(&namer.names);
        self.config.threads.name = Some(Arc::new(move |index| names.lock().get(index).cloned()));
        let registry = self.into_registry()?;
        let lifecycle = &registry.lifecycle;
        if adopts_caller {
            lifecycle.adopt(0);
        }
        // The namer's panic goes to the caller, once the threads that did start have been ended.
        let outcome = unwind::catch(|| {
            start_threads(&registry, usize::from(adopts_caller), namer, handler)?;
            // The namer or the spawn handler may have made the caller a worker of another pool.
            check_caller(" It joined that pool during this build with use_current_thread.")?;
            accept(&registry)
        });
        if !matches!(outcome, Ok(Ok(()))) {
            if adopts_caller {
                lifecycle.disown(0);
            }
            registry.shut_down(RunState::ShuttingDown);
            if owns_threads {
                lifecycle.await_termination(Deadline::after(CLEAN_UP_TIME));
            }
        }
        unwind::resume(outcome)?;
        if adopts_caller {
            Worker::adopt_current_thread(&registry, 0);
        }
        Ok(registry)
    }

    pub(super) fn forbid_keep_alive(&self, option: &str) -> Built {
        let reason = "an elastic pool has to start and end its own threads";
        match self.keep_alive {
            Some(_) => refuse(format!("keep_alive cannot go with {option}: {reason}")),
            None => Ok(()),
        }
    }

    /// A pool that has no threads yet.
    pub(super) fn into_registry(mut self) -> Built<Arc<Registry>> {
        let spares = self.max_spare_threads.unwrap_or(DEFAULT_SPARES);
        (check_size("num_threads", self.num_threads).and(check_size("max_spare_threads", spares)))
            .or_else(|error| refuse(error.to_string()))?;
        let slots = match self.num_threads {
            0 => settings::num_threads()?,
            slots => slots,
        };
        (self.config.slots, self.config.spares) = (slots, spares);
        if let Spawner::Builder = self.config.spawner {
            self.config.spares = 0;
        }
        let limits = Limits {
            keep: if self.keep_alive.is_some() { 0 } else { slots },
            max: slots,
            keep_alive: self.keep_alive.unwrap_or(SHORT_KEEP_ALIVE),
        };
        let settings = Settings {
            publishing: self.publishing.map_or_else(settings::publishing, Ok)?,
            spawn_order: self.spawn_order,
            caller_joins: self.caller_joins.map_or_else(settings::caller_joins, Ok)?,
        };
        Ok(Registry::new(self.config, limits, settings))
    }
}

/// Starts the threads that the pool keeps, for the slots from `first` on, and asks for all names.
fn start_threads(
    registry: &Registry,
    first: usize,
    mut namer: Namer,
    mut handler: Option<SpawnHandler<'_>>,
) -> Built {
    let lifecycle = &registry.lifecycle;
    // All are reserved first, or a start handler that forks would fill a slot on demand.
    let mut locked = lifecycle.lock();
    let kept = first..locked.state().limits.keep;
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
            .map_err(|error| no_thread(error.cause))?;
        }
        // A pool that has a spawn handler, or consists of its builder, has asked for no thread of ours.
        if handler.is_none() && first < registry.num_threads {
            lifecycle.config.starter.start();
        }
        namer.ask_below(registry.num_threads)
    });
    reservations.for_each(|reservation| lifecycle.dismiss(reservation));
    unwind::discard(namer);
    unwind::resume(started)
}
