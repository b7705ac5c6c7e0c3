use std::path::Path;
use std::sync::Arc;

use batch_core::error::{ParseError, Result, fail};
use batch_core::file::{Format, Input, InputFile, count_lines};
use batch_core::item::Frame;
use batch_core::record::{
    Decoder, Fields, Found, ParseOptions, RustType, TEXT_KEY, Undecoded, Values, decode_value,
    same_name,
};
use quick_xml::Reader;
use quick_xml::errors::Error as XmlError;
use quick_xml::events::Event;
use serde::de::DeserializeOwned;

use super::element::{self, Order};
use super::record_name::RecordName;
use crate::FileReader;
use crate::formats::absent_fields::AbsentFields;

/// Reads each element of one name, wherever it stands in the document.
///
/// A field is filled from the child element or the attribute of its name, and a `Vec` from a
/// repeated child. Namespace prefixes are ignored. No entity but XML's own five is expanded.
///
/// ```
/// # use batch_runtime::prelude::*;
/// #[derive(serde::Deserialize)]
/// struct Book { id: i64, title: String, #[serde(default)] author: Vec<String> }
///
/// // <book id="1"><title>Emma</title><author>Jane Austen</author></book>
/// let reader: XmlReader<Book> = XmlReader::new("books.xml", "book");
/// ```
pub type XmlReader<T> = FileReader<Elements, T>;

/// The format of an [`XmlReader`].
pub struct Elements {
    record: RecordName,
    decoder: Arc<Decoder>,
    absent: AbsentFields,
}

// The input's state counts the open elements around the records, and its high bits say what has
// been seen.
const DEPTH: u64 = u32::MAX as u64;
const SEEN_ROOT: u64 = 1 << 32;
const SEEN_CHILD: u64 = 1 << 33;
const SEEN_RECORD: u64 = 1 << 34;

impl<T> XmlReader<T> {
    /// Reads the elements named `element` in this file.
    pub fn new(path: impl AsRef<Path>, element: &str) -> Self {
        let name = element.rsplit(':').next().unwrap_or(element).to_owned();
        Self::with_format(
            path,
            Elements {
                record: RecordName {
                    name,
                    is_recursive: false,
                },
                decoder: Arc::default(),
                absent: AbsentFields::default(),
            },
        )
    }
}

enum Piece {
    Record,
    Open,
    Close,
    Empty,
    Other,
}

/// Notes which fields a record has.
fn see_names(absent: &mut AbsentFields, record: &str) {
    let is_in_name = |c: char| !c.is_ascii_whitespace() && !matches!(c, '<' | '>' | '/' | '=');
    let name_at = |at: usize| {
        let name = match record.as_bytes()[at] {
            b'<' => record[at + 1..].split(|c| !is_in_name(c)).next(),
            _ => record[..at]
                .trim_ascii_end()
                .rsplit(|c| !is_in_name(c))
                .next(),
        };
        name?.rsplit(':').next()
    };
    let likely = memchr::memchr2_iter(b'<', b'=', record.as_bytes()).filter_map(name_at);
    absent.see(likely.chain([TEXT_KEY]), |tell| {
        // Decoding will report the error.
        let _ = element::member_names(record, tell);
    });
}

impl Elements {
    /// The next tag, text or whole record in the window, and its length. None if the window ends
    /// inside it.
    fn piece(&self, window: &[u8], is_root: bool) -> Result<Option<(Piece, usize)>, XmlError> {
        let mut reader = Reader::from_reader(window);
        reader.config_mut().allow_unmatched_ends = true;
        let piece = match reader.read_event()? {
            Event::Eof => return Ok(None),
            Event::Start(tag) if self.record.starts(&tag, &reader, is_root) => {
                reader.read_to_end(tag.name()).map(|_| Piece::Record)?
            }
            Event::Empty(tag) if self.record.is(&tag, is_root) => Piece::Record,
            Event::Start(_) => Piece::Open,
            Event::End(_) => Piece::Close,
            Event::Empty(_) => Piece::Empty,
            _ => Piece::Other,
        };
        Ok(Some((piece, reader.buffer_position() as usize)))
    }

    fn check_whole(&self, state: u64) -> Result<()> {
        match state {
            state if state & SEEN_ROOT == 0 => fail!("the file has no XML element"),
            state if state & DEPTH > 0 => {
                fail!("the file ends before its root element is closed, so it is cut short")
            }
            state if state & (SEEN_CHILD | SEEN_RECORD) == SEEN_CHILD => {
                fail!(
                    "the file has no element named `{}`; check that name",
                    self.record.name
                )
            }
            _ => Ok(()),
        }
    }
}

fn declared_encoding(head: &[u8]) -> Option<String> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(head).read_event() else {
        return None;
    };
    Some(declaration.encoding()?.ok()?.to_string())
}

impl<T: DeserializeOwned> Format<T> for Elements {
    type Cursor = Input;

    fn open(&mut self, file: &mut InputFile<'_>) -> Result<(Input, Frame)> {
        self.decoder = Decoder::of_text(ParseOptions {
            markup: true,
            ..file.options().clone()
        });
        let fields = Fields::of::<T>().names;
        self.record.is_recursive = fields
            .iter()
            .any(|field| same_name(field, &self.record.name));
        self.absent = AbsentFields::of::<T>(file.tally());
        let mut input = file.text_declaring(declared_encoding)?;
        input.look_ahead(4)?;
        if input.window().iter().take(4).any(|byte| *byte == 0) {
            fail!("this is not UTF-8 text; if it is UTF-16, say .encoding(\"utf-16le\")");
        }
        let declaration = input
            .encoding_name()
            .map(|name| format!("<?xml version=\"1.0\" encoding=\"{name}\"?>\n"))
            .unwrap_or_default();
        let frame = Frame {
            header: declaration + "<skipped>\n",
            between: "\n".to_owned(),
            footer: "\n</skipped>\n".to_owned(),
            encoding: None,
        };
        Ok((input, frame))
    }

    fn decode(record: Found<'_>) -> Result<T> {
        let mut values = Values::default();
        let order = if RustType::of::<T>().is_row() {
            Order::OfDocument
        } else {
            Order::ByName
        };
        element::parse(record.text(), record.options().max_nesting)
            .map_err(|error| ParseError::new(error.into_std()))?
            .push(order, &mut values);
        decode_value(values.get(0), record.options())
    }

    fn find(&mut self, input: &mut Input, found: &mut Undecoded) -> Result<bool> {
        loop {
            // Text between records is of no interest.
            if let Some(length @ 1..) = memchr::memchr(b'<', input.window()) {
                input.pass(length);
            }
            let is_root = *input.state() & DEPTH == 0;
            let (piece, length) = match self.piece(input.window(), is_root) {
                Ok(Some((piece, length))) if length < input.window().len() || input.at_end() => {
                    (piece, length)
                }
                Ok(None) if input.at_end() => {
                    return self.check_whole(*input.state()).map(|()| false);
                }
                Err(XmlError::Encoding(_))
                    if str::from_utf8(input.window())
                        .is_err_and(|error| error.error_len().is_some()) =>
                {
                    return input.take(input.window().len(), 0).map(|_| false);
                }
                Err(error)
                    if input.at_end()
                        || matches!(
                            error,
                            XmlError::IllFormed(
                                quick_xml::errors::IllFormedError::MismatchedEndTag { .. }
                            )
                        ) =>
                {
                    fail!(
                        "the XML that starts on line {} is not well formed, or is cut short: \
                         {error}",
                        input.line()
                    )
                }
                _ => {
                    input.more()?;
                    continue;
                }
            };
            let state = input.state();
            let place = if is_root { SEEN_ROOT } else { SEEN_CHILD };
            match piece {
                Piece::Record => {
                    *state |= place | SEEN_RECORD;
                    let lines = count_lines(&input.window()[..length]);
                    let record = input.take(length, lines)?;
                    if self.absent.is_watching() {
                        see_names(&mut self.absent, record);
                    }
                    found.push_text(&self.decoder, record);
                    return Ok(true);
                }
                Piece::Open => *state = (*state | place) + 1,
                Piece::Close if *state & DEPTH == 0 => {
                    fail!("line {} closes an element that is not open", input.line())
                }
                Piece::Close => *state -= 1,
                Piece::Empty => *state |= place,
                Piece::Other => {}
            }
            input.pass(length);
        }
    }
}
