//! Makes a workbook of spooled rows. `rust_xlsxwriter` keeps one row in memory, and the others in a
//! temporary file.

use std::collections::HashMap;
use std::io::Write;

use batch_core::error::Result;
use batch_core::record::Value;
use batch_core::store::ObjectReader;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet};

use super::cell::{self, Style};
use crate::formats::spool;

/// In characters. A number or date that is wider than its column is shown as `###`.
const MIN_WIDTH: usize = 8;
const MAX_WIDTH: usize = 50;

/// From this many spooled bytes on, the sheet's XML may pass the 4 GiB of a plain zip archive.
const LARGE_SPOOL: u64 = 100 << 20;

pub(super) fn convert(
    name: &str,
    columns: &[String],
    spooled: ObjectReader,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let mut workbook = Workbook::new();
    // With the real time in it, the same items would not give the same bytes.
    let created = ExcelDateTime::from_ymd(1980, 1, 1)?;
    workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
    workbook.use_zip_large_file(spooled.size().is_some_and(|size| size >= LARGE_SPOOL));
    let sheet = workbook
        .add_worksheet_with_constant_memory()?
        .set_name(name)?;
    sheet.write_row_with_format(0, 0, columns, &Format::new().set_bold())?;
    sheet.set_freeze_panes(1, 0)?;
    let mut table = Table {
        sheet,
        formats: HashMap::new(),
        widths: columns.iter().map(|name| name.chars().count()).collect(),
        row: 1,
        is_row_empty: true,
    };
    spool::scan(spooled, |value| match value {
        Some((column, value)) => table.write(column, value),
        None => table.end_row(),
    })?;
    for (column, width) in (0..).zip(table.widths) {
        table
            .sheet
            .set_column_width(column, (width.clamp(MIN_WIDTH, MAX_WIDTH) + 2) as f64)?;
    }
    Ok(workbook.save_to_writer(out)?)
}

struct Table<'a> {
    sheet: &'a mut Worksheet,
    formats: HashMap<Style, Format>,
    /// For each column, the length of its longest value.
    widths: Vec<usize>,
    row: u32,
    is_row_empty: bool,
}

impl Table<'_> {
    fn write(&mut self, index: usize, value: Value<'_>) -> Result<()> {
        let column = index as u16;
        match (value, cell::number(value)) {
            (Value::Null | Value::Text(""), _) => return Ok(()),
            (Value::Bool(truth), _) => self.sheet.write_boolean(self.row, column, truth),
            (_, Some((number, style))) => {
                let format = self.formats.entry(style);
                let format =
                    format.or_insert_with(|| Format::new().set_num_format(style.number_format()));
                self.sheet
                    .write_number_with_format(self.row, column, number, format)
            }
            (_, None) => self.sheet.write_string(self.row, column, value.to_string()),
        }?;
        self.widths[index] = self.widths[index].max(value.with_text(str::len));
        self.is_row_empty = false;
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        // A row without a cell would not be in the sheet, and a cell needs a value or a format.
        if std::mem::replace(&mut self.is_row_empty, true) {
            self.sheet
                .write_blank(self.row, 0, &Format::new().set_num_format("@"))?;
        }
        self.row += 1;
        Ok(())
    }
}
