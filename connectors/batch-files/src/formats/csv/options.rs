//! What the user can say about a delimited file.

use std::path::Path;

use batch_core::error::{Context, Result, fail};
use batch_core::record::Columns;

use super::reader::CsvFile;
use super::split::{Field, Syntax};
use crate::FileReader;
use crate::formats::table::{TableOptions, table_options};

/// Reads CSV into structs or maps, by the names in its header.
///
/// An ordinary file needs no options. The item's field names show which row is the header and
/// whether a comma, semicolon, tab or bar separates it. Names match in any letter case, spacing
/// and order, and other columns are ignored. Text is never altered.
///
/// ```
/// # use batch_runtime::prelude::*;
/// #[derive(serde::Deserialize)]
/// struct Book { book_id: i64, title: String, isbn: Option<String> }
///
/// let plain: CsvReader<Book> = CsvReader::new("books.csv");
/// let legacy: CsvReader<Book> = CsvReader::new("in/*.csv.gz").glob().encoding("windows-1252").trailer_rows(1);
/// ```
pub type CsvReader<T> = FileReader<Csv, T>;

/// The format of a [`CsvReader`].
#[derive(Default)]
pub struct Csv {
    pub(super) separator: Option<String>,
    quote: Option<char>,
    comment: Option<char>,
    escape: Option<char>,
    is_postgres: bool,
    trims: bool,
    /// Whether only an unquoted field can be null.
    pub(super) marks_nulls: bool,
    pub(super) keeps_empty_rows: bool,
    /// The columns' names, for a file that has no header; empty to take the item's fields in order.
    pub(super) names: Option<Vec<String>>,
    /// Each tag of a record, with its variant unless it is ignored.
    pub(super) tags: Vec<(String, Option<String>)>,
    pub(super) table: TableOptions,
    pub(super) file: Option<CsvFile>,
    pub(super) fields: Vec<Field>,
}

impl<T> CsvReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(
            path,
            Csv {
                quote: Some('"'),
                ..Csv::default()
            },
        )
    }

    /// What stands between fields, such as `':'` or `"||"`. By default it is whichever of a comma,
    /// semicolon, tab and bar the first rows show.
    pub fn separator(mut self, separator: impl Into<String>) -> Self {
        self.format.separator = Some(separator.into());
        self
    }

    /// The character around a field, or `None` if quotes are plain text. Default `"`.
    pub fn quote(mut self, quote: impl Into<Option<char>>) -> Self {
        self.format.quote = quote.into();
        self
    }

    /// Ignores lines that start with this character. By default they are data.
    pub fn comment(mut self, mark: char) -> Self {
        self.format.comment = Some(mark);
        self
    }

    /// The file has no header, and its columns are the item's fields in order.
    pub fn no_header(self) -> Self {
        self.column_names(Vec::new())
    }

    /// The file has no header, and these are its columns.
    pub fn column_names(mut self, names: impl Columns) -> Self {
        self.format.names = Some(names.names());
        self
    }

    /// The character that makes plain text of a quote, a separator, a line end or itself, as in
    /// `"say \"hi\""`. Before anything else it is text.
    pub fn escape(mut self, mark: char) -> Self {
        self.format.escape = Some(mark);
        self
    }

    /// Drops spaces and tabs around each field. What is inside quotes is kept.
    pub fn trim(mut self) -> Self {
        self.format.trims = true;
        self
    }

    /// A quoted field is never `None`, as in PostgreSQL's `COPY`: `""` is the empty string, and
    /// `"NULL"` is text despite [`nulls`](FileReader::nulls). An empty field without quotes then
    /// needs an `Option`.
    pub fn quoted_as_text(mut self) -> Self {
        self.format.marks_nulls = true;
        self
    }

    /// Reads the text format of PostgreSQL's `COPY`: tabs, backslash escapes, and `\N` for `None`.
    /// Add [`no_header`](Self::no_header) unless the file was made with `HEADER`.
    pub fn postgres_text(mut self) -> Self {
        self.format.is_postgres = true;
        self.format.separator.get_or_insert_with(|| "\t".to_owned());
        let reader = self.quote(None).escape('\\');
        reader.quoted_as_text().keep_empty_rows()
    }

    /// Takes a row whose fields are all empty for a record, and so a blank line if there is only
    /// one column. By default they are counted as ignored.
    pub fn keep_empty_rows(mut self) -> Self {
        self.format.keeps_empty_rows = true;
        self
    }

    /// Rows whose first field is `tag` are this variant of the item's enum, and their other fields
    /// are the variant's in order. Such a file has no header, and a row with an unknown tag is a
    /// `ParseError`.
    ///
    /// ```
    /// # use batch_runtime::prelude::*;
    /// #[derive(serde::Deserialize)]
    /// enum Line { Payment { account: String, cents: i64 }, Trailer { count: u64 } }
    ///
    /// let lines: CsvReader<Line> = CsvReader::new("bank.csv")
    ///     .ignore_tag("H")
    ///     .variant("D", "Payment")
    ///     .variant("T", "Trailer");
    /// ```
    pub fn variant(mut self, tag: &str, name: &str) -> Self {
        self.format
            .tags
            .push((tag.to_owned(), Some(name.to_owned())));
        self
    }

    /// Beside [`variant`](Self::variant): rows whose first field is `tag` are counted as ignored.
    pub fn ignore_tag(mut self, tag: &str) -> Self {
        self.format.tags.push((tag.to_owned(), None));
        self
    }

    table_options!();
}

impl Csv {
    /// The syntax that the options give, with this separator.
    pub(super) fn syntax(&self, separator: &str) -> Result<Syntax> {
        let quote = ascii(self.quote)?;
        // An escape that is the quote is the doubling that every file may have.
        let escape = ascii(self.escape)?.filter(|escape| Some(*escape) != quote);
        let is_taken = |byte: &u8| [Some(b'\n'), Some(b'\r'), quote, escape].contains(&Some(*byte));
        match separator.as_bytes() {
            bytes @ [first, rest @ ..] if !bytes.iter().any(is_taken) => Ok(Syntax {
                separator: *first,
                separator_rest: rest.to_vec(),
                quote,
                comment: ascii(self.comment)?,
                escape,
                is_postgres: self.is_postgres,
                spaced: false,
                trims: self.trims,
            }),
            _ => fail!(
                "{separator:?} cannot be the separator; it must not be empty, or have a line end, \
                 the quote or the escape"
            ),
        }
    }
}

fn ascii(mark: Option<char>) -> Result<Option<u8>> {
    let byte = |mark: char| {
        u8::try_from(mark)
            .ok()
            .filter(|byte| byte.is_ascii() && !matches!(byte, b'\n' | b'\r'))
    };
    mark.map(|mark| {
        byte(mark).with_context(|| {
            format!("{mark:?} cannot quote, escape or comment; it must be ASCII and no line end")
        })
    })
    .transpose()
}
