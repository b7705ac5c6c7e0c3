use std::any::type_name;
use std::str::FromStr;

use serde::de::{self, Error as _, IntoDeserializer, Visitor};

use super::{DecodeError, Decoded};
use crate::record::{Spelling, Value, same_name};

/// The types that serde reads as plain strings, though people spell them in many ways.
#[derive(PartialEq)]
pub(in crate::record) enum Kind {
    Date,
    Decimal,
    Other,
}

impl Kind {
    /// Serde gives no hint for these, so the name of the wanted type is the only way to know.
    #[inline]
    pub fn of<T>() -> Self {
        let name = type_name::<T>();
        let dated = name.ends_with("Date") || name.ends_with("DateTime") || name.ends_with("Timestamp");
        if dated && (name.starts_with("jiff") || name.starts_with("chrono::")) {
            Self::Date
        } else if name.starts_with("rust_decimal::") {
            Self::Decimal
        } else {
            Self::Other
        }
    }
}

/// Decodes one value into the type of its field.
#[derive(Clone, Copy)]
pub(in crate::record) struct ValueDecoder<'v, 's> {
    pub value: Value<'v>,
    pub spelling: &'s Spelling,
    /// 0 for a column; more inside JSON, whose values have types of their own.
    pub depth: u16,
}

impl<'s> ValueDecoder<'_, 's> {
    #[inline]
    fn scalar<T>(self, decode: impl FnOnce(ValueDecoder<'_, 's>) -> Decoded<T>) -> Decoded<T> {
        match self.value {
            Value::Json(json) if self.spelling.markup => self.text_of_element(json, decode),
            _ => decode(self),
        }
    }
    /// Whether blank text can be a value of this `Option`, as it cannot of a number, a boolean or a date.
    #[inline]
    fn may_be_blank<T>() -> bool {
        const NEVER: [&str; 13] = [
            "8>",
            "16>",
            "32>",
            "64>",
            "size>",
            "<bool>",
            "Decimal>",
            "Date>",
            "Time>",
            "Timestamp>",
            "<char>",
            "Uuid>",
            "Zoned>",
        ];
        let name = type_name::<T>();
        name.ends_with("String>") || !NEVER.iter().any(|end| name.ends_with(end))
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
            Value::Text(text) => self.spelling.integer(text)?,
            Value::Bool(value) if self.depth == 0 => u8::from(value).to_string(),
            other => Spelling::EXACT.integer(&other.to_string())?,
        };
        digits.parse().map_err(|_| DecodeError::custom(format!("out of range for {}", type_name::<T>())))
    }

    #[inline]
    fn float(&self) -> Decoded<f64> {
        match self.value {
            Value::Float(value) => Ok(value),
            Value::Int(value) => Ok(value as f64),
            Value::Text(text) => self.spelling.float(text),
            Value::Digits(text) | Value::Json(text) => Spelling::EXACT.float(text),
            _ => Err(DecodeError::custom("not a number")),
        }
    }

    fn nested<'de, V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.nested_with(&[], visitor)
    }

    /// A list, map or struct, which a single column holds as JSON.
    #[inline]
    fn nested_with<'de, V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Decoded<V::Value> {
        match self.value {
            Value::Json(json) => self.visit_json(json, fields, visitor),
            Value::Text(json) if self.depth == 0 => self.visit_json(json, fields, visitor),
            Value::Text(text) if self.spelling.markup => {
                let members = if text.trim_ascii().is_empty() {
                    serde_json::json!({})
                } else {
                    serde_json::json!({ "$text": text })
                };
                self.visit_json(&members.to_string(), fields, visitor)
            }
            Value::Bytes(bytes) => visitor.visit_seq(de::value::SeqDeserializer::new(bytes.iter().copied())),
            _ => de::Deserializer::deserialize_any(self, visitor),
        }
    }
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
            Value::Json(json) if json.starts_with('[') => self.nested(visitor),
            _ if self.spelling.markup => self.visit_as_list(visitor),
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
        match self.value {
            _ if Kind::of::<V::Value>() == Kind::Decimal => self.deserialize_str(visitor),
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Int(value) => visitor.visit_i64(value),
            Value::Float(value) => visitor.visit_f64(value),
            Value::Digits(text) | Value::Text(text) => visitor.visit_str(text),
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            Value::Json(_) => self.nested(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match (self.value, Kind::of::<V::Value>()) {
            (Value::Text(text), Kind::Other) => visitor.visit_str(text),
            (Value::Json(json), _) if self.spelling.markup => {
                self.text_of_element(json, |text| text.deserialize_str(visitor))
            }
            (Value::Text(text), Kind::Date) => visitor.visit_str(&self.spelling.date(text)?),
            (Value::Text(text), Kind::Decimal) => visitor.visit_str(&self.spelling.decimal(text)?),
            (Value::Digits(text) | Value::Json(text), Kind::Decimal) => {
                visitor.visit_str(&Spelling::EXACT.decimal(text)?)
            }
            (Value::Null, _) => Err(DecodeError::custom("the field needs a value; make it an Option to allow none")),
            (_, Kind::Other) if self.depth > 0 => Err(DecodeError::custom("not a string")),
            (Value::Bytes(bytes), _) => visitor.visit_bytes(bytes),
            (Value::Float(value), _) => visitor.visit_string(value.to_string()),
            (other, _) => visitor.visit_string(other.to_string()),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_bool(self.scalar(|scalar| match scalar.value {
            Value::Bool(value) => Ok(value),
            Value::Text(text) => Spelling::boolean(text),
            other => Spelling::boolean(&other.to_string()),
        })?)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_f64(visitor)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_f64(self.scalar(|value| value.float())?)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value {
            Value::Null => visitor.visit_none(),
            Value::Text(text) if self.spelling.is_null(text, Self::may_be_blank::<V::Value>()) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        let text = self.value.to_string();
        if text.starts_with('{') {
            return self.visit_json_variant(&text, visitor);
        }
        let text = if let Value::Json(_) = self.value { text.trim_matches('"').to_owned() } else { text };
        let mut alike = variants.iter().filter(|variant| same_name(variant, &text));
        let variant = match (alike.next(), alike.next()) {
            (Some(only), None) => only,
            _ => text.as_str(),
        };
        visitor.visit_enum(variant.into_deserializer())
    }
}
