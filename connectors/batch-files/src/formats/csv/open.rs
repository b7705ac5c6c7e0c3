//! The top of a delimited file: its titles, separator, header and columns.

use std::sync::Arc;

use batch_core::error::{Context, Error, Result, fail};
use batch_core::file::{Cursor, Input, InputFile, Tally};
use batch_core::record::{Column, Decoder, Fields, Guess, ParseOptions};
use serde::de::DeserializeOwned;

use super::Csv;
use super::reader::{CsvFile, Shape, Shapes, why_empty};
use super::sample::{self, SEPARATORS};
use super::split::{Split, Syntax, is_empty_row};
use crate::formats::table::header::{self, Row, Sample, usual_width};
use crate::formats::table::note_columns;
use crate::formats::table::repeated::Header;

/// The header is looked for in this many bytes.
const BYTES_SEARCHED: usize = 128 << 10;

impl Csv {
    /// Reads up to the first record, and returns the text that a reject file must start with.
    pub(super) fn read_top<T: DeserializeOwned>(
        &mut self,
        input: &mut Input,
        file: &InputFile<'_>,
    ) -> Result<String> {
        let tally = file.tally();
        let guesser = &file.options().guesser;
        let earlier = guesser.earlier().unwrap_or_default();
        let mut top = String::new();
        for _ in 0..self.table.title_lines.unwrap_or(0) {
            let Some((_, length)) = input.line_at(0)? else {
                break;
            };
            top += input.take(length, 1)?;
            tally.ignore("title row", 1);
        }
        let mut separator = self.separator.clone();
        if let Some((length, with_end)) = input.line_at(0)?
            && let Some(declared) = sample::declared_separator(&input.window()[..length])
        {
            separator.get_or_insert_with(|| declared.into());
            top += input.take(with_end, 1)?;
            tally.ignore("sep= line", 1);
        }
        let samples = self.samples(input, separator, earlier)?;

        let mut options = file.options().clone();
        options.marks_nulls = self.marks_nulls;
        let nulls = match self.marks_nulls {
            true => Some(std::mem::take(&mut options.nulls)),
            false => None,
        };
        let fields = Fields::of::<T>();
        let mut header = None;
        let mut header_offset = None;
        let (syntax, shapes) = if !self.tags.is_empty() {
            self.tagged_shapes::<T>(samples, &options)?
        } else if let Some(names) = &self.names {
            let mut names = if names.is_empty() {
                fields.in_order()
            } else {
                names.clone()
            };
            let sample = sample::choose(samples, Some(names.len()))?;
            if names.is_empty() {
                names = numbered(usual_width(&sample.rows).0);
            }
            let shape = self.shape(&names, &sample.rows, fields, options)?;
            (sample.syntax, Shapes::One(shape))
        } else {
            let (mut sample, index) = self.find_header(samples, fields, input, earlier)?;
            let row = sample
                .rows
                .drain(..=index)
                .next_back()
                .context("no header")?;
            header_offset = Some(input.offset() + row.span.start as u64);
            top += &take_header(input, &sample.syntax, &row, &tally)?;
            header = (!self.table.keeps_repeated_headers).then(|| Header::new(&row.cells));
            let shape = self.shape(&row.cells, &sample.rows, fields, options)?;
            (sample.syntax, Shapes::One(shape))
        };

        guesser.note_layout(syntax.separator, header_offset);
        if let Shapes::One(shape) = &shapes {
            let mut rows = sample::first_records(input, &syntax, file.max_record_size())?;
            rows.retain(|row| (shape.least..=shape.most).contains(&row.cells.len()));
            note_columns(file.options(), shape.named, |column| {
                rows.iter()
                    .filter_map(move |row| Some(row.cells.get(column)?.as_str()))
            });
        }
        self.file = Some(CsvFile {
            syntax,
            shapes,
            header,
            nulls,
            keeps_empty_rows: self.keeps_empty_rows,
            tally,
        });
        Ok(top)
    }

    /// The first rows, as each separator that the file may have splits them.
    fn samples(
        &self,
        input: &mut Input,
        separator: Option<String>,
        earlier: Guess,
    ) -> Result<Vec<Sample<Syntax>>> {
        input.look_ahead(BYTES_SEARCHED + 1)?;
        let stored = earlier.separator.map(char::from);
        let syntaxes = match separator.or(stored.map(String::from)) {
            Some(separator) => vec![self.syntax(&separator)?],
            None => {
                self.syntax(SEPARATORS[0])
                    .or_else(|_| self.syntax(SEPARATORS[1]))?;
                SEPARATORS
                    .iter()
                    .flat_map(|separator| self.syntax(separator))
                    .collect()
            }
        };
        let sample = |syntax| sample::head(input, BYTES_SEARCHED, syntax);
        Ok(syntaxes.into_iter().map(sample).collect())
    }

    fn find_header(
        &self,
        mut samples: Vec<Sample<Syntax>>,
        fields: Fields,
        input: &Input,
        earlier: Guess,
    ) -> Result<(Sample<Syntax>, usize)> {
        let titles_allowed = self.table.title_lines.is_none();
        let is_guessed = samples.len() > 1;
        if fields.names.is_empty() {
            if !titles_allowed {
                sample::keep_those_that_split_the_header(&mut samples);
            }
            samples = vec![sample::choose(samples, None)?];
        }
        let is_stored = |row: &Row| Some(input.offset() + row.span.start as u64) == earlier.header;
        let (sample, index) = match samples[0].rows.iter().position(is_stored) {
            Some(index) if titles_allowed => (samples.swap_remove(0), index),
            _ => header::find(samples, fields, titles_allowed)?,
        };
        // A single column may well hold lists such as `a;b`.
        if fields.names.is_empty()
            && is_guessed
            && matches!(sample.syntax.separator, b';' | b'|')
            && index > 0
            && sample.rows[0].cells.len() == 1
            && !header::stands_out(&sample.rows, index)
        {
            return Err(header::title_or_header(index));
        }
        Ok((respace(sample, index, input), index))
    }

    fn shape(
        &self,
        names: &[String],
        rows: &[Row],
        fields: Fields,
        options: ParseOptions,
    ) -> Result<Shape> {
        let mut names = names.to_vec();
        let takes_all = fields.names.is_empty();
        let last_named = names.iter().rposition(|name| !name.trim().is_empty());
        if takes_all {
            header::name_filled_columns(&mut names, rows);
        }
        let names = &names[..];
        let columns = fields
            .columns(names, &self.table.chosen, Some(&self.table.optional))
            .map_err(|error| with_likely_cause(error, names, fields))?;
        let is_unnamed = |index: &usize| {
            takes_all
                && columns.iter().all(|column| column.index != *index)
                && names[*index].trim().is_empty()
        };
        let unnamed = (0..names.len()).filter(is_unnamed).collect();
        let last = columns
            .iter()
            .map(|column| column.index)
            .chain(last_named)
            .max();
        Ok(Shape {
            least: last.map_or(0, |last| last + 1),
            // A blank field past the header's end may hide a separator inside a value, unless the
            // rows have it as a rule.
            most: names.len().max(usual_width(rows).0),
            named: names.len(),
            unnamed,
            decoder: Arc::new(Decoder::new(columns, options)),
        })
    }

    fn tagged_shapes<T: DeserializeOwned>(
        &self,
        samples: Vec<Sample<Syntax>>,
        options: &ParseOptions,
    ) -> Result<(Syntax, Shapes)> {
        if !self.table.chosen.is_empty()
            || self.names.as_ref().is_some_and(|names| !names.is_empty())
        {
            fail!(
                ".variant(..) takes the fields in order, so it cannot go with .column(..) or .column_names(..)"
            );
        }
        let is_tagged = |row: &&Row| self.tags.iter().any(|(tag, _)| row.cells[0].trim() == tag);
        let count = |sample: &Sample<Syntax>| sample.rows.iter().filter(is_tagged).count();
        let sample = samples
            .into_iter()
            .rev()
            .max_by_key(count)
            .context("no separator")?;
        // A spreadsheet pads every row to the widest.
        let (width, rows) = usual_width(&sample.rows);
        let padded = if rows == sample.rows.len() { width } else { 0 };
        let shape = |tag: &str, variant: &str| -> Result<Shape> {
            let fields = Fields::of_variant::<T>(variant)?;
            let names = fields.length.map_or_else(|| fields.in_order(), numbered);
            let named = names.len() + 1;
            let columns = (1..)
                .zip(names)
                .map(|(index, field)| Column { field, index });
            let mut decoder = Decoder::new(columns.collect(), options.clone());
            decoder.variant = Some(variant.to_owned());
            // Some programs end every field with a separator.
            let own = sample.rows.iter().filter(|row| row.cells[0].trim() == tag);
            let narrowest = own.map(|row| row.cells.len()).min().unwrap_or(usize::MAX);
            Ok(Shape {
                least: named,
                most: named.max(narrowest).max(padded),
                named,
                unnamed: Vec::new(),
                decoder: Arc::new(decoder),
            })
        };
        let mut shapes: Vec<(String, Option<Shape>)> = Vec::new();
        for (tag, variant) in &self.tags {
            if shapes.iter().any(|(other, _)| other == tag) {
                fail!("the tag `{tag}` is given twice");
            }
            let shape = variant.as_ref().map(|variant| shape(tag, variant));
            shapes.push((tag.clone(), shape.transpose()?));
        }
        Ok((sample.syntax, Shapes::Tagged(shapes)))
    }
}

fn numbered(count: usize) -> Vec<String> {
    (1..=count).map(|number| number.to_string()).collect()
}

/// Counts the rows above the header, and returns its text.
fn take_header(input: &mut Input, syntax: &Syntax, header: &Row, tally: &Tally) -> Result<String> {
    let mut fields = Vec::new();
    let mut passed = 0;
    while let Split::Record(row) = syntax.split(input.window(), input.at_end(), &mut fields) {
        let text = input.take(row.length, row.inner_lines + 1)?;
        passed += row.length;
        if passed >= header.span.end {
            return Ok(text.to_owned());
        }
        match is_empty_row(&fields, text.as_bytes()) {
            true => tally.ignore(why_empty(row, &fields), 1),
            false => tally.ignore("title row", 1),
        }
    }
    fail!("no header")
}

/// Splits again if the header has a space after each separator, as a typed file may.
fn respace(sample: Sample<Syntax>, header: usize, input: &Input) -> Sample<Syntax> {
    let row = &sample.rows[header];
    let text = &input.window()[row.span.clone()];
    let mut separators = memchr::memchr_iter(sample.syntax.separator, text);
    let is_padded = |cell: &String| cell.starts_with(' ');
    let spaced = row.cells.len() > 1
        && !is_padded(&row.cells[0])
        && (row.cells[1..].iter().all(is_padded)
            || separators.all(|at| text.get(at + 1) == Some(&b' ')));
    let syntax = Syntax {
        spaced,
        ..sample.syntax.clone()
    };
    let again = spaced.then(|| sample::head(input, BYTES_SEARCHED, syntax));
    again
        .filter(|again| again.rows.len() > header)
        .unwrap_or(sample)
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
