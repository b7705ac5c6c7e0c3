//! Numbers with group separators, either decimal mark, and signs in the accountants' ways.

use std::borrow::Cow;

use serde::de::Error as _;

use super::guess::Mark;
use super::{DecodeError, ParseOptions};

const GROUP_MARKS: [char; 7] = ['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}'];

/// A number taken apart, free of group separators.
pub(super) struct Number {
    negative: bool,
    whole: String,
    fraction: String,
    exponent: Option<i32>,
}

/// What a text is with each decimal mark.
pub(super) struct Readings {
    pub point: Option<Number>,
    pub comma: Option<Number>,
}

impl Readings {
    pub fn of(text: &str) -> Self {
        Self {
            point: Number::with_mark(text, '.'),
            comma: Number::with_mark(text, ','),
        }
    }

    pub fn is_number(&self) -> bool {
        self.point.is_some() || self.comma.is_some()
    }
}

fn rounded() -> DecodeError {
    DecodeError::custom(
        "written with an exponent that hides its last digits, as spreadsheets do to long numbers; \
         if they are zeros, say .allow_exponents()",
    )
}

fn say_which(doubt: &str) -> DecodeError {
    DecodeError::Ambiguous(format!(
        "{doubt}; say which with .decimal_mark('.') or .decimal_mark(',')"
    ))
}

impl ParseOptions {
    /// The plain digits of a whole number.
    pub(in crate::record) fn integer(&self, text: &str) -> Result<String, DecodeError> {
        let number = self.number(text, true)?;
        if number.is_rounded() && self.distrusts_exponents() {
            return Err(rounded());
        }
        let plain = number.plain();
        match plain.split_once('.') {
            None => Ok(plain),
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => {
                Ok(whole.to_owned())
            }
            Some(_) => Err(DecodeError::custom("not a whole number")),
        }
    }

    #[inline]
    pub(in crate::record) fn float(&self, text: &str) -> Result<f64, DecodeError> {
        match text.parse::<f64>() {
            Ok(value) if value.is_finite() && self.reads_as_rust(text) => Ok(value),
            // `NaN` or `inf`.
            Ok(value) if text.ends_with(char::is_alphabetic) => Ok(value),
            _ => match self.number(text, false)?.plain().parse::<f64>() {
                Ok(value) if value.is_finite() => Ok(value),
                _ => Err(DecodeError::custom("out of range for f64")),
            },
        }
    }

    /// The plain digits of an exact decimal.
    pub(in crate::record) fn decimal<'t>(
        &self,
        text: &'t str,
    ) -> Result<Cow<'t, str>, DecodeError> {
        let is_plain = text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'))
            && !text.ends_with('-');
        let is_plain = is_plain
            && !text.is_empty()
            && text.matches('.').count() < 2
            && self.reads_as_rust(text);
        let plain = if is_plain {
            Cow::Borrowed(text)
        } else {
            let number = self.number(text, false)?;
            // `1e3` is how programs write 1000. A spreadsheet cuts from 12 digits on, or in a
            // narrow column.
            let is_cut =
                number.exponent >= Some(11) || (text.contains("E+") && !number.fraction.is_empty());
            if is_cut && number.is_rounded() && self.distrusts_exponents() {
                return Err(rounded());
            }
            number.plain().into()
        };
        // rust_decimal would round these silently: it keeps 96 bits, with at most 28 digits after
        // the point.
        if let Some((whole, fraction)) = plain.split_once('.').filter(|_| plain.len() > 28) {
            let fraction = fraction.trim_end_matches('0');
            let digits = format!("{}{fraction}", whole.trim_start_matches('-')).parse::<u128>();
            if fraction.len() > 28 || !digits.is_ok_and(|digits| digits < 1 << 96) {
                return Err(DecodeError::custom(
                    "more digits than a Decimal holds exactly",
                ));
            }
        }
        Ok(plain)
    }

    fn distrusts_exponents(&self) -> bool {
        !self.typed && !self.allows_exponents
    }

    /// Whether a number in Rust's syntax means the same here.
    #[inline]
    fn reads_as_rust(&self, text: &str) -> bool {
        let point_is_decimal = match (self.decimal_mark, self.guesser.settled()) {
            (Some(mark), _) => mark == '.',
            (None, Some(settled)) => matches!(settled.guess.mark, Mark::Assumed | Mark::Point),
            // The guesser must see it.
            (None, None) => return false,
        };
        point_is_decimal || !text.contains('.')
    }

    fn number(&self, text: &str, whole: bool) -> Result<Number, DecodeError> {
        let invalid = || match text.trim() {
            "" => {
                DecodeError::custom("the field needs a number; make it an Option to allow a blank")
            }
            _ => DecodeError::custom("not a number"),
        };
        let text = &*self.without_currency(text)?;
        if let Some(mark) = self.decimal_mark {
            return Number::with_mark(text, mark).ok_or_else(invalid);
        }
        let readings = Readings::of(text);
        if let Some(mut evidence) = self.guesser.evidence() {
            evidence.note_number(text, &readings, whole);
        }
        let Readings { point, comma } = readings;
        let Some(mark) = self.guesser.settled().map(|settled| settled.guess.mark) else {
            // Any reading that fits will do, so that the record's other fields are seen too.
            let readings = point.into_iter().chain(comma);
            return readings
                .min_by_key(|number| number.fraction.len())
                .ok_or_else(invalid);
        };
        let has_comma = text.contains(',');
        match (point, comma, mark) {
            (None, None, _) => Err(invalid()),
            (Some(number), None, Mark::Assumed | Mark::Point | Mark::Open | Mark::Mixed)
            | (None, Some(number), Mark::Comma | Mark::Open) => Ok(number),
            (None, Some(number), Mark::Mixed) if text.trim().matches(GROUP_MARKS).count() > 1 => {
                Ok(number)
            }
            (_, _, Mark::Mixed) if has_comma => Err(say_which("the file has both decimal marks")),
            (Some(number), Some(_), _) if !has_comma && !text.contains('.') => Ok(number),
            (Some(number), Some(_), Mark::Point) | (Some(_), Some(number), Mark::Comma)
                if has_comma =>
            {
                Ok(number)
            }
            (Some(number), Some(_), Mark::Assumed | Mark::Point) if !has_comma && !whole => {
                Ok(number)
            }
            (Some(point), Some(comma), _) => Err(say_which(&format!(
                "this could be {} or {}",
                point.plain(),
                comma.plain()
            ))),
            _ => Err(say_which(
                "the numbers before it were read with the other decimal mark, so check the rows \
                 that are already committed",
            )),
        }
    }
}

impl Number {
    /// Reads a number that has this decimal mark, if it has one at all.
    fn with_mark(text: &str, mark: char) -> Option<Self> {
        let text = text.trim();
        // In `49,-` the dash stands for no cents.
        let text = text
            .trim_end_matches(['-', '–'])
            .strip_suffix(mark)
            .filter(|whole| !whole.contains(mark))
            .unwrap_or(text);
        let unsigned = text.strip_prefix(['-', '−']).or(text.strip_suffix('-'));
        let unsigned = unsigned.or(text
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')')));
        let digits = unsigned.unwrap_or(text.strip_prefix('+').unwrap_or(text));
        let (digits, exponent) = match digits.split_once(['e', 'E']) {
            Some((digits, exponent)) => (
                digits,
                Some(exponent.parse().ok().filter(|e| (-400..=400).contains(e))?),
            ),
            None => (digits, None),
        };
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let group_mark = whole.chars().find(|c| GROUP_MARKS.contains(c));
        let groups: Vec<&str> = whole.split(group_mark.unwrap_or(mark)).collect();
        let well_grouped = match groups[..] {
            [first, ref middle @ .., last] => {
                // Groups of two are the Indian way: 12,34,567.
                let even = [2, 3].iter().any(|&size| {
                    first.len() <= size && middle.iter().all(|group| group.len() == size)
                });
                even && last.len() == 3 && !first.is_empty() && !first.starts_with('0')
            }
            _ => true,
        };
        let whole = groups.concat();
        let all_digits = whole
            .bytes()
            .chain(fraction.bytes())
            .all(|byte| byte.is_ascii_digit());
        (well_grouped && all_digits && whole.len() + fraction.len() > 0).then(|| Self {
            negative: unsigned.is_some(),
            whole,
            fraction: fraction.to_owned(),
            exponent,
        })
    }

    /// Whether it is like `12,50`, which may be a mistyped `12,500`.
    pub fn may_be_a_slip(&self) -> bool {
        (1..=3).contains(&self.whole.len())
            && !self.whole.starts_with('0')
            && self.fraction.len() <= 4
    }

    fn is_rounded(&self) -> bool {
        self.exponent
            .is_some_and(|exponent| exponent > self.fraction.len() as i32)
    }

    fn plain(&self) -> String {
        let point = self.whole.len() as i64 + i64::from(self.exponent.unwrap_or(0));
        let leading = "0".repeat((1 - point).max(0) as usize);
        let point = point.max(1) as usize;
        let mut text = format!("{leading}{}{}", self.whole, self.fraction);
        match point.checked_sub(text.len()) {
            Some(missing) => text += &"0".repeat(missing),
            None => text.insert(point, '.'),
        }
        if self.negative {
            format!("-{text}")
        } else {
            text
        }
    }
}
