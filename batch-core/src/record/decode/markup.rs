//! XML does not say whether an element is text, a struct or one of a list. The field's type does.

use serde::de::{Error as _, Visitor};

use super::{DecodeError, Decoded, ValueDecoder};
use crate::record::{RustType, Value, Values};

/// The key of the text in an element that also has attributes or children.
pub const TEXT_KEY: &str = "$text";

/// The key that marks an element with attributes and without children, which can fill a field with
/// its text. No item sees it.
pub const LEAF_KEY: Value<'static> = Value::Null;

/// The text of such an element.
fn text_of_leaf(element: Value<'_>) -> Option<Value<'_>> {
    let Value::Map(members) = element else {
        return None;
    };
    let is_leaf = members.iter().any(|(key, _)| key == LEAF_KEY);
    is_leaf.then(|| members.get(TEXT_KEY).unwrap_or(Value::Text("")))
}

/// An `xs:date` may have a zone, which does not change the day.
fn without_zone(text: &str) -> &str {
    match text
        .trim_ascii()
        .split_at_checked(10)
        .map(|(day, zone)| (day, zone.as_bytes()))
    {
        Some((
            day,
            [b'Z']
            | [
                b'+' | b'-',
                b'0' | b'1',
                b'0'..=b'9',
                b':',
                b'0'..=b'5',
                b'0'..=b'9',
            ],
        )) => day,
        _ => text,
    }
}

impl<'v, 's> ValueDecoder<'v, 's> {
    /// What decides whether an `Option` is `None`: for one of text, a number or a date, the text.
    #[inline]
    pub(super) fn content_for(&self, option: RustType) -> Value<'v> {
        match self.value {
            Value::Map(_) if self.options.markup && option.is_optional_scalar() => {
                text_of_leaf(self.value).unwrap_or(self.value)
            }
            value => value,
        }
    }

    #[inline]
    pub(super) fn drop_zone_of_day(&mut self, wanted: RustType) {
        if wanted.is_day()
            && self.options.markup
            && let Value::Text(text) = self.value
        {
            self.value = Value::Text(without_zone(text));
        }
    }

    /// An element that came once where it may be repeated.
    pub(super) fn visit_as_list<'de, V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.visit_elements(
            Some(self.value)
                .filter(|only| *only != Value::Text(""))
                .into_iter(),
            visitor,
        )
    }

    /// An element that has only text where it may have attributes.
    pub(super) fn visit_as_element<'de, V: Visitor<'de>>(
        self,
        text: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        let mut element = Values::default();
        element.push_map(|members| {
            if !text.trim_ascii().is_empty() {
                members.push(Value::Text(TEXT_KEY));
                members.push(Value::Text(text));
            }
        });
        ValueDecoder {
            value: element.get(0),
            ..self
        }
        .nested_with(fields, visitor)
    }

    /// Decodes the text of an element that also has attributes.
    #[cold]
    pub(super) fn text_of_element<T>(
        self,
        decode: impl FnOnce(ValueDecoder<'_, 's>) -> Decoded<T>,
    ) -> Decoded<T> {
        let Value::Map(_) = self.value else {
            return Err(DecodeError::custom(
                "the element is repeated, and the field is not a list",
            ));
        };
        let text = text_of_leaf(self.value).ok_or_else(|| {
            DecodeError::custom("the element has others inside it, and the field takes only text")
        })?;
        self.part(text, "", decode)
    }
}
