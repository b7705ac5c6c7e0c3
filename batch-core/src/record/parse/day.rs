//! The day in a date that is not ISO 8601, and the order of its parts.

use jiff::civil::Date;
use jiff::fmt::strtime;
use serde::de::Error as _;

use super::guess::Order;
use super::{DecodeError, ParseOptions};

const MARKS: [char; 5] = ['/', '-', '.', ' ', ','];

/// The readings of a day. It has at least one.
pub(super) struct Day {
    day_first: Option<Date>,
    month_first: Option<Date>,
    pub is_dotted: bool,
}

impl Day {
    /// That of a date which may have a time.
    pub fn in_text(text: &str) -> Option<Self> {
        Self::of(split_time(text.trim()).0)
    }

    fn of(text: &str) -> Option<Self> {
        let is_year = |part: &str| part.len() == 4 && part.bytes().all(|b| b.is_ascii_digit());
        let both = |date| (date, date);
        let (day_first, month_first) = match parts(text)[..] {
            [digits] if digits.len() == 8 && digits.is_ascii() => {
                let is_recent = matches!(&digits[..2], "19" | "20");
                both(date(&digits[..4], &digits[4..6], &digits[6..]).filter(|_| is_recent))
            }
            [year, month, day] if is_year(year) => both(date(year, month, day)),
            [first, second, year] if is_year(year) => {
                let (a, b) = (date(year, second, first), date(year, first, second));
                // A month's name says nothing of the order in other dates.
                if text.contains(char::is_alphabetic) && a.and(b).is_none() {
                    both(a.or(b))
                } else {
                    (a, b)
                }
            }
            _ => return None,
        };
        day_first.or(month_first).map(|_| Self {
            day_first,
            month_first,
            is_dotted: mark_in(text) == '.',
        })
    }

    /// The order that it proves.
    pub fn order(&self) -> Order {
        match (self.day_first, self.month_first) {
            (Some(_), None) => Order::DayFirst,
            (None, Some(_)) => Order::MonthFirst,
            _ => Order::Open,
        }
    }
}

impl ParseOptions {
    pub(super) fn day(&self, text: &str) -> Result<Date, DecodeError> {
        let Some(day) = Day::of(text) else {
            return Err(match short_year_patterns(text) {
                patterns if patterns.is_empty() => DecodeError::custom("not a date"),
                patterns => ambiguous("the year has only two digits", &patterns),
            });
        };
        if let Some(mut evidence) = self.guesser.evidence() {
            evidence.note_day(&day);
        }
        let order = match self.guesser.settled() {
            Some(settled) if day.is_dotted => settled.guess.dotted,
            Some(settled) => settled.guess.slashed,
            // Any reading will do, so that the record's other fields are seen too.
            None if day.day_first.is_some() => Order::DayFirst,
            None => Order::MonthFirst,
        };
        let doubt = match (day.day_first, day.month_first, order) {
            (Some(a), Some(b), _) if a == b => return Ok(a),
            (Some(date), _, Order::DayFirst)
            | (Some(date), None, Order::Open)
            | (None, Some(date), Order::Open | Order::MonthFirst) => return Ok(date),
            // With dots the day is first. Evidence against that raises a doubt and settles none.
            (Some(date), Some(_), Order::Open) if day.is_dotted => return Ok(date),
            (Some(_), Some(date), Order::MonthFirst) if !day.is_dotted => return Ok(date),
            (Some(a), Some(b), _) => format!("this could be {a} or {b}"),
            _ => "the file's dates do not agree on the order of day and month".to_owned(),
        };
        let mark = mark_in(text);
        let patterns = [format!("%d{mark}%m{mark}%Y"), format!("%m{mark}%d{mark}%Y")];
        Err(ambiguous(&doubt, &patterns))
    }
}

/// The day, and the time if there is one.
pub(super) fn split_time(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else {
        return (text, "");
    };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    (day.trim_end_matches([' ', 'T', ',']), &text[day.len()..])
}

fn ambiguous(doubt: &str, patterns: &[String]) -> DecodeError {
    let calls = patterns.iter().map(|p| format!(".date_format({p:?})"));
    DecodeError::Ambiguous(format!(
        "{doubt}; say how dates are written, as in {}. Rows that are already committed keep the \
         reading that they had",
        calls.collect::<Vec<_>>().join(" or ")
    ))
}

/// The patterns with a year of two digits that read this day.
fn short_year_patterns(text: &str) -> Vec<String> {
    let pattern = |fields: [&str; 3]| {
        let mut fields = fields.into_iter();
        let mut pattern = String::new();
        for piece in text.split_inclusive(MARKS) {
            let part = piece.trim_end_matches(MARKS);
            pattern += match part {
                "" => "",
                _ if is_weekday(part) => ["%a", "%A"][usize::from(part.len() > 3)],
                _ => match fields.next()? {
                    "%y" if part.len() != 2 => return None,
                    "%m" if month_named(part).is_some() => {
                        ["%b", "%B"][usize::from(part.len() > 3)]
                    }
                    field => field,
                },
            };
            pattern += &piece[part.len()..];
        }
        Date::strptime(&pattern, text).is_ok().then_some(pattern)
    };
    let orders = [["%d", "%m", "%y"], ["%m", "%d", "%y"], ["%y", "%m", "%d"]];
    orders.into_iter().filter_map(pattern).collect()
}

fn parts(text: &str) -> Vec<&str> {
    text.split(MARKS)
        .filter(|part| !part.is_empty() && !is_weekday(part))
        .collect()
}

fn mark_in(text: &str) -> char {
    let mark = text.chars().find(|c| matches!(c, '/' | '-' | '.'));
    mark.unwrap_or(' ')
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let month = month.parse().ok().or_else(|| month_named(month))?;
    let day = ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|suffix| day.strip_suffix(suffix))
        .unwrap_or(day);
    Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pattern_in_a_hint_reads_the_value() {
        assert_eq!(short_year_patterns("04/23/20"), ["%m/%d/%y"]);
        assert_eq!(short_year_patterns("April 23, 20"), ["%B %d, %y"]);
        assert_eq!(short_year_patterns("3-Apr-45"), ["%d-%b-%y"]);
        assert_eq!(short_year_patterns("99.12.31"), ["%y.%m.%d"]);
        assert!(short_year_patterns("1.2.3").is_empty());
    }
}
