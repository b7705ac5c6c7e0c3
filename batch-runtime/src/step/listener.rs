use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use batch_core::error::Error;
use batch_core::item::{Counts, StepContext};

use crate::repository::{JobExecution, Skip, StepExecution};

/// Hears what happens in a job. Give one to a launcher, a job or a step.
///
/// Calls are made outside the step's transaction. A kill between a commit and its calls loses
/// them; the repository has the full record.
#[allow(unused_variables)]
pub trait Listener: Send + Sync {
    /// The job is about to run.
    fn before_job(&self, execution: &JobExecution) {}

    /// The job has ended, in whatever way. If the repository could not record that, the execution
    /// is `Failed` and lists no steps.
    fn after_job(&self, execution: &JobExecution) {}

    /// A step is about to run. Not called for one that a restart only replays.
    fn before_step(&self, context: &StepContext) {}

    /// A step has ended, in whatever way.
    fn after_step(&self, context: &StepContext, step: &StepExecution) {}

    /// A chunk, or a round of a tasklet, has committed.
    fn after_chunk(&self, context: &StepContext, progress: &Progress) {}

    /// Attempt number `attempt` has failed, and another follows after `delay`.
    fn on_retry(&self, context: &StepContext, error: &Error, attempt: u32, delay: Duration) {}

    /// A record was skipped. Called once for it, after its chunk has committed.
    fn on_skip(&self, context: &StepContext, skip: &Skip, error: &Error) {}

    /// An item is about to be written in a dry run, shown as its writer would store it.
    fn on_preview(&self, context: &StepContext, item: &str) {}
}

/// How far a step has got.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// The counts of the chunk that has just committed.
    pub chunk: Counts,
    /// The counts so far, over all runs of the instance.
    pub total: Counts,
    /// How much of the input has been read, from 0 to 1, if the reader knows.
    pub fraction: Option<f64>,
    /// How long the chunk took.
    pub elapsed: Duration,
}

#[derive(Clone, Default)]
pub(crate) struct Listeners(Vec<Arc<dyn Listener>>);

impl Listeners {
    pub fn push(&mut self, listener: impl Listener + 'static) {
        self.0.push(Arc::new(listener));
    }

    pub fn and(&self, more: &Self) -> Self {
        Self([&self.0[..], &more.0].concat())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn tell(&self, event: impl Fn(&dyn Listener)) {
        self.0.iter().for_each(|listener| event(&**listener));
    }
}

impl fmt::Debug for Listeners {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} listeners", self.0.len())
    }
}
