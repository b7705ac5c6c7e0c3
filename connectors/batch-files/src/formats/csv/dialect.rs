//! How a row is spelled in a delimited file.

use batch_core::error::{Result, fail};
use batch_core::record::Value;

use super::escape;

pub(super) struct Dialect {
    pub separator: String,
    pub line_end: &'static str,
    pub spreadsheet: bool,
    pub quotes_empty_text: bool,
    pub is_postgres: bool,
}

impl Dialect {
    pub fn check(&self) -> Result<()> {
        let is_taken = |c: char| {
            c.is_alphanumeric() || "\"\r\n.-".contains(c) || (self.is_postgres && c == '\\')
        };
        if self.separator.is_empty() || self.separator.contains(is_taken) {
            fail!("{:?} cannot be the separator", self.separator);
        }
        if self.is_postgres && self.spreadsheet {
            fail!("a spreadsheet cannot read PostgreSQL's text format; choose one of the two");
        }
        Ok(())
    }

    #[inline]
    pub fn write_row<'v>(&self, values: impl Iterator<Item = Value<'v>>, out: &mut Vec<u8>) {
        let start = out.len();
        for (index, value) in values.enumerate() {
            match self.separator.as_bytes() {
                _ if index == 0 => {}
                [only] => out.push(*only),
                several => out.extend_from_slice(several),
            }
            match value {
                Value::Text(text) | Value::Json(text) => self.write_text(text, out),
                Value::Int(number) => {
                    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes())
                }
                // An exponent may have a plus sign.
                Value::Float(number) if !self.separator.starts_with('+') => {
                    out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes())
                }
                Value::Null if self.is_postgres => out.extend_from_slice(br"\N"),
                Value::Null => {}
                other => other.with_text(|text| self.write_text(text, out)),
            }
        }
        // A row of one empty field must not look like an empty line, unless `""` is another value.
        if out.len() == start && !self.is_postgres && !self.quotes_empty_text {
            out.extend_from_slice(b"\"\"");
        }
        out.extend_from_slice(self.line_end.as_bytes());
    }

    /// Most text is written as it is.
    #[inline(always)]
    fn write_text(&self, text: &str, out: &mut Vec<u8>) {
        // A separator of several bytes may begin inside the text and end after it.
        let separator = self.separator.bytes().next().unwrap_or_default();
        let needs_quotes = text.bytes().fold(false, |found, byte| {
            found | (byte == separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
        });
        // 0xef may start a byte order mark.
        let may_vanish = matches!(text.as_bytes(), [] | [0xef, ..]);
        if needs_quotes | may_vanish | self.is_postgres | self.spreadsheet {
            self.write_special_text(text, needs_quotes, out);
        } else {
            out.extend_from_slice(text.as_bytes());
        }
    }

    fn write_special_text(&self, text: &str, needs_quotes: bool, out: &mut Vec<u8>) {
        if self.is_postgres {
            return escape::to_postgres(text, &self.separator, out);
        }
        let is_formula = self.spreadsheet
            && text
                .trim_start_matches(' ')
                .starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
            && !is_number(text);
        // A spreadsheet may take any of these for the separator, and then run what follows it.
        let splits = self.spreadsheet && text.contains([';', ',', '\t']);
        let would_vanish = match text.as_bytes() {
            [] => self.quotes_empty_text,
            bytes => bytes.starts_with("\u{feff}".as_bytes()),
        };
        if !(needs_quotes || is_formula || splits || would_vanish) {
            return out.extend_from_slice(text.as_bytes());
        }
        out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
        for part in text.split_inclusive('"') {
            out.extend_from_slice(part.as_bytes());
            if part.ends_with('"') {
                out.push(b'"');
            }
        }
        out.push(b'"');
    }
}

fn is_number(text: &str) -> bool {
    text.bytes()
        .skip(1)
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
        && text.parse::<f64>().is_ok()
}
