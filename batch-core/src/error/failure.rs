use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::error::Remedy;

/// Where in the chunk loop something happened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// In the reader.
    Read,
    /// In the step function.
    Process,
    /// In the writer.
    Write,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a step ended early. Get it from [`Error::failure`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// An error that the step may not skip.
    #[error("cannot {phase} {place}")]
    #[non_exhaustive]
    NotSkippable {
        /// Where it arose.
        phase: Phase,
        /// The record or records, as a person would find them.
        place: String,
        /// The attribute that would have survived it, if any would.
        advice: Option<String>,
        /// The error itself.
        source: Error,
    },
    /// One skip more than the limit allows.
    #[error("{place} goes over the skip limit of {limit}")]
    #[non_exhaustive]
    SkipLimitExceeded {
        /// The limit, as it was written.
        limit: String,
        /// The record that went over it.
        place: String,
        /// The ways forward.
        advice: String,
        /// That record's error.
        source: Error,
    },
    /// Every allowed attempt failed.
    #[error("gave up after {attempts} attempts")]
    #[non_exhaustive]
    RetriesExhausted {
        /// How many were made.
        attempts: u32,
        /// The last one's error.
        source: Error,
    },
    /// User code panicked. A panic is never skipped or retried.
    #[error("panicked: {0}")]
    Panicked(String),
    /// The step's check refused its report.
    #[error("the step's check failed")]
    CheckFailed(#[source] Error),
    /// The step has been started as often as its `start_limit` allows.
    #[error(
        "it has been started {0} times, which is its start_limit; raise that, or begin again with \
         {new_instance}", new_instance = Remedy::NewInstance)]
    StartLimitExceeded(u32),
    /// A stop was requested.
    #[error("stopped on request")]
    Stopped,
    /// Another run has taken the instance over.
    #[error("another run has taken over this instance, so this one commits nothing more")]
    OwnershipLost,
}

impl Failure {
    /// A [`NotSkippable`](Self::NotSkippable).
    pub fn not_skippable(
        phase: Phase,
        place: String,
        advice: Option<String>,
        source: Error,
    ) -> Self {
        Self::NotSkippable {
            phase,
            place,
            advice,
            source,
        }
    }

    /// A [`SkipLimitExceeded`](Self::SkipLimitExceeded).
    pub fn skip_limit_exceeded(
        limit: String,
        place: String,
        advice: String,
        source: Error,
    ) -> Self {
        Self::SkipLimitExceeded {
            limit,
            place,
            advice,
            source,
        }
    }

    /// A [`RetriesExhausted`](Self::RetriesExhausted).
    pub fn retries_exhausted(attempts: u32, source: Error) -> Self {
        Self::RetriesExhausted { attempts, source }
    }

    pub(super) fn advice(&self) -> Option<&str> {
        match self {
            Self::NotSkippable { advice, .. } => advice.as_deref(),
            Self::SkipLimitExceeded { advice, .. } => Some(advice),
            _ => None,
        }
    }

    /// Runs user code, turning a panic into [`Failure::Panicked`].
    pub fn catch<T>(code: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(code))
            .unwrap_or_else(|panic| Err(Self::from_panic(&*panic).into()))
    }

    /// The failure of a thread that has panicked with this payload.
    pub fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Self::Panicked(text.unwrap_or("no message").to_owned())
    }
}
