use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::output::OutputRegistry;
use crate::stop::StopSignal;

/// What stays the same through one run of a step.
#[derive(Debug, Default)]
pub struct StepIdentity {
    /// The job's name.
    pub job: String,
    /// The step's name, with its key.
    pub step: String,
    /// The job instance.
    pub instance: i64,
    /// This run of the instance.
    pub execution: i64,
    /// Random, and the same in every run of this step of this instance.
    pub key: i64,
    /// Which start of the step this is, from 1.
    pub generation: u32,
    /// The job's stop signal.
    pub stop: StopSignal,
    /// Whether this is a dry run.
    pub dry_run: bool,
    /// Whether no value of a record may be stored or shown.
    pub sensitive: bool,
    /// Where its outputs are recorded.
    pub outputs: Option<Arc<dyn OutputRegistry>>,
    /// The file for its skipped records.
    pub reject_file: Option<PathBuf>,
    /// What spaces the calls of its function.
    pub rate_limit: Option<RateLimit>,
}

impl StepIdentity {
    /// That of a context's step.
    #[inline]
    pub fn of(context: &StepContext) -> &Self {
        &context.identity
    }

    /// Takes the next turn under the rate limit, and returns the wait for it.
    #[inline]
    pub fn next_turn(&self) -> Option<Duration> {
        self.rate_limit
            .as_ref()
            .map(|limit| self.stop.real_time(limit.take_turn()))
    }
}

impl From<StepIdentity> for StepContext {
    fn from(identity: StepIdentity) -> Self {
        Self {
            identity: Arc::new(identity),
            record: 0,
            retries: 0,
        }
    }
}

/// Spaces calls evenly.
#[derive(Debug)]
pub struct RateLimit {
    interval: Duration,
    next: Mutex<Instant>,
}

impl RateLimit {
    /// With this time between calls.
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            next: Mutex::new(Instant::now()),
        }
    }

    #[cold]
    fn take_turn(&self) -> Duration {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        // A turn that is slightly late is made up for, or sleeping too long would lower the rate.
        let turn = (*next).max(now.checked_sub(Duration::from_millis(2)).unwrap_or(now));
        *next = turn + self.interval;
        turn.saturating_duration_since(now)
    }
}

/// What a step function may ask about its run. Take a `&StepContext` parameter to get it.
#[derive(Debug, Clone, Default)]
pub struct StepContext {
    pub(crate) identity: Arc<StepIdentity>,
    record: u64,
    retries: u32,
}

impl StepContext {
    /// The job's name.
    pub fn job_name(&self) -> &str {
        &self.identity.job
    }

    /// The step's name, with its key.
    pub fn step_name(&self) -> &str {
        &self.identity.step
    }

    /// The job instance, which a restart keeps.
    pub fn instance_id(&self) -> i64 {
        self.identity.instance
    }

    /// This run of the instance.
    pub fn execution_id(&self) -> i64 {
        self.identity.execution
    }

    /// The number of the current record in the input, or of a tasklet's round, from 1.
    pub fn record_number(&self) -> u64 {
        self.record
    }

    /// Which attempt at the current item this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.retries + 1
    }

    /// A key for the current item that no other has and that a restart repeats: an idempotency key.
    pub fn item_key(&self) -> String {
        self.key_of(self.record)
    }

    /// Whether this is a dry run, in which a step should leave the outside world alone.
    pub fn is_dry_run(&self) -> bool {
        self.identity.dry_run
    }

    /// Whether the step is `sensitive`, so that no value of a record may be stored or shown.
    pub fn is_sensitive(&self) -> bool {
        self.identity.sensitive
    }

    /// Whether the job has been asked to stop. A long tasklet should look now and then.
    pub fn is_stopping(&self) -> bool {
        self.identity.stop.is_raised()
    }

    /// The job's stop signal. Raising it stops the job after the current chunk.
    pub fn stop_signal(&self) -> &StopSignal {
        &self.identity.stop
    }

    pub(crate) fn key_of(&self, record: u64) -> String {
        format!("{:016x}-{record}", self.identity.key)
    }

    /// Moves it to a record, as the step does before each item.
    #[inline]
    pub fn set_record_number(&mut self, record: u64) {
        self.record = record;
    }

    /// Moves it to an attempt, from 1.
    #[inline]
    pub fn set_attempt(&mut self, attempt: u32) {
        self.retries = attempt.saturating_sub(1);
    }
}
