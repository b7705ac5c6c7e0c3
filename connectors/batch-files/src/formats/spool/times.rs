//! Dates and times in ISO 8601, as serde hands them over. jiff would drop a part that the type has
//! no place for, so text with such a part is not taken.

use jiff::civil::{Date, DateTime, Time};

#[inline]
pub(crate) fn parse_date(text: &str) -> Option<Date> {
    text.parse()
        .ok()
        .filter(|_| !text.contains(['T', 't', ' ']))
}

pub(crate) fn parse_time(text: &str) -> Option<Time> {
    text.parse()
        .ok()
        .filter(|_| !text.contains(['+', '-', '[']))
}

#[inline]
pub(crate) fn parse_date_time(text: &str) -> Option<DateTime> {
    let time = text
        .split_once(['T', 't', ' '])
        .map_or("", |(_, time)| time);
    text.parse()
        .ok()
        .filter(|_| !time.contains(['+', '-', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_is_dropped() {
        assert_eq!(parse_date("9999-12-31"), Some(Date::MAX));
        assert_eq!(parse_date("2026-04-03T12"), None);
        assert_eq!(parse_time("2026-04-03T12:00"), None);
        assert_eq!(parse_date_time("2026-04-03T12:00-05:00"), None);
    }
}
