use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use batch_core::error::Result;
use batch_core::file::{Encode, Format, Framing, Input, InputFile};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Found, Undecoded};

use super::unfit;
use crate::{FileReader, FileWriter};

/// Reads each line as a `String`, without its line end. Empty lines are items too.
pub type LineReader = FileReader<Lines, String>;

/// Writes each item on a line, as it displays. An item with a line break in it is refused.
pub type LineWriter = FileWriter<Lines>;

/// The format of a [`LineReader`] and a [`LineWriter`].
#[derive(Default)]
pub struct Lines(Arc<Decoder>);

impl LineReader {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, Lines::default())
    }
}

impl LineWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, Lines::default())
    }
}

impl Format<String> for Lines {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        Ok((file.text()?, Frame::default()))
    }

    #[inline]
    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        Ok(input
            .take_line()?
            .map(|line| found.push_text(&self.0, line))
            .is_some())
    }

    #[inline]
    fn decode(record: Found<'_>) -> Result<String> {
        Ok(record.text().to_owned())
    }
}

impl Framing for Lines {
    fn options(&self) -> String {
        "lines".to_owned()
    }
}

impl<T: Display> Encode<T> for Lines {
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        write!(out, "{item}")?;
        if memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
            return Err(unfit(
                "the item has a line break in it, and would be read back as two",
            ));
        }
        if is_first && out[start..].starts_with("\u{feff}".as_bytes()) {
            return Err(unfit(
                "U+FEFF at the start of a file would be read as a byte order mark",
            ));
        }
        out.push(b'\n');
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        Some(item.to_string())
    }
}
