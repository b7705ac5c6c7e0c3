//! The options that say how a file's values are written.

use batch_core::error::{Context, Result};
use batch_core::record::{Guesser, ParseOptions};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::FileReader;

impl<F, T, C> FileReader<F, T, C> {
    /// The decimal mark, `'.'` or `','`. The other one then separates thousands.
    pub fn decimal_mark(mut self, mark: char) -> Self {
        self.options.decimal_mark = Some(mark);
        self
    }

    /// Takes `1e+05` for exactly 100000. By default an exponent that hides digits is a
    /// `ParseError` in an integer, since that is how spreadsheets spoil long numbers. So is
    /// `1.23457E+15` in a `Decimal`.
    pub fn allow_exponents(mut self) -> Self {
        self.options.allows_exponents = true;
        self
    }

    /// How dates are written, as a `strftime` pattern such as `%d/%m/%Y`. A time may follow, and
    /// ISO dates are read besides.
    pub fn date_format(mut self, pattern: &str) -> Self {
        self.options.date_format = Some(pattern.to_owned());
        self
    }

    /// Reads a number in a date field as Excel's count of days from 1900: `46115.5` is noon on
    /// 3 April 2026.
    pub fn excel_dates(mut self) -> Self {
        self.options.excel_dates = true;
        self
    }

    /// The time zone of times without an offset, so that they can fill a `Timestamp`: `UTC`, an
    /// offset such as `+01:00`, or a name in the system's database. A time that the zone's clocks
    /// skip or repeat is a `ParseError`.
    ///
    /// ```
    /// # use batch_runtime::prelude::*;
    /// #[derive(serde::Deserialize)]
    /// struct Login { at: jiff::Timestamp }
    ///
    /// let logins: CsvReader<Login> = CsvReader::new("logins.csv").zone("Europe/Berlin");
    /// ```
    pub fn zone(mut self, name: &str) -> Self {
        self.zone = Some(name.to_owned());
        self
    }

    /// Values that mean `None` in an `Option` field, such as `["NULL", "n/a"]`.
    pub fn nulls(mut self, spellings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.nulls = spellings.into_iter().map(Into::into).collect();
        self
    }

    /// The options of one file, with a guess of its own.
    pub(super) fn options_for(&self, file: usize) -> Result<ParseOptions> {
        let resumed = self.resumed.filter(|(index, _)| *index == file);
        Ok(ParseOptions {
            guesser: Guesser::new(resumed.map(|(_, guess)| guess)),
            zone: self.zone.as_deref().map(time_zone).transpose()?,
            ..self.options.clone()
        })
    }
}

fn time_zone(name: &str) -> Result<TimeZone> {
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    let zone = DateTimeParser::new().parse_time_zone(name).ok();
    zone.with_context(|| {
        format!(
            "`{name}` is not a time zone that this system knows; give .zone(..) a name such as \
             Europe/Berlin, or an offset such as +01:00"
        )
    })
}
