//! Finds the header and the separator in the first rows of a file, by the names that the item wants.

use std::cmp::Reverse;

use super::split::{Split, Syntax, is_empty_row};
use crate::error::{Result, fail, fail_quoting};
use crate::record::Fields;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// The header must be among this many rows that are not empty.
const ROWS_SEARCHED: usize = 100;

/// The first rows of a file, as one separator splits them.
pub(super) struct Sample {
    pub syntax: Syntax,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub cells: Vec<String>,
    pub span: std::ops::Range<usize>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }
}

impl Sample {
    /// One sample for each separator that the file may have.
    pub fn all(head: &[u8], at_end: bool, syntax: Syntax, separator: Option<u8>) -> Vec<Self> {
        let separators = separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        separators.iter().map(|&separator| Self::new(head, at_end, Syntax { separator, ..syntax })).collect()
    }

    pub fn new(head: &[u8], at_end: bool, syntax: Syntax) -> Self {
        let (mut rows, mut fields, mut start) = (Vec::new(), Vec::new(), 0);
        while let (Split::Record(record), ..ROWS_SEARCHED) =
            (syntax.split(&head[start..], at_end, &mut fields), rows.len())
        {
            let span = start..start + record.length;
            start = span.end;
            if !is_empty_row(&fields, &head[span.clone()]) {
                // Bytes that are not text are reported when their row is read; `?` keeps the offsets until then.
                let chunks = head[span.clone()].utf8_chunks();
                let text: String =
                    chunks.map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect();
                rows.push(Row {
                    cells: fields.iter().map(|field| field.text(&text, syntax).into_owned()).collect(),
                    span,
                });
            }
        }
        Self { syntax, rows }
    }

    /// The commonest number of cells in a row, and how many rows have it.
    pub fn usual_width(rows: &[Row]) -> (usize, usize) {
        let count = |width: usize| rows.iter().filter(|row| row.cells.len() == width).count();
        rows.iter()
            .map(|row| (row.cells.len(), count(row.cells.len())))
            .max_by_key(|&(width, count)| (count, width))
            .unwrap_or_default()
    }

    /// How much this looks like a table.
    fn regularity(&self) -> (usize, usize) {
        match Self::usual_width(&self.rows) {
            (width @ 2.., count) if count * 2 >= self.rows.len() => (count, width),
            _ => (0, 0),
        }
    }
}

/// The sample whose separator fits best, for a file without a header or an item without field names.
pub(super) fn most_regular(samples: Vec<Sample>) -> Option<Sample> {
    samples.into_iter().rev().max_by_key(Sample::regularity)
}

/// The sample with the right separator, and the place of the header among its rows.
pub(super) fn find(mut samples: Vec<Sample>, fields: Fields, titles_allowed: bool) -> Result<(Sample, usize)> {
    let searched = if titles_allowed { ROWS_SEARCHED } else { 1 };
    let candidates = samples.iter().enumerate().flat_map(|(which, sample)| {
        let rows = sample.rows.iter().take(searched).enumerate();
        rows.map(move |(index, row)| {
            (fields.named_in(&row.cells), Reverse(row.span.start), row.cells.len(), Reverse(which), index)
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
                        && ((row.filled() < 2 && !row.cells[0].is_empty()) || row.cells.len() * 2 <= width)
                };
                let titles = sample.rows.iter().take_while(is_title).count();
                let index = if titles < sample.rows.len() { titles } else { 0 };
                (sample, index)
            }
        },
    };
    let width = sample.rows[index].filled();
    if let Some(row) = sample.rows[..index].iter().find(|row| width > 1 && row.filled() >= width) {
        fail_quoting!(
            "a full row above the header",
            "a full row stands above the header, and may be data: {}; if the lines above the header are not data, say how many with .title_lines(..)",
            row.cells.join(", ")
        );
    }
    Ok((sample, index))
}
