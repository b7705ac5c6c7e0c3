//! Excel workbooks: the table in one sheet, with each cell as the type that it has there.

mod archive;
mod cells;
mod cursor;
mod row;

use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Context, Result};
use batch_core::file::{Format, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Fields, Found, ParseOptions, Undecoded, Value};
use cells::{Request, SheetRows};
pub use cursor::SheetCursor;
use row::SheetRow;
use serde::de::DeserializeOwned;

use super::table::header::{self, ROWS_SEARCHED, Sample};
use super::table::{TableOptions, note_columns, table_options};
use crate::FileReader;

/// The header is looked for in about this many bytes of cells, with one for each empty cell.
const BYTES_SEARCHED: usize = 128 << 10;

/// Reads the rows of a sheet in an Excel workbook, as [`CsvReader`](crate::formats::CsvReader) reads a CSV
/// file: by the names in its header. Lines are the sheet's row numbers, and skipped rows are kept
/// as CSV.
///
/// A number or a date in a cell is taken as it is. Options such as `decimal_mark` are for cells of
/// text.
pub type XlsxReader<T> = FileReader<Sheet, T, SheetCursor>;

/// The format of an [`XlsxReader`].
pub struct Sheet {
    name: Option<String>,
    max_unpacked_size: u64,
    table: TableOptions,
    /// Of the open file.
    header: SheetRow,
    decoder: Arc<Decoder>,
}

impl<T> XlsxReader<T> {
    /// Reads the first visible sheet of this workbook.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let sheet = Sheet {
            name: None,
            max_unpacked_size: 32 << 20,
            table: TableOptions::default(),
            header: SheetRow::default(),
            decoder: Arc::default(),
        };
        Self::with_format(path, sheet)
    }

    /// Reads the sheet of this name.
    pub fn sheet(mut self, name: &str) -> Self {
        self.format.name = Some(name.to_owned());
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

impl Sheet {
    /// Takes the rows up to the header, and returns those of them that a reject file needs, as CSV.
    fn read_header(
        &mut self,
        cursor: &mut SheetCursor,
        fields: Fields,
        options: &ParseOptions,
    ) -> Result<String> {
        let mut top = take_titles(cursor, self.table.title_lines.unwrap_or(0) as u64)?;
        let (mut sample, index) = header::find(
            vec![sample(cursor)?],
            fields,
            self.table.title_lines.is_none(),
        )?;
        for _ in 0..index {
            cursor.take()?;
        }
        self.header = cursor.take()?.context("no header")?.clone();
        self.header.write_csv(&mut top);

        let names = sample.rows.swap_remove(index).cells;
        let columns = fields.columns(&names, &self.table.chosen, Some(&self.table.optional))?;
        let texts_in = |column| {
            cursor.ahead().filter_map(move |row| {
                if let Value::Text(text) = row.get(column) {
                    Some(text)
                } else {
                    None
                }
            })
        };
        note_columns(options, names.len(), texts_in);
        self.decoder = Arc::new(Decoder::new(columns, options.clone()));
        Ok(top)
    }
}

/// Takes the rows up to this number, and returns them as CSV, with a line for each empty one too.
fn take_titles(cursor: &mut SheetCursor, count: u64) -> Result<String> {
    let mut text = String::new();
    let mut width = 0;
    for number in 1..=count {
        let Some(next) = cursor.peek(0)? else { break };
        if next.number == number {
            width = next.width;
            next.write_csv(&mut text);
            cursor.take()?;
        } else {
            SheetRow {
                width,
                ..SheetRow::default()
            }
            .write_csv(&mut text);
        }
    }
    Ok(text)
}

fn sample(cursor: &mut SheetCursor) -> Result<Sample<()>> {
    let mut rows = Vec::new();
    let mut size = 0;
    while rows.len() < ROWS_SEARCHED
        && size < BYTES_SEARCHED
        && let Some(row) = cursor.peek(rows.len())?
    {
        let start = size;
        size += row.width + row.values.content_size();
        rows.push(header::Row {
            cells: row.texts().map(String::from).collect(),
            span: start..size,
        });
    }
    Ok(Sample { syntax: (), rows })
}

impl<T: DeserializeOwned> Format<T> for Sheet {
    type Cursor = SheetCursor;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(SheetCursor, Frame)> {
        let request = Request {
            sheet: self.name.clone(),
            max_unpacked_size: self.max_unpacked_size,
            max_record_size: file.max_record_size(),
        };
        let rows = SheetRows::start(file.seekable()?, request)?;
        let mut cursor = SheetCursor::new(rows, file.stop_signal().clone(), file.keeps_text());
        let header = match self.read_header(&mut cursor, Fields::of::<T>(), file.options()) {
            header if self.name.is_some() => header?,
            header => header.context("in its first sheet (name another with .sheet(..))")?,
        };
        // The guess is made from what is decoded here.
        let mut first = Undecoded::default();
        for row in cursor.ahead() {
            first.push_row(&self.decoder, |column| row.get(column));
        }
        first
            .iter()
            .for_each(|record| drop(record.decode_row::<T>()));
        Ok((
            cursor,
            Frame {
                header,
                ..Frame::default()
            },
        ))
    }

    fn find(&mut self, cursor: &mut SheetCursor, found: &mut Undecoded) -> Result<bool> {
        while cursor.peek(self.table.trailer_rows)?.is_some()
            && let Some(row) = cursor.take()?
        {
            // Tables that were joined end to end repeat their header.
            if row.width == 1 || !row.has_same_cells(&self.header) {
                found.push_row(&self.decoder, |column| row.get(column));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_row()
    }
}
