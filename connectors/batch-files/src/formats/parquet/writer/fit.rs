//! Turns a value into what a column of one type stores for it, exactly or not at all.
//!
//! A date or time is stored as an integer, and a decimal as the little-endian bytes of its digits.

use arrow_array::ArrowPrimitiveType;
use arrow_array::types::Decimal256Type;
use batch_core::error::{Error, Result};
use batch_core::record::Value;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::types::{DECIMAL_DIGITS, ParquetType};
use crate::formats::parquet::EPOCH;
use crate::formats::spool::digits::{Digits, exact_float};
use crate::formats::spool::times::{parse_date, parse_date_time, parse_time};
use crate::formats::unfit;

/// A double holds every integer up to this.
pub(super) const MAX_EXACT_INTEGER: u64 = 1 << 53;

pub(super) type I256 = <Decimal256Type as ArrowPrimitiveType>::Native;

/// Gives `put` the stored form of a value.
#[inline]
pub(super) fn fit<R>(
    value: Value<'_>,
    own: ParquetType,
    column: &str,
    put: impl FnOnce(Value<'_>) -> R,
) -> Result<R> {
    let put = match (own, value) {
        (_, Value::Null)
        | (ParquetType::Bool, Value::Bool(_))
        | (ParquetType::Int64, Value::Int(_))
        | (ParquetType::Double, Value::Float(_))
        | (ParquetType::Text, Value::Text(_))
        | (ParquetType::Bytes, Value::Bytes(_)) => Some(put(value)),
        _ => convert(value, own, put),
    };
    put.ok_or_else(|| misfit(value, own, column))
}

fn convert<R>(value: Value<'_>, own: ParquetType, put: impl FnOnce(Value<'_>) -> R) -> Option<R> {
    use ParquetType as Type;
    let stored = match own {
        Type::Text => return Some(value.with_text(|text| put(Value::Text(text)))),
        Type::Json => return Some(put(Value::Text(&json(value)?))),
        Type::Decimal(digits @ ..=DECIMAL_DIGITS, scale) => {
            let number = with_digits(value, |own| unscaled(own, digits, scale))?;
            return Some(put(Value::Bytes(&number.to_le_bytes())));
        }
        Type::Decimal(digits, scale) => {
            let number = with_digits(value, |own| wide_unscaled(own, digits, scale))?;
            return Some(put(Value::Bytes(&number.to_le_bytes())));
        }
        Type::Bytes => return None,
        Type::Bool => Value::Bool(value.with_text(|text| text.parse().ok())?),
        Type::Int32 => Value::Int(i32::try_from(integer(value)?).ok()?.into()),
        Type::Int64 => Value::Int(integer(value)?.try_into().ok()?),
        Type::UInt64 => Value::Int(u64::try_from(integer(value)?).ok()?.cast_signed()),
        Type::Double => Value::Float(float(value)?),
        Type::Date => Value::Int(days(value)?),
        Type::Time => micros(since_midnight(value)?)?,
        Type::TimeNanos => nanos(since_midnight(value)?)?,
        Type::DateTime => micros(civil(value)?.duration_since(EPOCH))?,
        Type::DateTimeNanos => nanos(civil(value)?.duration_since(EPOCH))?,
        Type::Timestamp => micros(since_epoch(value)?)?,
        Type::TimestampNanos => nanos(since_epoch(value)?)?,
    };
    Some(put(stored))
}

#[cold]
fn misfit(value: Value<'_>, own: ParquetType, column: &str) -> Error {
    let other = match own {
        ParquetType::Decimal(..) => "Decimal(digits, scale)".to_owned(),
        _ if own.with_scale(9) != own => format!("{:?}", own.with_scale(9)),
        _ => "..".to_owned(),
    };
    unfit(format_args!(
        "column `{column}` is {own}, which cannot hold {:.80} exactly; round or change the value, \
         or declare another type with .column_type({column:?}, ParquetType::{other})",
        value.to_string()
    ))
    .in_column(column)
}

fn json(value: Value<'_>) -> Option<String> {
    match value {
        Value::Json(_) | Value::List(_) | Value::Map(_) => Some(value.to_string()),
        Value::Float(number) if !number.is_finite() => None,
        _ => serde_json::to_string(&value).ok(),
    }
}

#[inline]
fn with_digits<R>(value: Value<'_>, take: impl FnOnce(Digits<'_>) -> Option<R>) -> Option<R> {
    value.with_text(|text| match Digits::parse(text) {
        Some(digits) => take(digits),
        // It may have an exponent, which a float's own `Display` never writes.
        None => take(Digits::parse(&exact_float(text)?.to_string())?),
    })
}

fn integer(value: Value<'_>) -> Option<i128> {
    match value {
        Value::Int(number) => Some(number.into()),
        _ => with_digits(value, |own| unscaled(own, DECIMAL_DIGITS, 0)),
    }
}

fn float(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Int(number) => (number.unsigned_abs() <= MAX_EXACT_INTEGER).then_some(number as f64),
        _ => value.with_text(exact_float),
    }
}

/// The zeros that a decimal lacks at its end, if it fits.
fn padding(own: &Digits<'_>, digits: u8, scale: u8) -> Option<usize> {
    let fits = own.whole.len() + usize::from(scale) <= digits.into();
    usize::from(scale)
        .checked_sub(own.fraction.len())
        .filter(|_| fits)
}

/// A decimal as an integer, with `scale` of its digits after the point. It has at most 38.
fn unscaled(own: Digits<'_>, digits: u8, scale: u8) -> Option<i128> {
    let zeros = padding(&own, digits, scale)?;
    let all = own.whole.bytes().chain(own.fraction.bytes());
    let number = all.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    Some(if own.is_negative { -number } else { number } * 10_i128.pow(zeros as u32))
}

fn wide_unscaled(own: Digits<'_>, digits: u8, scale: u8) -> Option<I256> {
    let zeros = "0".repeat(padding(&own, digits, scale)?);
    let sign = if own.is_negative { "-" } else { "" };
    I256::from_string(&format!("{sign}0{}{}{zeros}", own.whole, own.fraction))
}

fn days(value: Value<'_>) -> Option<i64> {
    let date = match value {
        Value::Date(date) => date,
        Value::DateTime(both) if both.time() == Time::MIN => both.date(),
        Value::Text(text) => parse_date(text)?,
        _ => return None,
    };
    Some(date.duration_since(EPOCH.date()).as_hours() / 24)
}

fn since_midnight(value: Value<'_>) -> Option<SignedDuration> {
    let time = match value {
        Value::Time(time) => time,
        Value::Text(text) => parse_time(text)?,
        _ => return None,
    };
    Some(time.duration_since(Time::MIN))
}

fn civil(value: Value<'_>) -> Option<DateTime> {
    match value {
        Value::Date(date) => Some(date.into()),
        Value::DateTime(both) => Some(both),
        Value::Text(text) => parse_date_time(text),
        _ => None,
    }
}

fn since_epoch(value: Value<'_>) -> Option<SignedDuration> {
    let in_utc = match value {
        Value::Timestamp(instant) => return Some(instant.as_duration()),
        Value::Text(text) => match text.strip_suffix('Z') {
            // This way it may be later than a `Timestamp` can.
            Some(in_utc) => parse_date_time(in_utc)?,
            None => Offset::UTC.to_datetime(text.parse::<Timestamp>().ok()?),
        },
        _ => return None,
    };
    Some(in_utc.duration_since(EPOCH))
}

fn micros(duration: SignedDuration) -> Option<Value<'static>> {
    let count = duration.as_micros().try_into().ok()?;
    (duration.subsec_nanos() % 1000 == 0).then_some(Value::Int(count))
}

fn nanos(duration: SignedDuration) -> Option<Value<'static>> {
    duration.as_nanos().try_into().ok().map(Value::Int)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(text: &str, digits: u8, scale: u8) -> Option<i128> {
        with_digits(Value::Text(text), |own| unscaled(own, digits, scale))
    }

    #[test]
    fn a_decimal_is_scaled_exactly_or_refused() {
        assert_eq!(decimal("-0.500", 2, 2), Some(-50));
        assert_eq!(decimal("1e3", 4, 0), Some(1000));
        assert_eq!(decimal(&"9".repeat(38), 38, 0), Some(10_i128.pow(38) - 1));
        for (text, scale) in [("0.125", 2), ("NaN", 0), ("", 0), ("1", 38)] {
            assert_eq!(decimal(text, 38, scale), None, "{text}");
        }
    }
}
