//! A place in a sheet: a row number, and a hash of the cells up to there.

use std::collections::VecDeque;

use batch_core::error::Result;
use batch_core::file::{Cursor, InputFile, Position};
use batch_core::item::Origin;
use batch_core::record::Value;
use batch_core::stop::StopSignal;

use super::cells::SheetRows;
use super::row::SheetRow;

/// How many blank rows are passed over after a stop request, in the hope of finishing the chunk.
const MAX_BLANK_ROWS_AFTER_STOP: usize = 10_000;

/// An open sheet.
pub struct SheetCursor {
    rows: SheetRows,
    stop: StopSignal,
    keeps_empty_rows: bool,
    trailer_rows: usize,
    /// Rows that have been looked at and not taken. None is blank, unless those are kept.
    ahead: VecDeque<SheetRow>,
    /// The row that was taken last.
    last: SheetRow,
    hash: u64,
    /// That row as CSV, if it is kept.
    text: Option<String>,
}

impl SheetCursor {
    pub(super) fn new(
        rows: SheetRows,
        file: &InputFile<'_>,
        keeps_empty_rows: bool,
        trailer_rows: usize,
    ) -> Self {
        Self {
            rows,
            stop: file.stop_signal().clone(),
            keeps_empty_rows,
            trailer_rows,
            ahead: VecDeque::new(),
            last: SheetRow::default(),
            hash: 0,
            text: file.keeps_text().then(String::new),
        }
    }

    pub(super) fn visible_sheets(&self) -> &[String] {
        &self.rows.visible_sheets
    }

    /// Whether a row is left above the trailer.
    pub(super) fn has_record(&mut self) -> Result<bool> {
        Ok(self.peek(self.trailer_rows)?.is_some())
    }

    /// Once the end has been seen, the rows that have not been taken, empty ones included.
    pub(super) fn rows_left(&self) -> u64 {
        self.rows.last_row - self.last.number
    }

    /// The row that comes after this many others.
    pub(super) fn peek(&mut self, others: usize) -> Result<Option<&SheetRow>> {
        let mut blanks = 0;
        while self.ahead.len() <= others
            && let Some(row) = self.next_row()?
        {
            if !self.keeps_empty_rows && row.is_blank() {
                blanks += 1;
            } else {
                self.ahead.push_back(row);
            }
            if blanks > MAX_BLANK_ROWS_AFTER_STOP {
                self.stop.check()?;
            }
        }
        Ok(self.ahead.get(others))
    }

    /// A row without cells is not in the file, and is made up here if it is kept.
    fn next_row(&mut self) -> Result<Option<SheetRow>> {
        let before = self.ahead.back().unwrap_or(&self.last);
        let number = before.number + 1;
        if self.keeps_empty_rows && number < self.rows.next_number()? {
            return Ok(Some(SheetRow {
                number,
                width: before.width,
                ..SheetRow::default()
            }));
        }
        self.rows.next()
    }

    /// The rows that `peek` has seen.
    pub(super) fn ahead(&self) -> impl Iterator<Item = &SheetRow> {
        self.ahead.iter()
    }

    /// Takes the next row.
    pub(super) fn take(&mut self) -> Result<Option<&SheetRow>> {
        let has_row = self.pass()?;
        if let Some(text) = self.text.as_mut().filter(|_| has_row) {
            text.clear();
            self.last.write_csv(text);
        }
        Ok(has_row.then_some(&self.last))
    }

    fn pass(&mut self) -> Result<bool> {
        self.peek(0)?;
        let Some(row) = self.ahead.pop_front() else {
            return Ok(false);
        };
        let with_cell = |hash, (column, value): (u32, Value<'_>)| {
            value.hash_after(Value::from(column).hash_after(hash))
        };
        self.hash = row.cells().fold(
            Value::Int(row.number as i64).hash_after(self.hash),
            with_cell,
        );
        self.last = row;
        Ok(true)
    }
}

impl Cursor for SheetCursor {
    fn position(&mut self) -> Position {
        Position::new(self.last.number, self.last.number + 1, 0).with_part("cells", self.hash)
    }

    fn offset(&self) -> u64 {
        self.last.number
    }

    fn advance_to(&mut self, position: &Position) -> Result<()> {
        while self.offset() < position.offset() && self.has_record()? {
            self.pass()?;
            self.stop.check()?;
        }
        Ok(())
    }

    fn origin(&self) -> Origin<'_> {
        let text = self.text.as_ref().map_or(&[][..], String::as_bytes);
        Origin {
            line: Some(self.last.number),
            text,
            size: self.last.values.content_size(),
            ..Origin::default()
        }
    }

    fn size(&self) -> u64 {
        self.rows.height
    }
}
