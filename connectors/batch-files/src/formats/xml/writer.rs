use std::path::Path;

use batch_core::error::{Result, fail};
use batch_core::file::{Charset, Encode, Framing};
use serde::Serialize;

use super::root::Root;
use crate::FileWriter;
use crate::formats::unfit;

/// Writes an element for each item inside one root element. A field becomes a child element, or an
/// attribute if it is renamed to start with `@`.
///
/// A header or footer stands outside the root where XML allows that, as for a comment. Elements and
/// plain text go inside it.
///
/// ```
/// # use batch_runtime::prelude::*;
/// #[derive(serde::Serialize)]
/// #[serde(rename_all = "PascalCase")]
/// struct GroupHeader { msg_id: String, nb_of_txs: u64 }
///
/// let payments = XmlWriter::new("pain.xml", "Document/CstmrCdtTrfInitn/PmtInf", "CdtTrfTxInf")
///     .attribute("xmlns", "urn:iso:std:iso:20022:tech:xsd:pain.001.001.09")
///     .child("CstmrCdtTrfInitn", "GrpHdr", &GroupHeader { msg_id: "M1".into(), nb_of_txs: 2 })
///     .child("PmtInf", "PmtMtd", "TRF");
/// ```
pub type XmlWriter = FileWriter<Document>;

/// The format of an [`XmlWriter`].
pub struct Document {
    root: Root,
    element: String,
    charset: Charset,
    /// The start of the root, up to the header.
    start: String,
    /// A header that cannot stand before the root.
    inner_header: String,
    text: String,
}

impl XmlWriter {
    /// Writes this file, with these names for the root and for each item's element. The root
    /// may be several elements, one inside the other: `Document/Payments`.
    pub fn new(path: impl AsRef<Path>, root: &str, element: &str) -> Self {
        Self::with_format(
            path,
            Document {
                root: Root {
                    path: root.to_owned(),
                    attributes: Vec::new(),
                    children: Vec::new(),
                },
                charset: Charset::default(),
                start: String::new(),
                element: element.to_owned(),
                inner_header: String::new(),
                text: String::new(),
            },
        )
    }

    /// An attribute of the outermost element. A namespace is declared with `xmlns` or `xmlns:prefix`.
    pub fn attribute(mut self, name: &str, value: &str) -> Self {
        self.format
            .root
            .attributes
            .push((name.to_owned(), value.to_owned()));
        self
    }

    /// An element at the start of `parent`, which is one of the root's. It is made from a value as an
    /// item's is. Several stand in the order of the calls.
    pub fn child(mut self, parent: &str, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let child = quick_xml::se::to_string_with_root(name, value);
        self.format
            .root
            .children
            .push((parent.to_owned(), child.map_err(|error| error.to_string())));
        self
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

impl Document {
    /// A header or footer as content of the root: markup as it is, and plain text escaped.
    fn as_content(&self, text: &str, what: &str) -> Result<String> {
        let content = if text.trim_start().starts_with('<') {
            text.into()
        } else {
            quick_xml::escape::partial_escape(text)
        };
        let (start, end) = match self.root.attributes.is_empty() {
            true => ("<root>", "</root>".to_owned()),
            false => (&*self.start, self.root.end()),
        };
        match check_around(&format!("{start}{content}"), &end) {
            Ok(()) => Ok(content.into_owned()),
            Err(error) => {
                fail!(
                    "its {what} is not well-formed XML ({error}); give whole elements, a comment or \
                 plain text"
                )
            }
        }
    }

    fn start_of_root(&self) -> String {
        format!("{}{}", self.start, self.inner_header)
    }
}

impl Framing for Document {
    fn options(&self) -> String {
        // Their values may change, as a header's may.
        let attributes = self
            .root
            .attributes
            .iter()
            .map(|(name, _)| format!(" {name}"));
        let children = match self.root.children.len() {
            0 => String::new(),
            count => format!(" after {count} others"),
        };
        format!(
            "XML with <{}> in <{}{}>{children}",
            self.element,
            self.root.path,
            attributes.collect::<String>()
        )
    }

    fn set_charset(&mut self, charset: Charset) -> bool {
        self.charset = charset;
        false
    }

    fn opening(&mut self, header: &str, has_footer: bool) -> Result<String> {
        let is_bad =
            |name: &&str| quick_xml::se::to_string_with_root(name, &()).is_err() || name.is_empty();
        if let Some(name) = self.root.names().chain([&*self.element]).find(is_bad) {
            fail!("{name:?} cannot be the name of an XML element");
        }
        self.start = self.root.start()?;
        if !self.root.is_bare()
            && let Err(error) = check_around(
                &format!("{}<{}/>", self.start, self.element),
                &self.root.end(),
            )
        {
            fail!("its root would not be well-formed XML ({error})");
        }
        match check_around(header, "") {
            Ok(()) => {}
            // An envelope, which the footer must close.
            Err(roxmltree::Error::UnclosedRootNode) if has_footer => {}
            Err(_) => self.inner_header = self.as_content(header, "header")?,
        }
        Ok(format!(
            "{}{}",
            DECLARATION.replace(
                "UTF-8",
                if self.charset.is_utf16() {
                    "UTF-16"
                } else {
                    self.charset.name()
                }
            ),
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
            Err(_) if check_around(outer_header, "").is_ok() => {
                (self.as_content(footer, "footer")?, "")
            }
            Err(error) => fail!("its footer does not close what its header opens ({error})"),
        };
        let root = match is_empty {
            true if inner.is_empty() && self.inner_header.is_empty() && self.root.is_bare() => {
                format!("<{}/>", self.root.path)
            }
            true => format!("{}{inner}{}", self.start_of_root(), self.root.end()),
            false => format!("{inner}{}", self.root.end()),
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
