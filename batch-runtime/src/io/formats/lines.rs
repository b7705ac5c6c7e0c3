use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use super::unfit;
use crate::error::Result;
use crate::io::file::{Encode, FileReader, FileWriter, Format, Framing, Input};
use crate::item::Frame;
use crate::record::Spelling;

/// Reads each line as a `String`, without its line end. Empty lines are items too.
pub type LineReader = FileReader<Lines, String>;

/// Writes each item on a line, as it displays. An item with a line break in it is refused.
pub type LineWriter = FileWriter<Lines>;

pub struct Lines;

impl LineReader {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(path, Lines)
    }
}

impl LineWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::of(path, Lines)
    }
}

impl Format<String> for Lines {
    fn start(&mut self, _: &mut Input, _: &Spelling) -> Result<Frame> {
        Ok(Frame::default())
    }

    #[inline]
    fn next(&mut self, input: &mut Input) -> Result<Option<String>> {
        Ok(input.take_line()?.map(str::to_owned))
    }
}

impl Framing for Lines {}

impl<T: Display> Encode<T> for Lines {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        write!(out, "{item}")?;
        if memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
            return Err(unfit("the item has a line break in it, and would be read back as two"));
        }
        out.push(b'\n');
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        Some(item.to_string())
    }
}
