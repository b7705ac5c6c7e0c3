//! The types that a column can have, and which of them a field gets.

use std::fmt;

use batch_core::record::{DataType, Precision, Rows};

/// The most digits of a decimal of 128 bits, which is the most that many programs read.
pub(super) const DECIMAL_DIGITS: u8 = 38;

/// The digits after the point of a decimal whose type does not say.
pub(super) const DEFAULT_SCALE: u8 = 18;

const MAX_DECIMAL_DIGITS: u8 = 76;

/// The type of a column that a [`ParquetWriter`](super::ParquetWriter) writes.
///
/// A column takes every value that it holds exactly, also from plain digits or ISO 8601 text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParquetType {
    /// True or false.
    Bool,
    /// An integer of 32 bits.
    Int32,
    /// An integer of 64 bits.
    Int64,
    /// An integer of 64 bits without a sign.
    UInt64,
    /// A floating-point number of 64 bits.
    Double,
    /// A decimal with this many digits, up to 76, and this many of them after the point.
    Decimal(u8, u8),
    /// Text. Any other value is written as it would be in CSV.
    Text,
    /// A JSON document. Text becomes a JSON string.
    Json,
    /// Binary data.
    Bytes,
    /// A day.
    Date,
    /// A time of day, in microseconds.
    Time,
    /// A time of day, in nanoseconds.
    TimeNanos,
    /// A date and time without a zone, in microseconds.
    DateTime,
    /// A date and time without a zone, in nanoseconds, from 1677 to 2262.
    DateTimeNanos,
    /// An instant, in microseconds.
    Timestamp,
    /// An instant, in nanoseconds, from 1677 to 2262.
    TimestampNanos,
}

/// Checkpoints hold these labels, so each must stay. None has a space.
const LABELS: [(ParquetType, &str); 15] = [
    (ParquetType::Bool, "BOOLEAN"),
    (ParquetType::Int32, "INT32"),
    (ParquetType::Int64, "INT64"),
    (ParquetType::UInt64, "UINT64"),
    (ParquetType::Double, "DOUBLE"),
    (ParquetType::Text, "STRING"),
    (ParquetType::Json, "JSON"),
    (ParquetType::Bytes, "BINARY"),
    (ParquetType::Date, "DATE"),
    (ParquetType::Time, "TIME(MICROS)"),
    (ParquetType::TimeNanos, "TIME(NANOS)"),
    (ParquetType::DateTime, "TIMESTAMP(MICROS)"),
    (ParquetType::DateTimeNanos, "TIMESTAMP(NANOS)"),
    (ParquetType::Timestamp, "TIMESTAMP(MICROS,UTC)"),
    (ParquetType::TimestampNanos, "TIMESTAMP(NANOS,UTC)"),
];

impl fmt::Display for ParquetType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Decimal(digits, scale) = self {
            return write!(f, "DECIMAL({digits},{scale})");
        }
        let found = LABELS.iter().find(|(own, _)| own == self);
        f.write_str(found.map_or("", |(_, label)| label))
    }
}

impl ParquetType {
    /// The type that displays as this.
    pub(super) fn from_label(label: &str) -> Option<Self> {
        if let Some(sizes) = label.strip_prefix("DECIMAL(") {
            let (digits, scale) = sizes.strip_suffix(')')?.split_once(',')?;
            return Some(Self::Decimal(digits.parse().ok()?, scale.parse().ok()?));
        }
        let found = LABELS.iter().find(|(_, own)| *own == label);
        found.map(|(found, _)| *found)
    }

    /// The type for an item's field, unless only its values can tell.
    pub(super) fn of_field(fields: &Rows, name: &str) -> Option<Self> {
        let schema = fields.schema();
        let index = schema.index_of(name)?;
        let rust_type = schema.rust_type(index);
        let precision = schema.precision(index);
        let own = match schema.types()[index] {
            DataType::Bool => Self::Bool,
            DataType::Int => Self::Int64,
            DataType::BigInt => Self::UInt64,
            DataType::Float => Self::Double,
            DataType::Decimal => precision
                .map(|Precision { digits, scale }| Self::Decimal(digits, scale))
                .filter(|decimal| decimal.is_valid())
                .unwrap_or(Self::Decimal(DECIMAL_DIGITS, DEFAULT_SCALE)),
            DataType::Text => Self::Text,
            DataType::Bytes => Self::Bytes,
            DataType::Date => Self::Date,
            DataType::Time => Self::Time,
            DataType::DateTime => Self::DateTime,
            DataType::Timestamp => Self::Timestamp,
            DataType::List | DataType::Map => Self::Json,
            // In a map, a `serde_json::Value` is just a column's value.
            DataType::Json if rust_type.is_json() && fields.has_fixed_fields() => Self::Json,
            _ if rust_type.is_wide_integer() => Self::Decimal(DECIMAL_DIGITS, 0),
            _ => return None,
        };
        Some(own.with_scale(precision.map_or(0, |precision| precision.scale.into())))
    }

    /// For a time whose seconds have this many decimals, the type that keeps them.
    pub(super) fn with_scale(self, decimals: usize) -> Self {
        match self {
            _ if decimals <= 6 => self,
            Self::Time => Self::TimeNanos,
            Self::DateTime => Self::DateTimeNanos,
            Self::Timestamp => Self::TimestampNanos,
            _ => self,
        }
    }

    pub(super) fn is_valid(self) -> bool {
        match self {
            Self::Decimal(digits, scale) => {
                (1..=MAX_DECIMAL_DIGITS).contains(&digits) && scale <= digits
            }
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_gives_its_type_back_and_none_is_of_version_1() {
        let types = LABELS.map(|(own, _)| own);
        for own in types.into_iter().chain([ParquetType::Decimal(12, 2)]) {
            assert_eq!(ParquetType::from_label(&own.to_string()), Some(own));
        }
        for label in ["", "bool", "String", "Date", "Decimal", "Timestamp"] {
            assert_eq!(ParquetType::from_label(label), None);
        }
    }
}
