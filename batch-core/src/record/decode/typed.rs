//! Lists and maps of typed values.

use std::sync::Arc;

use serde::de::{self, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use super::{DecodeError, Decoded, LEAF_KEY, ValueDecoder, locate};
use crate::record::{Map, Row, Schema, Value, Values, same_name};

impl<'v, 's> ValueDecoder<'v, 's> {
    /// Decodes a value that lies inside this one, under this name.
    #[inline]
    pub(super) fn part<T>(
        &self,
        value: Value<'_>,
        name: &str,
        decode: impl FnOnce(ValueDecoder<'_, 's>) -> Decoded<T>,
    ) -> Decoded<T> {
        decode(ValueDecoder {
            value,
            options: self.options,
            depth: self.depth + 1,
        })
        .map_err(|error| locate(error, name, value))
    }

    pub(super) fn check_depth(&self) -> Decoded<()> {
        let max = self.options.max_nesting;
        if self.depth > max {
            Err(DecodeError::TooDeep(max))
        } else {
            Ok(())
        }
    }

    pub(super) fn visit_elements<'de, V: Visitor<'de>>(
        self,
        elements: impl ExactSizeIterator<Item = Value<'v>>,
        visitor: V,
    ) -> Decoded<V::Value> {
        self.check_depth()?;
        let mut list = Elements {
            outer: self,
            elements,
        };
        let value = visitor.visit_seq(&mut list)?;
        if list.elements.len() == 0 {
            Ok(value)
        } else {
            Err(DecodeError::custom("the list is too long"))
        }
    }

    /// The entries of a map as columns.
    pub(super) fn row_of_map(&self, map: Map<'_>) -> Row {
        let mut schema = Schema::default();
        let mut values = Values::default();
        for (name, value) in map.iter() {
            let value = self.options.or_null(value);
            schema.push(name.to_string(), value.data_type());
            values.push(value);
        }
        Row::from_parts(Arc::new(schema), values)
    }

    /// The entries of a map. `fields` are the names that a struct wants.
    pub(super) fn entries<'de>(
        self,
        map: Map<'v>,
        fields: &'static [&'static str],
    ) -> Decoded<impl de::MapAccess<'de, Error = DecodeError>> {
        self.check_depth()?;
        Ok(Entries {
            outer: self,
            map,
            rest: map
                .iter()
                .filter(move |(key, _)| !(self.options.markup && *key == LEAF_KEY)),
            current: (Value::Null, Value::Null),
            fields,
        })
    }
}

/// The field that a key fills: that of its name, or else one with a like name that no other key
/// has.
#[inline]
pub(super) fn field_for<'k>(
    key: &'k str,
    fields: &[&'k str],
    has_key: impl Fn(&str) -> bool,
) -> &'k str {
    if fields.contains(&key) {
        return key;
    }
    fields
        .iter()
        .find(|field| same_name(field, key) && !has_key(field))
        .unwrap_or(&key)
}

struct Elements<'v, 's, I> {
    outer: ValueDecoder<'v, 's>,
    elements: I,
}

impl<'de, 'v, I: Iterator<Item = Value<'v>>> de::SeqAccess<'de> for Elements<'v, '_, I> {
    type Error = DecodeError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        self.elements
            .next()
            .map(|element| {
                self.outer
                    .part(element, "", |value| seed.deserialize(value))
            })
            .transpose()
    }
}

struct Entries<'v, 's, I> {
    outer: ValueDecoder<'v, 's>,
    map: Map<'v>,
    rest: I,
    current: (Value<'v>, Value<'v>),
    fields: &'static [&'static str],
}

impl<'de, 'v, I: Iterator<Item = (Value<'v>, Value<'v>)>> de::MapAccess<'de>
    for Entries<'v, '_, I>
{
    type Error = DecodeError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        let Some(entry) = self.rest.next() else {
            return Ok(None);
        };
        self.current = entry;
        let key = entry.0.with_text(|key| match self.fields {
            [] => seed.deserialize(ValueDecoder {
                value: Value::Text(key),
                ..self.outer
            }),
            fields => seed.deserialize(
                field_for(key, fields, |key| self.map.get(key).is_some()).into_deserializer(),
            ),
        });
        key.map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        let (key, value) = self.current;
        key.with_text(|key| self.outer.part(value, key, |value| seed.deserialize(value)))
    }
}
