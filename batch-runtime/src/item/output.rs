use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use crate::error::Result;

/// Where the outputs of a job's steps are recorded.
pub(crate) trait OutputRegistry: Debug + Send + Sync {
    /// Fails if another step has this path, unless both claims are shared.
    fn claim(&self, path: &Path, shared: bool) -> Result<()>;

    fn is_published(&self, path: &Path) -> Result<bool>;

    fn record_published(&self, path: &Path) -> Result<()>;
}

/// A writer's sole right to one output, from [`WriteSetup::claim`](crate::WriteSetup::claim).
///
/// It also remembers that the output was published, which the output itself cannot show once a
/// consumer has taken it.
#[derive(Debug)]
pub struct OutputClaim {
    pub(super) registry: Arc<dyn OutputRegistry>,
    pub(super) path: Box<Path>,
}

impl OutputClaim {
    /// Whether a run of this step has called [`record_published`](Self::record_published).
    pub fn is_published(&self) -> Result<bool> {
        self.registry.is_published(&self.path)
    }

    /// Notes in the repository that the output is in place.
    pub fn record_published(&self) -> Result<()> {
        self.registry.record_published(&self.path)
    }
}
