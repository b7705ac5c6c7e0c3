use std::path::Path;
use std::sync::Arc;

use batch_core::error::{Error, Result, fail};
use batch_core::file::{Encode, Format, Framing, Input, InputFile, count_lines};
use batch_core::item::Frame;
use batch_core::record::{Decoder, Found, ParseOptions, Undecoded};
use serde::Serialize;
use serde::de::DeserializeOwned;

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
}

impl<T> JsonReader<T> {
    /// Reads this file.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_format(path, JsonArray::default())
    }

    /// The file is an object, and the array is its member of this name.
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
}

/// Passes over white space and these marks, and shows the byte that follows.
#[inline]
fn peek(input: &mut Input, marks: &[u8]) -> Result<Option<u8>> {
    loop {
        let window = input.window();
        match window
            .iter()
            .position(|byte| !byte.is_ascii_whitespace() && !marks.contains(byte))
        {
            Some(at) => {
                let next = window[at];
                input.pass(at);
                return Ok(Some(next));
            }
            None if input.at_end() => return Ok(None),
            None => {
                // A CR at the very end may be half of a CRLF.
                input.pass(window.len().saturating_sub(1));
                input.more()?;
            }
        }
    }
}

/// The length of the value at the start of the window. It only matches brackets and quotes, so
/// that a bad element can be set aside and the next one read.
#[inline]
fn value_length(input: &mut Input) -> Result<usize> {
    let mut at = 0;
    let mut depth = 0_usize;
    let mut in_string = false;
    loop {
        let window = input.window();
        while let Some(&byte) = window.get(at) {
            match (in_string, byte) {
                (true, b'\\') => at += 1,
                (true, b'\n') => {
                    fail!(
                        "a string in the record that starts on line {} is not closed on its line",
                        input.line()
                    )
                }
                (true, b'"') if depth == 0 => return Ok(at + 1),
                (_, b'"') => in_string = !in_string,
                (true, _) => {
                    at += memchr::memchr3(b'"', b'\\', b'\n', &window[at..])
                        .unwrap_or(window.len() - at)
                        - 1
                }
                (_, b'{' | b'[') => depth += 1,
                (_, b'}' | b']') if depth == 1 => return Ok(at + 1),
                (_, b'}' | b']' | b',' | b' ' | b'\t' | b'\n' | b'\r') if depth == 0 => {
                    return Ok(at.max(1));
                }
                (_, b'}' | b']') => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        if input.at_end() {
            fail!(
                "the file ends inside the record that starts on line {}; it is cut short, or a \
                 bracket there is not closed",
                input.line()
            );
        }
        input.more()?;
    }
}

impl JsonArray {
    fn find_member(key: &str, input: &mut Input) -> Result<()> {
        let mut seen = Vec::new();
        input.pass(1);
        while peek(input, b",")? == Some(b'"') {
            let length = value_length(input)?;
            let name: String = serde_json::from_str(input.take(length, 0)?)?;
            peek(input, b":")?;
            if name == key {
                return Ok(());
            }
            let length = value_length(input)?;
            input.pass(length);
            seen.push(name);
        }
        fail!(
            "the object has no member `{key}`; its members are {}",
            seen.join(", ")
        )
    }

    /// Looks past the closing bracket without consuming it, so that a restart there still finds it.
    fn check_the_rest(&self, input: &mut Input) -> Result<()> {
        while self.key.is_none() {
            if !input.window()[1..].trim_ascii().is_empty() {
                fail!(
                    "more follows the array that ends on line {}; if a bracket there is one too \
                     many, remove it",
                    input.line()
                );
            }
            if input.at_end() {
                break;
            }
            input.more()?;
        }
        Ok(())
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
            if peek(&mut input, b"")? != Some(b'{') {
                fail!("the file is not a JSON object, so it has no member `{key}`");
            }
            Self::find_member(key, &mut input)?;
            frame.header = format!("{{{}: [\n", serde_json::json!(key));
            frame.footer = "\n]}\n".to_owned();
        }
        match peek(&mut input, b"")? {
            Some(b'[') if input.window().get(1) != Some(&0) => input.pass(1),
            Some(b'[' | 0) => {
                fail!("this is not UTF-8 text; if it is UTF-16, say .encoding(\"utf-16le\")")
            }
            Some(b'{') => fail!(
                "line {} starts an object, not an array; name the array inside it with .under(..), \
                 or use JsonLinesReader",
                input.line()
            ),
            Some(_) => fail!("line {} does not start a JSON array", input.line()),
            None => fail!("the file is empty; an array without elements is []"),
        }
        Ok((input, frame))
    }

    #[inline]
    fn decode(record: Found<'_>) -> Result<T> {
        record.decode_json()
    }

    #[inline]
    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        match peek(input, b",")? {
            None => fail!("the file ends before the array is closed, so it is cut short"),
            Some(b']') => self.check_the_rest(input).map(|()| false),
            Some(b'{' | b'[' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => {
                let length = value_length(input)?;
                let lines = count_lines(&input.window()[..length]);
                found.push_text(&self.decoder, input.take(length, lines)?);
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
        "a JSON array".to_owned()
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
        super::encode(item, out)
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
