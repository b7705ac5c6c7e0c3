use std::path::Path;

use batch_core::error::{Result, fail};
use batch_core::file::{Encode, Framing};
use serde::Serialize;

use crate::FileWriter;
use crate::formats::unfit;

/// Writes an element for each item inside one root element. A field becomes a child element, or an
/// attribute if it is renamed to start with `@`.
///
/// A header or footer stands outside the root where XML allows that, as for a comment. Elements and
/// plain text go inside it.
pub type XmlWriter = FileWriter<Document>;

/// The format of an [`XmlWriter`].
pub struct Document {
    root: String,
    element: String,
    /// A header that cannot stand before the root.
    inner_header: String,
    text: String,
}

impl XmlWriter {
    /// Writes this file, with these names for the root and for each item's element.
    pub fn new(path: impl AsRef<Path>, root: &str, element: &str) -> Self {
        Self::with_format(
            path,
            Document {
                root: root.to_owned(),
                element: element.to_owned(),
                inner_header: String::new(),
                text: String::new(),
            },
        )
    }
}

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

/// Whether a document is well formed with this text before and after its root.
fn check_around(before: &str, after: &str) -> Result<(), roxmltree::Error> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    roxmltree::Document::parse_with_options(
        &format!("{DECLARATION}{before}<root/>{after}"),
        options,
    )
    .map(drop)
}

/// A header or footer as content of the root: markup as it is, and plain text escaped.
fn as_content(text: &str, what: &str) -> Result<String> {
    let content = if text.trim_start().starts_with('<') {
        text.into()
    } else {
        quick_xml::escape::partial_escape(text)
    };
    match check_around(&format!("<root>{content}"), "</root>") {
        Ok(()) => Ok(content.into_owned()),
        Err(error) => {
            fail!(
                "its {what} is not well-formed XML ({error}); give whole elements, a comment or \
                 plain text"
            )
        }
    }
}

impl Document {
    fn start_of_root(&self) -> String {
        format!("<{}>\n{}", self.root, self.inner_header)
    }
}

impl Framing for Document {
    fn options(&self) -> String {
        format!("XML with <{}> in <{}>", self.element, self.root)
    }

    fn opening(&mut self, header: &str, has_footer: bool) -> Result<String> {
        let is_bad = |name: &&String| {
            quick_xml::se::to_string_with_root(name, &()).is_err() || name.is_empty()
        };
        if let Some(name) = [&self.root, &self.element].into_iter().find(is_bad) {
            fail!("{name:?} cannot be the name of an XML element");
        }
        match check_around(header, "") {
            Ok(()) => {}
            // An envelope, which the footer must close.
            Err(roxmltree::Error::UnclosedRootNode) if has_footer => {}
            Err(_) => self.inner_header = as_content(header, "header")?,
        }
        Ok(format!(
            "{DECLARATION}{}",
            if self.inner_header.is_empty() {
                header
            } else {
                ""
            }
        ))
    }

    fn closing(&self, is_empty: bool, header: &str, footer: &str) -> Result<Vec<u8>> {
        let outer_header = if self.inner_header.is_empty() {
            header
        } else {
            ""
        };
        let (inner, outer) = match check_around(outer_header, footer) {
            Ok(()) => (String::new(), footer),
            Err(_) if check_around(outer_header, "").is_ok() => (as_content(footer, "footer")?, ""),
            Err(error) => fail!("its footer does not close what its header opens ({error})"),
        };
        let root = match is_empty {
            true if inner.is_empty() && self.inner_header.is_empty() => format!("<{}/>", self.root),
            true => format!("{}{inner}</{}>", self.start_of_root(), self.root),
            false => format!("{inner}</{}>", self.root),
        };
        Ok(format!("{root}\n{outer}").into())
    }
}

impl<T: Serialize> Encode<T> for Document {
    fn encode(&mut self, item: &T, is_first: bool, out: &mut Vec<u8>) -> Result<()> {
        self.text.clear();
        quick_xml::se::to_writer_with_root(&mut self.text, &self.element, item).map_err(unfit)?;
        if self
            .text
            .bytes()
            .fold(false, |found, byte| found | (byte < b' ') | (byte == 0xef))
        {
            if let Some(character) = self.text.chars().find(
                |c| matches!(c, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}'),
            ) {
                return Err(unfit(format_args!("XML cannot hold the character {character:?}")));
            }
            // A parser would turn a bare CR into LF.
            self.text = self.text.replace('\r', "&#13;");
        }
        if is_first {
            out.extend(self.start_of_root().bytes());
        }
        out.extend_from_slice(self.text.as_bytes());
        out.push(b'\n');
        Ok(())
    }

    fn preview(&self, item: &T) -> Option<String> {
        quick_xml::se::to_string_with_root(&self.element, item).ok()
    }
}
