//! Steps: chunk steps and tasklets, and how one is started, replayed and ended.

mod builder;
mod chunk;
mod fit;
mod function;
mod guarded;
mod listener;
mod options;
mod parallel;
mod partition;
mod renamed;
mod run;
mod settings;
mod shared_input;
mod tasklet;
mod telemetry;

use batch_core::error::Result;
use batch_core::item::Counts;
use batch_core::record::Storable;
pub use builder::{ChunkStep, NoReader, NoWriter};
pub use chunk::ChunkSize;
pub use function::{Processor, by_ref, by_value, pass_through, stateful_by_ref, stateful_by_value};
pub(crate) use guarded::Guarded;
pub(crate) use listener::Listeners;
pub use listener::{Listener, Progress};
pub(crate) use options::Options;
#[cfg(feature = "async")]
pub use parallel::{async_by_ref, async_by_value};
pub(crate) use partition::{Assignment, Placement};
#[cfg(feature = "temporal")]
pub(crate) use partition::{Dispatcher, Order};
pub use partition::{Partitioned, Plan};
pub(crate) use renamed::EarlierWork;
pub use run::StepFailure;
pub(crate) use run::{Ended, Environment};
use serde::{Deserialize, Serialize};
pub use settings::Settings;
pub use tasklet::{Repeat, Tasklet};

/// What stands in the signatures of `Step`, `Processor` and the builder, but is not for use.
pub mod sealed {
    pub use super::fit::{HasReader, HasWriter, Never, ReaderOf, WriterOf};
    pub use super::function::{Ahead, Call, Traits};
    pub use super::options::Options;
    pub use super::run::{Environment, Runnable, StepRun};
}

/// What [`Job::run`](crate::Job::run) takes: a [`Tasklet`], or a [`ChunkStep`] with its reader and
/// writer.
#[diagnostic::on_unimplemented(
    message = "this is not yet a step that can run",
    label = "expected `name::step(..)`, followed for a chunk step by `.read(..)` and `.write(..)`",
    note = "a chunk step that only checks or totals its input ends in `.write(Discard)`"
)]
pub trait Step {
    /// What running it returns.
    type Output;

    #[doc(hidden)]
    fn runnable(&mut self) -> &mut dyn run::Runnable;

    #[doc(hidden)]
    fn output(&self, counts: Counts, state: &str) -> Result<Self::Output>;
}

/// What a chunk step can keep in a `#[state]` parameter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a step's state",
    label = "state starts as its default, is copied to undo a failure, and is stored with each chunk",
    note = "add `#[derive(Clone, Default, Serialize, Deserialize)]` to `{Self}`"
)]
pub trait State: Clone + Default + Storable + 'static {}

#[diagnostic::do_not_recommend]
impl<S: Clone + Default + Storable + 'static> State for S {}

/// What a chunk step did, in input records and over all runs of its instance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepReport<S = ()> {
    /// Records taken from the input: `written + filtered + skipped`.
    pub read: u64,
    /// Records whose outputs were written.
    pub written: u64,
    /// Records for which the step function gave nothing.
    pub filtered: u64,
    /// Records that failed and were set aside.
    pub skipped: u64,
    /// The step's `#[state]`.
    pub state: S,
}

impl<S> StepReport<S> {
    fn new(
        Counts {
            read,
            written,
            filtered,
            skipped,
        }: Counts,
        state: S,
    ) -> Self {
        Self {
            read,
            written,
            filtered,
            skipped,
            state,
        }
    }
}
