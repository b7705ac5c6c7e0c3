//! What happens around every step: replay, start, the ledger, and the record of its end.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use batch_core::db::{Database, OpenMode};
use batch_core::engine::{Connection, Databases, OutputRegistry, RateLimit, StepIdentity};
use batch_core::error::{Context, Error, Failure, Remedy, Result, fail};
use batch_core::item::StepContext;
use batch_core::path;
use batch_core::store::Store;
use batch_files::LocalStore;

use super::telemetry::Meters;
use super::{Assignment, EarlierWork, Listeners, Options, Placement, Progress, Settings};
use crate::fault::{Attempts, RetryTemplate, StopSignal};
use crate::repository::{
    Checkpoint, FailureKind, JobRepository, Ledger, Outcome, Owner, Recovered, Status, StepFacts,
    StepOutputs, StepRecord, StepStart,
};

const SKIPS_PER_TALLY: u64 = 20_000;

/// What the steps of one execution share.
pub struct Environment {
    pub(crate) repository: JobRepository,
    pub(crate) owner: Owner,
    pub(crate) databases: Databases,
    pub(crate) stop: StopSignal,
    pub(crate) listeners: Listeners,
    pub(crate) settings: Settings,
    pub(crate) dry_run: bool,
    pub(crate) placement: Placement,
    /// The values of the parameters that are absolute paths.
    pub(crate) files: Vec<String>,
    pub(crate) earlier_work: EarlierWork,
    /// The tasklets that a dry run has left out.
    pub(crate) not_run: Mutex<Vec<String>>,
}

/// A step of any kind and type.
pub trait Runnable {
    /// Its name and attributes.
    fn options(&mut self) -> &mut Options;

    /// Does its work, from the checkpoint on.
    fn execute(&mut self, run: &mut StepRun<'_>) -> Result<()>;

    /// For a worker: runs one partition of the started step that has this key.
    fn execute_partition(
        &mut self,
        _environment: &Environment,
        _key: i64,
        _index: usize,
    ) -> Result<()> {
        fail!(
            "it has no partitions in this program, which must differ from the one that launched \
             the job"
        )
    }

    /// For a chunk step: its input and its output.
    fn describe(&self) -> Option<(String, String)> {
        None
    }

    /// For a partition that has ended: checks its output, and publishes that if asked to.
    fn reopen_finished(
        &mut self,
        _environment: &Environment,
        _context: &StepContext,
        _publish: bool,
    ) -> Result<()> {
        Ok(())
    }
}

/// A step's own failure that the job went on from. A restart gets it again without running the
/// step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("step `{step}` failed: {message}")]
#[non_exhaustive]
pub struct StepFailure {
    /// The step's name.
    pub step: String,
    /// What kind of failure it was.
    pub kind: FailureKind,
    /// The error, with its causes.
    pub message: String,
}

pub(crate) enum Ended {
    Completed(Checkpoint),
    Tolerated(StepFailure),
}

impl Environment {
    /// Runs a step, or returns what it returned before. With `tolerate`, its own failure is a
    /// result too.
    pub(crate) fn run(&self, step: &mut dyn Runnable, tolerate: bool) -> Result<Ended> {
        let name = step.options().full_name();
        match &self.placement {
            Placement::Assigned(assignment) => self.replay_for(assignment, &name, step),
            _ => self.run_as(&name, None, step, tolerate),
        }
    }

    /// In a worker, a step that has ended gives its result, the assigned one runs its partition,
    /// and any other ends this branch of the body.
    fn replay_for(
        &self,
        assignment: &Assignment,
        name: &str,
        step: &mut dyn Runnable,
    ) -> Result<Ended> {
        match self.record_of(name, None)? {
            Some(record) if name == assignment.step && record.key == assignment.key => {
                let outcome = step.execute_partition(self, record.key, assignment.index);
                *assignment
                    .outcome
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner) = Some(outcome);
                Err(Failure::Stopped.into())
            }
            Some(record) if record.status == Status::Completed || record.tolerated => {
                self.ended(name, record.key, record.failure.zip(record.error))
            }
            _ => fail!("a worker runs no step but its partition, and this one has not completed"),
        }
    }

    /// The partitions of a step that is run again from its beginning are new ones.
    pub(super) fn record_of(&self, name: &str, parent: Option<i64>) -> Result<Option<StepRecord>> {
        Ok(self
            .repository
            .step_record(self.owner.instance, name)?
            .filter(|record| record.parent == parent))
    }

    /// Writes the skipped records of these steps to one file.
    pub(super) fn write_rejects(&self, steps: &[String], path: &Path) -> Result<()> {
        if self.dry_run {
            Ok(())
        } else {
            self.repository
                .write_rejects(self.owner.execution, steps, path)
        }
    }

    pub(super) fn identity_of(
        &self,
        name: &str,
        key: i64,
        outputs: Arc<StepOutputs>,
        options: &Options,
    ) -> StepIdentity {
        StepIdentity {
            job: self.owner.job.clone(),
            step: name.to_owned(),
            instance: self.owner.instance,
            execution: self.owner.execution,
            key,
            generation: 0,
            stop: self.stop.clone(),
            dry_run: self.dry_run,
            sensitive: options.sensitive,
            outputs: Some(outputs),
            reject_file: options.reject_file.clone(),
            rate_limit: None,
        }
    }

    pub(super) fn run_as(
        &self,
        name: &str,
        parent: Option<i64>,
        step: &mut dyn Runnable,
        tolerate: bool,
    ) -> Result<Ended> {
        let options = step.options();
        self.settings.apply(options)?;
        let record = self.record_of(name, parent)?;
        let has_ended = |record: &StepRecord| {
            record.status == Status::Completed || (record.tolerated && tolerate)
        };
        match &record {
            Some(record) if has_ended(record) && !options.rerun => {
                self.repository.replay_step(&self.owner, record.key)?;
                return self.ended(name, record.key, record.failure.zip(record.error.clone()));
            }
            Some(record)
                if options
                    .start_limit
                    .is_some_and(|limit| record.starts >= limit) =>
            {
                return Err(Failure::StartLimitExceeded(record.starts).into());
            }
            _ => {}
        }
        let resumed = record
            .filter(|record| !has_ended(record))
            .map(|record| record.key);
        let mut run = StepRun::start(self, name, resumed, parent, options)?;
        let _span = tracing::info_span!("step", step = name).entered();
        let result = Failure::catch(|| {
            run.listeners
                .tell(|listener| listener.before_step(&run.context));
            run.claim_reject_file(step.options())?;
            step.execute(&mut run)
        });
        let result = result.map_err(|error| match error.failure() {
            Some(Failure::Panicked(_)) if run.context.is_sensitive() => {
                Failure::Panicked(error.outline()).into()
            }
            _ => error,
        });
        let outcome = run.end(result.as_ref().err(), tolerate);
        match (result, outcome) {
            (Ok(()), outcome) => outcome.and_then(|_| self.ended(name, run.start.key, None)),
            (Err(_), Ok(outcome)) if outcome.tolerated => {
                self.ended(name, run.start.key, outcome.failure.zip(outcome.error))
            }
            (Err(error), _) => Err(error),
        }
    }

    fn ended(&self, name: &str, key: i64, failure: Option<(FailureKind, String)>) -> Result<Ended> {
        match failure {
            Some((kind, message)) => Ok(Ended::Tolerated(StepFailure {
                step: name.to_owned(),
                kind,
                message,
            })),
            None => self.repository.checkpoint(key).map(Ended::Completed),
        }
    }
}

/// One start of one step.
pub struct StepRun<'e> {
    pub(super) environment: &'e Environment,
    pub(super) start: StepStart,
    pub(super) context: StepContext,
    pub(super) listeners: Listeners,
    pub(super) retry: RetryTemplate,
    pub(super) facts: StepFacts,
    pub(super) outputs: Arc<StepOutputs>,
    /// The database that the step wrote to, if it is not the repository's.
    pub(super) other_database: Option<Database>,
    meters: Meters,
}

impl<'e> StepRun<'e> {
    fn start(
        environment: &'e Environment,
        name: &str,
        resumed: Option<i64>,
        parent: Option<i64>,
        options: &Options,
    ) -> Result<Self> {
        let Environment {
            repository,
            owner,
            stop,
            ..
        } = environment;
        let rate_limit = match options.rate_limit {
            Some(rate) if rate >= 1e-5 => Some(RateLimit::new(Duration::from_secs_f64(1.0 / rate))),
            Some(rate) => fail!("the rate limit is {rate}; it must be at least one call a day"),
            None => None,
        };
        let start = repository.start_step(owner, name, resumed, parent)?;
        let facts = if start.generation > 1 {
            repository.step_facts(start.key)?
        } else {
            StepFacts::default()
        };
        let outputs = Arc::new(StepOutputs::new(repository, owner, start.key));
        let identity = StepIdentity {
            generation: start.generation,
            rate_limit,
            ..environment.identity_of(name, start.key, Arc::clone(&outputs), options)
        };
        let context = StepContext::from(identity);
        let listeners = environment.listeners.and(&options.listeners);
        let labels = [("job", owner.job.clone()), ("step", options.name.clone())];
        let told = listeners.clone();
        let about = context.clone();
        let retries = metrics::counter!("batch_retries_total", &labels);
        let retry =
            options
                .retry
                .clone()
                .stop_on(stop.clone())
                .on_retry(move |error, attempt, delay| {
                    tracing::debug!(attempt, ?delay, "retrying");
                    retries.increment(1);
                    told.tell(|listener| listener.on_retry(&about, error, attempt, delay));
                });
        Ok(Self {
            meters: Meters::new(&context, &options.name),
            environment,
            start,
            context,
            listeners,
            retry,
            facts,
            outputs,
            other_database: None,
        })
    }

    /// The partitions of a step share theirs, so it is claimed for the whole step.
    fn claim_reject_file(&self, options: &Options) -> Result<()> {
        let Some(path) = &options.reject_file else {
            return Ok(());
        };
        let Environment {
            repository, owner, ..
        } = self.environment;
        let outputs = StepOutputs::new(
            repository,
            owner,
            self.start.parent.unwrap_or(self.start.key),
        );
        LocalStore
            .check_target(path)
            .map_err(Error::from)
            .and_then(|()| outputs.claim(&path::resolve(path)))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Does the step's work on the ledger of its database, and flushes on every way out.
    pub(super) fn with_ledger(
        &mut self,
        location: Option<&Path>,
        work: impl FnOnce(&mut Self, &mut Ledger<'_>) -> Result<()>,
    ) -> Result<()> {
        let Environment {
            repository,
            owner,
            databases,
            stop,
            ..
        } = self.environment;
        let database = databases.get(location, OpenMode::Create)?;
        let start = self.start.clone();
        let mut ledger = Ledger::open(repository, owner, &start, &database)?;
        self.other_database = ledger.is_separate().then(|| database.clone());
        let target = self
            .other_database
            .as_ref()
            .map(|database| database.backend().identity().to_owned());
        // A database that has the step's own checkpoint is the right one, whatever it is called
        // now.
        let has_our_checkpoint = ledger.is_separate() && ledger.last().commits > 0;
        if self.facts.target.is_some() && target != self.facts.target && !has_our_checkpoint {
            fail!(
                "it is half done in another database than {database}; name the one it began in, \
                 or begin again with {new_instance}",
                new_instance = Remedy::NewInstance
            );
        }
        self.note(StepFacts {
            target,
            ..self.facts.clone()
        })?;
        if let Some(target) = &self.facts.target {
            repository.clear_pruned(ledger.db(), target)?;
        }
        ledger.db().stop_on(stop.clone());
        let result = Failure::catch(|| work(self, &mut ledger));
        let closed = ledger.close();
        if closed.is_ok() && ledger.last().commits == 0 && !ledger.last().done {
            // Nothing binds the step to this database yet, so a mistaken one can be corrected.
            self.note(StepFacts {
                target: None,
                ..self.facts.clone()
            })?;
        }
        result.and(closed)
    }

    pub(super) fn note(&mut self, facts: StepFacts) -> Result<()> {
        if facts != self.facts {
            self.environment
                .repository
                .describe_step(self.start.key, &facts)?;
            self.facts = facts;
        }
        Ok(())
    }

    /// Waits out a failed transaction, if its error may be retried, and finds out what became of
    /// it.
    pub(super) fn recover(
        &self,
        ledger: &mut Ledger<'_>,
        attempts: &mut Attempts<'_>,
        mut error: Error,
    ) -> Result<Recovered> {
        ledger.db().rollback();
        loop {
            attempts.retry(error)?;
            self.environment.owner.renew();
            match ledger.recover() {
                Ok(recovered) => return Ok(recovered),
                Err(another) => error = another,
            }
        }
    }

    pub(super) fn announce(&self, progress: &Progress) {
        tracing::trace!(read = progress.total.read, "committed");
        self.meters.record(progress);
        let now = progress.total.skipped;
        let before = progress.total.skipped - progress.chunk.skipped;
        if now / SKIPS_PER_TALLY > before / SKIPS_PER_TALLY {
            // Only the speed of showing them depends on it.
            let _ = self.environment.repository.tally_skips(self.start.key);
        }
        self.listeners
            .tell(|listener| listener.after_chunk(&self.context, progress));
    }

    fn end(&self, error: Option<&Error>, tolerate: bool) -> Result<Outcome> {
        let Environment {
            repository, owner, ..
        } = self.environment;
        let mut outcome = Outcome::of(error, owner);
        outcome.tolerated = tolerate && error.is_some_and(|error| !error.is_of_the_run());
        repository.end_step(&self.start, &outcome)?;
        if let (Some(database), None) = (&self.other_database, error)
            && let Err(error) =
                Connection::open(database).and_then(|db| repository.clear_target(&db, &self.start))
        {
            tracing::warn!(%error, "a finished checkpoint stays behind in the step's database");
        }
        if let Some(step) = repository.step_execution(self.start.id)? {
            tracing::info!(status = %step.status, step.read, step.written, step.filtered, step.skipped, "step ended");
            if step.skipped > 1000 && !step.partitioned {
                repository.tally_skips(self.start.key)?;
            }
            self.listeners
                .tell(|listener| listener.after_step(&self.context, &step));
        }
        Ok(outcome)
    }
}
