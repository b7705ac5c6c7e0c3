use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Context, Error, ParseError, Result};
use batch_core::file::{Format, Input, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Columns, Decoder, Fields, Found, ParseOptions, Undecoded, Value};
use serde::de::DeserializeOwned;

use super::sample;
use super::split::{Field, Record, Split, Syntax, is_empty_row};
use crate::FileReader;
use crate::formats::table::header::{self, Sample, usual_width};
use crate::formats::table::{TableOptions, shows_decimal_comma, table_options};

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
    separator: Option<char>,
    quote: Option<char>,
    comment: Option<char>,
    /// The columns' names, for a file that has no header; empty to take the item's fields in order.
    names: Option<Vec<String>>,
    table: TableOptions,
    file: Option<CsvFile>,
    fields: Vec<Field>,
}

/// What was found at the top of the open file.
struct CsvFile {
    syntax: Syntax,
    header: String,
    /// The fields that a row must have, and how many it may have if the rest are blank.
    widths: (usize, usize),
    /// The columns of the header, with or without a name.
    header_width: usize,
    decoder: Arc<Decoder>,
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

    /// The character between fields, if it is not a comma, semicolon, tab or bar.
    pub fn separator(mut self, separator: char) -> Self {
        self.format.separator = Some(separator);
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

    table_options!();
}

fn ascii(mark: Option<char>) -> Result<Option<u8>> {
    let byte = |mark: char| {
        u8::try_from(mark)
            .ok()
            .filter(|byte| byte.is_ascii() && !matches!(byte, b'\n' | b'\r'))
    };
    mark.map(|mark| {
        byte(mark).with_context(|| {
            format!("{mark:?} cannot separate, quote or comment; it must be ASCII and no line end")
        })
    })
    .transpose()
}

impl Csv {
    fn read_header(
        &mut self,
        input: &mut Input,
        fields: Fields,
        options: &ParseOptions,
    ) -> Result<Frame> {
        let mut preamble = String::new();
        for _ in 0..self.table.title_lines.unwrap_or(0) {
            let length = input.line_at(0)?.map_or(0, |(_, length)| length);
            preamble += input.take(length, 1)?;
        }
        let mut separator = ascii(self.separator)?;
        if let Some((length, with_end)) = input.line_at(0)?
            && let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', declared, ..] = input.window()
                [..length]
                .strip_prefix(b"\"")
                .unwrap_or(&input.window()[..length])
            && declared.is_ascii()
        {
            separator = separator.or(Some(*declared));
            preamble += input.take(with_end, 1)?;
        }
        input.look_ahead((64 << 10).max(input.window().len() * 2))?;
        let syntax = Syntax {
            separator: b',',
            quote: ascii(self.quote)?,
            comment: ascii(self.comment)?,
            spaced: false,
        };
        let samples = sample::all(input.window(), input.at_end(), syntax, separator);

        let (sample, names, header) = match &self.names {
            None => {
                let (sample, index) =
                    header::find(samples, fields, self.table.title_lines.is_none())?;
                let (mut sample, index) = respace(sample, index, input);
                let header = sample
                    .rows
                    .drain(..=index)
                    .next_back()
                    .context("no header")?;
                let mut text = String::new();
                let mut passed = 0;
                while passed < header.span.end
                    && let Split::Record(row) =
                        sample
                            .syntax
                            .split(input.window(), input.at_end(), &mut self.fields)
                {
                    input
                        .take(row.length, row.inner_lines + 1)?
                        .clone_into(&mut text);
                    passed += row.length;
                }
                (sample, header.cells, text)
            }
            Some(names) => {
                let sample = header::most_regular(samples).context("no separator")?;
                let numbered = || {
                    (1..=usual_width(&sample.rows).0)
                        .map(|number| number.to_string())
                        .collect()
                };
                let own = [
                    names.clone(),
                    fields.names.iter().map(|name| (*name).to_owned()).collect(),
                ]
                .into_iter()
                .find(|names| !names.is_empty());
                let names = own.unwrap_or_else(numbered);
                (sample, names, String::new())
            }
        };
        let columns = fields
            .columns(&names, &self.table.chosen, Some(&self.table.optional))
            .map_err(|error| with_likely_cause(error, &names, fields))?;
        let texts_in = |column| {
            sample
                .rows
                .iter()
                .filter_map(move |row| row.cells.get(column).map(String::as_str))
        };
        let decimal_comma_seen = shows_decimal_comma(&columns, fields, texts_in);

        // A blank field past the header's end may hide a separator inside a value, unless the rows
        // have it as a rule.
        let least = names
            .iter()
            .rposition(|name| !name.trim().is_empty())
            .map_or(0, |last| last + 1);
        let least = columns
            .iter()
            .map(|column| column.index + 1)
            .fold(least, usize::max);
        let widths = (least, names.len().max(usual_width(&sample.rows).0));
        let decoder = Arc::new(Decoder::new(
            columns,
            ParseOptions {
                decimal_comma_seen,
                ..options.clone()
            },
        ));
        preamble += &header;
        self.file = Some(CsvFile {
            syntax: sample.syntax,
            header: header.trim_end().to_owned(),
            widths,
            header_width: names.len(),
            decoder,
        });
        Ok(Frame {
            header: preamble,
            ..Frame::default()
        })
    }

    /// The first record that is not an empty row, starting this far into the window, and where it
    /// starts.
    #[inline]
    fn find_record(
        syntax: Syntax,
        input: &mut Input,
        mut from: usize,
        fields: &mut Vec<Field>,
    ) -> Result<Option<(usize, Record)>> {
        loop {
            match syntax.split(&input.window()[from..], input.at_end(), fields) {
                Split::Record(record) if !is_empty_row(fields, &input.window()[from..]) => {
                    return Ok(Some((from, record)));
                }
                Split::Record(empty) if from == 0 => input.pass(empty.length),
                Split::Record(empty) => from += empty.length,
                Split::NeedMore => input.more()?,
                Split::UnclosedQuote => {
                    return Err(unclosed_quote(
                        input.line() + batch_core::file::count_lines(&input.window()[..from]),
                    ));
                }
                Split::End => return Ok(None),
            }
        }
    }

    #[cold]
    fn is_in_trailer(&self, syntax: Syntax, input: &mut Input, record: Record) -> Result<bool> {
        let mut end = record.length;
        for _ in 0..self.table.trailer_rows {
            match Self::find_record(syntax, input, end, &mut Vec::new())? {
                Some((start, next)) => end = start + next.length,
                None => return Ok(true),
            }
        }
        Ok(false)
    }
}

/// Splits again if the header has a space after each separator, as a typed file may.
fn respace(sample: Sample<Syntax>, header: usize, input: &Input) -> (Sample<Syntax>, usize) {
    let cells = &sample.rows[header].cells;
    let spaced = cells.len() > 1
        && cells[1..].iter().all(|cell| cell.starts_with(' '))
        && !cells[0].starts_with(' ');
    let again = spaced.then(|| {
        sample::one(
            input.window(),
            input.at_end(),
            Syntax {
                spaced,
                ..sample.syntax
            },
        )
    });
    (
        again
            .filter(|again| again.rows.len() > header)
            .unwrap_or(sample),
        header,
    )
}

fn with_likely_cause(error: Error, header: &[String], fields: Fields) -> Error {
    let cause = match header {
        [first, ..] if first.starts_with("PK\u{3}\u{4}") => {
            "this is a zip archive or a workbook, not CSV"
        }
        _ if header.iter().any(|name| name.contains('\0')) => {
            "this is not UTF-8 text; if it is UTF-16, say .encoding(\"utf-16le\")"
        }
        [_] if fields.names.len() > 1 => {
            "the header is a single column, so the separator is not a comma, semicolon, tab or \
             bar; name it with .separator(..)"
        }
        _ if fields.named_in(header) == 0 && !fields.names.is_empty() => {
            "no row names any field of the item, so it is the wrong file, or has no header and \
             needs .no_header()"
        }
        _ => return error,
    };
    error.context(cause)
}

fn unclosed_quote(line: u64) -> Error {
    Error::msg(format_args!(
        "a quote that opens in the record on line {line} is not closed there; fix it, or say \
         .quote(None) if quotes are plain text"
    ))
}

impl CsvFile {
    #[cold]
    fn flaw(&self, record: Record, fields: &[Field], text: &str, line: u64) -> Option<Error> {
        let (least, most) = self.widths;
        let fits = (least..=most).contains(&fields.len())
            && fields
                .iter()
                .skip(self.header_width)
                .all(|field| field.is_blank(text.as_bytes()));
        // Skipping such a record would drop the good rows that its open quote has swallowed.
        let holds_several_rows = || {
            text.bytes()
                .filter(|byte| *byte == self.syntax.separator)
                .count()
                >= 2 * least.saturating_sub(1)
        };
        let problem = match (record.is_misquoted, fits) {
            (false, true) => return None,
            (misquoted, _) if record.inner_lines > 0 && (misquoted || holds_several_rows()) => {
                return Some(unclosed_quote(line));
            }
            (true, _) => {
                "text follows a closing quote; a quote inside a quoted field must be doubled"
                    .to_owned()
            }
            (false, false) => format!(
                "the row has {} fields where {least} are expected",
                fields.len()
            ),
        };
        Some(ParseError::new(problem).into())
    }
}

impl<T: DeserializeOwned> Format<T> for Csv {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
        let frame = self.read_header(&mut input, Fields::of::<T>(), file.options())?;
        Ok((input, frame))
    }

    #[inline]
    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_row()
    }

    #[inline]
    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        let Some(file) = &self.file else {
            return Ok(false);
        };
        loop {
            let Some((_, record)) = Self::find_record(file.syntax, input, 0, &mut self.fields)?
            else {
                return Ok(false);
            };
            if self.table.trailer_rows > 0 && self.is_in_trailer(file.syntax, input, record)? {
                return Ok(false);
            }
            let line = input.line();
            let fields = &self.fields;
            let text = input.take(record.length, record.inner_lines + 1)?;
            // Files that were joined end to end repeat their header.
            if fields.len() > 1
                && text.len() <= file.header.len() + 5
                && text.trim_end().trim_start_matches('\u{feff}') == file.header
            {
                continue;
            }
            if (record.is_misquoted || fields.len() != file.widths.0)
                && let Some(flaw) = file.flaw(record, fields, text, line)
            {
                return Err(flaw);
            }
            if fields.iter().all(Field::is_raw) {
                found.push_parts(&file.decoder, text, |column| fields[column].span());
            } else {
                let texts: Vec<Cow<'_, str>> = fields
                    .iter()
                    .map(|field| field.text(text, file.syntax))
                    .collect();
                found.push_row(&file.decoder, |column| Value::Text(&texts[column]));
            }
            return Ok(true);
        }
    }
}
