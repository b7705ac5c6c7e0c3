use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Result, fail};
use batch_core::file::{Encode, Format, Framing, Input, InputFile, Tally};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Fields, Found, ParseOptions, Undecoded, write_json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::formats::absent_fields::AbsentFields;
use crate::formats::unfit;
use crate::{FileReader, FileWriter};

/// Reads JSON Lines: one value on each line. Keys match in any letter case, as CSV headers do.
pub type JsonLinesReader<T> = FileReader<JsonLines, T>;

/// Writes JSON Lines.
pub type JsonLinesWriter = FileWriter<JsonLines>;

/// The format of a [`JsonLinesReader`] and a [`JsonLinesWriter`].
#[derive(Default)]
pub struct JsonLines {
    decoder: Arc<Decoder>,
    tally: Tally,
    absent: AbsentFields,
    quotes_decimals: bool,
}

impl<T> JsonLinesReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, JsonLines::default())
    }
}

impl JsonLinesWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, JsonLines::default())
    }

    /// Writes each `Decimal` as a string, for a program that would read a number as a float.
    pub fn decimals_as_strings(mut self) -> Self {
        self.format.quotes_decimals = true;
        self
    }
}

impl<T: DeserializeOwned> Format<T> for JsonLines {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
        self.tally = file.tally();
        self.absent = AbsentFields::of::<T>(file.tally());
        self.decoder = Decoder::of_text(ParseOptions {
            typed: true,
            ..file.options().clone()
        });
        input.look_ahead(4096)?;
        // Read line by line, every line of these would be a bad record, and a high skip limit would
        // hide that.
        match input.window().trim_ascii_start() {
            [b'[', ..] if !Fields::of::<T>().names.is_empty() => {
                fail!("the file is a JSON array, not JSON Lines; read it with JsonReader")
            }
            [b'{', b'\n' | b'\r', ..] => {
                fail!(
                    "the first record spans several lines, so this is not JSON Lines; put each \
                     record on one line"
                )
            }
            head if head.iter().take(4).any(|byte| *byte == 0) => {
                fail!("this is not UTF-8 text; if it is UTF-16, say .encoding(\"utf-16le\")")
            }
            _ => Ok((input, Frame::default())),
        }
    }

    #[inline]
    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        while let Some(line) = input.take_line()? {
            // Files that were joined end to end may each bring a byte order mark.
            let line = line.trim_start_matches('\u{feff}').trim_ascii();
            if !line.is_empty() {
                super::watch(&mut self.absent, line);
                found.push_text(&self.decoder, line);
                return Ok(true);
            }
            self.tally.ignore("empty row", 1);
        }
        Ok(false)
    }

    #[inline]
    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_json()
    }
}

impl Framing for JsonLines {
    fn options(&self) -> String {
        format!("JSON Lines{}", super::decimals_option(self.quotes_decimals))
    }

    fn continue_version_1(&mut self) {
        self.quotes_decimals = true;
    }
}

impl<T: Serialize> Encode<T> for JsonLines {
    #[inline]
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        write_json(item, self.quotes_decimals, out).map_err(unfit)?;
        out.push(b'\n');
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
