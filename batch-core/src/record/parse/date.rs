use std::borrow::Cow;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use serde::de::Error as _;

use super::{DecodeError, ParseOptions};

impl ParseOptions {
    /// A date, or a date and time, in ISO 8601.
    pub(in crate::record) fn date<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, DecodeError> {
        let text = text.trim();
        if let Some(format) = &self.date_format {
            match formatted(format, text) {
                Ok(iso) => return Ok(iso.into()),
                Err(_) if !is_iso(text) => {
                    return Err(DecodeError::custom(format!(
                        "not a date of the form {format}"
                    )));
                }
                Err(_) => {}
            }
        }
        if is_iso(text) && !text.ends_with(['M', 'm']) && text.as_bytes().get(12) != Some(&b':') {
            return Ok(text.into());
        }
        let (day, time) = match text.find(':') {
            Some(colon) => text.split_at(
                text[..colon]
                    .trim_end_matches(|c: char| c.is_ascii_digit())
                    .len(),
            ),
            None => (text, ""),
        };
        let day = day_of(day.trim_end_matches([' ', 'T', ',']))?;
        let clock = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"]
            .iter()
            .find_map(|format| Time::strptime(format, time).ok());
        Ok(Cow::Owned(match clock {
            Some(clock) => format!("{day}T{clock}"),
            None if time.is_empty() => day.to_string(),
            None => format!("{day}T{time}"),
        }))
    }
}

fn is_iso(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [
            b'0'..=b'9',
            _,
            _,
            _,
            b'-',
            b'0'..=b'9',
            _,
            b'-',
            _,
            b'0'..=b'9',
            ..
        ]
    )
}

fn formatted(format: &str, text: &str) -> Result<String, jiff::Error> {
    let parsed = strtime::parse(format, text)?;
    Ok(match (parsed.to_timestamp(), parsed.hour()) {
        (Ok(instant), _) => instant.to_string(),
        (_, Some(_)) => parsed.to_datetime()?.to_string(),
        (_, None) => parsed.to_date()?.to_string(),
    })
}

fn day_of(text: &str) -> Result<Date, DecodeError> {
    let ambiguous = |doubt: &str, formats: String| {
        DecodeError::Ambiguous(format!(
            "{doubt}; say how dates are written, as in {formats}"
        ))
    };
    let parts: Vec<&str> = text
        .split(['/', '-', '.', ' ', ','])
        .filter(|part| !part.is_empty() && !is_weekday(part))
        .collect();
    let mark = text
        .chars()
        .find(|c| matches!(c, '/' | '-' | '.'))
        .unwrap_or(' ');
    let date = |year: &str, month: &str, day: &str| {
        let month = month_named(month).or(month.parse().ok())?;
        let day = ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|suffix| day.strip_suffix(suffix))
            .unwrap_or(day);
        Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()
    };
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let found = match parts[..] {
        [digits]
            if digits.len() == 8 && digits.is_ascii() && matches!(&digits[..2], "19" | "20") =>
        {
            date(&digits[..4], &digits[4..6], &digits[6..])
        }
        [year, month, day] if is_year(year) => date(year, month, day),
        [first, second, year] if is_year(year) => {
            match (date(year, second, first), date(year, first, second)) {
                // Nobody writes the month first with dots.
                (Some(a), Some(b)) if a != b && mark != '.' => {
                    let formats = format!(
                        ".date_format(\"%d{mark}%m{mark}%Y\") or \
                         .date_format(\"%m{mark}%d{mark}%Y\")"
                    );
                    return Err(ambiguous(&format!("this could be {a} or {b}"), formats));
                }
                (a, b) => a.or(b),
            }
        }
        [first, second, year]
            if year.len() == 2
                && date(year, second, first)
                    .or(date(year, first, second))
                    .is_some() =>
        {
            let month = if month_named(second).is_some() {
                "%b"
            } else {
                "%m"
            };
            return Err(ambiguous(
                "the year has only two digits",
                format!(".date_format(\"%d{mark}{month}{mark}%y\")"),
            ));
        }
        _ => None,
    };
    found.ok_or_else(|| DecodeError::custom("not a date"))
}

fn month_named(word: &str) -> Option<i8> {
    ["%B", "%b"]
        .iter()
        .find_map(|format| strtime::parse(format, word).ok()?.month())
}

fn is_weekday(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
        && ["%A", "%a"]
            .iter()
            .any(|format| strtime::parse(format, word).is_ok())
}
