//! The record of every run: instances, executions, steps, checkpoints and skips.
//! It is written once, in SQL that both databases accept.

mod history;
mod identity;
mod ignored;
mod inputs;
mod intervention;
mod launch_error;
mod ledger;
mod model;
mod outputs;
mod ownership;
mod prune;
mod schema;
mod skips;
mod steps;

use std::path::Path;

use batch_core::db::{Database, OpenMode};
use batch_core::engine::Connection;
use batch_core::error::{Context, Result, fail};
pub use history::ExecutionFilter;
pub(crate) use identity::Identifying;
pub use launch_error::LaunchError;
pub(crate) use ledger::{Checkpoint, Ledger, Recovered};
pub use model::{
    FailureKind, JobExecution, JobInstance, Parameters, Status, StepExecution, Timings,
};
pub(crate) use outputs::StepOutputs;
pub(crate) use ownership::{Claim, Owner, Target};
pub use prune::Pruned;
pub(crate) use skips::{NewSkip, is_part_of};
pub use skips::{Skip, SkipFilter, SkipGroup};
pub(crate) use steps::{EarlierStep, Outcome, StepFacts, StepRecord, StepStart};

/// Where jobs keep their history and checkpoints. It is also the default database of their data.
///
/// ```
/// use batch_runtime::prelude::*;
///
/// let plain = JobRepository::open(":memory:")?;
/// let shared = JobRepository::with_prefix(Database::open(":memory:")?, "nightly_")?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct JobRepository {
    database: Database,
    prefix: String,
    dry_run: bool,
}

impl JobRepository {
    /// The database that is used when none is named.
    pub const DEFAULT_LOCATION: &str = "batch.db";

    /// What the names of the repository's tables start with, unless another prefix is given.
    pub const DEFAULT_PREFIX: &str = "batch_";

    /// Opens a SQLite file, `:memory:` or a `postgres://` URL, and makes the tables on first use.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::with_prefix(Database::open(location)?, Self::DEFAULT_PREFIX)
    }

    /// Uses a database, which may be the application's own, with table names that start with
    /// `prefix`.
    pub fn with_prefix(database: Database, prefix: &str) -> Result<Self> {
        check_prefix(prefix)?;
        let repository = Self {
            database,
            prefix: prefix.to_owned(),
            dry_run: false,
        };
        let prepared = repository.install(&repository.connect()?, schema::Part::Whole);
        prepared.with_context(|| format!("cannot use the database {}", repository.database))?;
        Ok(repository)
    }

    /// The database that holds it.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// A repository in which every launch is a dry run: all that it does to any database is rolled
    /// back when this is dropped, no file is written, and no writer that cannot roll back is
    /// called. Step functions do run. On SQLite it holds the write lock meanwhile.
    pub fn for_dry_run(location: impl AsRef<Path>, prefix: &str) -> Result<Self> {
        let location = if Database::is_absent(location.as_ref()) {
            Path::new(Database::MEMORY)
        } else {
            location.as_ref()
        };
        Ok(Self {
            dry_run: true,
            ..Self::with_prefix(
                Database::open_with(location, OpenMode::Existing)?.dry_run()?,
                prefix,
            )?
        })
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// The same repository, reached through another handle.
    pub(crate) fn on(&self, database: Database) -> Self {
        Self {
            database,
            ..self.clone()
        }
    }

    fn connect(&self) -> Result<Connection> {
        Connection::private(&self.database)
    }

    /// Puts the table prefix where `@` stands.
    fn sql(&self, template: &str) -> String {
        template.replace('@', &self.prefix)
    }
}

fn check_prefix(prefix: &str) -> Result<()> {
    let plain = prefix
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if !plain || !prefix.starts_with(|c: char| !c.is_ascii_digit()) || prefix.len() > 30 {
        fail!(
            "the table prefix {prefix:?} must be 1 to 30 lower-case letters, digits or \
             underscores, and not start with a digit"
        );
    }
    Ok(())
}

/// The time, always with three decimals so that SQLite sorts the text rightly.
fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
