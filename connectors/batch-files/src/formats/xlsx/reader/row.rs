//! One row of a sheet, which has only its filled cells.

use std::borrow::Cow;

use batch_core::record::{Value, Values};

use super::value::Fault;

#[derive(Clone, Default)]
pub(super) struct SheetRow {
    /// From 1.
    pub number: u64,
    /// The column of each value, from 0, in rising order.
    pub columns: Vec<u32>,
    pub values: Values,
    /// The columns whose cells have no value, and why, in rising order.
    pub faults: Vec<(u32, Fault)>,
    /// The columns that the sheet has used up to this row.
    pub width: usize,
}

impl SheetRow {
    /// An empty cell is empty text, as in CSV.
    pub fn get(&self, column: usize) -> Value<'_> {
        self.columns
            .binary_search(&(column as u32))
            .map_or(Value::Text(""), |place| self.values.get(place))
    }

    pub fn has(&self, column: u32) -> bool {
        self.columns.binary_search(&column).is_ok()
    }

    pub fn fault(&self, column: usize) -> Option<Fault> {
        let place = self
            .faults
            .binary_search_by_key(&(column as u32), |(own, _)| *own);
        place.ok().map(|place| self.faults[place].1)
    }

    /// What was typed into a cell of text.
    pub fn text_in(&self, column: usize) -> Option<&str> {
        match (self.get(column), self.fault(column)) {
            (Value::Text(text), None) => Some(text),
            _ => None,
        }
    }

    /// Adds another row's cell, which must be to the right of all that it has.
    pub fn copy_cell(&mut self, source: &Self, column: u32) {
        self.columns.push(column);
        self.values.push(source.get(column as usize));
        self.faults
            .extend(source.fault(column as usize).map(|fault| (column, fault)));
    }

    pub fn cells(&self) -> impl Iterator<Item = (u32, Value<'_>)> {
        self.columns.iter().copied().zip(self.values.iter())
    }

    pub fn is_blank(&self) -> bool {
        self.values
            .iter()
            .all(|value| matches!(value, Value::Text(text) if text.trim_ascii().is_empty()))
    }

    pub fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        (0..self.width).map(|column| text_of(self.get(column)))
    }

    /// Appends it as a line of CSV, the form in which a skipped row is kept.
    pub fn write_csv(&self, out: &mut String) {
        let commas = |count: usize| std::iter::repeat_n(',', count);
        let mut written = 0;
        for (column, value) in self.cells() {
            out.extend(commas(column as usize - written));
            written = column as usize;
            match text_of(value) {
                text if text.contains([',', '"', '\n', '\r']) => {
                    *out += &format!("\"{}\"", text.replace('"', "\"\""))
                }
                text => *out += &text,
            }
        }
        out.extend(commas(self.width.saturating_sub(written + 1)));
        out.push('\n');
    }
}

fn text_of(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Text(text) => text.into(),
        // Without an exponent, which would look like lost digits.
        Value::Float(number) => number.to_string().into(),
        other => other.to_string().into(),
    }
}
