//! The one error type of the framework, and the errors that a step can name.

mod failure;
mod outline;
mod record;
mod remedy;

use std::any::{Any, type_name};
use std::error::Error as StdError;
use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, io, iter};

pub use failure::{Failure, Phase};
pub use record::{ConstraintViolation, ParseError, Transient};
pub use remedy::Remedy;

/// Any standard error, boxed.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// A result whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, with its causes.
///
/// `?` makes one from a standard error, an `anyhow::Error`, a boxed error or a string. It prints
/// as its whole chain of causes.
///
/// ```
/// use batch_runtime::prelude::*;
///
/// let error = "x".parse::<i32>().context("reading the year").unwrap_err();
/// assert_eq!(error.to_string(), "reading the year: invalid digit found in string");
/// assert!(error.is::<std::num::ParseIntError>());
/// ```
pub struct Error {
    inner: BoxError,
    /// The type that this was made from, so that a message can spell the `skip` to write.
    type_name: &'static str,
}

impl Error {
    /// An error that is only a message.
    pub fn msg(message: impl fmt::Display) -> Self {
        message.to_string().into()
    }

    /// Says what was being done when this happened.
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        let inner = Box::new(WithContext(context.to_string(), self.inner));
        Self { inner, ..self }
    }

    /// Marks a fault of the whole input or target, which no `skip` may hide.
    #[must_use]
    pub fn fatal(self) -> Self {
        Self {
            inner: Box::new(Fatal(self.inner)),
            ..self
        }
    }

    /// The outermost error of type `T` among the causes, also inside an `io::Error` or a `Box`.
    pub fn find<T: StdError + 'static>(&self) -> Option<&T> {
        self.find_all().next()
    }

    /// Whether an error of type `T` is among the causes.
    pub fn is<T: StdError + 'static>(&self) -> bool {
        self.find::<T>().is_some()
    }

    /// How the framework classed this error, if it ended a step.
    pub fn failure(&self) -> Option<&Failure> {
        self.find()
    }

    /// This error as a standard one.
    pub fn into_std(self) -> BoxError {
        self.inner
    }

    /// As [`find`](Self::find), for all of them from the outermost in.
    pub fn find_all<T: StdError + 'static>(&self) -> impl Iterator<Item = &T> {
        self.chain().filter_map(|error| {
            error
                .downcast_ref::<T>()
                .or_else(|| error.downcast_ref::<Box<T>>().map(|boxed| &**boxed))
        })
    }

    pub(crate) fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        iter::successors(Some(&*self.inner as &(dyn StdError + 'static)), |&error| {
            // `source` of an `io::Error` passes over the error that it holds.
            match error
                .downcast_ref::<io::Error>()
                .and_then(io::Error::get_ref)
            {
                Some(held) => Some(held as _),
                None => error.source(),
            }
        })
    }

    /// Whether one item can be at fault, rather than the input, the target or the run.
    pub fn is_of_one_item(&self) -> bool {
        let ends_the_step =
            |failure: &Failure| !matches!(failure, Failure::RetriesExhausted { .. });
        !self.is::<Fatal>() && !self.is_outage() && !self.find_all().any(ends_the_step)
    }

    /// Whether a whole service is away, so that no item is at fault.
    pub fn is_outage(&self) -> bool {
        self.find_all().any(Transient::is_outage)
    }

    /// Marks an error whose retries have been had.
    pub fn with_retries_exhausted(self) -> Self {
        Self {
            inner: Box::new(RetriesSpent(self.inner)),
            ..self
        }
    }

    /// Whether it must not be retried again.
    pub fn retries_exhausted(&self) -> bool {
        self.is::<RetriesSpent>() || self.failure().is_some()
    }

    /// The error that this was made from, without the framework's wrappers.
    pub fn original(&self) -> Option<&(dyn StdError + 'static)> {
        self.chain()
            .find(|error| !(error.is::<WithContext>() || error.is::<RetriesSpent>()))
    }

    /// Whether it is the answer to a stop request.
    pub fn is_stop(&self) -> bool {
        self.find_all()
            .any(|failure| matches!(failure, Failure::Stopped))
    }

    /// Whether this is the run's trouble, and says nothing about the step that met it.
    pub fn is_of_the_run(&self) -> bool {
        self.find_all()
            .any(|failure| matches!(failure, Failure::Stopped | Failure::OwnershipLost))
            || self.find_all().any(Transient::is_of_database)
    }

    /// An error that stands for one which others hold too.
    pub fn shared(error: Arc<Self>) -> Self {
        Carried(error).into()
    }

    /// Whether it was made by [`shared`](Self::shared), or passed through `anyhow`.
    pub fn is_shared(&self) -> bool {
        self.is::<Carried>()
    }

    /// The name of the type that it was made from.
    pub fn type_name(&self) -> &'static str {
        self.type_name
    }
}

impl<E: Into<BoxError> + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Self {
            inner: boxed(error),
            type_name: type_name::<E>(),
        }
    }
}

/// Boxes an error so that it can still be found by type, which anyhow's own `Into` does not allow.
fn boxed<E: Into<BoxError> + 'static>(error: E) -> BoxError {
    let mut slot = Some(error);
    let anyhow = (&mut slot as &mut dyn Any).downcast_mut::<Option<anyhow::Error>>();
    match anyhow.and_then(Option::take) {
        Some(error) => error.reallocate_into_boxed_dyn_error_without_backtrace(),
        None => slot.expect("only an anyhow error is taken").into(),
    }
}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        Self::new(Carried(Arc::new(error)))
    }
}

impl Deref for Error {
    type Target = dyn StdError + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.inner
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for cause in self.chain().map(ToString::to_string) {
            // Many errors print their source as well as return it.
            if !text.contains(&cause) {
                text += if text.is_empty() { "" } else { ": " };
                text += &cause;
            }
        }
        f.write_str(&text)?;
        match self.find_all().find_map(Failure::advice) {
            Some(advice) => write!(f, "\n{advice}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Adds `.context(..)` to results and options.
pub trait Context<T> {
    /// Says what was being done, should this be an error.
    fn context(self, context: impl fmt::Display) -> Result<T>;

    /// As [`context`](Self::context), with a message that is made only for an error.
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.with_context(|| context)
    }

    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.with_context(|| context)
    }

    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::msg(context()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WithContext(String, #[source] BoxError);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fatal(#[source] BoxError);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct RetriesSpent(#[source] BoxError);

/// An [`Error`] as a standard error, with every cause still in the source chain.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.inner)]
struct Carried(#[source] Arc<Error>);

/// Returns an error that no `skip` may hide. A sensitive step shows it too, so it must not quote a
/// record.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::error::Error::without_values(format!($($message)*)).fatal())
    };
}

/// As [`fail`], for a message that may quote a record. A sensitive step shows only the topic.
#[macro_export]
macro_rules! fail_quoting {
    ($topic:expr, $($message:tt)*) => {
        return Err($crate::error::Error::msg(format_args!($($message)*)).fatal().located(format!("about {}", $topic)))
    };
}
pub use fail;
pub use fail_quoting;
