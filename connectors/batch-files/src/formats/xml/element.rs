//! One element as a value: text, or a map of its attributes and children.

use std::borrow::Cow;

use batch_core::error::{Context, Result};
use batch_core::record::{LEAF_KEY, TEXT_KEY, Value, Values};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Default)]
pub(super) struct Element<'x> {
    name: String,
    text: Cow<'x, str>,
    is_nil: bool,
    has_children: bool,
    /// Among the members of its parent.
    place: u32,
    /// Attributes and child elements.
    members: Vec<Element<'x>>,
}

pub(super) fn parse(xml: &str, max_nesting: u16) -> Result<Element<'_>> {
    let mut reader = Reader::from_str(xml);
    let mut open = Vec::<Element<'_>>::new();
    reader.config_mut().expand_empty_elements = true;
    loop {
        let text: Cow<'_, str> = match reader.read_event()? {
            Event::Start(_) if open.len() > max_nesting.into() => {
                return Err(format!(
                    "elements nest more than {max_nesting} deep; raise .max_nesting(..) if that is \
                     right"
                )
                .into());
            }
            Event::Start(tag) => {
                if let Some(parent) = open.last_mut() {
                    parent.has_children = true;
                    parent.end_text();
                }
                open.push(Element::of(&tag)?);
                continue;
            }
            Event::End(_) | Event::Eof => {
                let done = open.pop().context("the element is not closed")?;
                match open.last_mut() {
                    Some(parent) => parent.members.push(done),
                    None => return Ok(done),
                }
                continue;
            }
            Event::Text(text) => text.xml10_content(),
            Event::CData(text) => text.xml10_content(),
            Event::GeneralRef(reference) => match reference.resolve_char_ref()? {
                Some(character) => character.to_string().into(),
                None => resolve_xml_entity(&reference)
                    .with_context(|| {
                        format!("the entity &{}; is not one of XML's own", &*reference)
                    })?
                    .into(),
            },
            _ => continue,
        };
        if let Some(element) = open.last_mut() {
            element.text += text;
        }
    }
}

/// Tells the names that can fill a field, without building the element.
pub(super) fn member_names(xml: &str, tell: &mut dyn FnMut(&str)) -> Result<()> {
    let mut reader = Reader::from_str(xml);
    if let Event::Start(tag) | Event::Empty(tag) = reader.read_event()? {
        for attribute in tag.attributes().with_checks(false) {
            tell(attribute?.key.local_name().as_ref());
        }
    }
    loop {
        match reader.read_event()? {
            Event::Start(child) => {
                tell(child.local_name().as_ref());
                reader.read_to_end(child.name())?;
            }
            Event::Empty(child) => tell(child.local_name().as_ref()),
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => tell(TEXT_KEY),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

impl Element<'_> {
    fn of(tag: &BytesStart<'_>) -> Result<Self> {
        let mut element = Self {
            name: AsRef::<str>::as_ref(&tag.local_name()).to_owned(),
            ..Self::default()
        };
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let name = AsRef::<str>::as_ref(&attribute.key.local_name()).to_owned();
            let text = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            match attribute.key.prefix() {
                _ if attribute.key.as_namespace_binding().is_some() => {}
                Some(_) if name == "nil" => element.is_nil = matches!(&*text, "true" | "1"),
                _ => element.members.push(Self {
                    name,
                    text: text.into_owned().into(),
                    ..Self::default()
                }),
            }
        }
        Ok(element)
    }

    /// Makes a member of the text so far. Text on both sides of a child stays two pieces.
    fn end_text(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.trim_ascii().is_empty() {
            self.members.push(Self {
                name: TEXT_KEY.to_owned(),
                text,
                ..Self::default()
            });
        }
    }

    /// Pushes its text if it has nothing else. Otherwise it pushes a map, with a list for a
    /// repeated name.
    pub fn push(&mut self, order: Order, out: &mut Values) {
        if self.is_nil || self.members.is_empty() {
            return out.push(if self.is_nil {
                Value::Null
            } else {
                Value::Text(&self.text)
            });
        }
        self.end_text();
        for (member, place) in self.members.iter_mut().zip(0..) {
            member.place = place;
        }
        self.members
            .sort_unstable_by(|a, b| (&a.name, a.place).cmp(&(&b.name, b.place)));
        let mut groups: Vec<_> = self.members.chunk_by_mut(|a, b| a.name == b.name).collect();
        if order == Order::OfDocument {
            groups.sort_unstable_by_key(|same| same[0].place);
        }
        out.push_map(|map| {
            if !self.has_children && order == Order::ByName {
                map.push(LEAF_KEY);
                map.push(Value::Null);
            }
            for same in groups {
                map.push(Value::Text(&same[0].name));
                match same {
                    [only] => only.push(order, map),
                    several => map.push_list(|list| {
                        several
                            .iter_mut()
                            .for_each(|member| member.push(order, list))
                    }),
                }
            }
        });
    }
}

/// The order of a map's keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    ByName,
    OfDocument,
}
