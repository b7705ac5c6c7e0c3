//! Finds the records of a delimited file, among the rows that are none.

use std::sync::Arc;

use batch_core::error::{Error, ParseError, Result, fail};
use batch_core::file::{Format, Input, InputFile, Tally, count_lines};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Found, Undecoded, Value};
use serde::de::DeserializeOwned;

use super::Csv;
use super::split::{Field, Record, SUB, Split, Syntax, is_empty_row};
use crate::formats::table::header::unnamed_value;
use crate::formats::table::repeated::{Header, Likeness};

const END_MARK: &str = "end-of-file mark";

/// What was found at the top of the open file.
pub(super) struct CsvFile {
    pub syntax: Syntax,
    pub shapes: Shapes,
    /// `None` if no row is taken for its repetition.
    pub header: Option<Header>,
    /// The further spellings of null, if it is for the format to tell null from text.
    pub nulls: Option<Vec<String>>,
    pub keeps_empty_rows: bool,
    pub tally: Tally,
}

pub(super) enum Shapes {
    One(Shape),
    /// By a row's first field; `None` for rows that are ignored.
    Tagged(Vec<(String, Option<Shape>)>),
}

/// One type of record.
pub(super) struct Shape {
    /// The fields that a row must have.
    pub least: usize,
    /// The columns of the header, with or without a name.
    pub named: usize,
    /// Those without one, for an item that takes every column. They must be blank.
    pub unnamed: Vec<usize>,
    /// The fields that it may have, if those past the header are blank.
    pub most: usize,
    pub decoder: Arc<Decoder>,
}

pub(super) fn why_empty(record: Record, fields: &[Field]) -> &'static str {
    match fields {
        [] if record.is_end_mark => END_MARK,
        [] => "comment",
        _ => "empty row",
    }
}

fn unclosed_quote(line: u64) -> Error {
    Error::msg(format_args!(
        "a quote that opens in the record on line {line} is not closed there; fix it, or say \
         .quote(None) if quotes are plain text"
    ))
}

impl CsvFile {
    /// Why a row is passed over without a look at its values, if it is.
    #[inline]
    fn reason_to_pass(
        &self,
        record: Record,
        fields: &[Field],
        text: &[u8],
    ) -> Option<&'static str> {
        let is_kept = || match (fields, &self.shapes) {
            ([_, _, ..], _) | ([_], Shapes::One(Shape { named: 1, .. })) => self.keeps_empty_rows,
            _ => false,
        };
        (is_empty_row(fields, text) && !is_kept()).then(|| why_empty(record, fields))
    }

    /// The row that starts this far into the window.
    #[inline]
    fn row_at(
        &self,
        input: &mut Input,
        from: usize,
        fields: &mut Vec<Field>,
    ) -> Result<Option<Record>> {
        loop {
            match self
                .syntax
                .split(&input.window()[from..], input.at_end(), fields)
            {
                Split::Record(record) => return Ok(Some(record)),
                Split::NeedMore => input.more()?,
                Split::UnclosedQuote => {
                    return Err(unclosed_quote(
                        input.line() + count_lines(&input.window()[..from]),
                    ));
                }
                Split::End => return Ok(None),
            }
        }
    }

    /// Whether no more than this many rows are left, apart from empty ones. If so, it counts them.
    #[cold]
    fn count_trailer(&self, input: &mut Input, first: Record, trailer_rows: usize) -> Result<bool> {
        let mut fields = Vec::new();
        let mut passed = Vec::new();
        let mut rows = 1;
        let mut from = first.length;
        while let Some(record) = self.row_at(input, from, &mut fields)? {
            match self.reason_to_pass(record, &fields, &input.window()[from..]) {
                Some(reason) => passed.push(reason),
                None if rows == trailer_rows => return Ok(false),
                None => rows += 1,
            }
            from += record.length;
        }
        self.tally.ignore("trailer row", rows as u64);
        passed
            .iter()
            .for_each(|reason| self.tally.ignore(reason, 1));
        Ok(true)
    }

    #[inline]
    fn is_header(&self, fields: &[Field], text: &str, line: u64) -> Result<bool> {
        let header = self.header.as_ref();
        let raw = fields.iter().map(|field| &text.as_bytes()[field.span()]);
        let Some(header) = header.filter(|header| header.may_be(raw)) else {
            return Ok(false);
        };
        let cells = fields
            .iter()
            .map(|field| field.text(text, &self.syntax).unwrap_or_default());
        match header.compare(cells) {
            Likeness::Same => Ok(true),
            Likeness::Data => Ok(false),
            Likeness::Reordered => fail!(
                "line {line} is a header with its columns in another order; read the parts as \
                 files of their own with .glob(), or say .keep_repeated_headers() if it is data"
            ),
        }
    }

    /// `None` for a row whose tag is ignored.
    #[inline]
    fn shape_of(
        &self,
        record: Record,
        fields: &[Field],
        text: &str,
        line: u64,
    ) -> Result<Option<&Shape>> {
        let shapes = match &self.shapes {
            Shapes::One(shape) => return Ok(Some(shape)),
            Shapes::Tagged(shapes) => shapes,
        };
        let tag = fields[0].text(text, &self.syntax)?;
        let found = shapes.iter().find(|(own, _)| own == tag.trim());
        match found.map(|(_, shape)| shape.as_ref()) {
            Some(Some(shape)) => Ok(Some(shape)),
            _ if record.is_misquoted && record.inner_lines > 0 => Err(unclosed_quote(line)),
            Some(None) => Ok(None),
            None => {
                let tags: Vec<&str> = shapes.iter().map(|(tag, _)| tag.as_str()).collect();
                let problem = format!("the first field is none of the tags {}", tags.join(", "));
                Err(ParseError::new(problem).into())
            }
        }
    }

    #[cold]
    fn flaw(
        &self,
        shape: &Shape,
        record: Record,
        fields: &[Field],
        text: &str,
        line: u64,
    ) -> Option<Error> {
        let least = shape.least;
        let fits = (least..=shape.most).contains(&fields.len())
            && fields
                .iter()
                .skip(shape.named)
                .all(|field| field.is_blank(text.as_bytes()));
        // Skipping such a record would drop the good rows that its open quote has swallowed.
        let holds_several_rows = || {
            let separators = text.bytes().filter(|byte| *byte == self.syntax.separator);
            separators.count() >= 2 * least.saturating_sub(1)
        };
        let problem = match (record.is_misquoted, fits) {
            (false, true) => {
                let is_filled = |&column: &usize| {
                    fields
                        .get(column)
                        .is_some_and(|field| !field.is_blank(text.as_bytes()))
                };
                return shape
                    .unnamed
                    .iter()
                    .copied()
                    .find(is_filled)
                    .map(unnamed_value);
            }
            (misquoted, _) if record.inner_lines > 0 && (misquoted || holds_several_rows()) => {
                return Some(unclosed_quote(line));
            }
            (true, _) => "text follows a closing quote; a quote inside a quoted field must be \
                          doubled, or else say .escape('\\\\')"
                .to_owned(),
            (false, false) => format!(
                "the row has {} fields where {least} are expected",
                fields.len()
            ),
        };
        Some(ParseError::new(problem).into())
    }

    #[inline(always)]
    fn push(
        &self,
        shape: &Shape,
        fields: &[Field],
        text: &str,
        found: &mut Undecoded,
    ) -> Result<()> {
        if self.nulls.is_none() && fields.iter().all(Field::is_raw) {
            found.push_parts(&shape.decoder, text, |column| fields[column].span());
            return Ok(());
        }
        let mut texts = Vec::with_capacity(fields.len());
        for field in fields {
            texts.push(field.text(text, &self.syntax)?);
        }
        let null = if self.syntax.is_postgres { r"\N" } else { "" };
        let is_null = |field: Field| {
            let raw = &text[field.span()];
            let nulls = self.nulls.as_ref().filter(|_| !field.quoted);
            nulls.is_some_and(|nulls| raw == null || nulls.iter().any(|null| raw == null))
        };
        found.push_row(&shape.decoder, |column| match is_null(fields[column]) {
            true => Value::Null,
            false => Value::Text(&texts[column]),
        });
        Ok(())
    }
}

impl<T: DeserializeOwned> Format<T> for Csv {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
        let frame = Frame {
            header: self.read_top::<T>(&mut input, file)?,
            ..Frame::default()
        };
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
        let trailer_rows = self.table.trailer_rows;
        while let Some(record) = file.row_at(input, 0, &mut self.fields)? {
            let fields = &self.fields;
            if let Some(reason) = file.reason_to_pass(record, fields, input.window()) {
                input.pass(record.length);
                file.tally.ignore(reason, 1);
                continue;
            }
            if trailer_rows > 0 && file.count_trailer(input, record, trailer_rows)? {
                break;
            }
            let line = input.line();
            let text = input.take(record.length, record.inner_lines + 1)?;
            if file.is_header(fields, text, line)? {
                file.tally.ignore("repeated header", 1);
                continue;
            }
            let Some(shape) = file.shape_of(record, fields, text, line)? else {
                file.tally.ignore("row with an ignored tag", 1);
                continue;
            };
            if record.is_misquoted || fields.len() != shape.least || !shape.unnamed.is_empty() {
                if text.as_bytes().trim_ascii_end() == [SUB] {
                    file.tally.ignore(END_MARK, 1);
                    continue;
                }
                if let Some(flaw) = file.flaw(shape, record, fields, text, line) {
                    return Err(flaw);
                }
            }
            return file.push(shape, fields, text, found).map(|()| true);
        }
        Ok(false)
    }
}
