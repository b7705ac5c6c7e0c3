//! XML as the parser sees it: nothing passes unless it is asked for, and every error has its line.

use std::fmt::Display;
use std::ops::RangeInclusive;

use quick_xml::events::Event;
use roxmltree::{Document, Node};

use crate::{Error, Result};

pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;

const BATCH: &str = "http://www.springframework.org/schema/batch";
const BEANS: &str = "http://www.springframework.org/schema/beans";
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

pub fn document(bytes: &[u8]) -> Result<Document<'_>> {
    if bytes.len() > MAX_BYTES {
        return Err("it is longer than 1 MiB, the limit for job definitions".into());
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        error_at(
            bytes,
            error.valid_up_to(),
            "this is not UTF-8; save the file as UTF-8",
        )
    })?;
    check_structure(text)?;
    Document::parse(text).map_err(|error| match error {
        // These come without a position.
        roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => error_at(
            bytes,
            text.trim_end().len(),
            "the file ends before its elements are closed",
        ),
        _ => Error::msg(format_args!(
            "line {}: this is not well-formed XML: {error}",
            error.pos().row
        )),
    })
}

/// A first pass that does not recurse, since building the tree does.
fn check_structure(text: &str) -> Result<()> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut depth = 0usize;
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |why: &dyn Display| Err(error_at(text.as_bytes(), start, why));
        match reader.read_event() {
            Ok(Event::Start(_) | Event::Empty(_)) if depth == MAX_DEPTH => {
                return refuse(&format_args!(
                    "elements are nested more than {MAX_DEPTH} deep"
                ));
            }
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::DocType(_)) => {
                return refuse(&"a DOCTYPE is not allowed, and no entity is read; remove it");
            }
            Ok(Event::Eof) => return Ok(()),
            Ok(_) => {}
            Err(error) => return refuse(&format_args!("this is not well-formed XML: {error}")),
        }
    }
}

fn error_at(text: &[u8], offset: usize, message: impl Display) -> Error {
    let line = 1 + text
        .iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count();
    Error::msg(format_args!("line {line}: {message}"))
}

/// The likeliest of the known names, or all of them.
pub fn advice<'k>(found: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |name: &&&str| strsim::damerau_levenshtein(found, name);
    match known
        .iter()
        .filter(|name| name.len().abs_diff(found.len()) <= 2)
        .min_by_key(distance)
    {
        Some(nearest) if distance(&nearest) <= 2 => format!("did you mean `{nearest}`?"),
        _ if known.is_empty() => "there are none".to_owned(),
        _ => format!("the choices are {}", known.join(", ")),
    }
}

#[derive(Clone, Copy)]
pub struct Element<'a>(Node<'a, 'a>);

impl<'a> Element<'a> {
    pub fn root(document: &'a Document<'a>) -> Self {
        Self(document.root_element())
    }

    pub fn name(self) -> &'a str {
        self.0.tag_name().name()
    }

    pub fn error(self, message: impl Display) -> Error {
        error_at(
            self.0.document().input_text().as_bytes(),
            self.0.range().start,
            message,
        )
    }

    /// Refuses any other attribute or child than these, any text, and a foreign namespace.
    pub fn allow(self, attributes: &[&str], children: &[&str]) -> Result<Self> {
        let name = self.name();
        let expected = if self.name() == "beans" { BEANS } else { BATCH };
        if let Some(other) = self
            .0
            .tag_name()
            .namespace()
            .filter(|namespace| *namespace != expected)
        {
            return Err(self.error(format_args!(
                "<{name}> is in the namespace {other}; it belongs in {expected}"
            )));
        }
        for attribute in self.0.attributes() {
            let is_known = match attribute.namespace() {
                None => attributes.contains(&attribute.name()),
                Some(namespace) => {
                    namespace == SCHEMA_INSTANCE && attribute.name() == "schemaLocation"
                }
            };
            if !is_known {
                let found = &self.0.document().input_text()[attribute.range_qname()];
                let advice = advice(found, attributes.iter().copied());
                return Err(self.value(attribute).error(format_args!(
                    "<{name}> takes no attribute `{found}`; {advice}"
                )));
            }
        }
        for child in self.0.children() {
            let found = child.tag_name().name();
            if child.is_text() && child.text().is_some_and(|text| !text.trim().is_empty()) {
                return Err(self.error(format_args!(
                    "<{name}> holds text; put it in a comment or a <description>"
                )));
            }
            if found == "description" && child.children().any(|inner| inner.is_element()) {
                return Err(Self(child).error("<description> holds only text"));
            }
            if child.is_element() && found != "description" && !children.contains(&found) {
                let advice = match found {
                    "bean" => {
                        "register the component in the program, and refer to it by name".to_owned()
                    }
                    _ => advice(found, children.iter().copied()),
                };
                return Err(Self(child).error(format_args!(
                    "<{name}> takes no element <{found}>; {advice}"
                )));
            }
        }
        Ok(self)
    }

    /// The children with one of these names, in order.
    pub fn children(self, names: &[&str]) -> Vec<Self> {
        self.0
            .children()
            .filter(|child| names.contains(&child.tag_name().name()))
            .map(Self)
            .collect()
    }

    /// A child that may appear once.
    pub fn child(self, name: &str) -> Result<Option<Self>> {
        match self.children(&[name])[..] {
            [_, second, ..] => {
                Err(second.error(format_args!("<{}> takes one <{name}>", self.name())))
            }
            ref found => Ok(found.first().copied()),
        }
    }

    pub fn description(self) -> Result<String> {
        let texts = self
            .child("description")?
            .into_iter()
            .flat_map(|description| description.0.children());
        let words = texts
            .filter(Node::is_text)
            .filter_map(|text| text.text())
            .flat_map(str::split_whitespace);
        Ok(words.collect::<Vec<_>>().join(" "))
    }

    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.0
            .attributes()
            .find(|attribute| attribute.name() == name)
            .map(|attribute| self.value(attribute))
    }

    pub fn require(self, name: &str) -> Result<Value<'a>> {
        let value = self.get(name).filter(|value| !value.text.is_empty());
        value.ok_or_else(|| {
            self.error(format_args!(
                "<{}> needs the attribute `{name}`",
                self.name()
            ))
        })
    }

    fn value(self, attribute: roxmltree::Attribute<'a, 'a>) -> Value<'a> {
        let source = self.0.document().input_text();
        let offset = attribute.range().start;
        Value {
            name: attribute.name(),
            text: attribute.value().trim(),
            source,
            offset,
        }
    }
}

/// An attribute.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub name: &'a str,
    pub text: &'a str,
    source: &'a str,
    offset: usize,
}

impl Value<'_> {
    pub fn error(self, message: impl Display) -> Error {
        error_at(self.source.as_bytes(), self.offset, message)
    }

    pub fn number(self, range: RangeInclusive<u32>) -> Result<u32> {
        self.text
            .parse()
            .ok()
            .filter(|number| range.contains(number))
            .ok_or_else(|| {
                self.invalid(format_args!(
                    "a whole number from {} to {}",
                    range.start(),
                    range.end()
                ))
            })
    }

    pub fn flag(self) -> Result<bool> {
        match self.text {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(self.invalid("true or false")),
        }
    }

    fn invalid(self, expected: impl Display) -> Error {
        let Self { name, text, .. } = self;
        let hint = if text.contains('{') {
            "; expressions are not evaluated, but a launch can change a setting"
        } else {
            ""
        };
        self.error(format_args!(
            "`{name}` is {text:?}, and must be {expected}{hint}"
        ))
    }
}
