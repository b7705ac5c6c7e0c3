//! A value for a type that asks serde for a string: a date or a decimal, as well as a `String`.

use serde::de::{Deserializer, Error as _, Visitor};

use super::{DecodeError, Decoded, ValueDecoder};
use crate::record::parse::Moment;
use crate::record::{ParseOptions, RustType, Value};

impl ValueDecoder<'_, '_> {
    pub(super) fn visit_as_text<'de, V: Visitor<'de>>(mut self, visitor: V) -> Decoded<V::Value> {
        self.drop_zone_of_day(RustType::of::<V::Value>());
        let wanted = RustType::of::<V::Value>();
        let date = |text: &str, visitor: V| {
            visitor.visit_str(&self.options.date(text, Moment::of(wanted))?)
        };
        match self.value {
            Value::Text(text) if wanted.is_date() => date(text, visitor),
            Value::Text(text) if wanted.is_decimal() => {
                visitor.visit_str(&self.options.decimal(text)?)
            }
            Value::Text(text) if wanted.is_time_of_day() => {
                visitor.visit_str(&ParseOptions::time_of_day(text)?)
            }
            Value::Text(text) => visitor.visit_str(text),
            Value::Map(_) | Value::List(_) if self.options.markup => {
                self.text_of_element(|text| text.deserialize_str(visitor))
            }
            Value::BigInt(text) | Value::Decimal(text) | Value::Json(text)
                if wanted.is_decimal() =>
            {
                visitor.visit_str(&ParseOptions::EXACT.decimal(text)?)
            }
            Value::Float(_) if wanted.is_decimal() && self.depth > 0 => self
                .value
                .with_text(|text| visitor.visit_str(&ParseOptions::EXACT.decimal(text)?)),
            Value::Float(number) if wanted.is_decimal() && !self.options.typed => {
                visitor.visit_str(&ParseOptions::EXACT.decimal(&number.to_string())?)
            }
            // Such as 20260403 in a sheet.
            Value::Int(_) | Value::Float(_) | Value::Json(_)
                if wanted.is_date() && (!self.options.typed || self.options.excel_dates) =>
            {
                self.value.with_text(|text| date(text, visitor))
            }
            Value::DateTime(local) if wanted.is_date() && wanted.is_instant() => {
                visitor.visit_str(&self.options.instant(local)?)
            }
            Value::Date(day) if wanted.is_date() && wanted.is_instant() => {
                visitor.visit_str(&self.options.instant(day.into())?)
            }
            Value::Null => Err(DecodeError::custom(
                "the field needs a value; make it an Option to allow none",
            )),
            value if value.is_temporal() => value.with_text(|text| visitor.visit_str(text)),
            Value::Float(value) if self.depth == 0 || !value.is_finite() => {
                visitor.visit_string(value.to_string())
            }
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            _ if self.depth > 0 && !wanted.is_date() && !wanted.is_decimal() => {
                Err(DecodeError::custom("not a string"))
            }
            other => visitor.visit_string(other.to_string()),
        }
    }
}
