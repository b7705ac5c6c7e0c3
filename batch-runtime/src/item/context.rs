use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::OutputRegistry;
use crate::fault::StopSignal;

/// What stays the same through one run of a step.
#[derive(Debug, Default)]
pub(crate) struct StepIdentity {
    pub job: String,
    pub step: String,
    pub instance: i64,
    pub execution: i64,
    /// Random, and the same in every run of this step of this instance.
    pub key: i64,
    /// Which start of the step this is, from 1.
    pub generation: u32,
    pub stop: StopSignal,
    pub dry_run: bool,
    pub sensitive: bool,
    pub outputs: Option<Arc<dyn OutputRegistry>>,
    pub reject_file: Option<PathBuf>,
    /// The time between calls, and when the next may start.
    pub commit_state: Option<(Duration, Mutex<Instant>)>,
}

/// What a step function may ask about its run. Take a `&StepContext` parameter to get it.
#[derive(Debug, Clone, Default)]
pub struct StepContext {
    pub(crate) identity: Arc<StepIdentity>,
    pub(crate) record: u64,
    pub(crate) retries: u32,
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

    /// Takes the next turn under the rate limit, and returns the wait for it.
    #[inline]
    pub(crate) fn next_turn(&self) -> Option<Duration> {
        self.identity
            .commit_state
            .as_ref()
            .map(|(interval, next)| self.take_turn(*interval, next))
    }

    #[cold]
    fn take_turn(&self, interval: Duration, next: &Mutex<Instant>) -> Duration {
        let mut next = next.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        // A turn that is slightly late is made up for, or sleeping too long would lower the rate.
        let turn = (*next).max(now.checked_sub(Duration::from_millis(2)).unwrap_or(now));
        *next = turn + interval;
        self.identity
            .stop
            .real_time(turn.saturating_duration_since(now))
    }
}
