//! One element as JSON, so that it is decoded by the same rules as every other record.

use std::borrow::Cow;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::error::{Context, Result};

#[derive(Default)]
struct Element<'x> {
    name: String,
    text: Cow<'x, str>,
    is_nil: bool,
    /// Attributes and child elements.
    members: Vec<Element<'x>>,
}

pub(super) fn write_json(xml: &str, max_nesting: u16, out: &mut Vec<u8>) -> Result<()> {
    let (mut reader, mut open) = (Reader::from_str(xml), Vec::<Element<'_>>::new());
    reader.config_mut().expand_empty_elements = true;
    loop {
        let text: Cow<'_, str> = match reader.read_event()? {
            Event::Start(_) if open.len() > max_nesting.into() => {
                return Err(format!(
                    "elements nest more than {max_nesting} deep; raise .max_nesting(..) if that is right"
                )
                .into());
            }
            Event::Start(tag) => {
                open.push(Element::of(&tag)?);
                continue;
            }
            Event::End(_) | Event::Eof => {
                let mut done = open.pop().context("the element is not closed")?;
                match open.last_mut() {
                    Some(parent) => parent.members.push(done),
                    None => return done.write(out),
                }
                continue;
            }
            Event::Text(text) => text.xml10_content(),
            Event::CData(text) => text.xml10_content(),
            Event::GeneralRef(reference) => match reference.resolve_char_ref()? {
                Some(character) => character.to_string().into(),
                None => resolve_xml_entity(&reference)
                    .with_context(|| format!("the entity &{}; is not one of XML's own", &*reference))?
                    .into(),
            },
            _ => continue,
        };
        if let Some(element) = open.last_mut() {
            element.text += text;
        }
    }
}

impl Element<'_> {
    fn of(tag: &BytesStart<'_>) -> Result<Self> {
        let mut element = Self { name: AsRef::<str>::as_ref(&tag.local_name()).to_owned(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let (name, text) = (
                AsRef::<str>::as_ref(&attribute.key.local_name()).to_owned(),
                attribute.normalized_value(XmlVersion::Implicit1_0)?,
            );
            match attribute.key.prefix() {
                _ if attribute.key.as_namespace_binding().is_some() => {}
                Some(_) if name == "nil" => element.is_nil = matches!(&*text, "true" | "1"),
                _ => element.members.push(Self { name, text: text.into_owned().into(), ..Self::default() }),
            }
        }
        Ok(element)
    }

    /// Text alone is a string. Otherwise it is an object, with a list for a repeated name and the text under `$text`.
    fn write(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.is_nil || self.members.is_empty() {
            return Ok(serde_json::to_writer(out, &Some(&self.text).filter(|_| !self.is_nil))?);
        }
        if !self.text.trim_ascii().is_empty() {
            self.members.push(Self {
                name: "$text".to_owned(),
                text: std::mem::take(&mut self.text),
                ..Self::default()
            });
        }
        self.members.sort_by(|a, b| a.name.cmp(&b.name));
        for (index, same) in self.members.chunk_by_mut(|a, b| a.name == b.name).enumerate() {
            let is_list = same.len() > 1;
            out.push(if index == 0 { b'{' } else { b',' });
            serde_json::to_writer(&mut *out, &same[0].name)?;
            for (place, member) in same.iter_mut().enumerate() {
                out.extend_from_slice(if place > 0 {
                    b","
                } else if is_list {
                    b":["
                } else {
                    b":"
                });
                member.write(out)?;
            }
            out.extend(is_list.then_some(b']'));
        }
        out.push(b'}');
        Ok(())
    }
}
