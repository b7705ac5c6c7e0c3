mod cut;
mod digits;
mod layout;
mod lines;
mod reader;
mod records;
mod writer;

use std::sync::Arc;

use batch_core::error::{Context, Result, fail};
use batch_core::file::{Charset, Tally};
use batch_core::record::{Decoder, Mismatch, Rows};
use cut::Cut;
pub use layout::Layout;
pub use reader::FixedWidthReader;
pub use writer::FixedWidthWriter;

use crate::writer::encode_text;

/// The format of a [`FixedWidthReader`] and a [`FixedWidthWriter`].
pub struct FixedWidth {
    layouts: Vec<Layout>,
    /// Each layout's tag in the file's encoding.
    tags: Vec<Vec<u8>>,
    charset: Charset,
    by_bytes: bool,
    /// Empty where records have none.
    line_end: &'static str,
    row: Rows,
    header_lines: usize,
    trailer_lines: usize,
    has_exact_length: bool,
    keeps_empty_rows: bool,
    decoders: Vec<Arc<Decoder>>,
    values: Cut,
    tally: Tally,
}

impl FixedWidth {
    fn new(layouts: impl IntoIterator<Item = Layout>) -> Self {
        Self {
            layouts: layouts.into_iter().collect(),
            tags: Vec::new(),
            charset: Charset::default(),
            by_bytes: false,
            line_end: "\n",
            row: Rows::new(Mismatch::FillWithNull),
            header_lines: 0,
            trailer_lines: 0,
            has_exact_length: false,
            keeps_empty_rows: false,
            decoders: Vec::new(),
            values: Cut::default(),
            tally: Tally::default(),
        }
    }

    /// Refuses options that cannot work together, once the encoding is known.
    fn prepare(&mut self) -> Result<()> {
        if !self.line_end.is_empty() && self.layouts.iter().any(Layout::has_packed) {
            fail!(
                "a packed decimal may look like a line end; say .no_line_ends(), and give any \
                 line end in the layout, as filler"
            );
        }
        if self.by_bytes && self.charset.is_utf16() {
            fail!("widths in UTF-16 cannot be counted in bytes");
        }
        self.tags.clear();
        for layout in &self.layouts {
            let mut tag = Vec::new();
            encode_text(self.charset, &layout.tag, &mut tag).context("a tag does not fit")?;
            self.tags.push(tag);
        }
        Ok(())
    }

    /// The first of the layouts with the longest tag that a record starts with. The record is in
    /// the file's encoding, or else in UTF-8.
    #[inline]
    fn layout_of(&self, record: &[u8], is_encoded: bool) -> Option<usize> {
        let tag = |index: usize| match is_encoded {
            true => &self.tags[index],
            false => self.layouts[index].tag.as_bytes(),
        };
        (0..self.layouts.len())
            .rev()
            .filter(|&index| tag(index).is_empty() || record.starts_with(tag(index)))
            .max_by_key(|&index| tag(index).len())
    }
}
