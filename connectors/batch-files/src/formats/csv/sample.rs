//! The first rows of a delimited file, and the separator that they show.

use std::cmp::Reverse;
use std::ops::Range;

use batch_core::error::{Context, Result, fail};
use batch_core::file::Input;
use batch_core::record::{Guesser, ParseOptions};

use super::split::{Field, Split, Syntax, is_empty_row};
use crate::formats::table::header::{ROWS_SEARCHED, Row, Sample};

pub(super) const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];

/// Of the first records, only those in this many bytes count.
const MAX_BYTES: usize = 1 << 20;

/// The separator in Excel's line `sep=;`.
pub(super) fn declared_separator(line: &[u8]) -> Option<char> {
    let (key, rest) = line
        .strip_prefix(b"\"")
        .unwrap_or(line)
        .split_at_checked(4)?;
    let (separator, padding) = rest.split_first()?;
    let is_declaration = key.eq_ignore_ascii_case(b"sep=")
        && separator.is_ascii()
        && padding
            .iter()
            .all(|byte| byte == separator || b"\",; \t".contains(byte));
    is_declaration.then_some(char::from(*separator))
}

/// The rows in the next bytes, which must be in the window. How much more is there depends on
/// timing, so it must not count.
pub(super) fn head(input: &Input, bytes: usize, syntax: Syntax) -> Sample<Syntax> {
    let window = input.window();
    let head = &window[..bytes.min(window.len())];
    let mut rows = Vec::new();
    let mut fields = Vec::new();
    let mut start = 0;
    while rows.len() < ROWS_SEARCHED
        && let Split::Record(record) =
            syntax.split(&head[start..], window.len() <= bytes, &mut fields)
    {
        rows.extend(row(head, start..start + record.length, &fields, &syntax));
        start += record.length;
    }
    Sample { syntax, rows }
}

/// The rows from which the guess is made.
pub(super) fn first_records(
    input: &mut Input,
    syntax: &Syntax,
    max_record_size: usize,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut fields = Vec::new();
    let mut start = 0;
    while rows.len() < Guesser::RECORDS {
        let window = input.window();
        let head = &window[..MAX_BYTES.min(window.len())];
        let is_cut = window.len() > MAX_BYTES;
        match syntax.split(&head[start..], input.at_end() && !is_cut, &mut fields) {
            Split::Record(record) => {
                rows.extend(row(head, start..start + record.length, &fields, syntax));
                start += record.length;
            }
            Split::NeedMore if !is_cut && head.len() - start <= max_record_size => {
                input.look_ahead(window.len() * 2 + 1)?
            }
            _ => break,
        }
    }
    Ok(rows)
}

/// `None` if it is empty.
fn row(head: &[u8], span: Range<usize>, fields: &[Field], syntax: &Syntax) -> Option<Row> {
    let bytes = &head[span.clone()];
    if is_empty_row(fields, bytes) {
        return None;
    }
    // Bytes that are not text are reported when their row is read; `?` keeps the offsets until then.
    let text: String = bytes
        .utf8_chunks()
        .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()))
        .collect();
    let cell = |field: &Field| field.text(&text, syntax).unwrap_or_default().into_owned();
    Some(Row {
        cells: fields.iter().map(cell).collect(),
        span,
    })
}

/// If none does, the file has one column, and the first separator stays.
pub(super) fn keep_those_that_split_the_header(samples: &mut Vec<Sample<Syntax>>) {
    let splits =
        |sample: &Sample<Syntax>| sample.rows.first().is_some_and(|row| row.cells.len() > 1);
    if !keep_if_any(samples, splits) {
        samples.truncate(1);
    }
}

/// The sample with the right separator, where no field names can show it. `width` is `None` if the
/// file has a header, and 0 if it has none and the item takes any number of columns.
pub(super) fn choose(
    mut samples: Vec<Sample<Syntax>>,
    width: Option<usize>,
) -> Result<Sample<Syntax>> {
    let regular_rows = |sample: &Sample<Syntax>| sample.regularity().0;
    if !keep_if_any(&mut samples, |sample| regular_rows(sample) > 0) {
        samples.truncate(1);
    }
    keep_if_any(&mut samples, |sample| Some(sample.regularity().1) == width);
    // A few bad rows must not decide it.
    let most = samples.iter().map(regular_rows).max().unwrap_or(0);
    match width {
        Some(_) => samples.retain(|sample| regular_rows(sample) * 4 >= most * 3),
        None => samples.retain(|sample| regular_rows(sample) == most),
    }
    if samples.len() > 1 {
        let skipped = usize::from(width.is_none());
        // The wrong separator leaves quotes in the cells.
        keep_best(&mut samples, |sample| {
            Reverse(
                cells(sample, 0)
                    .map(|cell| cell.matches('"').count())
                    .sum::<usize>(),
            )
        });
        keep_if_any(&mut samples, |sample| sample.syntax.separator == b'\t');
        keep_if_any(&mut samples, |sample| has_decimal_commas(sample, skipped));
        keep_if_any(&mut samples, |sample| {
            cells(sample, skipped).any(ParseOptions::is_number_or_date)
        });
        keep_best(&mut samples, regular_rows);
        keep_best(&mut samples, |sample| sample.regularity().1 * skipped);
    }
    if let [a, b, ..] = &samples[..] {
        let [a, b] = [a, b].map(|sample| char::from(sample.syntax.separator));
        fail!(
            "the first rows can be split at {a:?} or at {b:?}; say which with .separator({a:?}) \
             or .separator({b:?})"
        );
    }
    samples.pop().context("no separator")
}

fn cells(sample: &Sample<Syntax>, skipped_rows: usize) -> impl Iterator<Item = &str> {
    let rows = sample.rows.iter().skip(skipped_rows);
    rows.flat_map(|row| &row.cells).map(String::as_str)
}

/// Whether the rows are like `Oslo;12,50`. Not so `7,12;13`, which may be a number and a list.
fn has_decimal_commas(sample: &Sample<Syntax>, skipped_rows: usize) -> bool {
    let cells = || cells(sample, skipped_rows);
    let mut with_commas = cells().filter(|cell| cell.contains(',')).peekable();
    let starts_with_one = sample.rows.iter().any(|row| row.cells[0].contains(','));
    with_commas.peek().is_some()
        && with_commas.all(ParseOptions::is_number_or_date)
        && !(starts_with_one && cells().all(ParseOptions::is_number_or_date))
}

fn keep_if_any<S>(samples: &mut Vec<S>, is_good: impl Fn(&S) -> bool) -> bool {
    let has_any = samples.iter().any(&is_good);
    samples.retain(|sample| !has_any || is_good(sample));
    has_any
}

fn keep_best<S, K: Ord>(samples: &mut Vec<S>, score: impl Fn(&S) -> K) {
    let best = samples.iter().map(&score).max();
    samples.retain(|sample| Some(score(sample)) == best);
}
