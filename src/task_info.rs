//! What can be known about a task without running it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// A task's priority and tag, as hooks, queue orders and queue snapshots see them.
///
/// ```
/// let task = forkpool::Task::new(|| {}).prioritized(-1).tagged("flush");
/// assert_eq!(task.info().priority(), -1);
/// assert_eq!(task.info().tag::<&str>(), Some(&"flush"));
/// ```
#[derive(Clone, Default)]
pub struct TaskInfo(Option<Arc<Labels>>);

struct Labels {
    priority: i64,
    tag: Option<Tag>,
}

type Tag = Arc<dyn Any + Send + Sync>;

impl TaskInfo {
    /// What was given to [`Task::prioritized`](crate::Task::prioritized), or 0.
    pub fn priority(&self) -> i64 {
        self.0.as_ref().map_or(0, |labels| labels.priority)
    }

    /// What was given to [`Task::tagged`](crate::Task::tagged), if that was a `T`.
    pub fn tag<T: Any>(&self) -> Option<&T> {
        self.any_tag()?.downcast_ref()
    }

    /// The tag, if it is a `&str` or a `String`.
    #[inline]
    pub(crate) fn text(&self) -> Option<&str> {
        let literal = self.tag::<&str>().copied();
        literal.or_else(|| self.tag::<String>().map(String::as_str))
    }

    fn any_tag(&self) -> Option<&Tag> {
        self.0.as_ref()?.tag.as_ref()
    }

    pub(crate) fn with_priority(&self, priority: i64) -> Self {
        let tag = self.any_tag().cloned();
        Self(Some(Arc::new(Labels { priority, tag })))
    }

    pub(crate) fn with_tag(&self, tag: Tag) -> Self {
        let (priority, tag) = (self.priority(), Some(tag));
        Self(Some(Arc::new(Labels { priority, tag })))
    }
}

impl fmt::Debug for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskInfo")
            .field("priority", &self.priority())
            .field("tagged", &self.any_tag().is_some())
            .finish()
    }
}
