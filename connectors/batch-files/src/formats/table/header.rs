//! Finds the header and the separator in the first rows of a file, by the names that the item
//! wants.

use std::cmp::Reverse;

use batch_core::error::{Result, fail, fail_quoting};
use batch_core::record::Fields;

/// The header must be among this many rows that are not empty.
pub const ROWS_SEARCHED: usize = 100;

/// The first rows of a file, as one syntax splits them.
pub struct Sample<S> {
    pub syntax: S,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub cells: Vec<String>,
    /// Its place in the file.
    pub span: std::ops::Range<usize>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells
            .iter()
            .filter(|cell| !cell.trim().is_empty())
            .count()
    }
}

/// The commonest number of cells in a row, and how many rows have it.
pub fn usual_width(rows: &[Row]) -> (usize, usize) {
    let count = |width: usize| rows.iter().filter(|row| row.cells.len() == width).count();
    let widths = rows
        .iter()
        .map(|row| (row.cells.len(), count(row.cells.len())));
    widths
        .max_by_key(|&(width, count)| (count, width))
        .unwrap_or_default()
}

impl<S> Sample<S> {
    /// How much this looks like a table.
    fn regularity(&self) -> (usize, usize) {
        match usual_width(&self.rows) {
            (width @ 2.., count) if count * 2 >= self.rows.len() => (count, width),
            _ => (0, 0),
        }
    }
}

/// The sample whose separator fits best, for a file without a header or an item without field
/// names.
pub fn most_regular<S>(samples: Vec<Sample<S>>) -> Option<Sample<S>> {
    samples.into_iter().rev().max_by_key(Sample::regularity)
}

/// The sample with the right separator, and the place of the header among its rows.
pub fn find<S>(
    mut samples: Vec<Sample<S>>,
    fields: Fields,
    titles_allowed: bool,
) -> Result<(Sample<S>, usize)> {
    let searched = if titles_allowed { ROWS_SEARCHED } else { 1 };
    let candidates = samples.iter().enumerate().flat_map(|(which, sample)| {
        let rows = sample.rows.iter().take(searched).enumerate();
        rows.map(move |(index, row)| {
            (
                fields.named_in(&row.cells),
                Reverse(row.span.start),
                row.cells.len(),
                Reverse(which),
                index,
            )
        })
    });
    let (sample, index) = match candidates.max() {
        Some((1.., _, _, Reverse(which), index)) => (samples.swap_remove(which), index),
        _ => match most_regular(samples).filter(|sample| !sample.rows.is_empty()) {
            None => fail!("the file is empty: it has no header"),
            Some(sample) => {
                let (_, width) = sample.regularity();
                let is_title = |row: &&Row| {
                    titles_allowed
                        && width > 0
                        && ((row.filled() < 2 && !row.cells[0].is_empty())
                            || row.cells.len() * 2 <= width)
                };
                let titles = sample.rows.iter().take_while(is_title).count();
                let index = if titles < sample.rows.len() {
                    titles
                } else {
                    0
                };
                (sample, index)
            }
        },
    };
    let width = sample.rows[index].filled();
    if let Some(row) = sample.rows[..index]
        .iter()
        .find(|row| width > 1 && row.filled() >= width)
    {
        fail_quoting!(
            "a full row above the header",
            "a full row stands above the header, and may be data: {}; if the lines above the \
             header are not data, say how many with .title_lines(..)",
            row.cells.join(", ")
        );
    }
    Ok((sample, index))
}
