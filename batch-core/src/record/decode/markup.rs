//! XML does not say whether an element is text, a struct or one of a list. The field's type does.

use serde::de::{Error as _, Visitor};

use super::{DecodeError, Decoded, ValueDecoder};
use crate::record::{Value, Values};

/// The key of the text in an element that also has attributes or children.
pub const TEXT_KEY: &str = "$text";

impl<'s> ValueDecoder<'_, 's> {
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
        let Value::Map(members) = self.value else {
            return Err(DecodeError::custom(
                "the element is repeated, and the field is not a list",
            ));
        };
        let text = members
            .get(TEXT_KEY)
            .ok_or_else(|| DecodeError::custom("the element has no text"))?;
        self.part(text, "", decode)
    }
}
