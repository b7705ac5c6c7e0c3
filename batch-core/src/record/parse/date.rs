//! Dates and times, turned into the ISO 8601 that their types parse.

use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, date};
use jiff::fmt::strtime;
use serde::de::Error as _;

use super::day::split_time;
use super::{DecodeError, ParseOptions};
use crate::record::RustType;

/// What a field makes of an offset from UTC.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::record) enum Moment {
    /// It has no place for one, and its time would be another without it.
    Local,
    /// It needs one.
    Instant,
    Other,
}

impl Moment {
    #[inline]
    pub fn of(wanted: RustType) -> Self {
        if wanted.is_local_time() {
            Self::Local
        } else if wanted.is_instant() {
            Self::Instant
        } else {
            Self::Other
        }
    }
}

impl ParseOptions {
    /// A date, or a date and time, in ISO 8601.
    pub(in crate::record) fn date<'t>(
        &self,
        text: &'t str,
        wanted: Moment,
    ) -> Result<Cow<'t, str>, DecodeError> {
        let iso = self.iso(text.trim())?;
        match wanted {
            Moment::Local => Self::without_offset(&iso).map(|()| iso),
            Moment::Instant if !has_offset(&iso) => {
                let local = iso.parse().map_err(DecodeError::custom)?;
                self.instant(local).map(Cow::Owned)
            }
            _ => Ok(iso),
        }
    }

    /// A time of day in ISO 8601, also from `9:30` or `3:05 PM`.
    pub(in crate::record) fn time_of_day(text: &str) -> Result<Cow<'_, str>, DecodeError> {
        let text = text.trim();
        Self::without_offset(text)?;
        let is_loose = text.as_bytes().get(1) == Some(&b':') || text.ends_with(['M', 'm']);
        Ok(is_loose
            .then(|| clock(text))
            .flatten()
            .map_or(text.into(), |time| time.to_string().into()))
    }

    pub(in crate::record) fn without_offset(iso: &str) -> Result<(), DecodeError> {
        match has_offset(iso) {
            true => Err(DecodeError::custom(
                "it has an offset from UTC, which the field would lose; make it a Timestamp",
            )),
            false => Ok(()),
        }
    }

    pub(in crate::record) fn instant(&self, local: DateTime) -> Result<String, DecodeError> {
        let Some(zone) = &self.zone else {
            return Err(DecodeError::custom(
                "it has no offset from UTC; make the field a DateTime, or name a file's time zone \
                 with .zone(..)",
            ));
        };
        let instants = zone.to_ambiguous_timestamp(local);
        if instants.is_ambiguous() {
            return Err(DecodeError::custom(
                "the zone's clocks skip or repeat this time, so it is not one instant",
            ));
        }
        let instant = instants.unambiguous().map_err(DecodeError::custom)?;
        Ok(instant.to_string())
    }

    fn iso<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, DecodeError> {
        let format = self.date_format.as_deref();
        if let Some(iso) = format.and_then(|format| formatted(format, text)) {
            return Ok(iso.into());
        }
        if is_iso(text) && !has_loose_time(text) {
            return Ok(text.into());
        }
        if self.excel_dates
            && let Some(moment) = from_serial(text)
        {
            return Ok(moment.to_string().into());
        }
        let (day, time) = split_time(text);
        let day = match format.map(|format| (format, formatted(format, day))) {
            Some((_, Some(day))) => day,
            Some((format, None)) if !is_iso(day) => {
                return Err(DecodeError::custom(format!(
                    "not a date of the form {format}"
                )));
            }
            _ => self.day(day)?.to_string(),
        };
        if time.is_empty() {
            return Ok(day.into());
        }
        let (time, offset) = split_offset(time);
        Ok(Cow::Owned(match clock(time) {
            Some(clock) => format!("{day}T{clock}{offset}"),
            None => format!("{day}T{time}{offset}"),
        }))
    }
}

fn clock(time: &str) -> Option<Time> {
    let formats = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    formats
        .iter()
        .find_map(|format| Time::strptime(format, time).ok())
}

/// Whether an ISO time, with or without a day, ends with an offset or a zone.
fn has_offset(iso: &str) -> bool {
    let mut time = iso.bytes().skip(if is_iso(iso) { 10 } else { 0 });
    time.any(|byte| matches!(byte, b'Z' | b'z' | b'+' | b'-' | b'['))
}

fn is_iso(text: &str) -> bool {
    let digit_at = |at: usize| text.as_bytes()[at].is_ascii_digit();
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..])
        && digit_at(0)
        && digit_at(5)
        && digit_at(9)
}

/// Whether an ISO day is followed by such a time as `2:05`, `02:05 PM` or `14:05 UTC`.
fn has_loose_time(text: &str) -> bool {
    let time = text.as_bytes().get(11..).unwrap_or_default();
    time.get(1) == Some(&b':')
        || (time.last() != Some(&b']')
            && time
                .iter()
                .any(|byte| matches!(byte, b' ' | b'M' | b'm' | b'U')))
}

/// A time, and its offset as ISO 8601 has it. Other names of zones than these have several
/// meanings.
fn split_offset(time: &str) -> (&str, &str) {
    let (clock, offset) = time.split_at(time.find(['+', '-']).unwrap_or(time.len()));
    let clock = clock.trim_end();
    let names = ["UTC", "GMT", "UT", "Z"];
    match names.iter().find_map(|name| clock.strip_suffix(name)) {
        Some(clock) if offset.is_empty() => (clock.trim_end(), "Z"),
        Some(clock) => (clock.trim_end(), offset),
        // As in `+0000 UTC` and `+0200 (CEST)`, where the name adds nothing.
        None => match offset.split_once(' ') {
            Some((offset, name)) if is_zone_name(name) => (clock, offset),
            _ => (clock, offset),
        },
    }
}

fn is_zone_name(word: &str) -> bool {
    let name = word.trim_matches(['(', ')']);
    name.len() >= 3 && name.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn formatted(format: &str, text: &str) -> Option<String> {
    let parsed = strtime::parse(format, text).ok()?;
    // Each field of a pattern also takes fewer digits: `%Y` reads 26 as the year 26, and `%Y%m%d`
    // reads 260413 as 2604-01-03.
    let is_short = match parsed.year() {
        Some(year @ 0..1000) => !text.contains(&format!("{year:04}")),
        _ if ["%Y%m%d", "%d%m%Y", "%m%d%Y"]
            .iter()
            .any(|run| format.contains(run)) =>
        {
            let mut runs = text.split(|c: char| !c.is_ascii_digit());
            runs.all(|run| run.len() < 8)
        }
        _ => false,
    };
    Some(match (parsed.to_timestamp(), parsed.hour()) {
        _ if is_short => return None,
        (Ok(instant), _) => instant.to_string(),
        (_, Some(_)) => parsed.to_datetime().ok()?.to_string(),
        (_, None) => parsed.to_date().ok()?.to_string(),
    })
}

/// Excel counts days from 1900, and takes that for a leap year.
fn from_serial(text: &str) -> Option<DateTime> {
    let (days, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let start = match days.parse().ok()? {
        1..=59 => date(1899, 12, 31),
        61..=u32::MAX => date(1899, 12, 30),
        _ => return None,
    };
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let millis = format!("{days}.{fraction}").parse::<f64>().ok()? * 86_400_000.0;
    // Fewer digits than these cannot tell milliseconds apart.
    let unit = if fraction.len() < 9 { 1000.0 } else { 1.0 };
    let elapsed = SignedDuration::from_millis(((millis / unit).round() * unit) as i64);
    start.at(0, 0, 0, 0).checked_add(elapsed).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serials_pass_over_the_day_that_never_was() {
        let read = |text| from_serial(text).map(|moment| moment.to_string());
        assert_eq!(read("59").unwrap(), "1900-02-28T00:00:00");
        assert_eq!(read("61").unwrap(), "1900-03-01T00:00:00");
        assert_eq!(read("46115,52083").unwrap(), "2026-04-03T12:30:00");
        assert_eq!(
            [read("60"), read("0"), read("20260403")],
            [None, None, None]
        );
    }

    #[test]
    fn a_pattern_takes_no_short_year() {
        assert_eq!(formatted("%d/%m/%Y", "01/01/0001").unwrap(), "0001-01-01");
        assert_eq!(formatted("%d/%m/%Y", "01/01/26"), None);
        assert_eq!(formatted("%Y%m%d", "260413"), None);
    }
}
