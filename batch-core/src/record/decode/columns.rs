//! A row as serde sees it: a map, a sequence or one value.

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::json::as_document;
use super::{DecodeError, Decoded, Decoder, ValueDecoder, locate};
use crate::record::{ParseOptions, Row, RustType, Value, Values, row};

pub(super) struct RowDecoder<'d, F> {
    pub decoder: &'d Decoder,
    pub value_at: F,
    pub next: usize,
    pub is_map: bool,
}

impl<'d, 'v, F: Fn(usize) -> Value<'v>> RowDecoder<'d, F> {
    #[inline(always)]
    fn next_with<T>(
        &mut self,
        decode: impl FnOnce(ValueDecoder<'v, 'd>) -> Decoded<T>,
    ) -> Decoded<T> {
        let Some(column) = self.decoder.columns.get(self.next) else {
            return Err(de::Error::custom("the row has no columns"));
        };
        self.next += 1;
        let mut value = (self.value_at)(self.next - 1);
        let mut options = &self.decoder.options;
        let depth = match value {
            Value::Json(_) => 0,
            _ => self.decoder.depth,
        };
        if RustType::of::<T>().is_json() && !self.is_map && depth == 0 {
            if let Value::Bool(_) | Value::Int(_) | Value::Float(_) = value {
                options = ParseOptions::exact();
            }
            value = as_document(value, RustType::of::<T>(), options)
                .map_err(|error| locate(error, &column.field, value))?;
        }
        decode(ValueDecoder {
            value,
            options,
            depth,
        })
        .map_err(|error| locate(error, &column.field, value))
    }

    fn into_row(self) -> Row {
        let all = || (0..self.decoder.columns.len()).map(&self.value_at);
        let text_size = all()
            .map(|value| {
                if let Value::Text(text) = value {
                    text.len()
                } else {
                    0
                }
            })
            .sum();
        let mut values = Values::default();
        values.reserve(all().len(), text_size);
        all().for_each(|value| values.push(self.decoder.options.or_null(value)));
        Row::from_parts(self.decoder.schema(), values)
    }
}

/// An item that is a single value takes the first column.
macro_rules! first_column {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Decoded<V::Value> {
            self.next_with(|value| value.$method(visitor))
        }
    )*};
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::Deserializer<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    first_column! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32 deserialize_f64
        deserialize_char deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option
    }

    serde::forward_to_deserialize_any!(identifier ignored_any unit_struct);

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Decoded<V::Value> {
        if RustType::of::<V::Value>().is_decimal() {
            return self.next_with(|value| value.deserialize_any(visitor));
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_map(Self {
            is_map: true,
            ..self
        })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if name == row::NAME {
            row::hand_over(self.into_row(), visitor)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match &self.decoder.variant {
            Some(variant) if !variants.contains(&variant.as_str()) => Err(DecodeError::Ambiguous(
                format!("`{name}` has no variant `{variant}`"),
            )),
            Some(_) => visitor.visit_enum(self),
            None => self.next_with(|value| value.deserialize_enum(name, variants, visitor)),
        }
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::EnumAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Decoded<(V::Value, Self)> {
        let name = self.decoder.variant.as_deref().unwrap_or_default();
        seed.deserialize(name.into_deserializer())
            .map(|variant| (variant, self))
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::VariantAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    fn unit_variant(self) -> Decoded<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(self)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(self)
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::MapAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        let column = self.decoder.columns.get(self.next);
        column
            .map(|column| seed.deserialize(column.field.as_str().into_deserializer()))
            .transpose()
    }

    #[inline(always)]
    fn next_value<V: de::Deserialize<'de>>(&mut self) -> Decoded<V> {
        self.next_with(
            #[inline(always)]
            |value| V::deserialize(value),
        )
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        self.next_with(|value| seed.deserialize(value))
    }
}

impl<'de, 'v, F: Fn(usize) -> Value<'v>> de::SeqAccess<'de> for RowDecoder<'_, F> {
    type Error = DecodeError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let more = self.next < self.decoder.columns.len();
        more.then(|| self.next_with(|value| seed.deserialize(value)))
            .transpose()
    }
}
