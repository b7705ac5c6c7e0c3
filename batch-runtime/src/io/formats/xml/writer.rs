use std::path::Path;

use serde::Serialize;

use crate::error::{Result, fail};
use crate::io::file::{Encode, FileWriter, Framing};
use crate::io::formats::unfit;

/// Writes an element for each item inside one root element. A field becomes a child element, or an
/// attribute if it is renamed to start with `@`.
pub type XmlWriter = FileWriter<Document>;

pub struct Document {
    root: String,
    element: String,
    text: String,
}

impl XmlWriter {
    /// Writes this file, with these names for the root and for each item's element.
    pub fn new(path: impl AsRef<Path>, root: &str, element: &str) -> Self {
        Self::of(path, Document { root: root.to_owned(), element: element.to_owned(), text: String::new() })
    }
}

impl Framing for Document {
    fn check(&self) -> Result<()> {
        match [&self.root, &self.element]
            .into_iter()
            .find(|name| quick_xml::se::to_string_with_root(name, &()).is_err() || name.is_empty())
        {
            Some(name) => fail!("{name:?} cannot be the name of an XML element"),
            None => Ok(()),
        }
    }

    fn prelude(&self) -> &str {
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
    }

    fn close(&mut self, is_empty: bool, out: &mut Vec<u8>) {
        out.extend(if is_empty { format!("<{}/>\n", self.root) } else { format!("</{}>\n", self.root) }.bytes());
    }
}

impl<T: Serialize> Encode<T> for Document {
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        self.text.clear();
        quick_xml::se::to_writer_with_root(&mut self.text, &self.element, item).map_err(unfit)?;
        if self.text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == 0xef)) {
            if let Some(character) = self.text.chars().find(
                |c| matches!(c, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}'),
            ) {
                return Err(unfit(format_args!("XML cannot hold the character {character:?}")));
            }
            // A parser would turn a bare CR into LF.
            self.text = self.text.replace('\r', "&#13;");
        }
        if is_first {
            out.extend(format!("<{}>\n", self.root).bytes());
        }
        out.extend_from_slice(self.text.as_bytes());
        out.push(b'\n');
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        quick_xml::se::to_string_with_root(&self.element, item).ok()
    }
}
