//! What CSV files and sheets share: a table under a header, among rows that are not part of it.

pub(super) mod header;

use batch_core::record::{Column, Fields, ParseOptions};

/// Where the table is, and which columns fill which fields.
#[derive(Default)]
pub(super) struct TableOptions {
    pub title_lines: Option<usize>,
    pub trailer_rows: usize,
    pub chosen: Vec<Column>,
    pub optional: Vec<String>,
}

/// The methods that set them, for a reader whose format has a field `table`.
macro_rules! table_options {
    () => {
        /// Ignores this many lines at the top, and takes the next row for the header.
        pub fn title_lines(mut self, count: usize) -> Self {
            self.format.table.title_lines = Some(count);
            self
        }

        /// Ignores this many rows at the bottom, such as a row of totals.
        pub fn trailer_rows(mut self, count: usize) -> Self {
            self.format.table.trailer_rows = count;
            self
        }

        /// Fills a field from the column with this number, counted from 1, whatever its name.
        pub fn column(mut self, field: &str, number: usize) -> Self {
            let column = batch_core::record::Column {
                field: field.to_owned(),
                index: number.wrapping_sub(1),
            };
            self.format.table.chosen.push(column);
            self
        }

        /// Lets these `Option` fields have no column. Otherwise that is an error, since a misspelt
        /// header would silently lose their values.
        pub fn optional_columns(mut self, fields: impl batch_core::record::Columns) -> Self {
            self.format.table.optional = fields.names();
            self
        }
    };
}

pub(super) use table_options;

/// Whether the texts in the numeric columns plainly have a decimal comma. `texts_in` gives a
/// column's first ones.
pub(super) fn shows_decimal_comma<'t, I: Iterator<Item = &'t str>>(
    columns: &[Column],
    fields: Fields,
    texts_in: impl Fn(usize) -> I,
) -> bool {
    let numeric = columns
        .iter()
        .filter(|column| fields.is_numeric(&column.field));
    let numbers = numeric.flat_map(|column| texts_in(column.index));
    let marks: Vec<char> = numbers.filter_map(ParseOptions::evident_mark).collect();
    marks.contains(&',') && !marks.contains(&'.')
}
