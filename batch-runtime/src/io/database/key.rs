//! A query's key, in the form in which a checkpoint keeps it and the database gets it back.

use batch_core::record::Value;
use serde::{Deserialize, Serialize};

/// One column of a key, as a checkpoint keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum KeyPart {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    /// SQLite text that is not UTF-8. Sent back as a blob, it would sort after all text.
    RawText(Vec<u8>),
}

pub(super) type Key = Vec<KeyPart>;

impl KeyPart {
    pub(super) fn of(value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value) => Self::Int(value),
            Value::Float(value) => Self::Float(value),
            Value::Bytes(bytes) => Self::Bytes(bytes.to_owned()),
            // The database reads the text back as the type of the key's column.
            other => Self::Text(other.to_string()),
        })
    }

    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Float(value) => Value::Float(*value),
            Self::Text(text) => Value::Text(text),
            Self::Bytes(bytes) | Self::RawText(bytes) => Value::Bytes(bytes),
        }
    }

    /// The SQL for this value, given the placeholder that it is bound to.
    pub(super) fn sql(&self, placeholder: String) -> String {
        // Unlike a cast, this gives text without an affinity, as a bound text is.
        if matches!(self, Self::RawText(_)) {
            format!("({placeholder} || '')")
        } else {
            placeholder
        }
    }
}

/// Whether two values of a key are the same. To a database, NaN equals itself.
pub(super) fn is_same(left: Value<'_>, right: Value<'_>) -> bool {
    match (left, right) {
        (Value::Float(left), Value::Float(right)) if left.is_nan() => right.is_nan(),
        (Value::List(_), Value::List(_)) => left.to_string() == right.to_string(),
        _ => left == right,
    }
}

/// A query reader's checkpoint: the rows that are still to be read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KeyBounds {
    /// The last row that was read.
    pub(super) last: Option<Key>,
    /// Where to begin while there is no such row: the least value of the key's first column.
    pub(super) from: Option<KeyPart>,
    /// The greatest key when the step first started, so that it ends even if rows keep coming.
    pub(super) upper: Option<Key>,
}
