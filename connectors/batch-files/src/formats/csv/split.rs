//! Splits CSV into records and fields.
//!
//! The `csv` crate never rejects a record: after a quote that is not closed it merges the rows that
//! follow into one field. A batch job has to be told, and needs each record's own bytes and line.

use std::borrow::Cow;
use std::ops::Range;

use batch_core::file::count_lines;

#[derive(Debug, Clone, Copy)]
pub(super) struct Syntax {
    pub separator: u8,
    pub quote: Option<u8>,
    pub comment: Option<u8>,
    /// Whether a space after the separator is part of it.
    pub spaced: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Field {
    start: usize,
    end: usize,
    pub quoted: bool,
    has_doubled_quotes: bool,
}

impl Field {
    #[inline]
    pub fn text<'r>(&self, record: &'r str, syntax: Syntax) -> Cow<'r, str> {
        match syntax.quote {
            Some(quote) if self.has_doubled_quotes => {
                let quote = char::from(quote).to_string();
                record[self.span()].replace(&quote.repeat(2), &quote).into()
            }
            _ => record[self.span()].into(),
        }
    }

    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    #[inline]
    pub fn is_raw(&self) -> bool {
        !self.has_doubled_quotes
    }

    #[inline]
    pub fn is_blank(&self, record: &[u8]) -> bool {
        record[self.span()].iter().all(u8::is_ascii_whitespace)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Record {
    /// Its length, with its line end.
    pub length: usize,
    /// The line breaks inside its quoted fields.
    pub inner_lines: u64,
    /// Whether text follows a closing quote.
    pub is_misquoted: bool,
}

pub(super) enum Split {
    Record(Record),
    NeedMore,
    UnclosedQuote,
    End,
}

impl Syntax {
    /// Finds the record at the start of `bytes`. A comment has no fields.
    #[inline]
    pub fn split(self, bytes: &[u8], at_end: bool, fields: &mut Vec<Field>) -> Split {
        fields.clear();
        let mut record = Record {
            length: 0,
            inner_lines: 0,
            is_misquoted: false,
        };
        let mut at = match bytes.first() {
            None if at_end => return Split::End,
            first @ Some(_) if first.copied() == self.comment => {
                memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
            }
            _ => match self.fields(bytes, fields, &mut record) {
                Some(end) => end,
                None if at_end => return Split::UnclosedQuote,
                None => return Split::NeedMore,
            },
        };
        at += match bytes[at..] {
            [b'\r', b'\n', ..] => 2,
            [] | [b'\r'] if !at_end => return Split::NeedMore,
            [] => 0,
            _ => 1,
        };
        Split::Record(Record {
            length: at,
            ..record
        })
    }

    /// Returns where the last field ends, unless a quote is still open.
    #[inline]
    fn fields(self, bytes: &[u8], fields: &mut Vec<Field>, record: &mut Record) -> Option<usize> {
        let mut at = 0;
        loop {
            if let Some(quote) = self.quote.filter(|quote| bytes.get(at) == Some(quote)) {
                let mut field = Field {
                    start: at + 1,
                    end: at + 1,
                    quoted: true,
                    has_doubled_quotes: false,
                };
                loop {
                    field.end += memchr::memchr3(quote, b'\n', b'\r', &bytes[field.end..])?;
                    match bytes[field.end..] {
                        [b'\n' | b'\r', ..] => {
                            record.inner_lines += count_lines(&bytes[field.end..=field.end])
                                - u64::from(bytes[field.end..].starts_with(b"\r\n"));
                            field.end += 1;
                        }
                        [_, next, ..] if next == quote => {
                            (field.end, field.has_doubled_quotes) = (field.end + 2, true)
                        }
                        _ => break,
                    }
                }
                at = self.end_of_field(bytes, field.end + 1);
                record.is_misquoted |= bytes[field.end + 1..at].iter().any(|byte| *byte != b' ');
                fields.push(field);
            } else {
                let end = self.end_of_field(bytes, at);
                fields.push(Field {
                    start: at,
                    end,
                    quoted: false,
                    has_doubled_quotes: false,
                });
                at = end;
            }
            if bytes.get(at) != Some(&self.separator) {
                return Some(at);
            }
            at += if self.spaced && bytes.get(at + 1) == Some(&b' ') {
                2
            } else {
                1
            };
        }
    }

    #[inline]
    fn end_of_field(self, bytes: &[u8], start: usize) -> usize {
        // Eight bytes at a time, since most fields are too short to repay a call of memchr. After
        // the XOR a matching byte is zero, and the lowest bit that `zeros` sets marks the first.
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let zeros = |word: u64, byte: u8| {
            (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES) & !word & (ONES << 7)
        };
        let mut at = start;
        while let Some(word) = bytes[at..]
            .first_chunk()
            .map(|word| u64::from_le_bytes(*word))
        {
            let found = zeros(word, self.separator) | zeros(word, b'\n') | zeros(word, b'\r');
            if found != 0 {
                return at + found.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        memchr::memchr3(self.separator, b'\n', b'\r', &bytes[at..])
            .map_or(bytes.len(), |offset| at + offset)
    }
}

/// Whether a record is an empty row or a comment. A lone `""` is a value.
#[inline]
pub(super) fn is_empty_row(fields: &[Field], record: &[u8]) -> bool {
    fields.iter().all(|field| field.is_blank(record)) && !matches!(fields, [only] if only.quoted)
}
