use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Error, Result, fail};
use batch_core::file::{Encode, Format, Framing, Input, InputFile, count_lines};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Found, ParseOptions, Undecoded, write_json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::scan::{pass_value, peek, value_length};
use crate::formats::absent_fields::AbsentFields;
use crate::formats::unfit;
use crate::{FileReader, FileWriter};

/// Reads the elements of a JSON array one at a time, however large the file.
pub type JsonReader<T> = FileReader<JsonArray, T>;

/// Writes one JSON array, with an element on each line.
pub type JsonWriter = FileWriter<JsonArray>;

/// The format of a [`JsonReader`] and a [`JsonWriter`].
#[derive(Default)]
pub struct JsonArray {
    key: Option<String>,
    decoder: Arc<Decoder>,
    absent: AbsentFields,
    quotes_decimals: bool,
}

impl<T> JsonReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, JsonArray::default())
    }

    /// The file is an object, and the array is its member of this name. Several such objects may
    /// follow each other, as the pages of an API do.
    pub fn under(mut self, key: &str) -> Self {
        self.format.key = Some(key.to_owned());
        self
    }
}

impl JsonWriter {
    /// Writes this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, JsonArray::default())
    }

    /// Writes each `Decimal` as a string, for a program that would read a number as a float.
    pub fn decimals_as_strings(mut self) -> Self {
        self.format.quotes_decimals = true;
        self
    }
}

/// The input's state outside every object, where the array is a member of objects.
const BETWEEN_PAGES: u64 = 1;

/// Passes members of an object up to the value of `key`. If the object ends first, it gives the
/// names of those that it has passed.
fn find_member(key: &str, input: &mut Input) -> Result<Result<(), Vec<String>>> {
    let mut seen = Vec::new();
    loop {
        match peek(input, b",")? {
            Some(b'"') => {}
            Some(b'}') => {
                input.pass(1);
                return Ok(Err(seen));
            }
            Some(_) => fail!(
                "line {} is not JSON: a member's name was expected",
                input.line()
            ),
            None => fail!("the file ends before its object is closed, so it is cut short"),
        }
        let length = value_length(input)?;
        let name: String = serde_json::from_str(input.take(length, 0)?)?;
        peek(input, b":")?;
        if name == key {
            return Ok(Ok(()));
        }
        pass_value(input)?;
        if seen.len() < 100 {
            seen.push(name);
        }
    }
}

/// Goes from the start of an object to the value of `key`.
fn enter_page(key: &str, input: &mut Input) -> Result<()> {
    let first = peek(input, b"")?;
    let line = input.line();
    if first != Some(b'{') {
        fail!("what starts on line {line} is not a JSON object, so it has no member `{key}`");
    }
    input.pass(1);
    find_member(key, input)?.or_else(|seen| {
        fail!(
            "the object on line {line} has no member `{key}`; its members are {}",
            seen.join(", ")
        )
    })
}

fn enter_array(input: &mut Input) -> Result<()> {
    match peek(input, b"")? {
        Some(b'[') if input.window().get(1) != Some(&0) => input.pass(1),
        Some(b'[' | 0) => {
            fail!("this is not UTF-8 text; if it is UTF-16, say .encoding(\"utf-16le\")")
        }
        Some(b'{') => fail!(
            "line {} starts an object, not an array; name the array inside it with .under(..), or \
             use JsonLinesReader",
            input.line()
        ),
        Some(_) => fail!("line {} does not start a JSON array", input.line()),
        None => fail!("the file is empty; an array without elements is []"),
    }
    Ok(())
}

impl JsonArray {
    /// At the end of an array: goes into that of the next page, or gives false.
    #[cold]
    fn next_array(&self, input: &mut Input) -> Result<bool> {
        let Some(key) = &self.key else {
            return self.check_the_rest(input).map(|()| false);
        };
        if *input.state() != BETWEEN_PAGES {
            input.pass(1);
            if find_member(key, input)?.is_ok() {
                return enter_array(input).map(|()| true);
            }
            *input.state() = BETWEEN_PAGES;
        }
        if peek(input, b"")?.is_none() {
            return Ok(false);
        }
        *input.state() = 0;
        enter_page(key, input)?;
        enter_array(input).map(|()| true)
    }

    /// Looks past the closing bracket without consuming it, so that a restart there still finds it.
    fn check_the_rest(&self, input: &mut Input) -> Result<()> {
        loop {
            if !input.window()[1..].trim_ascii().is_empty() {
                fail!(
                    "more follows the array that ends on line {}; if a bracket there is one too \
                     many, remove it",
                    input.line()
                );
            }
            if input.at_end() {
                return Ok(());
            }
            input.more()?;
        }
    }
}

impl<T: DeserializeOwned> Format<T> for JsonArray {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        let mut input = file.text()?;
        self.decoder = Decoder::of_text(ParseOptions {
            typed: true,
            ..file.options().clone()
        });
        let mut frame = Frame {
            header: "[\n".to_owned(),
            between: ",\n".to_owned(),
            footer: "\n]\n".to_owned(),
            encoding: None,
        };
        if let Some(key) = &self.key {
            enter_page(key, &mut input)?;
            frame.header = format!("{{{}: [\n", serde_json::json!(key));
            frame.footer = "\n]}\n".to_owned();
        }
        enter_array(&mut input)?;
        self.absent = AbsentFields::of::<T>(file.tally());
        Ok((input, frame))
    }

    #[inline]
    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_json()
    }

    #[inline]
    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        while *input.state() == BETWEEN_PAGES || peek(input, b",")? == Some(b']') {
            if !self.next_array(input)? {
                return Ok(false);
            }
        }
        match peek(input, b",")? {
            None => fail!("the file ends before the array is closed, so it is cut short"),
            Some(b'{' | b'[' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => {
                let length = value_length(input)?;
                let lines = count_lines(&input.window()[..length]);
                let record = input.take(length, lines)?;
                super::watch(&mut self.absent, record);
                found.push_text(&self.decoder, record);
                Ok(true)
            }
            Some(_) => {
                fail!(
                    "line {} is not JSON: an element of the array was expected (JSON has no \
                     comments)",
                    input.line()
                )
            }
        }
    }
}

impl Framing for JsonArray {
    fn options(&self) -> String {
        format!(
            "a JSON array{}",
            super::decimals_option(self.quotes_decimals)
        )
    }

    fn continue_version_1(&mut self) {
        self.quotes_decimals = true;
    }

    fn opening(&mut self, header: &str, has_footer: bool) -> Result<String> {
        match serde_json::from_str::<serde::de::IgnoredAny>(&format!("{header}[]")) {
            Err(error) if !(has_footer && error.is_eof()) => Err(not_json(&error)),
            Ok(_) if has_footer => Err(not_json(&"the footer would follow its end")),
            _ => Ok(header.to_owned()),
        }
    }

    fn closing(&self, is_empty: bool, header: &str, footer: &str) -> Result<Vec<u8>> {
        serde_json::from_str::<serde::de::IgnoredAny>(&format!("{header}[]{footer}"))
            .map_err(|error| not_json(&error))?;
        Ok(format!("{}]\n{footer}", if is_empty { '[' } else { '\n' }).into())
    }
}

fn not_json(error: &dyn std::fmt::Display) -> Error {
    Error::msg(format_args!(
        "with its header and footer the file would not be JSON ({error}); \
         let them make an object around the array, as `{{\"items\":` and `}}` do"
    ))
}

impl<T: Serialize> Encode<T> for JsonArray {
    #[inline]
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(if is_first { b"[\n" } else { b",\n" });
        write_json(item, self.quotes_decimals, out).map_err(unfit)
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
