//! A made-up record, which shows what a type's `Deserialize` asks for.

use std::cell::Cell;

use serde::de::{self, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use super::decode::{DecodeError, ValueDecoder};
use super::{ParseOptions, RustType, Value};

#[derive(Default)]
pub(super) struct Findings {
    pub names: Cell<&'static [&'static str]>,
    pub variants: Cell<&'static [&'static str]>,
    pub length: Cell<Option<usize>>,
    pub optional: Cell<bool>,
}

/// Offers a struct some of its fields.
pub(super) struct Trial<'a> {
    pub keys: &'a [&'a str],
    pub variant: Option<&'static str>,
    pub findings: &'a Findings,
}

impl<'de> de::Deserializer<'de> for Trial<'_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, DecodeError> {
        Err(DecodeError::custom("not a struct"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        self.findings.names.set(names);
        self.findings.length.set(None);
        visitor.visit_map(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        self.findings.variants.set(variants);
        visitor.visit_enum(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map identifier ignored_any
    }
}

impl<'de> de::EnumAccess<'de> for Trial<'_> {
    type Error = DecodeError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(
        mut self,
        seed: V,
    ) -> Result<(V::Value, Self), DecodeError> {
        let name = self.variant.take();
        let name = name.ok_or_else(|| DecodeError::custom("not a struct"))?;
        seed.deserialize(name.into_deserializer())
            .map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Trial<'_> {
    type Error = DecodeError;

    fn unit_variant(self) -> Result<(), DecodeError> {
        self.findings.length.set(Some(0));
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(
        self,
        seed: T,
    ) -> Result<T::Value, DecodeError> {
        self.findings.length.set(Some(1));
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, _: V) -> Result<V::Value, DecodeError> {
        self.findings.length.set(Some(length));
        Err(DecodeError::custom("not a struct"))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        de::Deserializer::deserialize_struct(self, "", names, visitor)
    }
}

impl<'de> de::MapAccess<'de> for Trial<'_> {
    type Error = DecodeError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, DecodeError> {
        self.keys
            .split_off_first()
            .map(|key| seed.deserialize(key.into_deserializer()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<V::Value, DecodeError> {
        seed.deserialize(MadeUp(self.findings))
    }
}

/// A value that most types accept.
#[derive(Clone, Copy)]
struct MadeUp<'a>(&'a Findings);

impl MadeUp<'_> {
    fn text(text: &'static str) -> ValueDecoder<'static, 'static> {
        ValueDecoder {
            value: Value::Text(text),
            options: ParseOptions::exact(),
            depth: 0,
        }
    }
}

macro_rules! made_up_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
            visitor.visit_u8(1)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for MadeUp<'_> {
    type Error = DecodeError;

    made_up_numbers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        let wanted = RustType::of::<V::Value>();
        Self::text(match wanted.is_date() {
            true if wanted.is_local_time() => "2000-01-01T00:00:00",
            true => "2000-01-01T00:00:00+00:00",
            false => "1",
        })
        .deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        visitor.visit_bool(true)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        self.0.optional.set(true);
        visitor.visit_none()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeError> {
        Self::text("[]").deserialize_seq(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeError> {
        Self::text(variants.first().unwrap_or(&"")).deserialize_enum(name, variants, visitor)
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier ignored_any
    }
}
