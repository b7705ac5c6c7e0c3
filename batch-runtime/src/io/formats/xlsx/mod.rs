//! Excel workbooks: one sheet becomes CSV text, and is read as that.

mod archive;
mod grid;

use std::io::Write;
use std::path::Path;

use calamine::{DataRef, ExcelDateTime, Reader, SheetVisible, Xlsx};
use serde::de::DeserializeOwned;

use super::csv::{Csv, table_options};
use crate::error::{Context, Result};
use crate::io::file::{FileReader, Format, Input, Unpacked, unpack};
use crate::item::Frame;
use crate::record::{Found, ParseOptions, Undecoded};
use archive::Archive;
use grid::Grid;

/// Reads the rows of a sheet in an Excel workbook, as [`CsvReader`](crate::CsvReader) reads a CSV
/// file: by the names in its header. Lines are the sheet's row numbers, and skipped rows are kept as CSV.
pub type XlsxReader<T> = FileReader<Sheet, T>;

pub struct Sheet {
    name: Option<String>,
    max_unpacked_size: u64,
    table: Csv,
}

impl<T> XlsxReader<T> {
    /// Reads the first visible sheet of this workbook.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(path, Sheet { name: None, max_unpacked_size: 32 << 20, table: Csv::of_a_sheet() })
    }

    /// Reads the sheet of this name.
    pub fn sheet(mut self, name: &str) -> Self {
        self.format.name = Some(name.to_owned());
        self
    }

    /// The most bytes that one text in the workbook may have, and that a sheet or other part may unpack to
    /// beyond 100 times its packed size. Default 32 MiB. More fails the step, since a small file could
    /// otherwise fill the memory.
    pub fn max_unpacked_size(mut self, bytes: usize) -> Self {
        self.format.max_unpacked_size = bytes as u64;
        self
    }

    table_options!(format.table);
}

impl<T: DeserializeOwned> Format<T> for Sheet {
    fn unpack(&self, path: &Path) -> Option<Result<Unpacked>> {
        let path = path.to_owned();
        let name = self.name.clone();
        let limit = self.max_unpacked_size;
        Some(unpack(move |out| Archive::with(&path, limit, |archive| write_rows(archive, name.as_deref(), out))))
    }

    fn start(&mut self, input: &mut Input, options: &ParseOptions) -> Result<Frame> {
        let started = Format::<T>::start(&mut self.table, input, options);
        if self.name.is_some() { started } else { started.context("in its first sheet (name another with .sheet(..))") }
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        Format::<T>::find(&mut self.table, input, found)
    }

    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_row()
    }
}

/// Writes a sheet as CSV, with a line for each row, even an empty one.
fn write_rows(archive: &mut Archive, wanted: Option<&str>, out: &mut impl Write) -> Result<()> {
    let mut workbook = Xlsx::new(archive).context("it is not an xlsx workbook, or it has a password")?;
    let found = workbook.sheets_metadata().iter().find(|sheet| match wanted {
        Some(wanted) => sheet.name.trim().eq_ignore_ascii_case(wanted.trim()),
        None => sheet.visible == SheetVisible::Visible,
    });
    let name = found
        .with_context(|| format!("there is no such sheet; the sheets are {}", workbook.sheet_names().join(", ")))?
        .name
        .clone();
    let mut cells = workbook.worksheet_cells_reader(&name)?;
    let mut grid = Grid::new(out);
    let mut text = Vec::new();
    while let Some(cell) = cells.next_cell()? {
        if !matches!(cell.get_value(), DataRef::Empty) {
            text.clear();
            write_value(cell.get_value(), &mut text)?;
            grid.write_cell(cell.get_position(), &text)?;
        }
    }
    grid.end_row()
}

fn write_value(value: &DataRef<'_>, out: &mut impl Write) -> std::io::Result<()> {
    match value {
        DataRef::Int(number) => write!(out, "{number}"),
        DataRef::Float(number) if number.fract() == 0.0 => write!(out, "{number}"),
        // Excel keeps 15 digits; what lies beyond them is noise from its arithmetic.
        DataRef::Float(number) => write!(out, "{}", format!("{number:.14e}").parse().unwrap_or(*number)),
        DataRef::Bool(truth) => write!(out, "{truth}"),
        DataRef::DateTime(time) => write_time(time, out),
        DataRef::SharedString(text) => write_text(text, out),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => write_text(text, out),
        DataRef::Error(error) => write!(out, "{error}"),
        DataRef::Empty => Ok(()),
    }
}

fn write_text(text: &str, out: &mut impl Write) -> std::io::Result<()> {
    if text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        write!(out, "\"{}\"", text.replace('"', "\"\""))
    } else {
        out.write_all(text.as_bytes())
    }
}

fn write_time(time: &ExcelDateTime, out: &mut impl Write) -> std::io::Result<()> {
    let (year, month, day, hour, minute, second, millis) = time.to_ymd_hms_milli();
    let fraction = if millis == 0 { String::new() } else { format!(".{millis:03}") };
    match time.as_f64() {
        days if time.is_duration() => write!(out, "PT{}S", (days * 86_400_000.0).round() / 1000.0),
        ..1.0 => write!(out, "{hour:02}:{minute:02}:{second:02}{fraction}"),
        days if days.fract() == 0.0 => write!(out, "{year:04}-{month:02}-{day:02}"),
        _ => write!(out, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}"),
    }
}
