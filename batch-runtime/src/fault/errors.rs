use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use batch_core::error::Error;

/// A set of errors, matched along the whole source chain. It is what `skip = ..` and `retry = ..`
/// build.
///
/// ```
/// use batch_runtime::prelude::*;
/// use std::io;
///
/// let errors = Errors::of::<ParseError>()
///     .or(Errors::of::<io::Error>())
///     .except(Errors::matching(|error: &io::Error| error.kind() == io::ErrorKind::NotFound));
/// assert!(errors.contains(&io::Error::other("busy").into()));
/// assert!(!errors.contains(&io::Error::from(io::ErrorKind::NotFound).into()));
/// ```
#[derive(Clone)]
pub struct Errors(Arc<dyn Fn(&Error) -> bool + Send + Sync>);

impl Errors {
    /// Every error.
    pub fn any() -> Self {
        Self(Arc::new(|_| true))
    }

    /// No error.
    pub fn none() -> Self {
        Self(Arc::new(|_| false))
    }

    /// Every error of one type.
    pub fn of<E: StdError + 'static>() -> Self {
        Self(Arc::new(Error::is::<E>))
    }

    /// The errors of one type that pass a test.
    pub fn matching<E: StdError + 'static>(
        test: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |error| error.find_all().any(&test)))
    }

    /// The errors in either set.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self(Arc::new(move |error| {
            self.contains(error) || other.contains(error)
        }))
    }

    /// These errors without those.
    #[must_use]
    pub fn except(self, other: Self) -> Self {
        Self(Arc::new(move |error| {
            self.contains(error) && !other.contains(error)
        }))
    }

    /// Whether the error or one of its causes is in the set.
    pub fn contains(&self, error: &Error) -> bool {
        (self.0)(error)
    }
}

impl fmt::Debug for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Errors")
    }
}
