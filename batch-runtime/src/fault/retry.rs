use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use batch_core::error::{Error, Failure, Result, Transient};

use super::{Backoff, Errors, StopSignal};

/// Decides which errors deserve another attempt.
pub trait RetryPolicy: Send + Sync {
    /// Whether to try again after `attempt` (from 1) failed with this error. The limit applies
    /// besides.
    fn should_retry(&self, error: &Error, attempt: u32) -> bool;

    /// A wait that the error itself asks for, in place of the backoff.
    fn requested_delay(&self, error: &Error) -> Option<Duration> {
        error.find_all().find_map(Transient::delay)
    }
}

impl RetryPolicy for Errors {
    fn should_retry(&self, error: &Error, _: u32) -> bool {
        self.contains(error)
    }
}

impl<F: Fn(&Error, u32) -> bool + Send + Sync> RetryPolicy for F {
    fn should_retry(&self, error: &Error, attempt: u32) -> bool {
        self(error, attempt)
    }
}

type Observer = dyn Fn(&Error, u32, Duration) + Send + Sync;

/// Runs an operation until it succeeds or runs out of attempts. The chunk loop retries with it too.
///
/// ```
/// use batch_runtime::prelude::*;
///
/// let template = RetryTemplate::new(Errors::of::<Transient>()).limit(5).backoff(Backoff::none());
/// let answer = template.execute(|attempt| match attempt {
///     1 | 2 => Err(Transient::new("busy")),
///     _ => Ok(42),
/// })?;
/// assert_eq!(answer, 42);
///
/// let cached = template.execute_or(|_| Err(Transient::new("busy")), |_error| Ok(41))?;
/// assert_eq!(cached, 41);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryTemplate {
    policy: Arc<dyn RetryPolicy>,
    limit: u32,
    backoff: Backoff,
    stop: StopSignal,
    observer: Option<Arc<Observer>>,
}

impl RetryTemplate {
    /// The longest wait that an error may ask for.
    pub const LONGEST_REQUESTED_DELAY: Duration = Duration::from_secs(3600);

    /// Retries what the policy accepts, with three attempts in all and the default backoff.
    pub fn new(policy: impl RetryPolicy + 'static) -> Self {
        Self {
            policy: Arc::new(policy),
            limit: 3,
            backoff: Backoff::default(),
            stop: StopSignal::new(),
            observer: None,
        }
    }

    /// Attempts in all, the first included. Default 3.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }

    /// The wait between attempts.
    pub fn backoff(self, backoff: Backoff) -> Self {
        Self { backoff, ..self }
    }

    /// Ends a wait, with [`Failure::Stopped`], when this signal is raised.
    pub fn stop_on(self, stop: StopSignal) -> Self {
        Self { stop, ..self }
    }

    /// Called before each wait with the error, the number of the failed attempt, and the wait.
    pub fn on_retry(
        self,
        observer: impl Fn(&Error, u32, Duration) + Send + Sync + 'static,
    ) -> Self {
        Self {
            observer: Some(Arc::new(observer)),
            ..self
        }
    }

    pub(crate) fn policy(self, policy: impl RetryPolicy + 'static) -> Self {
        Self {
            policy: Arc::new(policy),
            ..self
        }
    }

    /// Runs the operation, which is given the attempt's number, from 1.
    ///
    /// An error that the policy refuses is returned as it is; the last of too many is wrapped in
    /// [`Failure::RetriesExhausted`].
    pub fn execute<T, E: Into<Error>>(
        &self,
        mut operation: impl FnMut(u32) -> Result<T, E>,
    ) -> Result<T> {
        let mut attempts = self.attempts();
        loop {
            match operation(attempts.current()) {
                Ok(value) => return Ok(value),
                Err(error) => attempts.retry(error.into())?,
            }
        }
    }

    /// As [`execute`](Self::execute), and calls `recover` when the attempts run out.
    pub fn execute_or<T, E: Into<Error>>(
        &self,
        operation: impl FnMut(u32) -> Result<T, E>,
        recover: impl FnOnce(Error) -> Result<T>,
    ) -> Result<T> {
        self.execute(operation)
            .or_else(|error| match error.failure() {
                Some(Failure::RetriesExhausted { .. }) => recover(error),
                _ => Err(error),
            })
    }

    pub(crate) fn attempts(&self) -> Attempts<'_> {
        Attempts {
            template: self,
            failed: 0,
        }
    }

    /// Whether the error is of a kind that is retried. One whose retries are exhausted is not.
    pub(crate) fn covers(&self, error: &Error, attempt: u32) -> bool {
        !error.retries_exhausted() && self.policy.should_retry(error, attempt)
    }
}

impl fmt::Debug for RetryTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryTemplate")
            .field("limit", &self.limit)
            .field("backoff", &self.backoff)
            .finish_non_exhaustive()
    }
}

/// The count of one operation's attempts, for callers that drive the loop themselves.
pub(crate) struct Attempts<'t> {
    template: &'t RetryTemplate,
    failed: u32,
}

impl Attempts<'_> {
    pub fn current(&self) -> u32 {
        self.failed.saturating_add(1)
    }

    pub fn reset(&mut self) {
        self.failed = 0;
    }

    /// Waits for the next attempt, or gives the error back if there is none.
    pub fn retry(&mut self, error: Error) -> Result<()> {
        let delay = self.next_delay(error)?;
        self.template.stop.sleep(delay)
    }

    pub fn next_delay(&mut self, error: Error) -> Result<Duration> {
        let template = self.template;
        if !template.covers(&error, self.current()) {
            return Err(error);
        }
        self.failed = self.current();
        if self.failed >= template.limit {
            return Err(Failure::retries_exhausted(template.limit.max(1), error).into());
        }
        let requested = template
            .policy
            .requested_delay(&error)
            .map(|delay| delay.min(RetryTemplate::LONGEST_REQUESTED_DELAY));
        let delay = requested.unwrap_or_else(|| template.backoff.delay(self.failed));
        if let Some(observer) = &template.observer {
            observer(&error, self.failed, delay);
        }
        Ok(delay)
    }
}
