//! The elements around the records.

use std::fmt::Write;

use batch_core::error::{Result, fail};
use quick_xml::escape::escape;

pub(super) struct Root {
    /// The names from the outermost inwards, with `/` between them.
    pub path: String,
    /// Of the outermost.
    pub attributes: Vec<(String, String)>,
    /// Elements that come first in the one that is named, or why one could not be made.
    pub children: Vec<(String, Result<String, String>)>,
}

impl Root {
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.path.split('/')
    }

    /// Whether it is one element with nothing of its own.
    pub fn is_bare(&self) -> bool {
        !self.path.contains('/') && self.attributes.is_empty() && self.children.is_empty()
    }

    /// All that comes before the first record.
    pub fn start(&self) -> Result<String> {
        let is_known = |parent: &str| self.names().any(|name| name == parent);
        if let Some((parent, _)) = self.children.iter().find(|(parent, _)| !is_known(parent)) {
            fail!("`{parent}` is not one of the elements {}", self.path);
        }
        let mut text = String::new();
        for (depth, name) in self.names().enumerate() {
            write!(text, "<{name}")?;
            for (key, value) in self.attributes.iter().filter(|_| depth == 0) {
                // A parser would turn these into spaces.
                let value = escape(value.as_str())
                    .replace('\t', "&#9;")
                    .replace('\n', "&#10;")
                    .replace('\r', "&#13;");
                write!(text, " {key}=\"{value}\"")?;
            }
            text += ">\n";
            for (_, child) in self.children.iter().filter(|(parent, _)| parent == name) {
                match child {
                    Ok(child) => writeln!(text, "{child}")?,
                    Err(why) => fail!("a child of `{name}` cannot be written: {why}"),
                }
            }
        }
        Ok(text)
    }

    pub fn end(&self) -> String {
        let tags: Vec<_> = self
            .names()
            .rev()
            .map(|name| format!("</{name}>"))
            .collect();
        tags.join("\n")
    }
}
