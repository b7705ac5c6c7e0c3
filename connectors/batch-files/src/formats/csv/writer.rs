use std::io::Write;
use std::path::Path;

use batch_core::error::{Result, fail};
use batch_core::file::{Encode, Framing};
use batch_core::record::{Columns, Mismatch, Rows, Value};
use serde::Serialize;

use crate::FileWriter;
use crate::formats::unfit;

/// Writes structs or maps as CSV, under a header of their field names. Values are kept as they are.
///
/// ```
/// # use batch_runtime::{Footer, prelude::*};
/// let report = CsvWriter::new("report.csv")
///     .for_spreadsheet()
///     .footer(|end: &Footer| format!("{} rows", end.items));
/// ```
pub type CsvWriter = FileWriter<CsvOut>;

/// The format of a [`CsvWriter`].
pub struct CsvOut {
    separator: char,
    names_header: bool,
    spreadsheet: bool,
    line_end: &'static str,
    columns: Vec<String>,
    /// Whether the user chose the columns, so that other fields are left out on purpose.
    chosen: bool,
    row: Rows,
}

impl CsvWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, CsvOut::default())
    }

    /// The character between fields. Default a comma.
    pub fn separator(mut self, separator: char) -> Self {
        self.format.separator = separator;
        self
    }

    /// Writes no row of column names.
    pub fn no_header(mut self) -> Self {
        self.format.names_header = false;
        self
    }

    /// Writes only these fields, in this order. A file with no items then still has its header.
    pub fn columns(mut self, names: impl Columns) -> Self {
        self.format.columns = names.names();
        self.format.chosen = true;
        self
    }

    /// Ends lines with CRLF.
    pub fn crlf(mut self) -> Self {
        self.format.line_end = "\r\n";
        self
    }

    /// For a file that people will open: starts with a byte order mark, so that accents show
    /// rightly, and puts a `'` before any text that a spreadsheet would run as a formula.
    pub fn for_spreadsheet(mut self) -> Self {
        self.format = self.format.for_spreadsheet();
        self
    }
}

impl Default for CsvOut {
    fn default() -> Self {
        let row = Rows::new(Mismatch::FillWithNull);
        Self {
            separator: ',',
            names_header: true,
            spreadsheet: false,
            line_end: "\n",
            columns: Vec::new(),
            chosen: false,
            row,
        }
    }
}

impl CsvOut {
    /// As [`CsvWriter::for_spreadsheet`].
    pub fn for_spreadsheet(self) -> Self {
        Self {
            spreadsheet: true,
            ..self
        }
    }

    fn write_header(&self, out: &mut Vec<u8>) {
        if self.names_header && self.columns.iter().any(|name| !name.is_empty()) {
            self.write_row(self.columns.iter().map(|name| Value::Text(name)), out);
        }
    }

    #[inline]
    fn write_row<'v>(&self, values: impl Iterator<Item = Value<'v>>, out: &mut Vec<u8>) {
        let start = out.len();
        for (index, value) in values.enumerate() {
            if index > 0 {
                out.push(self.separator as u8);
            }
            match value {
                Value::Text(text) | Value::Json(text) => self.write_text(text, out),
                Value::Int(number) => {
                    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes())
                }
                Value::Float(number) => {
                    out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes())
                }
                Value::Null | Value::Bool(_) | Value::BigInt(_) | Value::Bytes(_) => {
                    drop(write!(out, "{value}"))
                }
                other => other.with_text(|text| self.write_text(text, out)),
            }
        }
        // A row of one empty field must not look like an empty line.
        if out.len() == start {
            out.extend_from_slice(b"\"\"");
        }
        out.extend_from_slice(self.line_end.as_bytes());
    }

    #[inline]
    fn write_text(&self, text: &str, out: &mut Vec<u8>) {
        let is_formula = self.spreadsheet
            && text
                .trim_start_matches(' ')
                .starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
            && !is_number(text);
        let separator = self.separator as u8;
        // A spreadsheet may take any of these for the separator, and then run what follows it.
        let splits = self.spreadsheet && text.contains([';', ',', '\t']);
        let special = text.bytes().fold(false, |found, byte| {
            found | (byte == separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r')
        });
        if !(special || is_formula || splits) {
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

    /// Puts the columns and the row's buffer in step, after the first item or a restart.
    #[cold]
    fn settle_columns(&mut self) -> Result<()> {
        if self.columns.is_empty() {
            self.columns = self.row.names().to_vec();
        }
        if let Some(name) = self.columns.iter().find(|name| {
            self.chosen && self.row.has_fixed_fields() && !self.row.names().contains(name)
        }) {
            fail!(
                "the item has no field `{name}`; its fields are {}",
                self.row.names().join(", ")
            );
        }
        self.row = Rows::new(if self.chosen {
            Mismatch::Select
        } else {
            Mismatch::FillWithNull
        });
        self.row.reset(self.columns.clone());
        Ok(())
    }
}

fn is_number(text: &str) -> bool {
    text.bytes()
        .skip(1)
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
        && text.parse::<f64>().is_ok()
}

impl Framing for CsvOut {
    fn options(&self) -> String {
        let flags = [
            (!self.names_header, ", no row of names"),
            (self.spreadsheet, ", for a spreadsheet"),
            (self.line_end != "\n", ", CRLF"),
        ];
        let flags: String = flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, text)| *text)
            .collect();
        let columns = if self.chosen {
            format!(", the columns {}", self.columns.join(" "))
        } else {
            String::new()
        };
        format!("CSV with `{}`{flags}{columns}", self.separator)
    }

    fn opening(&mut self, header: &str, _: bool) -> Result<String> {
        if !self.separator.is_ascii()
            || self.separator.is_ascii_alphanumeric()
            || "\"\r\n.-".contains(self.separator)
        {
            fail!("{:?} cannot be the separator", self.separator);
        }
        Ok(format!(
            "{}{header}",
            if self.spreadsheet { "\u{feff}" } else { "" }
        ))
    }

    fn closing(&self, is_empty: bool, _: &str, footer: &str) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        if is_empty {
            self.write_header(&mut out);
        }
        out.extend_from_slice(footer.as_bytes());
        Ok(out)
    }

    fn line_end(&self) -> &str {
        self.line_end
    }

    fn columns(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.columns)
    }
}

impl<T: Serialize> Encode<T> for CsvOut {
    #[inline]
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        if self.row.names().is_empty() {
            self.row.push(item).map_err(unfit)?;
            self.settle_columns()
                .inspect_err(|_| self.row.reset(Vec::new()))?;
        }
        self.row.clear();
        if !self.row.push(item).map_err(unfit)? {
            fail!(
                "the item has a field that is not among the file's columns, {}; list them all with \
                 .columns([..])",
                self.columns.join(", ")
            );
        }
        if is_first {
            self.write_header(out);
        }
        self.write_row(self.row.row(0), out);
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
