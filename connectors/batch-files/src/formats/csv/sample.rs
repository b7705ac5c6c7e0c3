//! The first rows of a CSV file, as each separator would split them.

use super::split::{Split, Syntax, is_empty_row};
use crate::formats::table::header::{ROWS_SEARCHED, Row, Sample};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// One sample for each separator that the file may have.
pub(super) fn all(
    head: &[u8],
    at_end: bool,
    syntax: Syntax,
    separator: Option<u8>,
) -> Vec<Sample<Syntax>> {
    let separators = separator
        .as_ref()
        .map_or(&SEPARATORS[..], std::slice::from_ref);
    separators
        .iter()
        .map(|&separator| {
            one(
                head,
                at_end,
                Syntax {
                    separator,
                    ..syntax
                },
            )
        })
        .collect()
}

pub(super) fn one(head: &[u8], at_end: bool, syntax: Syntax) -> Sample<Syntax> {
    let mut rows = Vec::new();
    let mut fields = Vec::new();
    let mut start = 0;
    while rows.len() < ROWS_SEARCHED
        && let Split::Record(record) = syntax.split(&head[start..], at_end, &mut fields)
    {
        let span = start..start + record.length;
        start = span.end;
        if !is_empty_row(&fields, &head[span.clone()]) {
            // Bytes that are not text are reported when their row is read; `?` keeps the offsets
            // until then.
            let chunks = head[span.clone()].utf8_chunks();
            let text: String = chunks
                .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()))
                .collect();
            rows.push(Row {
                cells: fields
                    .iter()
                    .map(|field| field.text(&text, syntax).into_owned())
                    .collect(),
                span,
            });
        }
    }
    Sample { syntax, rows }
}
