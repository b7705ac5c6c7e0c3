use std::time::Duration;

use batch_core::error::{Context, Result, fail};

use super::{JobExplorer, JobHandle, JobLauncher, summary};
use crate::job::JobRequest;
use crate::repository::{ExecutionFilter, JobExecution, LaunchError, Pruned, Target};

/// Starts, stops, restarts and cleans up, by the numbers of executions.
#[derive(Debug, Clone)]
pub struct JobOperator {
    launcher: JobLauncher,
}

impl JobOperator {
    /// An operator that launches through this launcher.
    pub fn new(launcher: JobLauncher) -> Self {
        Self { launcher }
    }

    /// Its launcher.
    pub fn launcher(&self) -> &JobLauncher {
        &self.launcher
    }

    /// An explorer of its repository.
    pub fn explorer(&self) -> JobExplorer {
        JobExplorer::new(self.launcher.repository().clone())
    }

    /// Starts a job on a thread of its own.
    pub fn start(&self, request: JobRequest) -> Result<JobHandle, LaunchError> {
        self.launcher.start(request)
    }

    /// Asks a running execution, in any process, to stop at the end of its chunk.
    pub fn stop(&self, execution: i64) -> Result<()> {
        match self.find(execution)?.status {
            status if status.is_running() => self.launcher.repository().request_stop(execution),
            status => fail!("execution {execution} is not running: it is {status}"),
        }
    }

    /// Resumes the instance of an execution, with that execution's parameters.
    pub fn restart(&self, execution: i64) -> Result<JobHandle, LaunchError> {
        let found = self
            .explorer()
            .execution(execution)
            .map_err(LaunchError::Repository)?;
        let found = found.ok_or_else(|| {
            LaunchError::InvalidParameters(format!("there is no execution {execution}"))
        })?;
        self.start_like(&found, Target::Instance(found.instance))
    }

    /// Starts a new instance of a job, with the parameters of its latest execution.
    pub fn next_instance(&self, job: &str) -> Result<JobHandle, LaunchError> {
        match self.explorer().executions(&ExecutionFilter {
            job: Some(job.to_owned()),
            limit: 1,
            ..Default::default()
        }) {
            Ok(latest) if latest.is_empty() => self.start(JobRequest::new(job).new_instance()),
            Ok(latest) => self.start_like(&latest[0], Target::New),
            Err(error) => Err(LaunchError::Repository(error)),
        }
    }

    /// Gives up the instance of an execution, so that it is never resumed. What it wrote stays.
    pub fn abandon(&self, execution: i64) -> Result<()> {
        self.find(execution)?;
        self.launcher
            .repository()
            .abandon(execution)
            .with_context(|| format!("cannot abandon execution {execution}"))
    }

    /// An execution's steps, counts, times and first skips, as text that is safe to print.
    pub fn summary(&self, execution: i64) -> Result<String> {
        summary::render(&self.find(execution)?, &self.explorer())
    }

    /// Removes the executions and skips of completed and abandoned instances that ended longer ago
    /// than this. Such an instance is still refused afterwards. What can be resumed is never
    /// removed.
    pub fn prune(&self, older_than: Duration) -> Result<Pruned> {
        self.launcher.repository().prune(older_than)
    }

    fn start_like(
        &self,
        execution: &JobExecution,
        target: Target,
    ) -> Result<JobHandle, LaunchError> {
        let mut request = JobRequest::new(&execution.job);
        request.parameters = execution.parameters.clone();
        request.target = target;
        self.start(request)
    }

    fn find(&self, execution: i64) -> Result<JobExecution> {
        self.explorer()
            .execution(execution)?
            .with_context(|| format!("there is no execution {execution}"))
    }
}
