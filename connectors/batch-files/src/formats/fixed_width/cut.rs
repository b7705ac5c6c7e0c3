//! Cuts a record into the values of its fields.

use std::ops::Range;

use batch_core::error::{Error, ParseError, Result, fail};
use batch_core::file::Charset;
use jiff::civil::{DateTime, Time};

use super::digits::{from_overpunch, from_packed, hex, with_point};
use super::layout::{Field, Kind, Layout};

/// The values of one record.
#[derive(Default)]
pub(super) struct Cut {
    /// The record, and the values that had to be spelled anew.
    pub text: String,
    pub parts: Vec<Range<usize>>,
    pub charset: Charset,
    /// Whether the record ends inside a field, other than filler at its end.
    pub ends_in_field: bool,
}

#[cold]
fn bad(field: &Field, text: &str, why: &str) -> Error {
    ParseError::new(format!("column `{}` holds {text:?}: {why}", field.name)).into()
}

fn check_rest(rest: &str) -> Result<()> {
    match rest.trim_ascii() {
        "" => Ok(()),
        more => Err(ParseError::new(format!(
            "the line is longer than its layout: {more:?} follows the last field"
        ))
        .into()),
    }
}

impl Cut {
    /// Cuts a line by characters. Editors trim trailing spaces, so it may end early, but not inside
    /// a number.
    pub fn by_chars(&mut self, layout: &Layout, line: &str) -> Result<()> {
        self.clear();
        self.text += line;
        let mut rest = &line[layout.tag.len()..];
        let is_ascii = line.is_ascii();
        for (index, field) in layout.fields.iter().enumerate() {
            let end = match rest.as_bytes().get(..field.width) {
                Some(bytes) if is_ascii || bytes.is_ascii() => Some(field.width),
                _ => rest
                    .char_indices()
                    .map(|(at, _)| at)
                    .chain([rest.len()])
                    .nth(field.width),
            };
            if end.is_none() && !rest.is_empty() {
                self.end_in(layout, index);
            }
            let start = line.len() - rest.len();
            let text;
            (text, rest) = rest.split_at(end.unwrap_or(rest.len()));
            self.push(field, text, start, end.is_some())?;
        }
        check_rest(rest)
    }

    /// Cuts what follows a record's tag by bytes.
    pub fn by_bytes(&mut self, layout: &Layout, record: &[u8]) -> Result<()> {
        self.clear();
        let mut rest = record;
        let mut text = String::new();
        for (index, field) in layout.fields.iter().enumerate() {
            let is_whole = rest.len() >= field.width;
            if !is_whole && !rest.is_empty() {
                self.end_in(layout, index);
            }
            let bytes;
            (bytes, rest) = rest.split_at(field.width.min(rest.len()));
            text.clear();
            let is_text = self.charset.decode(bytes, &mut text);
            match field.kind {
                Kind::Filler => continue,
                Kind::Packed { places, .. } => {
                    let is_blank = is_text
                        && [' ', '\0']
                            .iter()
                            .any(|fill| text.chars().all(|c| c == *fill));
                    let number = from_packed(bytes, places).or(is_blank.then(String::new));
                    let part = self.append(
                        &number.ok_or_else(|| bad(field, &hex(bytes), "not a packed decimal"))?,
                    );
                    self.parts.push(part);
                    continue;
                }
                _ if !is_text => return Err(self.not_text(field, bytes, record)),
                _ if text.contains(['\n', '\r']) => fail!(
                    "column `{}` has a line end in it, so the records are not where the layout \
                     says; check its widths, and whether the file has line ends",
                    field.name
                ),
                _ => {}
            }
            let start = self.append(&text).start;
            self.push(field, &text, start, is_whole)?;
        }
        text.clear();
        if !self.charset.decode(rest, &mut text) {
            text = hex(rest);
        }
        check_rest(&text)
    }

    #[cold]
    fn not_text(&self, field: &Field, bytes: &[u8], record: &[u8]) -> Error {
        if self.charset.decode(record, &mut String::new()) {
            return bad(field, &hex(bytes), "it begins or ends inside a character");
        }
        Error::msg(format_args!(
            "column `{}` is not valid {}; name the file's encoding, as in .encoding(\"ibm037\")",
            field.name,
            self.charset.name()
        ))
        .fatal()
    }

    fn clear(&mut self) {
        self.text.clear();
        self.parts.clear();
        self.ends_in_field = false;
    }

    fn end_in(&mut self, layout: &Layout, index: usize) {
        self.ends_in_field = layout.fields[index..]
            .iter()
            .any(|field| field.kind != Kind::Filler);
    }

    fn append(&mut self, value: &str) -> Range<usize> {
        self.text += value;
        self.text.len() - value.len()..self.text.len()
    }

    /// Adds the value of a field whose text stands at `start` in `self.text`.
    #[inline(always)]
    fn push(&mut self, field: &Field, text: &str, start: usize, is_whole: bool) -> Result<()> {
        let bad = |why: &str| bad(field, text, why);
        let part = match &field.kind {
            Kind::Filler => return Ok(()),
            Kind::Text => {
                let last = text.bytes().rposition(|byte| byte != b' ');
                start..start + last.map_or(0, |last| last + 1)
            }
            _ if text.trim_ascii_start().is_empty() => start..start,
            _ if !is_whole => return Err(bad("the line ends inside it")),
            Kind::Number(0) => {
                start + text.len() - text.trim_ascii_start().len()
                    ..start + text.trim_ascii_end().len()
            }
            Kind::Number(places) => self.append(
                &with_point(text.trim_ascii(), *places)
                    .ok_or_else(|| bad("not a number with implied decimals"))?,
            ),
            Kind::Overpunch(places) => self.append(
                &from_overpunch(text.trim_ascii_start(), *places, self.charset)
                    .ok_or_else(|| bad("not a number with its sign in its last digit"))?,
            ),
            Kind::Packed { .. } => return Err(bad("a packed decimal is not text")),
            Kind::Date(_) if text.bytes().all(|byte| byte == b'0') => start..start,
            Kind::Date(pattern) => self.append(&match DateTime::strptime(pattern, text) {
                Ok(time) if time.time() == Time::MIN => time.date().to_string(),
                Ok(time) => time.to_string(),
                Err(_) => return Err(bad(&format!("not a date of the form {pattern}"))),
            }),
        };
        self.parts.push(part);
        Ok(())
    }
}
