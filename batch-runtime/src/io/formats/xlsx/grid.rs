//! Lays out a sheet's cells as CSV. The sheet leaves out empty cells and rows, and the text has them.
//!
//! Checkpoints hold a hash of this text, so a change to it refuses the restart of a half-read sheet.

use std::io::Write;

use crate::error::{Result, fail};

/// Excel's last column is XFD.
const MAX_COLUMNS: u32 = 16_384;

/// How many commas empty rows may have beyond one for each byte of values. Two cells in opposite corners
/// of a sheet would otherwise make 16 GB of them.
const MAX_SPARE_PADDING: u64 = 16 << 20;

pub struct Grid<W> {
    out: W,
    /// The row and column of the last cell, from 0.
    last: Option<(u32, u32)>,
    /// The greatest column so far. Each row is filled up to it.
    width: u32,
    padding_left: u64,
}

impl<W: Write> Grid<W> {
    pub fn new(out: W) -> Self {
        Self { out, last: None, width: 0, padding_left: MAX_SPARE_PADDING }
    }

    pub fn write_cell(&mut self, (row, column): (u32, u32), value: &[u8]) -> Result<()> {
        if self.last >= Some((row, column)) {
            fail!("the cells of row {} are repeated or out of order; open the workbook and save it again", row + 1);
        }
        if column >= MAX_COLUMNS {
            fail!("row {} has more than the {MAX_COLUMNS} cells that a sheet can hold", row + 1);
        }
        match self.last.unwrap_or_default() {
            (last_row, last_column) if last_row == row => self.write_commas(column - last_column)?,
            (last_row, _) => {
                self.end_row()?;
                self.write_empty_rows(row - last_row - 1)?;
                self.write_commas(column)?;
            }
        }
        self.last = Some((row, column));
        self.width = self.width.max(column);
        self.padding_left += value.len() as u64;
        Ok(self.out.write_all(value)?)
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.write_commas(self.width - self.last.map_or(0, |(_, column)| column))?;
        Ok(self.out.write_all(b"\n")?)
    }

    /// Each gets a line, so that lines are row numbers. With or without commas, it is no record.
    fn write_empty_rows(&mut self, count: u32) -> Result<()> {
        let left = self.padding_left.checked_sub(u64::from(count) * u64::from(self.width));
        self.padding_left = left.unwrap_or(self.padding_left);
        for _ in 0..count {
            self.write_commas(if left.is_some() { self.width } else { 0 })?;
            self.out.write_all(b"\n")?;
        }
        Ok(())
    }

    fn write_commas(&mut self, count: u32) -> Result<()> {
        static COMMAS: [u8; MAX_COLUMNS as usize] = [b','; MAX_COLUMNS as usize];
        Ok(self.out.write_all(&COMMAS[..count as usize])?)
    }
}
