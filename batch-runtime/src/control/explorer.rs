use std::io::Write;
use std::path::Path;

use batch_core::error::Result;

use crate::repository::{
    ExecutionFilter, JobExecution, JobInstance, JobRepository, Skip, SkipFilter, SkipGroup, Status,
};

/// Reads what has run and what is running, in any process. It changes nothing.
#[derive(Debug, Clone)]
pub struct JobExplorer {
    repository: JobRepository,
}

impl JobExplorer {
    /// An explorer of this repository.
    pub fn new(repository: JobRepository) -> Self {
        Self { repository }
    }

    /// The names of the jobs that have ever been launched.
    pub fn job_names(&self) -> Result<Vec<String>> {
        self.repository.job_names()
    }

    /// Instances, newest first.
    pub fn instances(&self, filter: &ExecutionFilter) -> Result<Vec<JobInstance>> {
        self.repository.instances(filter)
    }

    /// Executions with their steps, newest first.
    pub fn executions(&self, filter: &ExecutionFilter) -> Result<Vec<JobExecution>> {
        self.repository.executions(filter)
    }

    /// One execution with its steps.
    pub fn execution(&self, id: i64) -> Result<Option<JobExecution>> {
        self.repository.execution(id)
    }

    /// The newest execution of a job, or of any job.
    pub fn latest(&self, job: Option<&str>) -> Result<Option<JobExecution>> {
        Ok(self
            .executions(&ExecutionFilter {
                job: job.map(str::to_owned),
                limit: 1,
                partitions: true,
                ..Default::default()
            })?
            .pop())
    }

    /// The executions that a live process is at work on. One whose process has died is not among
    /// them.
    pub fn running(&self) -> Result<Vec<JobExecution>> {
        self.running_of(None)
    }

    pub(crate) fn running_of(&self, job: Option<&str>) -> Result<Vec<JobExecution>> {
        let all = ExecutionFilter {
            job: job.map(str::to_owned),
            limit: u32::MAX,
            ..Default::default()
        };
        let with = |status| {
            self.executions(&ExecutionFilter {
                status: Some(status),
                ..all.clone()
            })
        };
        Ok([with(Status::Started)?, with(Status::Stopping)?].concat())
    }

    /// The records that an execution's steps have skipped, in its instance's earlier runs too.
    pub fn skips(&self, execution: i64, filter: &SkipFilter) -> Result<Vec<Skip>> {
        self.repository.skips(execution, filter)
    }

    /// Those skips, counted by kind of error.
    pub fn skip_groups(&self, execution: i64) -> Result<Vec<SkipGroup>> {
        self.repository.skip_groups(execution)
    }

    /// Writes the header and the skipped records, byte for byte and in input order, and returns
    /// their number. `step` and `source` (a file's name) choose among inputs that differ.
    pub fn export_skips(
        &self,
        execution: i64,
        step: Option<&str>,
        source: Option<&str>,
        mut out: impl Write,
    ) -> Result<u64> {
        self.repository
            .export_skips(execution, step, source, &mut out)
    }

    /// As [`export_skips`](Self::export_skips), to a file that appears whole or not at all.
    pub fn export_skips_to(
        &self,
        execution: i64,
        step: Option<&str>,
        source: Option<&str>,
        path: &Path,
    ) -> Result<u64> {
        self.repository
            .export_skips_to(execution, step, source, path)
    }
}
