//! A merged cell has its value only in its first row, and stands for the same in the rows below.
//!
//! It fills no column but its first, since one amount is not both debit and credit. Nor does it fill
//! a row that has no value of its own, which is the lower half of a tall one.

use std::collections::BTreeMap;

use calamine::Dimensions;

use super::row::SheetRow;

pub(super) struct MergedCells {
    /// Those that begin below the last row, the nearest at the end.
    waiting: Vec<Dimensions>,
    /// By column, each that has begun: its last row's number, and a row of only its value.
    open: BTreeMap<u32, (u64, SheetRow)>,
}

impl MergedCells {
    pub fn new(mut ranges: Vec<Dimensions>) -> Self {
        ranges.retain(|range| range.end.0 > range.start.0);
        ranges.sort_unstable_by_key(|range| std::cmp::Reverse(range.start));
        Self {
            waiting: ranges,
            open: BTreeMap::new(),
        }
    }

    /// Takes each row in turn, once it has all its own cells.
    #[inline]
    pub fn fill(&mut self, row: &mut SheetRow) {
        if !self.open.is_empty() {
            self.open.retain(|_, (last, _)| *last >= row.number);
            if !row.is_blank() {
                *row = self.filled(row);
            }
        }
        while let Some(range) = self
            .waiting
            .pop_if(|range| u64::from(range.start.0) < row.number)
        {
            let (top, column) = range.start;
            if u64::from(top) + 1 == row.number && row.has(column) {
                let mut cell = SheetRow::default();
                cell.copy_cell(row, column);
                self.open.insert(column, (u64::from(range.end.0) + 1, cell));
            }
        }
    }

    fn filled(&self, row: &SheetRow) -> SheetRow {
        let above = self.open.iter().map(|(column, (_, cell))| (*column, cell));
        let own = row.columns.iter().map(|column| (*column, row));
        let mut filled = SheetRow {
            number: row.number,
            width: row.width,
            ..SheetRow::default()
        };
        for (column, source) in above.chain(own).collect::<BTreeMap<_, _>>() {
            filled.copy_cell(source, column);
        }
        filled
    }
}
