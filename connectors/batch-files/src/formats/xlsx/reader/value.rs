//! From a cell to a typed value.

use batch_core::record::{Value, Values};
use calamine::{DataRef, ExcelDateTime, XlsxFormulaMetadata};
use jiff::civil::{Date, Time};

/// Below this, a float holds every whole number.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// The serial number of 1 January 10000, and by how many days the calendar of 1904 is behind.
const END_OF_CALENDAR: f64 = 2_958_466.0;
const DAYS_TO_1904: f64 = 1462.0;

/// Why a cell that is not empty has no value. Its text then shows what is there.
#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Error,
    NoResult,
    OutsideCalendar,
}

impl Fault {
    pub fn explain(self, text: &str) -> String {
        match self {
            Self::Error => format!("it is an error, not a value; fix it, or say .nulls([{text:?}])"),
            Self::NoResult => "the formula has no stored result; open the workbook in a spreadsheet program, and save it".to_owned(),
            Self::OutsideCalendar => "it is formatted as a date or time, and Excel has none with this number; write it as text".to_owned(),
        }
    }
}

/// How one workbook's cells are read.
#[derive(Clone, Copy)]
pub(super) struct Conventions {
    pub is_1904: bool,
    pub keeps_all_digits: bool,
}

impl Conventions {
    /// Pushes one value for a cell that has a value or a formula.
    pub fn push(
        self,
        cell: &DataRef<'_>,
        formula: Option<&XlsxFormulaMetadata>,
        out: &mut Values,
    ) -> Option<Fault> {
        let end = END_OF_CALENDAR - if self.is_1904 { DAYS_TO_1904 } else { 0.0 };
        let mut fault = |fault, text: String| {
            out.push(Value::Text(&text));
            Some(fault)
        };
        match cell {
            DataRef::Error(error) => return fault(Fault::Error, error.to_string()),
            DataRef::Empty => return fault(Fault::NoResult, formula_text(formula)),
            // Programs disagree about what a negative one means.
            DataRef::DateTime(time)
                if time.is_datetime() && !(0.0..end).contains(&time.as_f64()) =>
            {
                return fault(Fault::OutsideCalendar, time.as_f64().to_string());
            }
            DataRef::DateTime(time) => push_time(time, out),
            DataRef::Int(number) => out.push(Value::Int(*number)),
            DataRef::Float(number) if self.keeps_all_digits => out.push(number_of(*number)),
            DataRef::Float(number) => out.push(number_of(rounded(*number))),
            DataRef::Bool(truth) => out.push(Value::Bool(*truth)),
            DataRef::SharedString(text) => out.push(Value::Text(text)),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                out.push(Value::Text(text))
            }
        }
        None
    }
}

fn formula_text(formula: Option<&XlsxFormulaMetadata>) -> String {
    match formula {
        Some(
            XlsxFormulaMetadata::Normal { formula } | XlsxFormulaMetadata::Shared { formula, .. },
        ) => format!("={formula}"),
        _ => "=".to_owned(),
    }
}

/// Excel keeps 15 digits; what lies beyond them is noise from its arithmetic.
fn rounded(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number;
    }
    format!("{number:.14e}").parse().unwrap_or(number)
}

fn number_of(number: f64) -> Value<'static> {
    if number.fract() == 0.0 && number.abs() < MAX_EXACT_INTEGER {
        Value::Int(number as i64)
    } else {
        Value::Float(number)
    }
}

fn push_time(cell: &ExcelDateTime, out: &mut Values) {
    let days = cell.as_f64();
    if cell.is_duration() {
        return out.push(Value::Text(&format!(
            "PT{}S",
            (days * 86_400_000.0).round() / 1000.0
        )));
    }
    let (year, month, day, hour, minute, second, millis) = cell.to_ymd_hms_milli();
    let date = i16::try_from(year)
        .ok()
        .and_then(|year| Date::new(year, month as i8, day as i8).ok());
    let time = Time::new(
        hour as i8,
        minute as i8,
        second as i8,
        i32::from(millis) * 1_000_000,
    )
    .ok();
    let typed = match days {
        ..1.0 => time.map(Value::Time),
        _ if days.fract() == 0.0 => date.map(Value::Date),
        _ => date
            .zip(time)
            .map(|(date, time)| Value::DateTime(date.to_datetime(time))),
    };
    // Excel has a 29 February 1900, which is for the item to take or refuse.
    let date = || format!("{year:04}-{month:02}-{day:02}");
    let time = || format!("{hour:02}:{minute:02}:{second:02}");
    match (typed, days) {
        (Some(value), _) => out.push(value),
        (None, ..1.0) => out.push(Value::Text(&time())),
        (None, _) if days.fract() == 0.0 => out.push(Value::Text(&date())),
        (None, _) => out.push(Value::Text(&format!("{}T{}", date(), time()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_digits_that_excel_shows() {
        assert_eq!(number_of(rounded(0.1 + 0.2)), Value::Float(0.3));
        assert_eq!(number_of(rounded(2.999_999_999_999_999_6)), Value::Int(3));
        assert_eq!(number_of(1e20), Value::Float(1e20));
    }
}
