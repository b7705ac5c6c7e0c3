//! Values as SQLite's parameters.

use batch_core::error::{ConstraintViolation, Result};
use batch_core::record::Value;
use rusqlite::Statement;
use rusqlite::types::Null;

use super::classify;

/// Refuses the values that SQLite would change without a word. What it has no type for becomes
/// text.
#[inline]
pub(super) fn bind(statement: &mut Statement<'_>, number: usize, value: Value<'_>) -> Result<()> {
    let bound = match value {
        Value::Null => statement.raw_bind_parameter(number, Null),
        Value::Bool(value) => statement.raw_bind_parameter(number, value),
        Value::Int(value) => statement.raw_bind_parameter(number, value),
        Value::Float(value) if value.is_nan() => {
            return Err(ConstraintViolation::new("SQLite cannot store NaN").into());
        }
        Value::Float(value) => statement.raw_bind_parameter(number, value),
        Value::BigInt(digits) => {
            return Err(ConstraintViolation::new(format!(
                "{digits} does not fit SQLite's 64-bit integers"
            ))
            .into());
        }
        Value::Bytes(bytes) => statement.raw_bind_parameter(number, bytes),
        other => other.with_text(|text| statement.raw_bind_parameter(number, text)),
    };
    bound.map_err(classify)
}
