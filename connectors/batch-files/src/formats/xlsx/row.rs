//! One row of a sheet, which has only its filled cells.

use std::borrow::Cow;

use batch_core::record::{Value, Values};

#[derive(Clone, Default)]
pub(super) struct SheetRow {
    /// From 1.
    pub number: u64,
    /// The column of each value, from 0, in rising order.
    pub columns: Vec<u32>,
    pub values: Values,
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

    pub fn cells(&self) -> impl Iterator<Item = (u32, Value<'_>)> {
        self.columns.iter().copied().zip(self.values.iter())
    }

    pub fn is_blank(&self) -> bool {
        self.values
            .iter()
            .all(|value| matches!(value, Value::Text(text) if text.trim_ascii().is_empty()))
    }

    pub fn has_same_cells(&self, other: &Self) -> bool {
        let is_filled = |(_, value): &(u32, Value<'_>)| *value != Value::Text("");
        self.cells()
            .filter(is_filled)
            .eq(other.cells().filter(is_filled))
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
