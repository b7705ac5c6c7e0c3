//! What the first records of a file say about its numbers and dates.

use std::net::Ipv4Addr;

use super::currency;
use super::day::Day;
use super::guess::{Guess, Guesser, Mark, Order};
use super::number::Readings;

/// If no number in the first records has a mark, one is looked for in up to this many.
const MAX_RECORDS: usize = 1000;

/// This many numbers such as `12,50` are not taken for slips of the pen.
const BEYOND_SLIPS: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Evidence {
    pub separator: Option<u8>,
    pub header: Option<u64>,
    pub is_needed: bool,
    /// From the values that the item reads as numbers and dates.
    fields: Signs,
    /// From the columns that look like numbers or dates. It counts where `fields` says nothing.
    columns: Signs,
    /// From the numbers after the first records.
    late: Option<Signs>,
    has_fraction_field: bool,
    amounts: Vec<Amount>,
}

#[derive(Debug)]
struct Amount {
    text: String,
    currency: String,
    /// Empty if the record is not a row.
    column: String,
}

#[derive(Debug, Default)]
struct Signs {
    /// The weight of the numbers that can only have a decimal point.
    points: usize,
    commas: usize,
    /// How many are like `1,250`.
    doubtful_commas: usize,
    has_marks: bool,
    dotted: Order,
    slashed: Order,
}

impl Signs {
    fn note_number(&mut self, text: &str, readings: &Readings) {
        self.has_marks |= text.contains(['.', ',']);
        let (weight, number) = match (&readings.point, &readings.comma) {
            (Some(number), None) => (&mut self.points, number),
            (None, Some(number)) => (&mut self.commas, number),
            (Some(_), Some(_)) if text.contains(',') => return self.doubtful_commas += 1,
            _ => return,
        };
        *weight += if number.may_be_a_slip() {
            1
        } else {
            BEYOND_SLIPS
        };
    }

    fn note_day(&mut self, day: &Day) {
        let known = if day.is_dotted {
            &mut self.dotted
        } else {
            &mut self.slashed
        };
        *known = match (*known, day.order()) {
            (order, Order::Open) | (Order::Open, order) => order,
            (before, now) if before == now => now,
            _ => Order::Mixed,
        };
    }

    /// Whether the numbers of one mark rule out the other reading of `1,250`. A mark that is
    /// unusual beside the file's separator needs more.
    fn proves(&self, is_unusual: bool) -> bool {
        let needed = self.doubtful_commas.max(1) + usize::from(is_unusual);
        self.points.min(self.commas) == 0 && self.points + self.commas >= needed.min(BEYOND_SLIPS)
    }
}

impl Evidence {
    pub fn note_number(&mut self, text: &str, readings: &Readings, is_whole: bool) {
        self.is_needed = true;
        self.has_fraction_field |= !is_whole;
        let signs = self.late.as_mut().unwrap_or(&mut self.fields);
        signs.note_number(text, readings);
    }

    pub fn note_day(&mut self, day: &Day) {
        self.is_needed = true;
        if self.late.is_none() {
            self.fields.note_day(day);
        }
    }

    pub fn note_amount(&mut self, text: &str, currency: &str) {
        self.amounts.push(Amount {
            text: text.to_owned(),
            currency: currency.to_owned(),
            column: String::new(),
        });
    }

    /// Says which column held an amount of the last record.
    pub fn place_amount(&mut self, text: &str, column: &str) {
        let is_it = |amount: &&mut Amount| amount.column.is_empty() && amount.text == text;
        if let Some(amount) = self.amounts.iter_mut().find(is_it) {
            column.clone_into(&mut amount.column);
        }
    }

    pub fn note_column(&mut self, texts: &[&str]) {
        let with_digits = || {
            let texts = texts.iter().copied();
            texts.filter(|text| text.contains(|c: char| c.is_ascii_digit()))
        };
        // Words such as `n/a` may stand among numbers, but not outnumber them.
        let filled = texts.iter().filter(|text| !text.trim().is_empty()).count();
        if with_digits().count() * 2 < filled {
            return;
        }
        let numbers = with_digits().map(|text| {
            let readings = Readings::of(&currency::split(text).0);
            let is_address = text.trim().parse::<Ipv4Addr>().is_ok();
            (readings.is_number() && !is_address).then_some((text, readings))
        });
        if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
            for (text, readings) in numbers {
                self.columns.note_number(text, &readings);
            }
        } else if let Some(days) = with_digits().map(Day::in_text).collect::<Option<Vec<_>>>() {
            days.iter().for_each(|day| self.columns.note_day(day));
        }
    }

    pub fn wants_more(&mut self, records: usize) -> bool {
        if records < Guesser::RECORDS {
            return true;
        }
        let late = self.late.get_or_insert_default();
        records < MAX_RECORDS
            && !(late.has_marks || self.fields.has_marks || self.columns.has_marks)
            && (self.has_fraction_field || self.separator == Some(b';'))
    }

    pub fn guess(&self) -> Guess {
        let either = |field: Order, column: Order| match (field, column) {
            (Order::Open, Order::Mixed) => None,
            (Order::Open, order) | (order, _) => Some(order),
        };
        Guess {
            separator: self.separator,
            header: self.header,
            mark: self.mark(),
            dotted: match either(self.fields.dotted, self.columns.dotted) {
                Some(Order::Open) => Order::DayFirst,
                order => order.unwrap_or(Order::Mixed),
            },
            slashed: either(self.fields.slashed, self.columns.slashed).unwrap_or_default(),
        }
    }

    fn mark(&self) -> Mark {
        let is_proved = |unusual_beside: u8| {
            let is_unusual = self.separator == Some(unusual_beside);
            self.fields.proves(is_unusual) || (self.columns.proves(false) && !is_unusual)
        };
        let signs = match self.fields.points + self.fields.commas {
            0 => &self.columns,
            _ => &self.fields,
        };
        match (signs.points, signs.commas, &self.late) {
            (1.., 0, _) if is_proved(b';') => Mark::Point,
            (0, 1.., _) if is_proved(b',') => Mark::Comma,
            (1.., 1.., _) if self.fields.commas > 0 => Mark::Mixed,
            (_, 1.., _) | (0, 0, Some(Signs { commas: 1.., .. })) => Mark::Open,
            (1.., 0, _) => Mark::Assumed,
            (0, 0, Some(late)) if late.has_marks => Mark::Assumed,
            // Files with a decimal comma have semicolons, so its first may be yet to come.
            _ if self.separator == Some(b';') && !self.fields.has_marks => Mark::Open,
            _ => Mark::Assumed,
        }
    }

    pub fn currencies(self) -> Vec<(String, String)> {
        let mut first: Vec<(String, String)> = Vec::new();
        for amount in self.amounts {
            if first.iter().all(|(column, _)| *column != amount.column) {
                first.push((amount.column, amount.currency));
            }
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(separator: u8, fields: &[&str], other_column: &[&str]) -> Mark {
        let mut evidence = Evidence {
            separator: Some(separator),
            ..Evidence::default()
        };
        for text in fields {
            evidence.note_number(text, &Readings::of(text), false);
        }
        evidence.note_column(fields);
        evidence.note_column(other_column);
        evidence.guess().mark
    }

    #[test]
    fn one_odd_number_proves_nothing() {
        assert_eq!(mark(b';', &["1,250", "12,50", "3,400"], &[]), Mark::Open);
        assert_eq!(mark(b',', &["1,250", "12,50"], &[]), Mark::Open);
        assert_eq!(mark(b';', &["1,250", "12,50"], &[]), Mark::Comma);
        assert_eq!(mark(b',', &["1,250", "0,750", "3,400"], &[]), Mark::Comma);
    }

    #[test]
    fn only_columns_of_numbers_count() {
        assert_eq!(mark(b';', &["1.250"], &["0,5", "n/a"]), Mark::Comma);
        assert_eq!(mark(b',', &["1.250"], &["0,5"]), Mark::Open);
        assert_eq!(mark(b';', &["1.250"], &["1,2", "1,2,3"]), Mark::Assumed);
        assert_eq!(mark(b';', &["1.250"], &["192.168.100.200"]), Mark::Assumed);
    }
}
