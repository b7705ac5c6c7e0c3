//! Reads the table in one sheet.

mod archive;
mod cells;
mod cursor;
mod merged;
mod open;
mod row;
mod table;
mod value;

use std::path::Path;

use batch_core::error::{Context, Result};
use batch_core::file::{Cursor, Format, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Fields, Found, Undecoded};
pub use cursor::SheetCursor;
use serde::de::DeserializeOwned;
use table::Table;

use crate::FileReader;
use crate::formats::table::{TableOptions, table_options};

/// Reads the rows of a sheet in an Excel workbook, as [`CsvReader`](crate::formats::CsvReader) reads
/// a CSV file: by the names in its header. Lines are the sheet's row numbers, and skipped rows are
/// kept as CSV.
///
/// A number or a date in a cell is taken as it is. Options such as `decimal_mark` are for cells of
/// text. An error such as `#N/A`, or a formula without a stored result, is a
/// [`ParseError`](batch_core::error::ParseError) in a column that the item reads.
pub type XlsxReader<T> = FileReader<Sheet, T, SheetCursor>;

/// The format of an [`XlsxReader`].
pub struct Sheet {
    name: Option<String>,
    max_unpacked_size: u64,
    keeps_all_digits: bool,
    keeps_empty_rows: bool,
    table: TableOptions,
    open: Option<Table>,
}

impl<T> XlsxReader<T> {
    /// Reads the first visible sheet of this workbook. If that is a cover page, it reads the one
    /// other sheet that has the item's columns.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let sheet = Sheet {
            name: None,
            max_unpacked_size: 32 << 20,
            keeps_all_digits: false,
            keeps_empty_rows: false,
            table: TableOptions::default(),
            open: None,
        };
        Self::with_format(path, sheet)
    }

    /// Reads the sheet of this name.
    pub fn sheet(mut self, name: &str) -> Self {
        self.format.name = Some(name.to_owned());
        self
    }

    /// Takes a number as it is stored, such as 0.30000000000000004. By default it is rounded to the
    /// 15 digits that Excel shows.
    pub fn keep_all_digits(mut self) -> Self {
        self.format.keeps_all_digits = true;
        self
    }

    /// Takes an empty row below the header for a record, down to the last row that has a value or a
    /// format. By default it is counted as ignored.
    pub fn keep_empty_rows(mut self) -> Self {
        self.format.keeps_empty_rows = true;
        self
    }

    /// The most bytes that one text in the workbook may have, and that a sheet or other part may
    /// unpack to beyond 100 times its packed size. Default 32 MiB. More fails the step, since a
    /// small file could otherwise fill the memory.
    pub fn max_unpacked_size(mut self, bytes: usize) -> Self {
        self.format.max_unpacked_size = bytes as u64;
        self
    }

    table_options!();
}

impl<T: DeserializeOwned> Format<T> for Sheet {
    type Cursor = SheetCursor;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(SheetCursor, Frame)> {
        let fields = Fields::of::<T>();
        let (mut top, place) = self.choose_sheet(file, fields)?;
        let table = self
            .read_header(&mut top, fields, file.options(), file.tally())
            .context(place)?;
        // The guess is made from what is decoded here.
        let mut first = Undecoded::default();
        top.cursor
            .ahead()
            .for_each(|row| drop(table.push(row, &mut first)));
        first
            .iter()
            .for_each(|record| drop(record.decode_row::<T>()));
        self.open = Some(table);
        Ok((
            top.cursor,
            Frame {
                header: top.text,
                ..Frame::default()
            },
        ))
    }

    fn find(&mut self, cursor: &mut SheetCursor, found: &mut Undecoded) -> Result<bool> {
        let table = self.open.as_ref().context("no sheet is open")?;
        while cursor.has_record()? {
            let next = cursor.offset() + 1;
            let row = cursor.take()?.context("the sheet has no row left")?;
            if row.number > next {
                table.tally.ignore("empty row", row.number - next);
            }
            if !table.is_header(row)? {
                return table.push(row, found).map(|()| true);
            }
            table.tally.ignore("repeated header", 1);
        }
        let trailer = cursor.ahead().count() as u64;
        table.tally.ignore("trailer row", trailer);
        table
            .tally
            .ignore("empty row", cursor.rows_left() - trailer);
        Ok(false)
    }

    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_row()
    }
}
