//! From values to Arrow's arrays.

use std::sync::Arc;

use arrow_array::builder::{
    BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder,
    LargeBinaryBuilder, LargeStringBuilder,
};
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType as Arrow, TimeUnit};
use batch_core::error::{Result, fail_quoting};
use batch_core::record::Value;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::kind::{ColumnType, DECIMAL_DIGITS, Kind, MAX_EXACT_INTEGER};
use crate::formats::parquet::EPOCH;

/// One column of the row group that is being filled.
pub(super) struct Column {
    pub arrow_type: Arrow,
    own_type: ColumnType,
    builder: Builder,
}

enum Builder {
    Bool(BooleanBuilder),
    /// Also for times, which count micro- or nanoseconds.
    Int(Int64Builder),
    Float(Float64Builder),
    Text(LargeStringBuilder),
    Bytes(LargeBinaryBuilder),
    Date(Date32Builder),
    Decimal(Decimal128Builder),
}

impl Column {
    pub fn new(own_type: ColumnType) -> Self {
        let unit = if own_type.needs_nanoseconds() {
            TimeUnit::Nanosecond
        } else {
            TimeUnit::Microsecond
        };
        let integers = || Builder::Int(Int64Builder::new());
        let (arrow_type, builder) = match own_type.kind {
            Kind::Bool => (Arrow::Boolean, Builder::Bool(BooleanBuilder::new())),
            Kind::Int => (Arrow::Int64, integers()),
            Kind::Float => (Arrow::Float64, Builder::Float(Float64Builder::new())),
            Kind::Unknown | Kind::Text => {
                (Arrow::LargeUtf8, Builder::Text(LargeStringBuilder::new()))
            }
            Kind::Bytes => (
                Arrow::LargeBinary,
                Builder::Bytes(LargeBinaryBuilder::new()),
            ),
            Kind::Date => (Arrow::Date32, Builder::Date(Date32Builder::new())),
            Kind::Decimal => {
                // A value with more decimals than that is refused when it is pushed.
                let scale = own_type.scale.min(DECIMAL_DIGITS.into()) as i8;
                (
                    Arrow::Decimal128(DECIMAL_DIGITS, scale),
                    Builder::Decimal(Decimal128Builder::new()),
                )
            }
            Kind::Time => (Arrow::Time64(unit), integers()),
            Kind::DateTime => (Arrow::Timestamp(unit, None), integers()),
            Kind::Timestamp => (Arrow::Timestamp(unit, Some("UTC".into())), integers()),
        };
        Self {
            arrow_type,
            own_type,
            builder,
        }
    }

    /// Adds a value, and returns roughly its size.
    #[inline]
    pub fn push(&mut self, value: Value<'_>) -> Result<usize> {
        let own = &self.own_type;
        let mut size = 10;
        match &mut self.builder {
            Builder::Bool(builder) => builder.append_option(converted(value, own, boolean)?),
            Builder::Int(builder) => {
                builder.append_option(converted(value, own, |value| integer(value, own))?)
            }
            Builder::Float(builder) => builder.append_option(converted(value, own, float)?),
            Builder::Date(builder) => builder.append_option(converted(value, own, days)?),
            Builder::Decimal(builder) => {
                size += size_of::<i128>();
                builder.append_option(converted(value, own, |value| {
                    value.with_text(|text| unscaled(text, own.scale))
                })?)
            }
            Builder::Bytes(builder) => {
                let bytes = converted(value, own, bytes)?;
                size += bytes.map_or(0, <[u8]>::len);
                builder.append_option(bytes);
            }
            Builder::Text(builder) if value == Value::Null => builder.append_null(),
            Builder::Text(builder) => value.with_text(|text| {
                size += text.len();
                builder.append_value(text);
            }),
        }
        Ok(size)
    }

    /// Takes the values that have been added.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        let data = match &mut self.builder {
            Builder::Bool(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Float(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Text(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Bytes(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Date(builder) => return Ok(Arc::new(builder.finish())),
            Builder::Int(builder) => builder.finish().into_data(),
            Builder::Decimal(builder) => builder.finish().into_data(),
        };
        Ok(make_array(
            data.into_builder()
                .data_type(self.arrow_type.clone())
                .build()?,
        ))
    }
}

/// Null is `None`, and a value that `convert` does not take is an error.
#[inline]
fn converted<'v, T>(
    value: Value<'v>,
    own: &ColumnType,
    convert: impl FnOnce(Value<'v>) -> Option<T>,
) -> Result<Option<T>> {
    if matches!(value, Value::Null) {
        return Ok(None);
    }
    match (convert(value), own.kind) {
        (Some(converted), _) => Ok(Some(converted)),
        (None, Kind::Decimal) => fail_quoting!(
            "a column's type",
            "{value} does not fit {DECIMAL_DIGITS} digits with the {} decimals that the column \
             needs",
            own.scale
        ),
        (None, Kind::DateTime | Kind::Timestamp) if own.needs_nanoseconds() => {
            fail_quoting!(
                "a column's type",
                "{value} is out of range for nanoseconds, which other rows need"
            )
        }
        (None, kind) => fail_quoting!(
            "a column's type",
            "the value {value} is not of its column's type, {kind:?}"
        ),
    }
}

fn boolean(value: Value<'_>) -> Option<bool> {
    if let Value::Bool(truth) = value {
        Some(truth)
    } else {
        None
    }
}

fn bytes(value: Value<'_>) -> Option<&[u8]> {
    if let Value::Bytes(bytes) = value {
        Some(bytes)
    } else {
        None
    }
}

fn float(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Float(number) => Some(number),
        Value::Int(number) if number.unsigned_abs() <= MAX_EXACT_INTEGER => Some(number as f64),
        _ => None,
    }
}

fn days(value: Value<'_>) -> Option<i32> {
    let date = match value {
        Value::Date(date) => date,
        // jiff would drop a time from the text.
        Value::Text(text) if !text.contains(':') => text.parse::<Date>().ok()?,
        _ => return None,
    };
    (date.duration_since(EPOCH.date()).as_hours() / 24)
        .try_into()
        .ok()
}

fn integer(value: Value<'_>, own: &ColumnType) -> Option<i64> {
    let since = |time: DateTime| time.duration_since(EPOCH);
    let duration: SignedDuration = match (own.kind, value) {
        (Kind::Int, Value::Int(number)) => return Some(number),
        (Kind::Time, Value::Time(time)) => time.duration_since(Time::MIN),
        (Kind::DateTime, Value::Date(date)) => since(date.into()),
        (Kind::DateTime, Value::DateTime(time)) => since(time),
        (Kind::DateTime, Value::Text(text)) => since(text.parse().ok()?),
        (Kind::Timestamp, Value::Timestamp(instant)) => instant.as_duration(),
        (Kind::Timestamp, Value::Text(text)) => since(match text.strip_suffix('Z') {
            // This way it may be later than a `Timestamp` can.
            Some(in_utc) => in_utc.parse().ok()?,
            None => Offset::UTC.to_datetime(text.parse::<Timestamp>().ok()?),
        }),
        _ => return None,
    };
    (if own.needs_nanoseconds() {
        duration.as_nanos()
    } else {
        duration.as_micros()
    })
    .try_into()
    .ok()
}

/// A decimal's digits as an integer, with `scale` of them after the point.
fn unscaled(text: &str, scale: usize) -> Option<i128> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let zeros = std::iter::repeat_n('0', scale.checked_sub(fraction.len())?);
    let add = |sum: i128, digit: char| sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    let number = whole
        .chars()
        .chain(fraction.chars())
        .chain(zeros)
        .try_fold(0, add)?;
    let fits = number < 10_i128.pow(DECIMAL_DIGITS.into())
        && scale <= DECIMAL_DIGITS.into()
        && !whole.is_empty();
    fits.then_some(if digits.len() < text.len() {
        -number
    } else {
        number
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_scaled_exactly_or_refused() {
        assert_eq!(unscaled("-0.5", 2), Some(-50));
        assert_eq!(unscaled(&"9".repeat(38), 0), Some(10_i128.pow(38) - 1));
        for (text, scale) in [("0.125", 2), ("NaN", 0), ("", 0), ("1e3", 0), ("1", 38)] {
            assert_eq!(unscaled(text, scale), None, "{text}");
        }
    }
}
