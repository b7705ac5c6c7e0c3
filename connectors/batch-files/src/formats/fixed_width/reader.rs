//! The reader's options, and what files with and without line ends share.

use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Error, ParseError, Result};
use batch_core::file::{Format, Input, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Fields, Found, Undecoded};
use serde::de::DeserializeOwned;

use super::{FixedWidth, Layout};
use crate::FileReader;

/// Reads lines whose fields stand in fixed columns.
///
/// A file with several types of record, such as a header, details and a trailer, has a layout for
/// each, and is read into an enum.
///
/// ```
/// # use batch_runtime::prelude::*;
/// #[derive(serde::Deserialize)]
/// enum Line { Payment { account: String, cents: i64 }, Trailer { count: u64 } }
///
/// let reader: FixedWidthReader<Line> = FixedWidthReader::new("bank.txt", [
///     Layout::tagged("H").ignore(),
///     Layout::tagged("D").variant("Payment").text("account", 10).number("cents", 12),
///     Layout::tagged("T").variant("Trailer").number("count", 8),
/// ]);
/// ```
pub type FixedWidthReader<T> = FileReader<FixedWidth, T>;

impl<T> FixedWidthReader<T> {
    /// Reads this file, with one layout or an array of them.
    pub fn new(path: impl AsRef<Path>, layouts: impl IntoIterator<Item = Layout>) -> Self {
        Self::with_format(path, FixedWidth::new(layouts))
    }

    /// Ignores this many lines at the top.
    pub fn header_lines(mut self, count: usize) -> Self {
        self.format.header_lines = count;
        self
    }

    /// Ignores this many lines at the bottom.
    pub fn trailer_lines(mut self, count: usize) -> Self {
        self.format.trailer_lines = count;
        self
    }

    /// Counts widths in bytes of the file's encoding, and not in characters.
    pub fn by_bytes(mut self) -> Self {
        self.format.by_bytes = true;
        self
    }

    /// Records follow each other directly, each as long as its layout. Widths are then in bytes. An
    /// ignored layout without fields, a header and a trailer need all others to have one length.
    pub fn no_line_ends(mut self) -> Self {
        self.format.line_end = "";
        self.by_bytes()
    }

    /// Makes a line that is shorter or longer than its layout a [`ParseError`], even if only by
    /// spaces.
    pub fn exact_length(mut self) -> Self {
        self.format.has_exact_length = true;
        self
    }

    /// Reads a blank line as a record whose fields are all empty.
    pub fn keep_empty_rows(mut self) -> Self {
        self.format.keeps_empty_rows = true;
        self
    }
}

impl FixedWidth {
    #[cold]
    pub(super) fn unknown_tag(&self) -> Error {
        let tags: Vec<&str> = self.layouts.iter().map(|layout| &*layout.tag).collect();
        ParseError::new(format!(
            "the line starts with none of the record types {}",
            tags.join(", ")
        ))
        .into()
    }

    pub(super) fn ignore_layout(&self, which: usize) {
        match &*self.layouts[which].tag {
            "" => self.tally.ignore("record of another type", 1),
            tag => self.tally.ignore(&format!("record of type {tag}"), 1),
        }
    }
}

impl<T: DeserializeOwned> Format<T> for FixedWidth {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        let has_lines = !self.line_end.is_empty();
        let mut input = if has_lines {
            file.text()?
        } else {
            file.bytes()?
        };
        self.charset = input.charset();
        self.values.charset = self.charset;
        self.tally = file.tally();
        self.prepare()?;
        let fields = Fields::of::<T>();
        let decoder = |layout: &Layout| -> Result<Arc<Decoder>> {
            let names = layout.names();
            let mut decoder = match fields.names {
                [_, ..] if !layout.ignored => {
                    Decoder::new(fields.columns(&names, &[], None)?, file.options().clone())
                }
                _ => Decoder::by_name(&names, file.options().clone()),
            };
            decoder.variant.clone_from(&layout.variant);
            Ok(Arc::new(decoder))
        };
        self.decoders = self.layouts.iter().map(decoder).collect::<Result<_>>()?;
        let header = if has_lines {
            self.take_header_lines(&mut input)?
        } else {
            self.take_header_records(&mut input)?
        };
        Ok((
            input,
            Frame {
                header,
                ..Frame::default()
            },
        ))
    }

    #[inline]
    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_row()
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        let which = if self.line_end.is_empty() {
            self.cut_record(input)?
        } else {
            self.cut_line(input)?
        };
        let values = &self.values;
        let push = |which: usize| {
            found.push_parts(&self.decoders[which], &values.text, |column| {
                values.parts[column].clone()
            })
        };
        Ok(which.map(push).is_some())
    }
}
