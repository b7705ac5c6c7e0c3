use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use batch_core::error::{Error, Failure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Owner;

/// Job parameters by name, as text. Only a list has other than one value. Secrets are never here.
pub type Parameters = BTreeMap<String, Vec<String>>;

/// How far a run has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Status {
    /// Running now.
    Started,
    /// Running, and asked to stop.
    Stopping,
    /// It did all its work.
    Completed,
    /// It ended with an error, and can be resumed.
    Failed,
    /// It ended on request, and can be resumed.
    Stopped,
    /// Its process died without a word. It can be resumed, and then becomes `Failed`.
    Dead,
    /// An operator has given it up.
    Abandoned,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 7] = [
        Self::Started,
        Self::Stopping,
        Self::Completed,
        Self::Failed,
        Self::Stopped,
        Self::Dead,
        Self::Abandoned,
    ];

    /// Whether a live process is at work on it.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Started | Self::Stopping)
    }

    /// Whether launching it again would go on where it ended.
    pub fn is_resumable(self) -> bool {
        matches!(self, Self::Failed | Self::Stopped | Self::Dead)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The kind of a [`Failure`], in the form that is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// A record failed with an error that the step may not skip.
    NotSkippable,
    /// Too many records were skipped.
    SkipLimitExceeded,
    /// Every allowed attempt failed.
    RetriesExhausted,
    /// User code panicked.
    Panicked,
    /// The step's check refused its report.
    CheckFailed,
    /// The step may not be started again.
    StartLimitExceeded,
    /// Any other error.
    Other,
}

impl FailureKind {
    pub(crate) fn of(error: &Error) -> Self {
        match error.failure() {
            Some(Failure::NotSkippable { .. }) => Self::NotSkippable,
            Some(Failure::SkipLimitExceeded { .. }) => Self::SkipLimitExceeded,
            Some(Failure::RetriesExhausted { .. }) => Self::RetriesExhausted,
            Some(Failure::Panicked(_)) => Self::Panicked,
            Some(Failure::CheckFailed(_)) => Self::CheckFailed,
            Some(Failure::StartLimitExceeded(_)) => Self::StartLimitExceeded,
            _ => Self::Other,
        }
    }
}

/// A job with its identifying parameters: one piece of work, however many runs it takes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobInstance {
    /// Its number.
    pub id: i64,
    /// The job's name.
    pub job: String,
    /// The identifying parameters.
    pub parameters: Parameters,
    /// The status of its latest execution.
    pub status: Status,
    /// When it was first launched.
    pub created_at: Timestamp,
}

/// One run of a job instance.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobExecution {
    /// Its number.
    #[serde(rename = "execution")]
    pub id: i64,
    /// The number of its instance.
    pub instance: i64,
    /// The job's name.
    pub job: String,
    /// How far it has got.
    pub status: Status,
    /// All its parameters but the secret ones.
    pub parameters: Parameters,
    /// The operating system's number for the process that ran it.
    pub process_id: i64,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// What kind of failure ended it.
    pub failure: Option<FailureKind>,
    /// The error, with its causes.
    pub error: Option<String>,
    /// Its steps in the order in which they began.
    #[serde(default)]
    pub steps: Vec<StepExecution>,
    /// Settings that no step used. Only in the value that a launcher returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_settings: Vec<String>,
    /// The tasklets that a dry run left out. Only in the value that a launcher returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    /// The error itself. Only in the value that a launcher returns.
    #[serde(skip)]
    pub cause: Option<Arc<Error>>,
}

impl JobExecution {
    /// What this process knows of its own execution, without asking the repository.
    pub(crate) fn started(owner: &Owner, parameters: Parameters) -> Self {
        Self {
            id: owner.execution,
            instance: owner.instance,
            job: owner.job.clone(),
            status: Status::Started,
            parameters,
            process_id: std::process::id().into(),
            started_at: Timestamp::now(),
            ended_at: None,
            failure: None,
            error: None,
            steps: Vec::new(),
            unused_settings: Vec::new(),
            not_run: Vec::new(),
            cause: None,
        }
    }

    /// The execution if it completed, and otherwise the error that ended it.
    pub fn into_result(self) -> Result<Self, Error> {
        match (self.status, &self.cause) {
            (Status::Completed, _) => Ok(self),
            (_, Some(cause)) => Err(Error::shared(Arc::clone(cause))),
            (status, None) => Err(Error::msg(
                self.error
                    .unwrap_or_else(|| format!("the execution is {status}")),
            )),
        }
    }

    /// The step of this name.
    pub fn step(&self, name: &str) -> Option<&StepExecution> {
        self.steps.iter().rfind(|step| step.name == name)
    }

    /// How long it ran, or has run. Unknown for one that died.
    pub fn duration(&self) -> Option<Duration> {
        elapsed(self.status, self.started_at, self.ended_at)
    }
}

/// One step in one execution. Its counts cover every run of the instance up to this one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepExecution {
    #[serde(default, skip_serializing)]
    pub(super) id: i64,
    /// The step's name, with its key.
    pub name: String,
    /// How far it has got.
    pub status: Status,
    /// Records taken from the input.
    pub read: u64,
    /// Records whose outputs were written.
    pub written: u64,
    /// Records for which the step function gave nothing.
    pub filtered: u64,
    /// Records that failed and were set aside.
    pub skipped: u64,
    /// Rows of the input that were not records, by reason. They are not among those read.
    #[serde(default)]
    pub ignored: BTreeMap<String, u64>,
    /// Fields of the item that no record had, which may be misspelt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent_fields: Vec<String>,
    /// Committed chunks, or rounds of a tasklet.
    pub commits: u64,
    /// The records that earlier runs had read when this one began.
    pub resumed_after: u64,
    /// How much of the input has been read, from 0 to 1, if the reader knows.
    pub progress: Option<f64>,
    /// Whether it reads and writes records, rather than being a tasklet.
    pub chunked: bool,
    /// Whether its work is done by partitions.
    pub partitioned: bool,
    /// Whether it is one partition of a step, which counts its records too.
    pub partition: bool,
    /// Whether it ended in an earlier execution, and this one only took its result.
    pub replayed: bool,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// Where this execution's time went.
    #[serde(flatten)]
    pub timings: Timings,
    /// What kind of failure ended it.
    pub failure: Option<FailureKind>,
    /// The error, with its causes.
    pub error: Option<String>,
}

impl StepExecution {
    /// How long it ran, or has run. Unknown for one that died.
    pub fn duration(&self) -> Option<Duration> {
        elapsed(self.status, self.started_at, self.ended_at)
    }

    /// The records per second of this execution.
    pub fn rate(&self) -> Option<f64> {
        let seconds = self.duration()?.as_secs_f64().max(0.001);
        (self.chunked && !self.replayed)
            .then(|| self.read.saturating_sub(self.resumed_after) as f64 / seconds)
    }
}

fn elapsed(status: Status, start: Timestamp, end: Option<Timestamp>) -> Option<Duration> {
    let end = end.or(status.is_running().then(Timestamp::now))?;
    Some(end.duration_since(start).try_into().unwrap_or_default())
}

/// The time that a step spent in each phase. Reading counts only while the step waits for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timings {
    /// Microseconds spent waiting for the reader.
    pub read_micros: u64,
    /// Microseconds in the step function.
    pub process_micros: u64,
    /// Microseconds in the writer and the commit. Decoding done while a server commits is a part of
    /// it.
    pub write_micros: u64,
}
