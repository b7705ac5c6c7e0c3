//! Which cell a value becomes.

use batch_core::error::Result;
use batch_core::record::{DataType, Value};
use jiff::civil::{Date, Time};

use crate::formats::spool::digits::{Digits, exact_float};
use crate::formats::spool::times::{parse_date, parse_date_time, parse_time};
use crate::formats::unfit;

/// In UTF-16 code units.
const MAX_TEXT_LENGTH: usize = 32_767;

/// The digits that Excel keeps of a number.
const MAX_DIGITS: usize = 15;

/// Excel counts a 29 February 1900, so programs disagree about the days before this one.
const FIRST_DAY: Date = Date::constant(1900, 3, 1);
const DAY_ZERO: Date = Date::constant(1899, 12, 30);

/// How a number is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Style {
    General,
    Decimals(usize),
    Date,
    Time { has_millis: bool },
    DateTime { has_millis: bool },
}

impl Style {
    pub fn number_format(self) -> String {
        let millis = |has_millis| if has_millis { ".000" } else { "" };
        match self {
            Self::General => "General".to_owned(),
            Self::Decimals(0) => "0".to_owned(),
            Self::Decimals(count) => format!("0.{}", "0".repeat(count)),
            Self::Date => "yyyy-mm-dd".to_owned(),
            Self::Time { has_millis } => format!("hh:mm:ss{}", millis(has_millis)),
            Self::DateTime { has_millis } => format!("yyyy-mm-dd hh:mm:ss{}", millis(has_millis)),
        }
    }
}

/// The value that a field of this type has handed over as text.
pub(super) fn typed(text: &str, field: DataType) -> Value<'_> {
    let value = match field {
        DataType::Decimal => Some(Value::Decimal(text)),
        DataType::Date => parse_date(text).map(Value::Date),
        DataType::Time => parse_time(text).map(Value::Time),
        DataType::DateTime => parse_date_time(text).map(Value::DateTime),
        _ => None,
    };
    value.unwrap_or(Value::Text(text))
}

/// Refuses what no cell can hold.
pub(super) fn check(value: Value<'_>, column: &str) -> Result<()> {
    let is_too_long =
        |text: &str| text.len() > MAX_TEXT_LENGTH && text.encode_utf16().count() > MAX_TEXT_LENGTH;
    let (what, fix) = match value {
        Value::Float(number) if !number.is_finite() => ("NaN or infinity", "make it `None`"),
        Value::Bytes(_) => (
            "binary data",
            "write it as text, or leave it out with .columns([..])",
        ),
        Value::Text(_)
        | Value::Decimal(_)
        | Value::BigInt(_)
        | Value::Json(_)
        | Value::List(_)
        | Value::Map(_)
            if value.with_text(is_too_long) =>
        {
            ("more than 32,767 characters", "shorten it")
        }
        _ => return Ok(()),
    };
    let message = format!("column `{column}` has {what}, which a cell cannot hold; {fix}");
    Err(unfit(message).in_column(column))
}

/// The number that stands for a value, unless Excel would change it.
pub(super) fn number(value: Value<'_>) -> Option<(f64, Style)> {
    match value {
        Value::Float(number) => Some((number, Style::General)),
        // Without a format, a long one would be shown with an exponent.
        Value::Int(number) => (number.unsigned_abs() < 10_u64.pow(MAX_DIGITS as u32))
            .then_some((number as f64, Style::Decimals(0))),
        Value::Decimal(text) => decimal(text),
        // A number with an exponent comes from JSON as it was written.
        Value::Json(text) if text.contains(['e', 'E']) => {
            Some((exact_float(text)?, Style::General))
        }
        Value::Date(date) => Some((days(date)?, Style::Date)),
        Value::Time(time) => {
            let has_millis = time.millisecond() != 0;
            Some((share_of_day(time)?, Style::Time { has_millis }))
        }
        Value::DateTime(both) => {
            let has_millis = both.millisecond() != 0;
            Some((
                days(both.date())? + share_of_day(both.time())?,
                Style::DateTime { has_millis },
            ))
        }
        _ => None,
    }
}

fn decimal(text: &str) -> Option<(f64, Style)> {
    let Digits {
        whole, fraction, ..
    } = Digits::parse(text)?;
    let written = text
        .split_once('.')
        .map_or(0, |(_, decimals)| decimals.len());
    // Zeros at the end are shown, unless they only fill a wide column of the source.
    let fits = |decimals: &usize| whole.len() + decimals <= MAX_DIGITS;
    let decimals = [written, fraction.len()].into_iter().find(fits)?;
    Some((text.parse().ok()?, Style::Decimals(decimals)))
}

fn days(date: Date) -> Option<f64> {
    (date >= FIRST_DAY).then(|| (date.duration_since(DAY_ZERO).as_hours() / 24) as f64)
}

fn share_of_day(time: Time) -> Option<f64> {
    let millis = time.duration_since(Time::MIN).as_millis();
    (time.subsec_nanosecond() % 1_000_000 == 0).then_some(millis as f64 / 86_400_000.0)
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_value_is_a_number_only_if_excel_keeps_it() {
        assert_eq!(
            number(Value::Decimal("-12.50")),
            Some((-12.5, Style::Decimals(2)))
        );
        assert_eq!(
            number(Value::Decimal("19.990000000000000000")),
            Some((19.99, Style::Decimals(2)))
        );
        assert_eq!(number(FIRST_DAY.into()), Some((61.0, Style::Date)));
        for value in [
            Value::Int(1_000_000_000_000_000),
            Value::Decimal("1234567890123.456"),
            Value::Decimal("NaN"),
            date(1900, 2, 28).into(),
            date(2026, 4, 3).at(0, 0, 0, 1000).into(),
        ] {
            assert_eq!(number(value), None, "{value}");
        }
    }
}
