//! One typed value.

use std::fmt;
use std::io::Write;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{DataType, List, Map, json};

/// One value of a row, borrowed from the [`Row`](crate::record::Row) or [`Rows`](super::Rows) that
/// holds it.
///
/// It displays as it would stand in a CSV field: null as nothing, dates and times in ISO 8601,
/// bytes as `\x` and hexadecimal digits, and a list or map as JSON.
///
/// ```
/// use batch_runtime::connector::Value;
///
/// assert_eq!(Value::from(7), Value::Int(7));
/// assert_eq!(Value::from(jiff::civil::date(2027, 1, 2)).to_string(), "2027-01-02");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Value<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// The digits of an integer that does not fit [`Int`](Self::Int).
    BigInt(&'a str),
    /// A floating-point number.
    Float(f64),
    /// The digits of an exact decimal of any size, such as `-12.50`, or a database's `NaN` or
    /// `Infinity`.
    Decimal(&'a str),
    /// A day.
    Date(Date),
    /// A time of day.
    Time(Time),
    /// A date and time without a zone.
    DateTime(DateTime),
    /// An instant.
    Timestamp(Timestamp),
    /// Text.
    Text(&'a str),
    /// Binary data.
    Bytes(&'a [u8]),
    /// An array.
    List(List<'a>),
    /// A map or a struct.
    Map(Map<'a>),
    /// A valid JSON document, as it was written.
    Json(&'a str),
}

impl Value<'_> {
    /// The type of a column of such values.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Unknown,
            Self::Bool(_) => DataType::Bool,
            Self::Int(_) => DataType::Int,
            Self::BigInt(_) => DataType::BigInt,
            Self::Float(_) => DataType::Float,
            Self::Decimal(_) => DataType::Decimal,
            Self::Date(_) => DataType::Date,
            Self::Time(_) => DataType::Time,
            Self::DateTime(_) => DataType::DateTime,
            Self::Timestamp(_) => DataType::Timestamp,
            Self::Text(_) => DataType::Text,
            Self::Bytes(_) => DataType::Bytes,
            Self::List(_) => DataType::List,
            Self::Map(_) => DataType::Map,
            Self::Json(_) => DataType::Json,
        }
    }

    /// Calls `take` with the value as it displays. It allocates only for long bytes, lists and
    /// maps.
    #[inline]
    pub fn with_text<T>(self, take: impl FnOnce(&str) -> T) -> T {
        if let Self::Text(text) | Self::Decimal(text) | Self::BigInt(text) | Self::Json(text) = self
        {
            return take(text);
        }
        let mut buffer = std::io::Cursor::new([0; 48]);
        let fits = write!(buffer, "{self}").is_ok();
        match str::from_utf8(&buffer.get_ref()[..buffer.position() as usize]) {
            Ok(text) if fits => take(text),
            _ => take(&self.to_string()),
        }
    }

    /// Adds the value to a hash of those before it, for a [`Position`](crate::file::Position).
    /// Checkpoints hold the result, so it is the same on every machine and in every release.
    #[inline]
    pub fn hash_after(self, earlier: u64) -> u64 {
        let hash = |tag: u64, bytes: &[u8]| xxh3_64_with_seed(bytes, earlier.wrapping_add(tag));
        let day = |date: Date| {
            i64::from(date.year()) * 512 + i64::from(date.month()) * 32 + i64::from(date.day())
        };
        let nanos = |time: Time| time.duration_since(Time::MIN).as_nanos();
        match self {
            Self::Null => hash(0, &[]),
            Self::Bool(truth) => hash(1, &[truth.into()]),
            Self::Int(number) => hash(2, &number.to_le_bytes()),
            Self::Float(number) => hash(3, &number.to_le_bytes()),
            Self::BigInt(digits) | Self::Decimal(digits) => hash(4, digits.as_bytes()),
            Self::Date(date) => hash(5, &day(date).to_le_bytes()),
            Self::Time(time) => hash(6, &nanos(time).to_le_bytes()),
            Self::DateTime(both) => hash(
                7,
                &(i128::from(day(both.date())) << 64 | nanos(both.time())).to_le_bytes(),
            ),
            Self::Timestamp(instant) => hash(8, &instant.as_nanosecond().to_le_bytes()),
            Self::Text(text) | Self::Json(text) => hash(9, text.as_bytes()),
            Self::Bytes(bytes) => hash(10, bytes),
            Self::List(list) => {
                let start = hash(11, &(list.iter().len() as u64).to_le_bytes());
                list.iter()
                    .fold(start, |hash, element| element.hash_after(hash))
            }
            Self::Map(map) => {
                let start = hash(12, &(map.iter().len() as u64).to_le_bytes());
                map.iter().fold(start, |hash, (key, value)| {
                    value.hash_after(key.hash_after(hash))
                })
            }
        }
    }

    /// Whether it is a date, a time or both.
    #[inline]
    pub(crate) fn is_temporal(self) -> bool {
        matches!(
            self,
            Self::Date(_) | Self::Time(_) | Self::DateTime(_) | Self::Timestamp(_)
        )
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => f.write_str(itoa::Buffer::new().format(value)),
            Self::Float(value) => f.write_str(zmij::Buffer::new().format(value)),
            Self::BigInt(text) | Self::Decimal(text) | Self::Text(text) | Self::Json(text) => {
                f.write_str(text)
            }
            Self::Date(value) => value.fmt(f),
            Self::Time(value) => value.fmt(f),
            Self::DateTime(value) => value.fmt(f),
            Self::Timestamp(value) => value.fmt(f),
            Self::Bytes(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            Self::List(_) | Self::Map(_) => {
                let mut text = Vec::new();
                json::write(*self, &mut text);
                f.write_str(&String::from_utf8_lossy(&text))
            }
        }
    }
}

/// Dates and times are strings. So are exact numbers and JSON, except in JSON, where they stand as
/// they are.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Int(value) => serializer.serialize_i64(value),
            Self::Float(value) => serializer.serialize_f64(value),
            Self::Text(text) => serializer.serialize_str(text),
            Self::BigInt(text) | Self::Decimal(text) | Self::Json(text) => {
                json::serialize_verbatim(text, serializer)
            }
            Self::Date(_) | Self::Time(_) | Self::DateTime(_) | Self::Timestamp(_) => {
                serializer.collect_str(self)
            }
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(list) => serializer.collect_seq(list.iter()),
            Self::Map(map) => {
                serializer.collect_map(map.iter().map(|(key, value)| (key.to_string(), value)))
            }
        }
    }
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f64 => Float, &'a str => Text, &'a [u8] => Bytes);
from!(Date => Date, Time => Time, DateTime => DateTime, Timestamp => Timestamp);

/// Through its digits, or 0.1 would become 0.10000000149011612.
impl From<f32> for Value<'_> {
    fn from(number: f32) -> Self {
        Self::Float(
            zmij::Buffer::new()
                .format(number)
                .parse()
                .unwrap_or(number.into()),
        )
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_text_gives_what_display_does_at_any_length() {
        let latest = Value::DateTime(DateTime::MAX);
        for value in [
            Value::Null,
            Value::Float(0.1),
            latest,
            Value::Bytes(&[7; 23]),
            Value::Bytes(&[7; 24]),
        ] {
            assert_eq!(value.with_text(str::to_owned), value.to_string());
        }
    }

    #[test]
    fn exact_numbers_and_documents_stand_in_json_as_they_are() {
        let values = [
            Value::Decimal("1.10"),
            Value::Decimal("NaN"),
            Value::Json("{\n\"a\": 1e400}"),
        ];
        assert_eq!(
            serde_json::to_string(&values).unwrap(),
            r#"[1.10,"NaN",{ "a": 1e400}]"#
        );
    }
}
