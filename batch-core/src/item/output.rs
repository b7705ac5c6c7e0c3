use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Result;

/// Where the outputs of a job's steps are recorded.
pub trait OutputRegistry: Debug + Send + Sync {
    /// Fails if another step has an output that overlaps this one.
    fn claim(&self, path: &Path) -> Result<()>;

    /// Whether a run of this step has published it.
    fn is_published(&self, path: &Path) -> Result<bool>;

    /// Notes that it is in place.
    fn record_published(&self, path: &Path) -> Result<()>;

    /// The columns that were last kept for the step's output with this number, in any instance and
    /// any partition.
    fn last_columns(&self, output: usize) -> Result<Vec<String>>;

    /// Replaces them with what `settle` makes of them, while no other run can.
    fn settle_columns(
        &self,
        output: usize,
        settle: &mut dyn FnMut(&[String]) -> Vec<String>,
    ) -> Result<()>;
}

/// The series that a file would be a part of: `out-*.csv` for `out-00007.csv`.
pub fn series_of(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_str()?;
    let (stem, rest) = name.rsplit_once('-')?;
    let (number, extensions) = rest.split_at_checked(5)?;
    let is_numbered = number.bytes().all(|byte| byte.is_ascii_digit())
        && extensions.chars().next().is_none_or(|c| c == '.');
    is_numbered.then(|| file.with_file_name(format!("{stem}-*{extensions}")))
}

pub(super) fn overlap(first: &Path, second: &Path) -> bool {
    first == second
        || series_of(first).as_deref() == Some(second)
        || series_of(second).as_deref() == Some(first)
}

/// A writer's sole right to one output, from [`WriteSetup::claim`](crate::item::WriteSetup::claim).
///
/// It also remembers that the output was published, which the output itself cannot show once a
/// consumer has taken it.
#[derive(Debug)]
pub struct OutputClaim {
    pub(super) registry: Arc<dyn OutputRegistry>,
    pub(super) path: Box<Path>,
    /// Which of the step's outputs it is, from 0. Its path may differ from night to night.
    pub(super) number: usize,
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

    /// What [`settle_columns`](Self::settle_columns) last kept for this output of the step, in any
    /// instance of the job and any partition.
    pub fn last_columns(&self) -> Result<Vec<String>> {
        self.registry.last_columns(self.number)
    }

    /// Keeps what `settle` makes of the last columns, for the runs that follow.
    pub fn settle_columns(&self, mut settle: impl FnMut(&[String]) -> Vec<String>) -> Result<()> {
        self.registry.settle_columns(self.number, &mut settle)
    }
}

/// The error of a writer whose output does not hold what its checkpoint says. The step tries its
/// last flushed checkpoint next.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TailLost(pub String);
