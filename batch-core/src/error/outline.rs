//! What a sensitive step may say of an error: its kind and its column, and never its own text.

use std::io;

use super::{BoxError, ConstraintViolation, Error, Failure, ParseError, Transient};

/// A message of ours that quotes no record.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WithoutValues(String);

/// Says where in a record an error lies, and adds nothing to its message.
#[derive(Debug, thiserror::Error)]
#[error("{source}")]
struct Located {
    place: String,
    source: BoxError,
}

impl Error {
    /// A message that quotes no record, so that a sensitive step may show it.
    pub fn without_values(message: String) -> Self {
        Self {
            inner: Box::new(WithoutValues(message)),
            type_name: std::any::type_name::<String>(),
        }
    }

    /// Notes the column at fault.
    pub fn in_column(self, column: &str) -> Self {
        self.located(format!("in column `{column}`"))
    }

    /// Notes what is at fault, in words that quote no record.
    pub fn located(self, place: String) -> Self {
        Self {
            inner: Box::new(Located {
                place,
                source: self.inner,
            }),
            ..self
        }
    }

    /// A description that holds no value of any record.
    pub fn outline(&self) -> String {
        if let Some(WithoutValues(message)) = self.find() {
            return message.clone();
        }
        let is_erased = ["alloc::", "anyhow::", "&", "batch_core::"]
            .iter()
            .any(|path| self.type_name.starts_with(path));
        let kind = match self.find::<io::Error>() {
            _ if self.is::<ParseError>() => "a ParseError".to_owned(),
            _ if self.is::<ConstraintViolation>() => "a ConstraintViolation".to_owned(),
            _ if self.is::<Transient>() => "a Transient error".to_owned(),
            _ if self
                .find_all()
                .any(|failure| matches!(failure, Failure::Panicked(_))) =>
            {
                "a panic".to_owned()
            }
            Some(error) => format!("an I/O error ({})", error.kind()),
            None if is_erased => "an error".to_owned(),
            None => format!("an error of type `{}`", self.type_name),
        };
        let place = self
            .find::<Located>()
            .map(|located| format!(" {}", located.place))
            .unwrap_or_default();
        format!("{kind}{place}; the step is sensitive, so its text is withheld")
    }
}
