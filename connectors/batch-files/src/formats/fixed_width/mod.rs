mod layout;

use std::path::Path;
use std::sync::Arc;

use batch_core::error::{ParseError, Result, fail};
use batch_core::file::{Encode, Format, Framing, Input, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Fields, Found, Mismatch, Rows, Undecoded};
use layout::Cut;
pub use layout::Layout;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::unfit;
use crate::{FileReader, FileWriter};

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

/// Writes lines whose fields stand in fixed columns. A value that does not fit is refused, never
/// cut.
pub type FixedWidthWriter = FileWriter<FixedWidth>;

/// The format of a [`FixedWidthReader`] and a [`FixedWidthWriter`].
pub struct FixedWidth {
    layouts: Vec<Layout>,
    decoders: Vec<Arc<Decoder>>,
    header_lines: usize,
    trailer_lines: usize,
    line_end: &'static str,
    row: Rows,
    values: Cut,
}

impl FixedWidth {
    fn new(layouts: impl IntoIterator<Item = Layout>) -> Self {
        let row = Rows::new(Mismatch::FillWithNull);
        Self {
            layouts: layouts.into_iter().collect(),
            decoders: Vec::new(),
            header_lines: 0,
            trailer_lines: 0,
            line_end: "\n",
            values: Cut::default(),
            row,
        }
    }

    /// Whether fewer lines follow the next one than the trailer has.
    fn is_in_trailer(&self, input: &mut Input) -> Result<bool> {
        let mut from = 0;
        let mut lines = 0;
        while lines <= self.trailer_lines {
            let Some((length, with_end)) = input.line_at(from)? else {
                return Ok(true);
            };
            lines += usize::from(!input.window()[from..from + length].trim_ascii().is_empty());
            from += with_end;
        }
        Ok(false)
    }
}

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
}

impl FixedWidthWriter {
    /// Writes this file, with one layout, or one for each variant of an enum.
    pub fn new(path: impl AsRef<Path>, layouts: impl IntoIterator<Item = Layout>) -> Self {
        Self::with_format(path, FixedWidth::new(layouts))
    }

    /// Ends lines with CRLF.
    pub fn crlf(mut self) -> Self {
        self.format.line_end = "\r\n";
        self
    }
}

impl<T: DeserializeOwned> Format<T> for FixedWidth {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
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
        let mut header = String::new();
        for _ in 0..self.header_lines {
            let length = input.line_at(0)?.map_or(0, |(_, length)| length);
            header += input.take(length, 1)?;
        }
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
        loop {
            if self.trailer_lines > 0 && self.is_in_trailer(input)? {
                return Ok(false);
            }
            let Some(line) = input.take_line()? else {
                return Ok(false);
            };
            // Old systems end a file with the character SUB.
            if line.trim_ascii().is_empty() || line == "\u{1a}" {
                continue;
            }
            let Some(which) = self
                .layouts
                .iter()
                .position(|layout| layout.tag.is_empty() || line.starts_with(&layout.tag))
            else {
                let tags: Vec<&str> = self
                    .layouts
                    .iter()
                    .map(|layout| layout.tag.as_str())
                    .collect();
                return Err(ParseError::new(format!(
                    "the line starts with none of the record types {}",
                    tags.join(", ")
                ))
                .into());
            };
            if !self.layouts[which].ignored {
                self.layouts[which].cut(line, &mut self.values)?;
                found.push_parts(&self.decoders[which], &self.values.text, |column| {
                    self.values.parts[column].clone()
                });
                return Ok(true);
            }
        }
    }
}

impl Framing for FixedWidth {
    fn options(&self) -> String {
        let layouts: String = self.layouts.iter().map(Layout::shape).collect();
        let line_end = if self.line_end == "\n" { "" } else { ", CRLF" };
        format!(
            "fixed width in the layout {:08x}{line_end}",
            xxhash_rust::xxh3::xxh3_64(layouts.as_bytes()) as u32
        )
    }

    fn line_end(&self) -> &str {
        self.line_end
    }
}

impl<T: Serialize> Encode<T> for FixedWidth {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        let before = self.row.variant();
        self.row.clear();
        if !self.row.push(item).map_err(unfit)? || self.row.variant() != before {
            self.row.reset(Vec::new());
            self.row.push(item).map_err(unfit)?;
        }
        let variant = self.row.variant();
        let Some(layout) = self.layouts.iter().find(|layout| {
            !layout.ignored
                && layout
                    .variant
                    .as_deref()
                    .is_none_or(|own| Some(own) == variant)
        }) else {
            fail!("there is no layout for `{}`", variant.unwrap_or("the item"));
        };
        layout.join(&self.row, out)?;
        out.extend_from_slice(self.line_end.as_bytes());
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
