//! How people spell numbers, dates, booleans and missing values.

mod currency;
mod date;
mod day;
mod evidence;
mod guess;
mod number;

pub(super) use date::Moment;
pub use guess::{Guess, Guesser};
use jiff::tz::TimeZone;
use serde::de::Error as _;

use super::Value;
use super::decode::DecodeError;

/// The conventions of one input. What is not set is left to its [`Guesser`].
#[derive(Debug, Clone)]
pub struct ParseOptions {
    /// The decimal mark, where the user has said.
    pub decimal_mark: Option<char>,
    /// What the file itself shows.
    pub guesser: Guesser,
    /// Whether `1e+05` is exact, and not a long number that a spreadsheet has rounded.
    pub allows_exponents: bool,
    /// Whether a number in a date field counts days as Excel does.
    pub excel_dates: bool,
    /// Where a time without an offset is, for a field that is an instant.
    pub zone: Option<TimeZone>,
    /// Whether the format gives each missing value as null, so that empty text is text.
    pub marks_nulls: bool,
    /// A `strftime` pattern.
    pub date_format: Option<String>,
    /// Further spellings of a missing value.
    pub nulls: Vec<String>,
    /// Whether the source has a null of its own, so that empty text is text. If not, a value that
    /// serde takes without naming a type, as under `#[serde(flatten)]`, arrives as text.
    pub typed: bool,
    /// Whether it is XML, where a list of one looks like a value, and text may have attributes.
    pub markup: bool,
    /// How deeply lists and maps may nest.
    pub max_nesting: u16,
}

#[allow(clippy::derivable_impls, reason = "the limit on nesting is not zero")]
impl Default for ParseOptions {
    fn default() -> Self {
        Self {
            decimal_mark: None,
            typed: false,
            ..Self::EXACT
        }
    }
}

impl ParseOptions {
    /// For values that a program wrote.
    pub const EXACT: Self = Self {
        decimal_mark: Some('.'),
        guesser: Guesser::NONE,
        allows_exponents: false,
        excel_dates: false,
        zone: None,
        marks_nulls: false,
        date_format: None,
        nulls: Vec::new(),
        typed: true,
        markup: false,
        max_nesting: 64,
    };

    pub(super) fn exact() -> &'static Self {
        static EXACT: ParseOptions = ParseOptions::EXACT;
        &EXACT
    }

    /// Whether this stands for no value. Spaces count as content only in a text field.
    #[inline]
    fn is_null(&self, text: &str, is_text_field: bool) -> bool {
        let text = if is_text_field { text } else { text.trim() };
        (text.is_empty() && !((self.typed || self.marks_nulls) && is_text_field))
            || self.nulls.iter().any(|null| null == text)
    }

    /// A value as a [`Row`](super::Row) keeps it: null where an `Option<String>` would be `None`.
    #[inline]
    pub(super) fn or_null<'v>(&self, value: Value<'v>) -> Value<'v> {
        if self.stands_for_null(value, true) {
            Value::Null
        } else {
            value
        }
    }

    #[inline]
    pub(super) fn stands_for_null(&self, value: Value<'_>, is_text_field: bool) -> bool {
        match value {
            Value::Null => true,
            Value::Text(text) => self.is_null(text, is_text_field),
            _ if self.nulls.is_empty() => false,
            // Such as 1900-01-01, or in a sheet -1.
            _ => {
                (value.is_temporal() || !self.typed)
                    && value.with_text(|text| self.is_null(text, true))
            }
        }
    }

    /// Whether a text looks like a number or a date, as a column's name seldom does.
    pub fn is_number_or_date(text: &str) -> bool {
        number::Readings::of(&currency::split(text).0).is_number()
            || day::Day::in_text(text).is_some()
    }

    pub(super) fn boolean(text: &str) -> Result<bool, DecodeError> {
        let among = |words: [&str; 6]| {
            words
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text.trim()))
        };
        if among(["true", "1", "yes", "y", "t", "on"]) {
            Ok(true)
        } else if among(["false", "0", "no", "n", "f", "off"]) {
            Ok(false)
        } else {
            Err(DecodeError::custom(
                "not true or false (yes/no, y/n, t/f, on/off and 1/0 are also read)",
            ))
        }
    }
}
