use std::str::FromStr;

use serde::de::{self, Error as _, IntoDeserializer, Visitor};

use super::{DecodeError, Decoded, variant};
use crate::record::{ParseOptions, RustType, Value, row};

/// Decodes one value into the type of its field.
#[derive(Clone, Copy)]
pub(in crate::record) struct ValueDecoder<'v, 's> {
    pub value: Value<'v>,
    pub options: &'s ParseOptions,
    /// 0 for a column; more inside a list, a map or JSON, whose values have types of their own.
    pub depth: u16,
}

impl<'s> ValueDecoder<'_, 's> {
    #[inline]
    fn scalar<T>(self, decode: impl FnOnce(ValueDecoder<'_, 's>) -> Decoded<T>) -> Decoded<T> {
        match self.value {
            Value::Map(_) | Value::List(_) if self.options.markup => self.text_of_element(decode),
            _ => decode(self),
        }
    }

    #[inline]
    fn integer<T: FromStr + TryFrom<i64>>(&self) -> Decoded<T> {
        let quick = match self.value {
            Value::Int(value) => T::try_from(value).ok(),
            Value::Text(text) => text.parse().ok(),
            _ => None,
        };
        quick.map_or_else(|| self.spelled_integer(), Ok)
    }

    #[cold]
    fn spelled_integer<T: FromStr>(&self) -> Decoded<T> {
        let digits = match self.value {
            Value::Text(text) => self.options.integer(text)?,
            Value::Bool(value) if self.depth == 0 && self.options.typed => {
                u8::from(value).to_string()
            }
            other => ParseOptions::EXACT.integer(&other.to_string())?,
        };
        digits
            .parse()
            .map_err(|_| DecodeError::custom(format!("out of range for {}", RustType::of::<T>())))
    }

    #[inline]
    fn float(&self) -> Decoded<f64> {
        match self.value {
            Value::Float(value) => Ok(value),
            Value::Int(value) => Ok(value as f64),
            Value::Text(text) => self.options.float(text),
            Value::BigInt(text) | Value::Decimal(text) | Value::Json(text) => {
                ParseOptions::EXACT.float(text)
            }
            _ => Err(DecodeError::custom("not a number")),
        }
    }

    /// JSON has a null of its own, also in a cell of a source that has none.
    #[inline]
    fn is_empty_json_string(&self, option: RustType) -> bool {
        let is_in_json = self.depth > 0 && !self.options.typed && !self.options.markup;
        is_in_json && self.value == Value::Text("") && option.may_be_blank()
    }

    fn nested<'de, V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.nested_with(&[], visitor)
    }

    /// A list, map or struct, which a column of text holds as JSON.
    #[inline]
    pub(super) fn nested_with<'de, V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match self.value {
            Value::Json(json) => self.visit_json(json, fields, visitor),
            Value::Map(map) => visitor.visit_map(self.entries(map, fields)?),
            Value::List(list) if fields.is_empty() => self.visit_elements(list.iter(), visitor),
            Value::List(_) => Err(DecodeError::custom("not an object")),
            Value::Text(json) if self.depth == 0 => self.visit_json(json, fields, visitor),
            Value::Text(text) if self.options.markup => {
                self.visit_as_element(text, fields, visitor)
            }
            Value::Bytes(bytes) => {
                visitor.visit_seq(de::value::SeqDeserializer::new(bytes.iter().copied()))
            }
            _ => de::Deserializer::deserialize_any(self, visitor),
        }
    }
}

/// Bytes as a column of text has them, such as `\x00ff`.
fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let pairs = text.strip_prefix("\\x")?.as_bytes().chunks(2);
    pairs
        .map(|pair| Some((digit(pair.first()?)? * 16 + digit(pair.get(1)?)?) as u8))
        .collect()
}

macro_rules! integers {
    ($($method:ident => $visit:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            visitor.$visit(self.scalar(|value| value.integer())?)
        }
    )*};
}

macro_rules! forward {
    ($target:ident: $($method:ident($($argument:ty),*)),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Decoded<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for ValueDecoder<'_, '_> {
    type Error = DecodeError;

    integers!(deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32);
    integers!(deserialize_i64 => visit_i64, deserialize_i128 => visit_i128, deserialize_u128 => visit_u128);
    integers!(deserialize_u8 => visit_u8, deserialize_u16 => visit_u16, deserialize_u32 => visit_u32, deserialize_u64 => visit_u64);
    forward!(deserialize_str: deserialize_string(), deserialize_char(), deserialize_identifier());
    forward!(deserialize_any: deserialize_bytes(), deserialize_byte_buf());
    forward!(deserialize_unit: deserialize_ignored_any(), deserialize_unit_struct(&'static str));
    forward!(nested:  deserialize_map(), deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize));
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value {
            Value::List(_) => self.nested(visitor),
            _ if self.options.markup => self.visit_as_list(visitor),
            Value::Text(text) if self.depth == 0 && RustType::of::<V::Value>().is_bytes() => {
                match from_hex(text) {
                    Some(bytes) => visitor.visit_seq(bytes.into_deserializer()),
                    None => self.nested(visitor),
                }
            }
            _ => self.nested(visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.nested_with(fields, visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        // A visitor that takes anything gets a nested value as it would from JSON.
        let is_nested = self.depth > 0;
        match self.value {
            _ if RustType::of::<V::Value>().is_decimal() => self.deserialize_str(visitor),
            Value::Null => visitor.visit_unit(),
            Value::Bool(_) | Value::Int(_) | Value::Float(_)
                if !self.options.typed && !is_nested =>
            {
                self.deserialize_str(visitor)
            }
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Int(value) => visitor.visit_i64(value),
            Value::Float(value) if is_nested && !value.is_finite() => {
                visitor.visit_string(value.to_string())
            }
            Value::Float(value) => visitor.visit_f64(value),
            Value::BigInt(digits) | Value::Decimal(digits) if is_nested => {
                self.visit_json(digits, &[], visitor)
            }
            Value::BigInt(text) | Value::Decimal(text) | Value::Text(text) => {
                visitor.visit_str(text)
            }
            Value::Date(_) | Value::Time(_) | Value::DateTime(_) | Value::Timestamp(_) => {
                self.value.with_text(|text| visitor.visit_str(text))
            }
            Value::Bytes(bytes) if !is_nested => visitor.visit_bytes(bytes),
            Value::Bytes(_) | Value::List(_) | Value::Map(_) | Value::Json(_) => {
                self.nested(visitor)
            }
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value {
            Value::Text(text) if RustType::of::<V::Value>().is_string() => visitor.visit_str(text),
            _ => self.visit_as_text(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_bool(self.scalar(|scalar| match scalar.value {
            Value::Bool(value) => Ok(value),
            Value::Text(text) => ParseOptions::boolean(text),
            other => ParseOptions::boolean(&other.to_string()),
        })?)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        let number = self.scalar(|value| value.float())?;
        if number.is_finite() && (number as f32).is_infinite() {
            return Err(DecodeError::custom("out of range for f32"));
        }
        visitor.visit_f64(number)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_f64(self.scalar(|value| value.float())?)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        let option = RustType::of::<V::Value>();
        let is_null = self
            .options
            .stands_for_null(self.content_for(option), option.may_be_blank());
        if is_null && !self.is_empty_json_string(option) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        match self.value {
            Value::Json(json) if name == row::NAME => {
                row::hand_over(self.row_of_json(json)?, visitor)
            }
            Value::Map(map) if name == row::NAME => row::hand_over(self.row_of_map(map), visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        if let Value::Map(map) = self.value {
            return visitor.visit_enum(de::value::MapAccessDeserializer::new(
                self.entries(map, &[])?,
            ));
        }
        let text = self.value.to_string();
        if text.starts_with('{') {
            return self.visit_json_variant(&text, visitor);
        }
        let text = if let Value::Json(_) = self.value {
            text.trim_matches('"').to_owned()
        } else {
            text
        };
        visitor.visit_enum(variant::named(&text, variants).into_deserializer())
    }
}
