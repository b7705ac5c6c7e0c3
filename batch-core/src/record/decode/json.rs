//! Lists and objects that arrive as JSON. Each value in them is decoded as a column's would be,
//! so that a decimal keeps its digits and an error names its key.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::typed::field_for;
use super::{DecodeError, Decoded, ValueDecoder};
use crate::record::{DataType, ParseOptions, Row, RustType, Schema, Value, Values};

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Decoded<T> {
    serde_json::from_str(text).map_err(|error| {
        match error.to_string().rsplit_once(" at line 1 column ") {
            Some((what, column)) => {
                DecodeError::custom(format_args!("not valid JSON: {what} at character {column}"))
            }
            None => DecodeError::custom(format_args!("not valid JSON: {error} of the record")),
        }
    })
}

/// A column's value for a field that is a `serde_json::Value`. CSV keeps JSON as text, and so do
/// some databases.
pub(super) fn as_document<'v>(
    value: Value<'v>,
    field: RustType,
    options: &ParseOptions,
) -> Decoded<Value<'v>> {
    let value = match options.or_null(value) {
        Value::Text(text) => match parse::<&RawValue>(text) {
            Ok(json) => Value::Json(json.get()),
            Err(error) if text.trim_ascii_start().starts_with(['{', '[']) => return Err(error),
            Err(_) => value,
        },
        Value::Null if !options.typed => Value::Null,
        _ => value,
    };
    if value == Value::Json("null") && options.typed && !field.is_option() {
        return Err(DecodeError::custom(
            "JSON's null would be written as SQL's NULL; make the field an \
             Option<serde_json::Value>, which tells them apart",
        ));
    }
    Ok(value)
}

/// The digits of a number without the zeros around them.
fn significant(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa
        .replace(['-', '.'], "")
        .trim_matches('0')
        .to_owned()
}

/// Refuses a number that has lost digits as a float, where the field has not asked for a float.
fn check_exact(number: &str, float: f64, wanted: RustType) -> Decoded<()> {
    // A float keeps any 15 digits.
    if number.len() <= 15 && !number.contains(['e', 'E']) {
        return Ok(());
    }
    let digits = significant(number);
    // Under `#[serde(flatten)]` the field may be a float after all, which C prints with 17 digits.
    if digits == significant(zmij::Buffer::new().format(float))
        || digits == significant(&format!("{float:e}"))
        || (!wanted.is_json() && digits == significant(&format!("{float:.16e}")))
    {
        return Ok(());
    }
    Err(DecodeError::custom(
        "a serde_json::Value or a flattened field would round this number; read it into a Decimal, \
         an i128, an f64 or a Row",
    ))
}

impl<'v, 's> ValueDecoder<'v, 's> {
    /// Decodes one valid JSON value that lies inside this one.
    #[inline]
    pub(super) fn inside<T>(
        &self,
        json: &str,
        name: &str,
        decode: impl FnOnce(ValueDecoder<'_, 's>) -> Decoded<T>,
    ) -> Decoded<T> {
        let unescaped: Text<'_>;
        let value = match json.as_bytes() {
            [b'n', ..] => Value::Null,
            [b't', ..] => Value::Bool(true),
            [b'f', ..] => Value::Bool(false),
            [b'"', plain @ .., _] if memchr::memchr(b'\\', plain).is_none() => {
                Value::Text(&json[1..json.len() - 1])
            }
            [b'"', ..] => {
                unescaped = parse(json)?;
                Value::Text(&unescaped.0)
            }
            _ => json.parse().map_or(Value::Json(json), Value::Int),
        };
        self.part(value, name, decode)
    }

    /// The members of an object as columns. A number keeps its digits.
    pub(super) fn row_of_json(&self, json: &str) -> Decoded<Row> {
        let mut schema = Schema::default();
        let mut values = Values::default();
        for (Text(name), member) in parse::<Members<'_>>(json)?.0 {
            self.inside(member.get(), &name, |member| {
                values.push(match member.value {
                    Value::Json(number)
                        if number
                            .bytes()
                            .all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.')) =>
                    {
                        Value::Decimal(number)
                    }
                    other => self.options.or_null(other),
                });
                Ok(())
            })?;
            schema.push(name, DataType::Json);
        }
        Ok(Row::from_parts(Arc::new(schema), values))
    }

    /// Gives a visitor the list, object or number in `json`. `fields` are the names that a struct
    /// wants.
    #[inline]
    pub(super) fn visit_json<'de, V: Visitor<'de>>(
        self,
        json: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.check_depth()?;
        match json.trim_ascii_start().as_bytes().first() {
            Some(b'{') => visitor.visit_map(Object {
                outer: self,
                members: &parse::<Members<'_>>(json)?.0,
                next: 0,
                fields,
            }),
            Some(b'[') if fields.is_empty() => {
                let mut list = List {
                    outer: self,
                    elements: parse::<Vec<&RawValue>>(json)?.into_iter(),
                };
                let value = visitor.visit_seq(&mut list)?;
                if list.elements.len() == 0 {
                    Ok(value)
                } else {
                    Err(DecodeError::custom("the list is too long"))
                }
            }
            _ if !fields.is_empty() => {
                parse::<&RawValue>(json).and(Err(DecodeError::custom("not an object")))
            }
            _ => {
                let value = parse::<serde_json::Value>(json)?;
                if let Some(float) = value.as_f64().filter(|_| value.is_f64()) {
                    check_exact(json.trim_ascii(), float, RustType::of::<V::Value>())?;
                }
                de::Deserializer::deserialize_any(value, visitor).map_err(DecodeError::custom)
            }
        }
    }

    pub(super) fn visit_json_variant<'de, V: Visitor<'de>>(
        self,
        json: &str,
        visitor: V,
    ) -> Decoded<V::Value> {
        let members = &parse::<Members<'_>>(json)?.0;
        visitor.visit_enum(de::value::MapAccessDeserializer::new(Object {
            outer: self,
            members,
            next: 0,
            fields: &[],
        }))
    }

    /// Decodes a whole record.
    #[inline]
    pub(super) fn record<T: de::DeserializeOwned>(self, json: &str) -> Decoded<T> {
        match json.starts_with(['{', '[']) {
            true => T::deserialize(ValueDecoder {
                value: Value::Json(json),
                depth: 1,
                ..self
            }),
            false => self.inside(parse::<&RawValue>(json)?.get(), "", |value| {
                T::deserialize(value)
            }),
        }
    }
}

struct Object<'a, 'v, 's> {
    outer: ValueDecoder<'v, 's>,
    members: &'a [(Text<'a>, &'a RawValue)],
    next: usize,
    fields: &'static [&'static str],
}

impl<'de> MapAccess<'de> for Object<'_, '_, '_> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        let Some((Text(key), _)) = self.members.get(self.next) else {
            return Ok(None);
        };
        let key = key.as_ref();
        match self.fields {
            [] => seed.deserialize(ValueDecoder {
                value: Value::Text(key),
                ..self.outer
            }),
            fields if fields.get(self.next) == Some(&key) => {
                seed.deserialize(key.into_deserializer())
            }
            fields => {
                let has_key = |key: &str| self.members.iter().any(|(other, _)| other.0 == key);
                seed.deserialize(field_for(key, fields, has_key).into_deserializer())
            }
        }
        .map(Some)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        let (key, json) = self
            .members
            .get(self.next)
            .ok_or_else(|| DecodeError::custom("the object is empty"))?;
        self.next += 1;
        self.outer
            .inside(json.get(), &key.0, |value| seed.deserialize(value))
    }
}

struct List<'a, 'v, 's> {
    outer: ValueDecoder<'v, 's>,
    elements: std::vec::IntoIter<&'a RawValue>,
}

impl<'de> de::SeqAccess<'de> for List<'_, '_, '_> {
    type Error = DecodeError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        self.elements
            .next()
            .map(|json| {
                self.outer
                    .inside(json.get(), "", |value| seed.deserialize(value))
            })
            .transpose()
    }
}
