//! Finds the table: its sheet, and its header among the first rows.

use std::sync::Arc;

use batch_core::error::{Context, Result, fail};
use batch_core::file::{InputFile, Tally};
use batch_core::record::{Decoder, Fields, ParseOptions};

use super::cells::{Request, SheetRows};
use super::row::SheetRow;
use super::{Sheet, SheetCursor, Table};
use crate::formats::table::header::{self, ROWS_SEARCHED, Sample};
use crate::formats::table::note_columns;
use crate::formats::table::repeated::Header;

/// The header is looked for in about this many bytes of cells, with one for each empty cell.
const BYTES_SEARCHED: usize = 128 << 10;

/// A sheet with a look at its first rows.
pub(super) struct Top {
    pub cursor: SheetCursor,
    /// The lines of `title_lines` as CSV, for a reject file.
    pub text: String,
    title_lines: u64,
    sample: Vec<header::Row>,
}

impl Top {
    /// Whether a row names at least half of the fields that are found by name. A table with a
    /// misspelt column does, and a cover page does not.
    fn resembles(&self, fields: Fields, chosen: usize) -> bool {
        let wanted = fields.names.len().saturating_sub(chosen);
        wanted == 0
            || self
                .sample
                .iter()
                .any(|row| fields.named_in(&row.cells) * 2 >= wanted)
    }
}

impl Sheet {
    /// Opens the sheet that was named, or else the first, unless that is plainly not the table and
    /// just one other is.
    pub(super) fn choose_sheet(
        &self,
        file: &mut InputFile<'_>,
        fields: Fields,
    ) -> Result<(Top, String)> {
        let workbook = file.seekable()?;
        let open = |sheet: Option<String>| {
            let request = Request {
                sheet,
                keeps_all_digits: self.keeps_all_digits,
                max_unpacked_size: self.max_unpacked_size,
                max_record_size: file.max_record_size(),
            };
            self.read_top(SheetRows::start(workbook.clone(), request)?, file)
        };
        let first = open(self.name.clone())?;
        if let Some(name) = &self.name {
            return Ok((first, format!("in its sheet `{name}`")));
        }
        let is_table = |top: &Top| top.resembles(fields, self.table.chosen.len());
        let mut tables = Vec::new();
        // A struct may know a field by many aliases, and so seem to lack most.
        if !is_table(&first) && !self.has_columns(&first, fields) {
            for name in first.cursor.visible_sheets().iter().skip(1) {
                file.stop_signal().check()?;
                let top = open(Some(name.clone()))?;
                if is_table(&top) || self.has_columns(&top, fields) {
                    tables.push(name.clone());
                }
            }
        }
        match &tables[..] {
            [] => Ok((
                first,
                "in its first sheet (name another with .sheet(..))".to_owned(),
            )),
            [name] => Ok((open(Some(name.clone()))?, format!("in its sheet `{name}`"))),
            [name, ..] => fail!(
                "its first sheet lacks the item's columns, and the sheets {} have them; choose one, \
                 as in .sheet({name:?})",
                tables.join(", ")
            ),
        }
    }

    fn has_columns(&self, top: &Top, fields: Fields) -> bool {
        let mut named = top
            .sample
            .iter()
            .filter(|row| fields.named_in(&row.cells) > 0);
        named.any(|row| {
            fields
                .columns(&row.cells, &self.table.chosen, Some(&self.table.optional))
                .is_ok()
        })
    }

    fn read_top(&self, rows: SheetRows, file: &InputFile<'_>) -> Result<Top> {
        let mut cursor =
            SheetCursor::new(rows, file, self.keeps_empty_rows, self.table.trailer_rows);
        let title_lines = self.table.title_lines.unwrap_or(0) as u64;
        let text = take_titles(&mut cursor, title_lines)?;
        let sample = sample(&mut cursor)?;
        Ok(Top {
            cursor,
            text,
            title_lines,
            sample,
        })
    }

    /// Takes the rows up to the header, and adds that to the text.
    pub(super) fn read_header(
        &self,
        top: &mut Top,
        fields: Fields,
        options: &ParseOptions,
        tally: Tally,
    ) -> Result<Table> {
        let sample = Sample {
            syntax: (),
            rows: std::mem::take(&mut top.sample),
        };
        let (mut sample, index) =
            header::find(vec![sample], fields, self.table.title_lines.is_none())?;
        let cursor = &mut top.cursor;
        let header = cursor.ahead().filter(|row| !row.is_blank()).nth(index);
        let header = header.context("no header")?.clone();
        while cursor.take()?.is_some_and(|row| row.number < header.number) {}
        header.write_csv(&mut top.text);
        let titles = top.title_lines + index as u64;
        tally.ignore("title row", titles);
        tally.ignore("empty row", header.number - 1 - titles);

        let mut names = std::mem::take(&mut sample.rows[index].cells);
        let given = names.clone();
        let takes_all = fields.names.is_empty();
        if takes_all {
            let below = &sample.rows[index + 1..];
            let width = below
                .iter()
                .map(|row| row.cells.len())
                .fold(names.len(), usize::max);
            names.resize(width, String::new());
            header::name_filled_columns(&mut names, below);
        }
        let columns = fields.columns(&names, &self.table.chosen, Some(&self.table.optional))?;
        note_columns(options, names.len(), |column| {
            cursor.ahead().filter_map(move |row| row.text_in(column))
        });
        Ok(Table {
            repeated: (!self.table.keeps_repeated_headers).then(|| Header::new(&given)),
            takes_all,
            header,
            decoder: Arc::new(Decoder::new(columns.clone(), options.clone())),
            columns,
            nulls: options.nulls.clone(),
            tally,
        })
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

fn sample(cursor: &mut SheetCursor) -> Result<Vec<header::Row>> {
    let mut rows = Vec::new();
    let mut size = 0;
    let mut seen = 0;
    let mut last = 0;
    while rows.len() < ROWS_SEARCHED
        && size < BYTES_SEARCHED
        && let Some(row) = cursor.peek(seen)?
    {
        seen += 1;
        // A gap between two spans shows an empty row.
        let start = size + usize::from(row.number > last + 1);
        size = start + row.width + row.values.content_size();
        if !row.is_blank() {
            last = row.number;
            rows.push(header::Row {
                cells: row.texts().map(String::from).collect(),
                span: start..size,
            });
        }
    }
    Ok(rows)
}
