use std::time::Duration;

use super::{BoxError, boxed};

/// One record cannot be read or understood.
///
/// Readers return it for a malformed record, and a step function may return it too. A fault of
/// the whole input, such as a missing column or a wrong encoding, is never a `ParseError`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(#[source] BoxError);

impl ParseError {
    /// Wraps a message or another error.
    pub fn new(cause: impl Into<BoxError> + 'static) -> Self {
        Self(boxed(cause))
    }
}

/// The target refuses one row: a key, check or foreign key, or a value that does not fit.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConstraintViolation(#[source] BoxError);

impl ConstraintViolation {
    /// Wraps a message or another error.
    pub fn new(cause: impl Into<BoxError> + 'static) -> Self {
        Self(boxed(cause))
    }
}

/// A temporary failure: a lock timeout, a deadlock, a lost connection, a busy service.
#[derive(Debug, thiserror::Error)]
#[error("{source}")]
pub struct Transient {
    source: BoxError,
    scope: Scope,
    delay: Option<Duration>,
}

#[derive(Debug, PartialEq)]
enum Scope {
    Item,
    Service,
    Database,
}

impl Transient {
    /// A passing failure of one item, such as a locked row.
    pub fn new(cause: impl Into<BoxError> + 'static) -> Self {
        Self {
            source: boxed(cause),
            scope: Scope::Item,
            delay: None,
        }
    }

    /// A passing failure that belongs to no item. It can be retried, and is never skipped.
    pub fn outage(cause: impl Into<BoxError> + 'static) -> Self {
        Self {
            scope: Scope::Service,
            ..Self::new(cause)
        }
    }

    /// An outage of one of the job's own databases.
    pub fn of_database(cause: impl Into<BoxError> + 'static) -> Self {
        Self {
            scope: Scope::Database,
            ..Self::new(cause)
        }
    }

    pub(crate) fn is_of_database(&self) -> bool {
        self.scope == Scope::Database
    }

    /// Asks for this wait before the next attempt, in place of the backoff (HTTP's `Retry-After`).
    #[must_use]
    pub fn retry_after(self, delay: Duration) -> Self {
        Self {
            delay: Some(delay),
            ..self
        }
    }

    /// Whether the whole service is away.
    pub fn is_outage(&self) -> bool {
        self.scope != Scope::Item
    }

    /// The wait that [`retry_after`](Self::retry_after) has asked for.
    pub fn delay(&self) -> Option<Duration> {
        self.delay
    }
}
