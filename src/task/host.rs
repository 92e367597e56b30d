//! What a pool lends to the tasks that it runs.

use std::ptr;
use std::sync::Arc;

use super::TaskInfo;
use crate::clock::Clock;
use crate::context::{Cause, Context, Signal};
use crate::lifecycle::{Lifecycle, Source};
use crate::monitor::Monitor;
use crate::runtime;
use crate::unwind::{self, PanicSink, Payload};

pub(crate) struct Host<'a> {
    pub(super) panics: &'a Arc<PanicSink>,
    pub(super) clock: &'a Clock,
    stop: &'a Signal,
    pub(super) monitor: Option<&'a Monitor>,
}

impl<'a> Host<'a> {
    #[inline]
    pub(crate) fn of<S: Source>(lifecycle: &'a Lifecycle<S>) -> Self {
        Self {
            panics: &lifecycle.panics,
            clock: &lifecycle.config.clock,
            stop: &lifecycle.stop,
            monitor: Some(&lifecycle.monitor),
        }
    }

    /// For a task that the pool has refused, which its hooks and figures leave out.
    pub(crate) fn unmonitored(self) -> Self {
        let monitor = None;
        Self { monitor, ..self }
    }

    /// For a task that runs outside any pool.
    pub(super) fn with_none<R>(f: impl FnOnce(&Host<'_>) -> R) -> R {
        f(&Host {
            panics: &Arc::default(),
            clock: &Clock::Real,
            stop: &Signal::default(),
            monitor: None,
        })
    }

    /// Runs `f` so that it is cancelled by `cause` and by this pool, and by nothing further out.
    #[inline]
    pub(crate) fn enter<R>(&self, cause: Option<&Cause<'_>>, f: impl FnOnce() -> R) -> R {
        Context::with_current(|current| {
            let same_pool = current.pool.is_some_and(|pool| ptr::eq(pool, self.stop));
            if same_pool && cause.is_none() && current.cause.is_none() && current.scope.is_none() {
                return f();
            }
            let context = Context {
                region: current.region,
                cause,
                scope: None,
                pool: Some(self.stop),
            };
            runtime::enter(&context, f)
        })
    }

    #[inline(always)]
    pub(crate) fn run_plain(&self, f: impl FnOnce()) {
        self.run_reporting(f, PanicSink::report);
    }

    /// Runs `f` between the hooks, and gives its panic to `report`.
    #[inline(always)]
    pub(crate) fn run_reporting(&self, f: impl FnOnce(), report: impl FnOnce(&PanicSink, Payload)) {
        self.enter(None, || {
            let info = TaskInfo::default();
            self.before(&info);
            let panic = unwind::catch(f).err();
            self.after(&info, panic.as_ref());
            if let Some(panic) = panic {
                report(self.panics, panic);
            }
        });
    }

    #[inline]
    pub(super) fn before(&self, info: &TaskInfo) {
        if let Some(hook) = self
            .monitor
            .and_then(|monitor| monitor.options.before.as_ref())
        {
            self.panics.contain(|| hook(info));
        }
    }

    /// Also counts the panic.
    #[inline]
    pub(super) fn after(&self, info: &TaskInfo, panic: Option<&Payload>) {
        if panic.is_some() {
            self.panics.record();
        }
        if let Some(hook) = self
            .monitor
            .and_then(|monitor| monitor.options.after.as_ref())
        {
            self.panics
                .contain(|| hook(info, panic.map(|panic| &**panic)));
        }
    }
}
