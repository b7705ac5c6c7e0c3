use std::path::Path;

use batch_core::error::{Result, fail};
use batch_core::file::{Encode, Framing};
use batch_core::record::{Columns, Mismatch, Rows, Value};
use serde::Serialize;

use super::dialect::Dialect;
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
    dialect: Dialect,
    names_header: bool,
    /// Each tag with its variant.
    tags: Vec<(String, String)>,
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

    /// What stands between fields, such as `';'` or `"||"`. Default a comma.
    pub fn separator(mut self, separator: impl Into<String>) -> Self {
        self.format.dialect.separator = separator.into();
        self
    }

    /// Writes the empty string as `""`, so that it differs from `None`. PostgreSQL's `COPY` reads
    /// it so, and so does [`CsvReader::quoted_as_text`](super::CsvReader::quoted_as_text).
    pub fn quote_empty_text(mut self) -> Self {
        self.format.dialect.quotes_empty_text = true;
        self
    }

    /// Writes the text format of PostgreSQL's `COPY`: tabs, backslash escapes, and `\N` for `None`.
    /// Add [`no_header`](Self::no_header) unless the file is loaded with `HEADER`.
    pub fn postgres_text(mut self) -> Self {
        let dialect = &mut self.format.dialect;
        dialect.is_postgres = true;
        if dialect.separator == "," {
            dialect.separator = "\t".to_owned();
        }
        self
    }

    /// Writes this variant of the item's enum as `tag` and then its fields, for
    /// [`CsvReader::variant`](super::CsvReader::variant). Such a file has no row of column names.
    pub fn variant(mut self, tag: &str, name: &str) -> Self {
        self.format.tags.push((tag.to_owned(), name.to_owned()));
        self.no_header()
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
        self.format.dialect.line_end = "\r\n";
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
            dialect: Dialect {
                separator: ",".to_owned(),
                line_end: "\n",
                spreadsheet: false,
                quotes_empty_text: false,
                is_postgres: false,
            },
            names_header: true,
            tags: Vec::new(),
            columns: Vec::new(),
            chosen: false,
            row,
        }
    }
}

impl CsvOut {
    /// As [`CsvWriter::for_spreadsheet`].
    pub fn for_spreadsheet(mut self) -> Self {
        self.dialect.spreadsheet = true;
        self
    }

    fn write_header(&self, out: &mut Vec<u8>) {
        if self.names_header && self.columns.iter().any(|name| !name.is_empty()) {
            self.dialect
                .write_row(self.columns.iter().map(|name| Value::Text(name)), out);
        }
    }

    fn write_tagged<T: Serialize>(&mut self, item: &T, out: &mut Vec<u8>) -> Result<()> {
        self.row = Rows::new(Mismatch::FillWithNull);
        self.row.push(item).map_err(unfit)?;
        // A variant without fields arrives as its name.
        let (variant, fields) = match (self.row.variant(), self.row.row(0).next()) {
            (Some(variant), _) => (variant, usize::MAX),
            (None, Some(Value::Text(variant))) if self.row.names() == [""] => (variant, 0),
            (None, _) => fail!("the item is not an enum, as .variant(..) needs"),
        };
        let Some((tag, _)) = self.tags.iter().find(|(_, own)| own == variant) else {
            fail!("`{variant}` has no tag; give it one with .variant(..)");
        };
        let values = [Value::Text(tag)]
            .into_iter()
            .chain(self.row.row(0).take(fields));
        self.dialect.write_row(values, out);
        Ok(())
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

impl Framing for CsvOut {
    fn options(&self) -> String {
        let flags = [
            (!self.names_header, ", no row of names"),
            (self.dialect.spreadsheet, ", for a spreadsheet"),
            (self.dialect.line_end != "\n", ", CRLF"),
            (self.dialect.quotes_empty_text, ", empty text quoted"),
            (self.dialect.is_postgres, ", PostgreSQL's text format"),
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
        let tags = self
            .tags
            .iter()
            .map(|(tag, variant)| format!(", {variant} tagged `{tag}`"));
        let tags: String = tags.collect();
        format!(
            "CSV with `{}`{flags}{columns}{tags}",
            self.dialect.separator
        )
    }

    fn opening(&mut self, header: &str, _: bool) -> Result<String> {
        self.dialect.check()?;
        if self.chosen && !self.tags.is_empty() {
            fail!(".variant(..) writes every field, so it cannot go with .columns(..)");
        }
        Ok(format!(
            "{}{header}",
            if self.dialect.spreadsheet {
                "\u{feff}"
            } else {
                ""
            }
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
        self.dialect.line_end
    }

    fn columns(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.columns)
    }
}

impl<T: Serialize> Encode<T> for CsvOut {
    #[inline]
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        if !self.tags.is_empty() {
            return self.write_tagged(item, out);
        }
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
        self.dialect.write_row(self.row.row(0), out);
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
