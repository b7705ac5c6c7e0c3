//! SQLite converts a value to suit the declared type of its column, and does not say when that
//! changes it.

use batch_core::db::Conversion;
use batch_core::record::{Rows, Value};

/// A double keeps any number of this many digits.
const EXACT_DIGITS: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Affinity {
    /// Nothing is converted.
    None,
    Text,
    Real,
    /// Declared as a number, so `12.50` and `12.5` are the same.
    Number,
    /// A type that SQLite does not know, such as `STRING` or `UUID`. It too turns text into
    /// numbers.
    Unknown,
}

impl Affinity {
    /// The name and declared type of each column of a table, and whether the table is `STRICT`.
    pub(crate) const COLUMNS: &str = "
        SELECT name, type, EXISTS (SELECT 1 FROM pragma_table_list(?1) WHERE strict AND schema = coalesce(?2, schema))
        FROM pragma_table_info(?1, ?2)";

    /// By SQLite's rules, in their order.
    pub(crate) fn of(declared: &str, is_strict: bool) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        match declared.as_str() {
            _ if has(&["INT"]) => Self::Number,
            _ if has(&["CHAR", "CLOB", "TEXT"]) => Self::Text,
            "ANY" if is_strict => Self::None,
            _ if declared.is_empty() || has(&["BLOB"]) => Self::None,
            _ if has(&["REAL", "FLOA", "DOUB"]) => Self::Real,
            _ if has(&["NUMERIC", "NUMBER", "DEC", "MONEY"]) => Self::Number,
            _ => Self::Unknown,
        }
    }

    /// The affinity for a field that holds decimals, which are numbers in any column.
    pub fn for_decimals(self) -> Self {
        if self == Self::Unknown {
            Self::Number
        } else {
            self
        }
    }

    /// Why the value would not come back equal, if it would not.
    #[inline]
    pub fn unfit(self, value: Value<'_>) -> Option<&'static str> {
        match (self, value) {
            (Self::Real, Value::Int(number)) if number as f64 as i128 != i128::from(number) => {
                Some(
                    "SQLite would round this integer in a floating-point column; declare the \
                     column INTEGER",
                )
            }
            (
                Self::Real | Self::Number | Self::Unknown,
                Value::Text(text) | Value::Decimal(text) | Value::Json(text),
            ) if !self.keeps(text) => Some(
                "SQLite would store this value as a number that reads back differently; declare \
                 the column TEXT",
            ),
            _ => None,
        }
    }

    /// The text to store for a float that SQLite's own conversion to text would round.
    #[inline]
    pub(super) fn exact_text(self, value: Value<'_>) -> Option<String> {
        let (Self::Text, Value::Float(number)) = (self, value) else {
            return None;
        };
        let text = value.to_string();
        (number.is_finite() && significant(&text).0.len() > EXACT_DIGITS).then_some(text)
    }

    fn keeps(self, text: &str) -> bool {
        let bare = text.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
        // Rust would also parse `inf` and `NaN`, which SQLite leaves as text.
        if !bare
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'))
        {
            return true;
        }
        let is_padded = matches!(
            bare.trim_start_matches('-').as_bytes(),
            [b'+', ..] | [b'0', b'0'..=b'9', ..]
        );
        if self != Self::Unknown
            && !is_padded
            && bare.len() <= EXACT_DIGITS
            && !bare.contains(['e', 'E'])
        {
            return true;
        }
        let Ok(number) = bare.parse::<f64>() else {
            return true;
        };
        let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
        let stored = match bare.parse() {
            Ok(integer) if self != Self::Real => Value::Int(integer),
            _ if is_whole && self != Self::Real => Value::Int(number as i64),
            _ => Value::Float(number),
        };
        match self {
            Self::Unknown => stored.to_string() == text,
            _ => {
                !is_padded
                    && number.is_finite()
                    && significant(&stored.to_string()) == significant(bare)
            }
        }
    }
}

impl Conversion for Affinity {
    /// Such values are bound as they are, without [`exact_text`](Self::exact_text).
    fn first_changed(&self, rows: &Rows, field: usize) -> Option<(usize, &'static str)> {
        const ROUNDED: &str =
            "SQLite would round this number in a text column; declare the column REAL";
        let affinity = if rows.holds_decimals(field) {
            self.for_decimals()
        } else {
            *self
        };
        (0..rows.len()).find_map(|row| {
            let value = rows.get(row, field);
            let rounded = || affinity.exact_text(value).map(|_| ROUNDED);
            Some((row, affinity.unfit(value).or_else(rounded)?))
        })
    }
}

/// A number's digits without zeros at either end, and the place of its point among them.
fn significant(number: &str) -> (String, i64) {
    let (mantissa, exponent) = number
        .trim_start_matches(['+', '-'])
        .split_once(['e', 'E'])
        .unwrap_or((number, "0"));
    let mantissa = mantissa.trim_start_matches(['+', '-']);
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let digits = digits.trim_start_matches('0');
    let point = (digits.len() as i64 - fraction.len() as i64)
        .saturating_add(exponent.parse().unwrap_or(i64::MAX));
    (
        digits.trim_end_matches('0').to_owned(),
        if digits.is_empty() { 0 } else { point },
    )
}
