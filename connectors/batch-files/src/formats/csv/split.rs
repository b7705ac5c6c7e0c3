//! Splits CSV into records and fields.
//!
//! The `csv` crate never rejects a record: after a quote that is not closed it merges the rows that
//! follow into one field. A batch job has to be told, and needs each record's own bytes and line.

use std::borrow::Cow;
use std::ops::Range;

use batch_core::error::Result;
use batch_core::file::count_lines;

use super::escape;

/// Old systems end a file with this character, Ctrl-Z.
pub(super) const SUB: u8 = 0x1a;

#[derive(Debug, Clone, Default)]
pub(super) struct Syntax {
    /// The first byte of the separator, and any others.
    pub separator: u8,
    pub separator_rest: Vec<u8>,
    pub quote: Option<u8>,
    pub comment: Option<u8>,
    pub escape: Option<u8>,
    /// Whether escapes are those of PostgreSQL's text format.
    pub is_postgres: bool,
    /// Whether a space after the separator is part of it.
    pub spaced: bool,
    pub trims: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Field {
    start: usize,
    end: usize,
    pub quoted: bool,
    /// Whether it has doubled quotes or escapes.
    is_escaped: bool,
}

impl Field {
    #[inline]
    pub fn text<'r>(&self, record: &'r str, syntax: &Syntax) -> Result<Cow<'r, str>> {
        let raw = &record[self.span()];
        Ok(match self.is_escaped {
            false => raw.into(),
            true if syntax.is_postgres => escape::from_postgres(raw)?.into(),
            true => {
                let quote = syntax.quote.filter(|_| self.quoted);
                let is_special = |byte| {
                    syntax.is_special(byte)
                        || byte == syntax.separator
                        || syntax.separator_rest.contains(&byte)
                };
                escape::unescape(raw, quote, syntax.escape, is_special).into()
            }
        })
    }

    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    #[inline]
    pub fn is_raw(&self) -> bool {
        !self.is_escaped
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
    /// Whether it only marks the end of the data. It then has no fields.
    pub is_end_mark: bool,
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
    pub fn split(&self, bytes: &[u8], at_end: bool, fields: &mut Vec<Field>) -> Split {
        fields.clear();
        let mut record = Record {
            length: 0,
            inner_lines: 0,
            is_misquoted: false,
            is_end_mark: false,
        };
        let end = match bytes.first() {
            None if at_end => return Split::End,
            first @ Some(_) if first.copied() == self.comment => {
                Some(memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()))
            }
            _ if self.escape.is_none() && self.separator_rest.is_empty() => {
                self.fields::<true>(bytes, fields, &mut record)
            }
            _ if self.is_postgres && matches!(bytes, br"\." | [b'\\', b'.', b'\n' | b'\r', ..]) => {
                record.is_end_mark = true;
                Some(2)
            }
            _ => self.fields::<false>(bytes, fields, &mut record),
        };
        let Some(end) = end else {
            return if at_end {
                Split::UnclosedQuote
            } else {
                Split::NeedMore
            };
        };
        record.length = end
            + match bytes[end..] {
                [b'\r', b'\n', ..] => 2,
                [] | [b'\r'] if !at_end => return Split::NeedMore,
                [] if bytes.last() == Some(&SUB) => return self.split_before_sub(bytes, fields),
                [] => 0,
                _ => 1,
            };
        if self.trims {
            trim(fields, bytes);
        }
        Split::Record(record)
    }

    /// Splits the last record of a file that ends with Ctrl-Z.
    #[cold]
    fn split_before_sub(&self, bytes: &[u8], fields: &mut Vec<Field>) -> Split {
        let last = bytes.iter().rposition(|byte| *byte != SUB);
        match self.split(&bytes[..last.map_or(0, |last| last + 1)], true, fields) {
            Split::End => Split::Record(Record {
                length: bytes.len(),
                inner_lines: 0,
                is_misquoted: false,
                is_end_mark: true,
            }),
            other => other,
        }
    }

    /// Returns where the last field ends, unless a quote is still open. `PLAIN` is for a separator
    /// of one byte, and no escapes.
    #[inline]
    fn fields<const PLAIN: bool>(
        &self,
        bytes: &[u8],
        fields: &mut Vec<Field>,
        record: &mut Record,
    ) -> Option<usize> {
        let mut at = 0;
        loop {
            if bytes.get(at) == Some(&b' ') {
                at = self.quote_after_spaces(bytes, at).unwrap_or(at);
            }
            let end_from = |start: usize, record: &mut Record| match PLAIN {
                true => (self.end_of_field(bytes, start), false),
                false => self.end_of_escaped_field(bytes, start, record),
            };
            if let Some(quote) = self.quote.filter(|quote| bytes.get(at) == Some(quote)) {
                let field = self.quoted::<PLAIN>(bytes, at + 1, quote, &mut record.inner_lines)?;
                at = end_from(field.end + 1, record).0;
                record.is_misquoted |= bytes[field.end + 1..at].iter().any(|byte| *byte != b' ');
                fields.push(field);
            } else {
                let (end, is_escaped) = end_from(at, record);
                fields.push(Field {
                    start: at,
                    end,
                    quoted: false,
                    is_escaped,
                });
                at = end;
            }
            if bytes.get(at) != Some(&self.separator) {
                return Some(at);
            }
            at += if PLAIN {
                1
            } else {
                1 + self.separator_rest.len()
            };
            at += usize::from(self.spaced && bytes.get(at) == Some(&b' '));
        }
    }

    /// The field that starts after an opening quote, if that is closed.
    #[inline]
    fn quoted<const PLAIN: bool>(
        &self,
        bytes: &[u8],
        start: usize,
        quote: u8,
        lines: &mut u64,
    ) -> Option<Field> {
        let mut end = start;
        let mut is_escaped = false;
        loop {
            end += match PLAIN {
                true => memchr::memchr3(quote, b'\n', b'\r', &bytes[end..])?,
                false => bytes[end..]
                    .iter()
                    .position(|byte| self.is_special(*byte))?,
            };
            let (length, escapes) = match bytes[end..] {
                [b'\n' | b'\r', ..] => {
                    *lines += u64::from(!bytes[end..].starts_with(b"\r\n"));
                    (1, false)
                }
                [first, next, ..] if first == quote && next == quote => (2, true),
                [first, ..] if first == quote => break,
                [_, next, ..] if next == quote || Some(next) == self.escape => (2, true),
                _ => (1, true),
            };
            end += length;
            is_escaped |= escapes;
        }
        Some(Field {
            start,
            end,
            quoted: true,
            is_escaped,
        })
    }

    /// Where the quote is in such a field as ` "Ann"`. One that does not close at the field's end,
    /// on this line, is text.
    fn quote_after_spaces(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let past_spaces = |at: usize| at + bytes[at..].iter().take_while(|b| **b == b' ').count();
        let at = past_spaces(start);
        let quote = self.quote.filter(|quote| bytes.get(at) == Some(quote))?;
        let mut lines = 0;
        let field = self.quoted::<false>(bytes, at + 1, quote, &mut lines)?;
        let next = bytes.get(past_spaces(field.end + 1));
        let ends_field = next.is_none_or(|next| [self.separator, b'\n', b'\r'].contains(next));
        (self.separator != b' ' && lines == 0 && ends_field).then_some(at)
    }

    #[inline]
    fn is_special(&self, byte: u8) -> bool {
        matches!(byte, b'\n' | b'\r') || Some(byte) == self.quote || Some(byte) == self.escape
    }

    /// Where an unquoted field ends, and whether it has escapes.
    fn end_of_escaped_field(
        &self,
        bytes: &[u8],
        start: usize,
        record: &mut Record,
    ) -> (usize, bool) {
        let mut at = start;
        let mut is_escaped = false;
        loop {
            match &bytes[at..] {
                [] | [b'\n' | b'\r', ..] => return (at, is_escaped),
                [first, rest @ ..]
                    if *first == self.separator && rest.starts_with(&self.separator_rest) =>
                {
                    return (at, is_escaped);
                }
                [first, rest @ ..] if Some(*first) == self.escape && !rest.is_empty() => {
                    let escaped = &rest[..1 + usize::from(rest.starts_with(b"\r\n"))];
                    record.inner_lines += count_lines(escaped);
                    is_escaped = true;
                    at += 1 + escaped.len();
                }
                _ => at += 1,
            }
        }
    }

    #[inline]
    fn end_of_field(&self, bytes: &[u8], start: usize) -> usize {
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

fn trim(fields: &mut [Field], record: &[u8]) {
    for field in fields.iter_mut().filter(|field| !field.quoted) {
        let text = record[field.span()].trim_ascii_start();
        field.start = field.end - text.len();
        field.end = field.start + text.trim_ascii_end().len();
    }
}

/// Whether a record is an empty row, a comment or an end mark. A lone `""` is a value.
#[inline]
pub(super) fn is_empty_row(fields: &[Field], record: &[u8]) -> bool {
    fields.iter().all(|field| field.is_blank(record)) && !matches!(fields, [only] if only.quoted)
}
