//! Why a record could not be decoded, and in which column.

use std::fmt::Display;

use serde::de;

use crate::error::{Error, ParseError, Result};
use crate::record::Value;

#[derive(Debug, thiserror::Error)]
pub(in crate::record) enum DecodeError {
    /// A fault of this record.
    #[error("{0}")]
    Invalid(String),
    /// The value has two readings, and the same doubt hangs over the whole input.
    #[error("{0}")]
    Ambiguous(String),
    /// One of those two, with the outermost column that it is in.
    #[error("{1}")]
    InColumn(String, Box<DecodeError>),
    #[error("there is no column `{0}`")]
    Missing(&'static str),
    #[error("two columns fill the field `{0}`")]
    Twice(&'static str),
    #[error("lists and objects nest more than {0} deep; raise .max_nesting(..) if that is right")]
    TooDeep(u16),
}

impl de::Error for DecodeError {
    fn custom<T: Display>(message: T) -> Self {
        Self::Invalid(message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Twice(field)
    }
}

impl DecodeError {
    /// `of_record` makes the error of one that is not in a column.
    pub fn into_error(self, of_record: impl FnOnce(Self) -> Error) -> Error {
        match self {
            Self::InColumn(column, error) => error.into_error(of_record).in_column(&column),
            Self::Invalid(message) => ParseError::new(message).into(),
            Self::Ambiguous(_) => Error::from(self)
                .fatal()
                .located("about a value with two readings".to_owned()),
            other => of_record(other),
        }
    }

    /// The error of a record that has its own keys, so that a missing one is that record's fault.
    pub fn of_own_keys(self) -> Error {
        self.into_error(|error| match error {
            Self::Missing(field) => {
                Error::from(ParseError::new(format!("the record has no `{field}`")))
                    .in_column(field)
            }
            other => ParseError::new(other.to_string()).into(),
        })
    }
}

pub(super) type Decoded<T> = Result<T, DecodeError>;

#[cold]
pub(super) fn locate(error: DecodeError, column: &str, value: Value<'_>) -> DecodeError {
    const SHOWN: usize = 80;
    let error = if let DecodeError::InColumn(_, inner) = error {
        *inner
    } else {
        error
    };
    let text = value.to_string();
    let shown = match (value, text.char_indices().nth(SHOWN)) {
        (Value::Null, _) => "NULL".to_owned(),
        (_, Some((cut, _))) => format!("{:?}...", &text[..cut]),
        (_, None) => format!("{text:?}"),
    };
    let is_nested = match value {
        Value::Json(json) => json.starts_with(['{', '[']),
        other => matches!(other, Value::List(_) | Value::Map(_)),
    };
    let message = match column {
        _ if matches!(error, DecodeError::TooDeep(_)) => return error,
        // The message names the value that is further in.
        _ if is_nested && error.to_string().contains(" holds ") => match column {
            "" => return error,
            _ => format!("in `{column}`, {error}"),
        },
        "" => format!("an element holds {shown}: {error}"),
        _ => format!("column `{column}` holds {shown}: {error}"),
    };
    let error = match error {
        DecodeError::Ambiguous(_) => DecodeError::Ambiguous(message),
        _ => DecodeError::Invalid(message),
    };
    if column.is_empty() {
        error
    } else {
        DecodeError::InColumn(column.to_owned(), Box::new(error))
    }
}
