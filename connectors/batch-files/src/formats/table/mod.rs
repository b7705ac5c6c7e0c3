//! What CSV files and sheets share: a table under a header, among rows that are not part of it.

pub(super) mod header;
pub(super) mod repeated;

use batch_core::record::{Column, ParseOptions};

/// Where the table is, and which columns fill which fields.
#[derive(Default)]
pub(super) struct TableOptions {
    pub title_lines: Option<usize>,
    pub trailer_rows: usize,
    pub keeps_repeated_headers: bool,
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

        /// Takes a row that looks like the header for a record. By default it is counted as ignored,
        /// or fails the step if its names are in another order.
        pub fn keep_repeated_headers(mut self) -> Self {
            self.format.table.keeps_repeated_headers = true;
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

/// Shows the file's guesser every column, also those that the item does not read. `texts_in` gives
/// a column's first texts.
pub(super) fn note_columns<'t, I: Iterator<Item = &'t str>>(
    options: &ParseOptions,
    width: usize,
    texts_in: impl Fn(usize) -> I,
) {
    let is_value = |text: &&str| options.nulls.iter().all(|null| null != text.trim());
    for column in 0..width {
        let texts: Vec<&str> = texts_in(column).filter(is_value).collect();
        options.guesser.note_column(&texts);
    }
}
