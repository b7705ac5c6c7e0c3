//! Testing jobs and steps: in memory, without real waits, and with a failure at every commit.
//! The `check_` functions test a reader, writer, store or database of your own.
//!
//! ```
//! use batch_runtime::{prelude::*, testing::{Collector, TestJob}};
//!
//! #[step(chunk = 2, skip = ParseError, skip_limit = 1)]
//! fn parse(text: &'static str) -> Result<u32, ParseError> {
//!     text.parse().map_err(ParseError::new)
//! }
//!
//! let test = TestJob::new()?;
//! let numbers = Collector::new();
//! let input = IterReader::new(["1", "two", "3"]);
//! test.run_step(parse::step().read(input).write(numbers.clone()))?;
//!
//! assert_eq!(numbers.items(), [1, 3]);
//! assert_eq!(test.skips()?[0].record, 2);
//! # Ok::<(), Error>(())
//! ```

mod collector;
mod conformance;
mod faulty;
mod sweep;

use std::path::PathBuf;
use std::sync::Arc;

use batch_core::db::{Database, Db};
use batch_core::error::{Context, Error, Result};
use batch_core::stop::StopSignal;
pub use collector::Collector;
pub use conformance::{check_database, check_reader, check_store, check_writer};
pub use sweep::Sweep;

use crate::control::{JobExplorer, JobLauncher};
use crate::job::{Job, JobDefinition, JobRequest};
use crate::repository::{JobExecution, JobRepository, Skip, SkipFilter};
use crate::step::Step;

/// A repository and a scratch directory for one test. Backoffs and rate limits take no time in it.
///
/// Running a second time after a failure is a restart.
#[derive(Debug, Clone)]
pub struct TestJob {
    repository: JobRepository,
    launcher: JobLauncher,
    directory: Arc<Directory>,
}

#[derive(Debug)]
struct Directory(PathBuf);

impl Drop for Directory {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

impl TestJob {
    /// With a database in memory.
    pub fn new() -> Result<Self> {
        Self::on(Database::open(Database::MEMORY)?)
    }

    /// With this database.
    pub fn on(database: Database) -> Result<Self> {
        let directory = std::env::temp_dir().join(format!(
            "batch-test-{}-{:x}",
            std::process::id(),
            fastrand::Rng::new().u64(..)
        ));
        std::fs::create_dir(&directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        let directory = Arc::new(Directory(directory));
        let repository = JobRepository::with_prefix(database, JobRepository::DEFAULT_PREFIX)?;
        Ok(Self {
            launcher: Self::launcher_on(repository.clone()),
            repository,
            directory,
        })
    }

    fn launcher_on(repository: JobRepository) -> JobLauncher {
        JobLauncher::new(repository).stop_on(StopSignal::without_sleeping())
    }

    /// Runs one step as a whole job, and returns what `job.run` does.
    pub fn run_step<S: Step>(&self, step: S) -> Result<S::Output> {
        self.run(|job| job.run(step))
    }

    /// Runs a job body, and returns its value or the error that ended the job.
    pub fn run<T>(&self, body: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
        let (job, _) = self
            .launcher
            .claim(&JobRequest::of(JobDefinition::new("test", |_| Ok(()))))?;
        let mut value = None;
        let execution = self
            .launcher
            .execute(&job, |job| body(job).map(|returned| value = Some(returned)))?;
        execution.into_result()?;
        value.context("the job ended without a value")
    }

    /// Runs a `#[job]`. A job that does not complete is an error here.
    pub fn launch(&self, request: JobRequest) -> Result<JobExecution> {
        self.launcher
            .run(request)
            .map_err(Error::from)?
            .into_result()
    }

    /// A connection to the database, to set tables up and look at them.
    pub fn db(&self) -> Result<Db> {
        self.repository.database().connect()
    }

    /// A path in the scratch directory, which is removed with the last clone of this.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.0.join(name)
    }

    /// An explorer of the repository.
    pub fn explorer(&self) -> JobExplorer {
        JobExplorer::new(self.repository.clone())
    }

    /// The latest execution.
    pub fn execution(&self) -> Result<JobExecution> {
        self.explorer().latest(None)?.context("no job has run")
    }

    /// All skips of the latest execution's instance.
    pub fn skips(&self) -> Result<Vec<Skip>> {
        self.explorer().skips(
            self.execution()?.id,
            &SkipFilter {
                limit: u32::MAX,
                ..Default::default()
            },
        )
    }
}
