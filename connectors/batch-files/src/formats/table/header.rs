//! Finds the header and the separator in the first rows of a file, by the names that the item
//! wants.

use std::cmp::Reverse;

use batch_core::error::{Error, ParseError, Result, fail, fail_quoting};
use batch_core::record::{Fields, ParseOptions};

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
    /// How much this looks like a table: how many rows have the usual width, and that width.
    pub fn regularity(&self) -> (usize, usize) {
        match usual_width(&self.rows) {
            (width @ 2.., count) if count * 2 >= self.rows.len() => (count, width),
            _ => (0, 0),
        }
    }
}

fn most_regular<S>(samples: Vec<Sample<S>>) -> Option<Sample<S>> {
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
                let index = match titles_allowed {
                    true => count_titles(&sample, fields)?,
                    false => 0,
                };
                (sample, index)
            }
        },
    };
    let (above, table) = sample.rows.split_at(index);
    if let Some(row) = above.iter().find(|row| may_be_data(row, table, fields)) {
        fail_quoting!(
            "a row above the header that may be data",
            "a row stands above the header, and may be data: {}; if the lines above the \
             header are not data, say how many with .title_lines(..)",
            row.cells.join(", ")
        );
    }
    Ok((sample, index))
}

/// The rows above the header, where no name shows which that is.
fn count_titles<S>(sample: &Sample<S>, fields: Fields) -> Result<usize> {
    let rows = &sample.rows;
    let (_, width) = sample.regularity();
    let is_short = |row: &&Row| {
        width > 0
            && ((row.filled() < 2 && !row.cells[0].is_empty()) || row.cells.len() * 2 <= width)
    };
    let titles = rows.iter().take_while(is_short).count() % rows.len();
    // A title of several cells looks like a header, but has another row of words below it.
    if fields.names.is_empty()
        && rows.len() > titles + 1
        && rows[titles].filled() <= rows[titles + 1].filled()
        && is_words_over_values(rows, titles + 1)
    {
        return Err(title_or_header(titles + 1));
    }
    // A struct's missing columns are the better message.
    if titles == 0 || !fields.names.is_empty() || stands_out(rows, titles) {
        return Ok(titles);
    }
    // Short rows are then the table's own, under a header that leaves columns without a name.
    let short_below = rows[titles..].iter().filter(is_short).count();
    if short_below > 0 && (titles + short_below - 1) * 2 >= rows.len() {
        return Ok(0);
    }
    if has_values(&rows[titles]) || (width == 2 && rows[0].cells.len() == 2) {
        return Err(title_or_header(titles));
    }
    Ok(titles)
}

/// Whether a row below the first is plainly a header: it follows an empty row, or has only words
/// and stands over numbers or dates.
pub fn stands_out(rows: &[Row], index: usize) -> bool {
    rows[index - 1].span.end < rows[index].span.start || is_words_over_values(rows, index)
}

fn is_words_over_values(rows: &[Row], index: usize) -> bool {
    let row = &rows[index];
    let is_over_values = |(column, cell): (usize, &String)| {
        let mut below = filled_in(&rows[index + 1..], column).peekable();
        !cell.trim().is_empty()
            && below.peek().is_some()
            && below.all(ParseOptions::is_number_or_date)
    };
    !has_values(row) && row.cells.iter().enumerate().any(is_over_values)
}

/// An item that takes every column must not lose one for lack of a name. So a column that has
/// values in these rows is named by its number.
pub fn name_filled_columns(names: &mut [String], rows: &[Row]) {
    for (column, name) in names.iter_mut().enumerate() {
        if name.trim().is_empty() && filled_in(rows, column).next().is_some() {
            *name = format!("column {}", column + 1);
        }
    }
}

/// For a value of such an item in a column that was empty in the first rows.
pub fn unnamed_value(column: usize) -> Error {
    let number = column + 1;
    let message = format!("column {number} has a value but no name; give it one in the header");
    ParseError::new(message).into()
}

pub fn title_or_header(titles: usize) -> Error {
    Error::msg(format_args!(
        "the first row may be the header, or a title above it; say .title_lines(0) if it is the \
         header, or else how many lines stand above that, as in .title_lines({titles})"
    ))
}

/// Whether a row above the header is full, or is like the rows below the header.
fn may_be_data(row: &Row, table: &[Row], fields: Fields) -> bool {
    let (header, below) = (&table[0], &table[1..]);
    if header.filled() > 1 && row.filled() >= header.filled() {
        return true;
    }
    if row.cells.len() < header.filled() || row.cells[0].trim_end().ends_with(':') {
        return false;
    }
    let mut lacks_a_field = false;
    for (column, cell) in row.cells.iter().enumerate() {
        let name = header.cells.get(column).map_or("", |name| name.trim());
        if cell.trim().is_empty() {
            lacks_a_field |= fields.requires(name);
            continue;
        }
        let is_value = ParseOptions::is_number_or_date(cell);
        let mut kinds = filled_in(below, column)
            .map(ParseOptions::is_number_or_date)
            .peekable();
        if name.is_empty() || (kinds.peek().is_some() && kinds.all(|kind| kind != is_value)) {
            return false;
        }
    }
    match row.filled() {
        0 | 1 => has_values(row) && !lacks_a_field,
        _ => has_values(row) || !lacks_a_field,
    }
}

fn has_values(row: &Row) -> bool {
    row.cells
        .iter()
        .any(|cell| ParseOptions::is_number_or_date(cell))
}

fn filled_in(rows: &[Row], column: usize) -> impl Iterator<Item = &str> {
    let cells = rows.iter().filter_map(move |row| row.cells.get(column));
    cells
        .map(|cell| cell.trim())
        .filter(|cell| !cell.is_empty())
}
