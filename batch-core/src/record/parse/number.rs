use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::Error as _;

use super::{DecodeError, ParseOptions};

const DOUBTFUL_POINT: u8 = 1;
const COMMA: u8 = 2;

/// A number taken apart, free of group separators.
struct Number {
    negative: bool,
    whole: String,
    fraction: String,
    exponent: Option<i32>,
}

impl ParseOptions {
    /// The decimal mark of a number that has only one reading.
    pub fn evident_mark(text: &str) -> Option<char> {
        match (Self::number_with(text, '.'), Self::number_with(text, ',')) {
            (Some(_), None) => Some('.'),
            (None, Some(_)) => Some(','),
            _ => None,
        }
    }

    /// `1.200` is taken for 1.2 unless something speaks against it. A decimal comma in the same
    /// file does, whichever comes first.
    fn meet(&self, mark: u8) -> Result<(), DecodeError> {
        match &self.marks_met {
            Some(met)
                if self.decimal_mark.is_none()
                    && met.fetch_or(mark, Relaxed) | mark == DOUBTFUL_POINT | COMMA =>
            {
                Err(DecodeError::Ambiguous(
                    "the file has both a decimal comma and numbers like 1.200, which then mean \
                 thousands; say .decimal_mark(',') or .decimal_mark('.'), \
                 and check the rows that are already committed"
                        .to_owned(),
                ))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn meet_plain(&self, text: &str) -> Result<(), DecodeError> {
        match text
            .as_bytes()
            .strip_prefix(b"-")
            .unwrap_or(text.as_bytes())
        {
            digits @ [b'1'..=b'9', .., b'.', _, _, _] if digits.len() <= 7 => {
                self.meet(DOUBTFUL_POINT)
            }
            _ => Ok(()),
        }
    }

    /// The plain digits of a whole number.
    pub(in crate::record) fn integer(&self, text: &str) -> Result<String, DecodeError> {
        let number = self.number(text, true)?;
        if number.is_rounded() && !self.typed {
            return Err(DecodeError::custom(
                "written with an exponent that hides its last digits, as spreadsheets do to long \
                 numbers",
            ));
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
        match text.parse() {
            Ok(value) if self.point_is_decimal() => self.meet_plain(text).map(|()| value),
            _ => self
                .number(text, false)?
                .plain()
                .parse()
                .map_err(DecodeError::custom),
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
            && self.point_is_decimal();
        let plain = if is_plain {
            self.meet_plain(text).map(|()| Cow::Borrowed(text))?
        } else {
            self.number(text, false)?.plain().into()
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

    #[inline]
    fn point_is_decimal(&self) -> bool {
        self.decimal_mark
            .map_or(!self.decimal_comma_seen, |mark| mark == '.')
    }

    fn number(&self, text: &str, whole: bool) -> Result<Number, DecodeError> {
        let invalid = || match text.trim() {
            "" => {
                DecodeError::custom("the field needs a number; make it an Option to allow a blank")
            }
            _ => DecodeError::custom("not a number"),
        };
        if let Some(mark) = self.decimal_mark {
            return Self::number_with(text, mark).ok_or_else(invalid);
        }
        match (Self::number_with(text, '.'), Self::number_with(text, ',')) {
            (Some(point), Some(comma)) if text.contains(['.', ',']) => match text.contains(',') {
                true if self.decimal_comma_seen => Ok(comma),
                false if !self.decimal_comma_seen && !whole => {
                    self.meet(DOUBTFUL_POINT).map(|()| point)
                }
                _ => Err(DecodeError::Ambiguous(format!(
                    "this could be {} or {}; say which with .decimal_mark('.') or \
                     .decimal_mark(',')",
                    point.plain(),
                    comma.plain()
                ))),
            },
            (None, Some(comma)) => self.meet(COMMA).map(|()| comma),
            (point, _) => point.ok_or_else(invalid),
        }
    }

    /// Reads a number that has this decimal mark, if it has one at all.
    fn number_with(text: &str, mark: char) -> Option<Number> {
        let text = text.trim();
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
        let groups: Vec<&str> = whole
            .split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}'])
            .collect();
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
        (well_grouped && all_digits && whole.len() + fraction.len() > 0).then(|| Number {
            negative: unsigned.is_some(),
            whole,
            fraction: fraction.to_owned(),
            exponent,
        })
    }
}

impl Number {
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
